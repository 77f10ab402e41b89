"""What real cameras send, and what flies past them."""

import json
import subprocess
import sys
from dataclasses import replace
from itertools import islice

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from lss_uav_perception import InputError, Pipeline, Settings
from lss_uav_perception.evaluation.hits import can_hit
from lss_uav_perception.evaluation.measures import pooled, tally
from lss_uav_perception.evaluation.scenes import track_frames
from lss_uav_perception.io.sources import open_source
from lss_uav_perception.sensing.encodings import decode_file, decode_image
from lss_uav_perception.simulation.actors import Cast
from lss_uav_perception.simulation.scene import Scene, Script
from lss_uav_perception.wire.types import CAMERA_INFO, CLOUD, IMAGE, from_bytes, make, to_bytes

MAIN = ("mono", "bgr", "rgb", "bgra", "rgba", *(f"bayer_{order}" for order in ("rggb", "bggr", "gbrg", "grbg")))
YUV = ("yuv422", "uyvy", "yuv422_yuy2", "yuyv", "nv12", "nv21", "nv24")
GENERIC = {"8UC1": "mono8", "8UC3": "bgr8", "16UC1": "mono16"}


@pytest.fixture(scope="module")
def thermal(two_drones):
    return list(Scene(two_drones).film("infrared"))


@pytest.fixture(scope="module")
def empty(two_drones):
    return list(Scene(replace(two_drones, cast=Cast(0, 0, 0, 0))).film("visible"))


def outcome(film, change, settings=None, zoom=1):
    frames = (
        (replace(f, image=change(f.image.copy(), i)), replace(t, boxes=t.boxes * zoom)) for i, (f, t) in enumerate(film)
    )
    (result,) = track_frames(Pipeline(settings), frames).values()
    return result


def raw(image, index, dead=False, sun=False, jump=False):
    counts = (7800 + 1.5 * image).astype(np.uint16)
    counts[200, 300] = 0 if dead else counts[200, 300]
    counts[100, 50] = 65535 if dead else counts[100, 50]
    if sun:
        cv2.circle(counts, (430, 30), 14, 60_000, -1)
    return counts * 2 + 900 if jump and index > 25 else counts


@pytest.mark.parametrize("fault", ["dead", "sun", "jump"])
def test_raw_thermal_gives_the_same_two_targets(thermal, fault):
    result = outcome(thermal, lambda image, index: raw(image, index, **{fault: True}))
    assert pooled([tally(result)])["drone_f1"] > 0.9
    assert len(set(result.reports.ids)) == 2


def in_yuv(image, encoding):
    luma, u, v = cv2.split(cv2.cvtColor(image, cv2.COLOR_BGR2YUV))
    chroma = np.dstack([u, v])
    if encoding.startswith("nv"):
        plane = chroma if encoding == "nv24" else chroma[::2, ::2, :: -1 if encoding == "nv21" else 1]
        return np.concatenate([luma.ravel(), plane.ravel()]), luma.shape[1]
    pair = [chroma[:, ::2].reshape(luma.shape), (16 + luma * (219 / 255)).astype(np.uint8)]
    return np.dstack(pair[:: 1 if encoding in ("yuv422", "uyvy") else -1]).ravel(), 2 * luma.shape[1]


def encoded(image, encoding):
    if encoding in YUV:
        data, step = in_yuv(image, encoding)
        return make(IMAGE, height=len(image), width=image.shape[1], step=step, encoding=encoding, data=data)
    if encoding == "32FC1":
        plain = encoded(image, "mono8")
        return replace(plain, encoding=encoding, step=4 * plain.step, data=(plain.data / np.float32(9)).view(np.uint8))
    if encoding in GENERIC:
        return replace(encoded(image, GENERIC[encoding]), encoding=encoding)
    name, bits = (encoding[:-1], 8) if encoding.endswith("8") else (encoding[:-2], 16)
    if name.startswith("bayer"):
        planes = [image[..., "bgr".index(colour)] for colour in name[-4:]]
        pixels = np.choose(np.add.outer(np.arange(len(image)) % 2 * 2, np.arange(image.shape[1]) % 2), planes)
    elif name == "mono":
        pixels = cv2.cvtColor(image, cv2.COLOR_BGR2GRAY)
    else:
        pixels = np.dstack([image, image[..., 0]])[..., ["bgra".index(colour) for colour in name]]
    pixels = np.ascontiguousarray(pixels if bits == 8 else pixels * np.uint16(257))
    data = pixels.view(np.uint8).ravel()
    return make(
        IMAGE, height=len(image), width=image.shape[1], step=len(data) // len(image), encoding=encoding, data=data
    )


@pytest.fixture(scope="module")
def film(two_drones):
    return list(islice(Scene(two_drones).film("visible"), 15))


def last_corners(film, change):
    reports = outcome(film, change).reports
    return np.sort(reports.boxes[reports.frames == len(film) - 1, :2], 0)


@pytest.fixture(scope="module")
def corners(film):
    return last_corners(film, lambda image, _: image)


@pytest.mark.parametrize("encoding", [*(f"{name}{bits}" for name in MAIN for bits in (8, 16)), *YUV, *GENERIC, "32FC1"])
def test_every_encoding_gives_the_same_targets(film, corners, encoding):
    got = last_corners(film, lambda image, _: decode_image(encoded(image, encoding)))
    assert (got, len(corners)) == (pytest.approx(corners, abs=2.5), 2)


@pytest.mark.parametrize("size", [(160, 120), (961, 769), (2700, 2160)])
def test_boxes_are_in_the_sources_own_pixels_and_survive_a_change_of_size(thermal, size):
    def resized(index, frame, truth):
        if index < 12:
            return frame, truth
        zoom = np.tile(np.divide(size, (480, 384)), 2)
        return replace(
            frame,
            image=cv2.resize(frame.image, size, interpolation=cv2.INTER_AREA if size[0] < 480 else cv2.INTER_CUBIC),
        ), replace(truth, boxes=truth.boxes * zoom)

    result = track_frames(Pipeline(), (resized(index, *pair) for index, pair in enumerate(thermal[:40])))["infrared"]
    assert pooled([tally(result)])["precision"] > 0.75
    assert result.reports.frames.max() == 39


def test_the_same_boxes_come_from_the_corner_of_a_4k_frame(thermal):
    corner = np.array([3840 - 480, 2160 - 384, 0, 0])
    padded = outcome(thermal[:15], lambda image, _: np.pad(image, [(corner[1], 0), (corner[0], 0)], "edge")).reports
    assert can_hit(thermal[14][1].boxes + corner, padded.boxes[padded.frames == 14]).sum(1).tolist() == [1, 1]


def test_a_drone_that_hovers_for_a_minute_keeps_its_id_and_its_label(two_drones):
    scene = Scene(
        replace(two_drones, seconds=60, cast=Cast(1, 0, 0, 0, (30, 40)), infrared_size=(240, 192), infrared_fps=9)
    )
    scene.actors[0].path[:] = scene.actors[0].path[0]
    result = track_frames(Pipeline(), scene.film("infrared"))["infrared"]
    assert pooled([tally(result)])["drone_f1"] > 0.98
    assert len(set(result.reports.ids)) == 1


def test_200_drones_are_tracked_or_the_cap_is_reported(two_drones):
    size = (1280, 1024)
    scene = Scene(
        replace(two_drones, seconds=0.8, cast=Cast(200, 0, 0, 0, (8, 14)), visible_size=size, infrared_size=size)
    )
    for index, actor in enumerate(scene.actors):
        actor.path += (480 + 48 * (index % 20), 0, -400 - 36 * (index // 20)) - actor.path[0]
    film = list(scene.film("infrared"))

    def last_step(windows):
        pipeline = Pipeline(Settings().changed({"infrared.max_windows": windows}))
        return [pipeline.step([frame])[0] for frame, _ in film][-1]

    assert last_step(20).observation.view.skipped > 0
    boxes = np.array([track.box for track in last_step(Settings().infrared.max_windows).tracks])
    assert can_hit(film[-1][1].boxes, boxes).any(1).sum() > 180


def test_a_clock_a_reticle_and_dust_are_no_targets(empty):
    dust = 1 - 0.15 * np.exp(-(np.hypot(*np.ogrid[-100:380, -500:140]) ** 2) / 40)[..., None]

    def burnt_in(image, index):
        image = (image * dust).astype(np.uint8)
        cv2.putText(
            image, f"CAM 1  21:30:{index // 30:02}.{index % 30:02}", (10, 25), 0, 0.6, (255,) * 3, 1, cv2.LINE_AA
        )
        return cv2.drawMarker(image, (320, 160), (255,) * 3, cv2.MARKER_CROSS, 40)

    assert not len(outcome(empty, burnt_in).reports)


def test_a_caption_that_fits_in_one_box_raises_no_drone_event():
    script = Script(810_026, 30, "dusk", Cast(0, 0, 0, 0), False, (320, 256), (320, 256), 9, 9)
    assert tally(track_frames(Pipeline(), Scene(script).film("visible"))["visible"]).counts["false_events"] == 0


def test_nothing_is_reported_in_a_mask(thermal):
    corner = thermal[-1][1].boxes[:, 0].max()
    reports = outcome(
        thermal, lambda image, _: image, Settings().changed({"infrared.masks": [[corner, 0, 480, 384]]})
    ).reports
    assert (reports.frames == len(thermal) - 1).sum() == 1


def test_a_cut_starts_afresh_with_no_false_tracks(two_drones, thermal):
    other = Scene(replace(two_drones, seed=5, cast=Cast(0, 0, 0, 0))).film("infrared")
    film = thermal + [(replace(frame, stamp_ns=frame.stamp_ns + 2 * 10**9), truth) for frame, truth in other]
    assert outcome(film, lambda image, _: image).reports.frames.max() <= len(thermal) + 2


def test_snow_by_the_thousand_is_bounded_and_the_cap_is_reported(empty):
    pipeline, flakes = Pipeline(), np.random.default_rng(0).uniform(0, 2000, (3000, 2))
    for index in range(8):
        image = np.full((1080, 1920), 90, np.uint8)
        for x, y in ((flakes + (index, 6 * index)) % (1920, 1080)).astype(int).tolist():
            cv2.circle(image, (x, y), 2, 250, -1, cv2.LINE_AA)
        (step,) = pipeline.step([replace(empty[index][0], image=image)])
    assert step.observation.view.skipped > 0
    assert len(step.observation.sightings) <= 4 * Settings().visible.max_windows


def test_deep_images_in_a_folder_keep_their_order_and_depth(thermal, tmp_path):
    for index in range(12):
        cv2.imwrite(
            str(tmp_path / f"frame {index}.{'png' if index % 2 else 'tif'}"), raw(thermal[index][0].image, index)
        )
    pictures = list(open_source(tmp_path).read())
    assert all(np.array_equal(p.image, raw(thermal[p.index][0].image, 0)) for p in pictures)
    assert len(pictures) == 12


def test_an_image_file_above_the_limit_is_refused_by_its_header():
    with pytest.raises(InputError, match="9000x9000"):
        decode_file(cv2.imencode(".png", np.zeros((9000, 9000), np.uint8))[1][:200])


@given(
    st.sampled_from([IMAGE, CAMERA_INFO, CLOUD, ".png", ".jpg", ".tif"]),
    st.lists(st.tuples(st.integers(0, 200), st.integers(0, 255)), max_size=6),
    st.integers(0, 900),
)
def test_damaged_messages_and_images_give_only_clear_errors(kind, changes, length):
    picture = np.arange(768, dtype=np.uint8).reshape(16, 16, 3)
    whole = encoded(picture, "bgr8") if kind == IMAGE else None if kind[0] == "." else make(kind)
    data = bytearray(to_bytes(whole) if whole else cv2.imencode(kind, picture)[1].tobytes())
    for place, value in changes:
        data[place % len(data)] = value
    data = bytes(data[: length if length % 2 else None])
    try:
        message = from_bytes(kind, data) if whole else decode_file(np.frombuffer(data, np.uint8))
        decoded = decode_image(message) if kind == IMAGE else message
    except InputError as error:
        assert len(str(error).splitlines()) == 1
    else:
        assert decoded.__msgtype__ == kind if kind in (CAMERA_INFO, CLOUD) else min(decoded.shape[:2]) >= 16


CV_BRIDGE = """
import sys, numpy as np, cv_bridge, sensor_msgs.msg
for line in sys.stdin:
    encoding, step, wanted, data = line.split()
    message = sensor_msgs.msg.Image(height=16, width=20, encoding=encoding, step=int(step), data=bytes.fromhex(data))
    print(*cv_bridge.CvBridge().imgmsg_to_cv2(message, wanted).ravel())
"""


def test_decoding_agrees_with_cv_bridge_which_reads_the_overlays():
    from lss_uav_perception.wire.messages import image_message

    if subprocess.run(
        ["/usr/bin/python3", "-c", "import cv_bridge, sensor_msgs"], env={}, capture_output=True
    ).returncode:
        pytest.skip("needs Debian's python3-cv-bridge and python3-sensor-msgs")
    rng, cases = np.random.default_rng(0), []
    picture = rng.integers(256, size=(16, 20, 3), dtype=np.uint8)
    for name in MAIN:
        cases += [
            (encoded(picture, f"{name}{bits}"), f"{'mono' if name == 'mono' else 'bgr'}{bits}") for bits in (8, 16)
        ]
    plain = make(IMAGE, height=16, width=20)
    cases.append((replace(plain, encoding="yuv422", step=40, data=picture.ravel()[:640]), "bgr8"))
    for depth, kind in {
        "8U": "u1",
        "8S": "i1",
        "16U": "u2",
        "16S": "i2",
        "32S": "i4",
        "32F": "f4",
        "64F": "f8",
    }.items():
        for channels in (1, 3, 4):
            data = rng.integers(100, size=320 * channels).astype(kind).view(np.uint8)
            cases.append(
                (replace(plain, encoding=f"{depth}C{channels}", step=len(data) // 16, data=data), "passthrough")
            )
    cases.append((image_message(picture, plain.header), "bgr8"))
    asked = "".join(f"{m.encoding} {m.step} {wanted} {m.data.tobytes().hex()}\n" for m, wanted in cases)
    done = subprocess.run(["/usr/bin/python3", "-c", CV_BRIDGE], input=asked, env={}, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    for (message, _), line in zip(cases, done.stdout.splitlines(), strict=True):
        assert decode_image(message).ravel().tolist() == list(map(float, line.split())), message.encoding


def test_a_full_disk_is_an_error_and_leaves_valid_rows(recording, tmp_path):
    import resource

    from lss_uav_perception.io.tracks_csv import read_tracks

    command = [
        sys.executable,
        "-B",  # bytecode written under the limit would be cut short, and break every later import
        "-m",
        "lss_uav_perception",
        "run",
        "--infrared",
        recording / "infrared.mp4",
        "--no-video",
    ]
    done = subprocess.run(
        [*command, "--out", tmp_path],
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (6000, 6000)),
        capture_output=True,
        text=True,
    )
    assert (done.returncode, len(done.stderr.splitlines())) == (1, 1)
    assert len(list(read_tracks(tmp_path / "tracks.csv"))) > 20
    assert all(json.loads(file.read_text())["error"] for file in tmp_path.glob("summary.json"))
    assert {file.name for file in tmp_path.iterdir()} <= {"tracks.csv", "summary.json"}

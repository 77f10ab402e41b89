"""Bags of every kind, and what drivers and recorders do to them, with no ROS installed."""

import csv
import json
import shutil
from dataclasses import replace

import cv2
import numpy as np
import pytest
from rosbags import rosbag1, rosbag2
from rosbags.typesys import Stores, get_typestore

from lss_uav_perception import InputError, Pipeline, Settings
from lss_uav_perception.io.bag import Bag, Entry, write_bag
from lss_uav_perception.io.bag_sources import camera_topics, open_bag
from lss_uav_perception.io.playback import play
from lss_uav_perception.records import Lens
from lss_uav_perception.sensing.lens import OPTICAL_TO_BODY, rotation
from lss_uav_perception.wire.camera import lens_from, pixels_of
from lss_uav_perception.wire.mounts import Mounts, transform
from lss_uav_perception.wire.types import (
    CAMERA_INFO,
    COMPRESSED_IMAGE,
    DETECTIONS,
    IMAGE,
    STORE,
    TRANSFORMS,
    from_bytes,
    header_at,
    make,
    stamp_ns,
    to_bytes,
)

THERMAL = "/infrared/image_raw"


@pytest.fixture(scope="module")
def entries(recording):
    bag = Bag(recording / "bag")
    return list(bag.read(bag.types))


@pytest.fixture(scope="module")
def thermal(entries):
    return [entry for entry in entries if entry.topic.startswith("/infrared")]


def tracked(path, settings=None):
    return [result for results in play(Pipeline(settings), open_bag(Bag(path), {}, "rig")) for result in results]


def edited(entries, change, topic=THERMAL):
    """`change` takes an index and a message, and gives the fields to replace."""
    index = 0
    for entry in entries:
        if entry.topic == topic:
            message = from_bytes(entry.kind, entry.data)
            entry, index = entry._replace(data=to_bytes(replace(message, **change(index, message)))), index + 1
        yield entry


def write_ros2(path, entries, plugin, mode=None):
    writer = rosbag2.Writer(path, version=9, storage_plugin=plugin)
    if mode:
        writer.set_compression(mode, rosbag2.CompressionFormat.ZSTD)
    with writer:
        links = {topic: writer.add_connection(topic, kind, typestore=STORE) for topic, kind in {e[:2] for e in entries}}
        for entry in entries:
            writer.write(links[entry.topic], entry.logged_ns, entry.data)
    return path


def write_ros1(path, entries):
    store, writer = get_typestore(Stores.ROS1_NOETIC), rosbag1.Writer(path.with_suffix(".bag"))
    writer.set_compression(writer.CompressionFormat.LZ4)
    with writer:
        links = {topic: writer.add_connection(topic, kind, typestore=store) for topic, kind in {e[:2] for e in entries}}
        for entry in entries:
            writer.write(links[entry.topic], entry.logged_ns, STORE.cdr_to_ros1(entry.data, entry.kind))
    return path.with_suffix(".bag")


def write_split(path, entries):
    halves = [write_ros2(path.with_name(f"a_{i}"), part, MCAP) for i, part in enumerate((entries[:40], entries[40:]))]
    shutil.move(halves[1] / "a_1.mcap", halves[0])
    text = (halves[0] / "metadata.yaml").read_text()
    (halves[0] / "metadata.yaml").write_text(
        text.replace("[a_0.mcap]", "[a_0.mcap, a_1.mcap]").replace("  - a_0.mcap\n", "  - a_0.mcap\n  - a_1.mcap\n")
    )
    return halves[0]


MCAP, SQLITE = rosbag2.StoragePlugin.MCAP, rosbag2.StoragePlugin.SQLITE3
WRITERS = {
    "sqlite3": lambda path, entries: write_ros2(path, entries, SQLITE),
    "bare db3": lambda path, entries: next(write_ros2(path, entries, SQLITE).glob("*.db3")),
    "bare mcap": lambda path, entries: next(write_ros2(path, entries, MCAP).glob("*.mcap")),
    "compressed files": lambda path, entries: write_ros2(path, entries, SQLITE, rosbag2.CompressionMode.FILE),
    "compressed messages": lambda path, entries: write_ros2(path, entries, SQLITE, rosbag2.CompressionMode.MESSAGE),
    "compressed chunks": lambda path, entries: write_ros2(path, entries, MCAP, rosbag2.CompressionMode.STORAGE),
    "split": write_split,
    "ROS 1": write_ros1,
}


@pytest.mark.parametrize("kind", WRITERS)
def test_every_kind_of_bag_gives_the_same_pictures(thermal, tmp_path, kind):
    pictures = list(open_bag(Bag(WRITERS[kind](tmp_path / "été 1", thermal)), {}, "rig")["infrared"].read())
    wanted = [from_bytes(IMAGE, entry.data) for entry in thermal if entry.kind == IMAGE]
    assert [(p.stamp_ns, p.image.tobytes()) for p in pictures] == [
        (stamp_ns(m.header), m.data.tobytes()) for m in wanted
    ]
    assert all(picture.lens.known for picture in pictures)


@pytest.mark.parametrize("kind", ["compressed chunks", "ROS 1", "sqlite3"])
def test_a_bag_cut_off_by_a_power_loss_is_read_up_to_the_damage(lss_uav, thermal, tmp_path, kind):
    path = WRITERS[kind](tmp_path / "bag", thermal)
    if path.is_dir():
        (path / "metadata.yaml").unlink()
    file = next(path.iterdir()) if path.is_dir() else path
    file.write_bytes(file.read_bytes()[: file.stat().st_size * 2 // 3])
    done = lss_uav("run", "--bag", path, "--no-video", "--out", tmp_path / "out", fails=True)
    assert "read up to that point" in done.stderr
    summary = json.loads((tmp_path / "out/summary.json").read_text())
    assert (20 < summary["cameras"]["infrared"]["frames"] < 40, summary["counts"]) == (True, {"drone": 2})


def test_runs_repeat_use_the_bags_lenses_and_weather_and_write_a_bag(lss_uav, recording, two_drones, tmp_path):
    for name in "ab":
        lss_uav("run", "--bag", recording / "bag", "--write-bag", "--out", tmp_path / name)
    text = (tmp_path / "a/tracks.csv").read_text()
    assert text == (tmp_path / "b/tracks.csv").read_text()
    rows = list(csv.DictReader(text.splitlines()))
    assert all(row["azimuth"] for row in rows)
    weather = json.loads((tmp_path / "a/summary.json").read_text())["environment"]
    assert [weather[name]["estimated"] for name in ("humidity_percent", "rain_mm_h")] == [False, True]
    assert weather["humidity_percent"]["value"] > 1
    results = Bag(tmp_path / "a/results_bag")
    messages = [from_bytes(DETECTIONS, entry.data) for entry in results.read(["/visible/tracks", "/infrared/tracks"])]
    assert (len(messages), sum(len(message.detections) for message in messages)) == (110, len(rows))
    assert {"/targets", "/status", "/events"} <= results.types.keys()

    def compare(change, fails):
        with (tmp_path / "b/tracks.csv").open("w", newline="") as file:
            writer = csv.DictWriter(file, rows[0], delimiter=";")
            writer.writeheader()
            writer.writerows(row | change(row) for row in rows)
        return lss_uav("evaluate", tmp_path / "b", "--baseline", tmp_path / "a", fails=fails).stdout

    assert "agree" in compare(lambda row: {"track_id": 9 - int(row["track_id"]), "x": float(row["x"]) + 0.4}, False)
    assert "is gone from" in compare(lambda row: {"x": float(row["x"]) + (row["frame"] == "30")}, True)
    assert "is bird" in compare(lambda row: {"label": "bird"}, True)
    assert "split" in compare(lambda row: {"track_id": int(row["track_id"]) + 9 * (int(row["frame"]) > 30)}, True)


@pytest.mark.parametrize(
    ("topics", "found"),
    [
        (["/thermal/image", "/cam/image"], {"infrared": "/thermal/image", "visible": "/cam/image"}),
        (["/d/color/image", "/d/color/image/compressed", "/d/depth/image"], {"visible": "/d/color/image"}),
        (["/left/image", "/right/image"], None),
        (["/camera/image_raw"], None),
    ],
)
def test_image_topics_are_found_only_where_there_is_no_doubt(thermal, tmp_path, topics, found):
    write_bag(tmp_path / "bag", [thermal[1]._replace(topic=topic) for topic in topics])
    bag = Bag(tmp_path / "bag")
    if found:
        assert camera_topics(bag, {}) == found
    with pytest.raises(InputError, match=topics[0]):
        camera_topics(bag, {"visible": "misspelt"} if found else {})


def test_compressed_images_give_the_same_tracks(thermal, recording, tmp_path):
    def compressed(entry):
        if entry.kind != IMAGE:
            return entry
        message = from_bytes(IMAGE, entry.data)
        packed = make(COMPRESSED_IMAGE, header=message.header, data=cv2.imencode(".png", pixels_of(message))[1].ravel())
        return Entry(f"{THERMAL}/compressed", COMPRESSED_IMAGE, entry.logged_ns, to_bytes(packed))

    write_bag(tmp_path / "raw", thermal)
    write_bag(tmp_path / "png", map(compressed, thermal))
    assert [r.tracks for r in tracked(tmp_path / "png")] == [r.tracks for r in tracked(tmp_path / "raw")]


def test_bad_frames_are_skipped_counted_and_named(lss_uav, thermal, tmp_path):
    nan = np.full(480 * 384, np.nan, np.float32).view(np.uint8)
    faults = {
        10: {"encoding": "mono16"},
        11: {"data": nan[:99]},
        12: {"width": 0},
        13: {"encoding": "32FC1", "step": 1920, "data": nan},
        14: {"width": 50_000, "height": 50_000, "step": 50_000},
    }
    write_bag(tmp_path / "bag", edited(thermal, lambda index, _: faults.get(index, {})))
    done = lss_uav("run", "--bag", tmp_path / "bag", "--no-video", "--out", tmp_path / "out")
    assert all(cause in done.stderr for cause in (THERMAL, "too short", "99 bytes", "0x384", "NaN", "50000x50000"))
    summary = json.loads((tmp_path / "out/summary.json").read_text())
    assert (sum(summary["frames_skipped"]["infrared"].values()), summary["counts"]) == (5, {"drone": 2})


STAMPS = {
    "all zero": lambda index, time_ns: 0,
    "hours off": lambda index, time_ns: time_ns - 5 * 3600 * 10**9,
    "stuck": lambda index, time_ns: 10**18,
    "repeated": lambda index, time_ns: time_ns - index % 2 * 40_000_000,
    "out of order": lambda index, time_ns: time_ns - (index % 10 == 9) * 60_000_000,
    "jitter": lambda index, time_ns: time_ns + index * 7919 % 15 * 10**6,
}


@pytest.mark.parametrize("fault", STAMPS)
def test_each_camera_keeps_one_track_for_each_target_whatever_its_stamps(entries, tmp_path, fault):
    def restamped(index, message):
        return {"header": header_at(STAMPS[fault](index, stamp_ns(message.header)), "thermal")}

    write_bag(tmp_path / "bag", edited(entries, restamped))
    results = tracked(tmp_path / "bag")
    for sensor in ("visible", "infrared"):
        own = [result.tracks for result in results if result.view.sensor == sensor]
        assert {tuple(track.track_id for track in tracks) for tracks in own[8:]} == {tuple(t.track_id for t in own[-1])}
        assert len(own[-1]) == 2
    if fault == "hours off":
        assert abs(results[-1].step.tracking.rapport.skew_s) == pytest.approx(5 * 3600, abs=1)


def test_a_bag_that_loops_starts_again_with_new_ids(thermal, tmp_path):
    write_bag(tmp_path / "bag", thermal + [entry._replace(logged_ns=entry.logged_ns + 2 * 10**9) for entry in thermal])
    results = tracked(tmp_path / "bag")
    assert [{track.track_id for r in half for track in r.tracks} for half in (results[:50], results[50:])] == [
        {1, 2},
        {3, 4},
    ]


def test_camera_info_as_drivers_send_it():
    matrix = np.array([800.0, 0, 639.5, 0, 800, 359.5, 0, 0, 1])
    projection = np.array([700.0, 0, 600, 0, 0, 700, 300, 0, 0, 0, 1, 0])
    info = make(CAMERA_INFO, width=1280, height=720, k=matrix, p=projection, d=np.array([-0.2, 0.1, 0, 0, 0]))
    assert lens_from(make(CAMERA_INFO, width=1280, height=720), (1280, 720), False) is None
    assert lens_from(info, (640, 360), False) == Lens((400, 400, 319.5, 179.5), (-0.2, 0.1, *[0] * 6))
    assert lens_from(info, (1280, 720), True) == Lens((700, 700, 600, 300))


@pytest.mark.parametrize(("root", "visible_deg"), [("rig", (10, 20, 0)), ("base_link", None)])
def test_static_transforms_mount_the_cameras(root, visible_deg):
    mounts, lens = Mounts("rig"), Lens((1, 1, 0, 0))
    mounts.frames = {"visible": "eo", "infrared": "ir"}
    mounts.add(mounts.missing(dict.fromkeys(mounts.frames, lens)))
    assert not mounts.mounted("infrared", lens).mounted
    links = [
        (root, "head", rotation(10, 20, 0)),
        ("head", "eo", OPTICAL_TO_BODY),
        ("head", "ir", rotation(2, -1, 3) @ OPTICAL_TO_BODY),
    ]
    mounts.add(make(TRANSFORMS, transforms=[transform(*link, 0) for link in links]))
    visible, infrared = (mounts.mounted(sensor, lens) for sensor in mounts.frames)
    assert visible.rotation_deg == pytest.approx(visible_deg or (0, 0, 0), abs=1e-6)
    assert rotation(*visible.rotation_deg).T @ rotation(*infrared.rotation_deg) == pytest.approx(rotation(2, -1, 3))
    added = [link.child_frame_id for link in mounts.missing({"visible": visible, "infrared": infrared}).transforms]
    assert added == ([] if visible_deg else ["rig"])


def test_a_bag_with_lenses_and_mounts_is_fused_at_once(entries, two_drones, tmp_path):
    from lss_uav_perception.simulation.scene import Scene

    rig = Scene(two_drones).rig(instruments=False)
    focal = from_bytes(CAMERA_INFO, next(e.data for e in entries if e.topic == "/visible/camera_info")).k[0]
    x, y, _ = np.reshape(rig["registration.matrix"], (3, 3)) @ (240, 192, 1) - (320, 240, 0)
    turn = rotation(*np.degrees(np.arctan([x / focal, -y / focal, 0])))
    link = transform("visible_optical", "infrared_optical", OPTICAL_TO_BODY.T @ turn @ OPTICAL_TO_BODY, 0)
    static = Entry("/tf_static", TRANSFORMS, entries[0].logged_ns, to_bytes(make(TRANSFORMS, transforms=[link])))
    write_bag(tmp_path / "bag", [static, *entries])
    results = tracked(tmp_path / "bag", Settings())
    assert [track.seen_by for track in results[30].tracks] == [("visible", "infrared")] * 2
    assert len({track.track_id for result in results for track in result.tracks}) == 2

from types import SimpleNamespace

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from lss_uav_perception.records import InputError
from lss_uav_perception.sensing.arrivals import Arrivals
from lss_uav_perception.sensing.encodings import decode_image
from lss_uav_perception.sensing.history import History
from lss_uav_perception.sensing.luma import LumaScaler
from lss_uav_perception.simulation.clutter import fractal_noise

NO_TARGETS = np.zeros((0, 4))
FRAME_NS = 33_333_333


def landscape(seed):
    return np.clip(128 + 40 * fractal_noise(np.random.default_rng(seed), 900, 1400, 90, 1, 0.75), 0, 255).astype(
        np.uint8
    )


def view(world, x, y):
    return world[y : y + 512, x : x + 640].copy()


def test_a_pan_with_a_jerk_is_removed_in_spite_of_burnt_in_text():
    world, history = landscape(0), History()
    for i in range(40):
        x, y = 4 * i + 150 * (i > 20), 100 + i
        frame = view(world, x, y)
        cv2.putText(frame, "2027-01-01 12:00:00 CAMERA 1", (10, 30), cv2.FONT_HERSHEY_SIMPLEX, 1, 255, 2)
        history.push(frame, i * FRAME_NS, NO_TARGETS)
    assert history.scene == 0
    assert history.shift == pytest.approx((-x, 100 - y), abs=0.5)
    stack = history.stack()[60:]
    assert np.array_equal(stack[..., 0], stack[..., 1])
    assert np.array_equal(stack[..., 0], stack[..., 2])


def test_a_lone_target_in_an_empty_sky_is_not_taken_for_camera_motion():
    history = History()
    for i in range(20):
        history.push(
            cv2.circle(np.full((512, 640), 90, np.uint8), (50 + 9 * i, 99), 6, 255, -1), i * FRAME_NS, NO_TARGETS
        )
    assert not history.shift.any()


def test_a_cut_a_new_size_and_a_clock_jump_each_start_a_scene_but_a_gain_change_does_not():
    first, second, history = view(landscape(0), 0, 0), view(landscape(1), 0, 0), History()
    frames = [
        (first, 0),
        (cv2.convertScaleAbs(first, alpha=0.7, beta=60), 1),
        (second, 2),
        (second[:300], 3),
        (second[:300], -90),
    ]
    scenes = []
    for image, index in frames:
        history.push(image, index * FRAME_NS, NO_TARGETS)
        scenes.append(history.scene)
    assert scenes == [0, 0, 1, 2, 3]


@pytest.mark.parametrize("fps", [9, 30, 240])
def test_the_lags_are_in_seconds(fps):
    history = History()
    for i in range(fps + 1):
        history.push(np.full((32, 32), round(200 * i / fps), np.uint8), i * 10**9 // fps, NO_TARGETS)
    assert (200 - history.stack()[0, 0].astype(int)) / 200 == pytest.approx((0, 0.07, 0.33), abs=0.045)


def test_narrow_thermal_counts_are_stretched_and_a_dead_pixel_changes_nothing():
    picture = view(landscape(0), 0, 0)
    counts = (7800 + picture * 1.5).astype(np.uint16)
    clean = LumaScaler()(counts)
    counts[0, 0], counts[8, 8] = 65535, 0
    assert np.corrcoef(clean.ravel(), picture.ravel())[0, 1] > 0.999
    assert clean.std() > 30
    assert np.abs(LumaScaler()(counts).astype(int) - clean)[9:].max() <= 1


@pytest.mark.parametrize(
    "image", [None, np.zeros((0, 0)), np.zeros((3, 64, 64)), np.full((64, 64), np.nan), np.zeros((16, 9000), np.uint8)]
)
def test_bad_frames_are_refused(image):
    with pytest.raises(InputError, match="frame"):
        LumaScaler()(image)


def message(pixels, encoding, padding=0, big=False):
    rows = pixels.astype(pixels.dtype.newbyteorder(">" if big else "<")).reshape(len(pixels), -1).view(np.uint8)
    rows = np.pad(rows, ((0, 0), (0, padding)))
    size = {"height": len(pixels), "width": pixels.shape[1], "step": rows.shape[1]}
    return SimpleNamespace(encoding=encoding, is_bigendian=big, data=rows.tobytes(), **size)


@given(st.sampled_from([np.uint8, np.uint16]), st.integers(16, 41), st.integers(0, 35), st.booleans())
def test_decoding_handles_order_padding_and_endianness(kind, width, padding, big):
    bgr = np.random.default_rng(0).integers(0, np.iinfo(kind).max, (17, width, 3), kind)
    bits = 8 * bgr.itemsize
    assert np.array_equal(decode_image(message(bgr, f"bgr{bits}", padding, big)), bgr)
    assert np.array_equal(decode_image(message(bgr[..., ::-1].copy(), f"rgb{bits}", padding, big)), bgr)
    assert np.array_equal(decode_image(message(bgr[..., 0].copy(), f"{bits}UC1", padding, big)), bgr[..., 0])


@pytest.mark.parametrize("pattern", ["rggb", "bggr", "gbrg", "grbg"])
def test_bayer_patterns_keep_their_colour(pattern):
    mosaic = np.tile(np.array([{"b": 10, "g": 100, "r": 200}[c] for c in pattern], np.uint8).reshape(2, 2), (8, 8))
    assert decode_image(message(mosaic, f"bayer_{pattern}8"))[8, 8].tolist() == [10, 100, 200]


@given(
    st.sampled_from(["mono8", "mono16", "yuyv", "32FC1", "bgra8", "h264"]),
    *[st.integers(0, 70)] * 3,
    st.integers(0, 5000),
)
def test_any_message_gives_an_image_or_a_clear_error(encoding, width, height, step, length):
    try:
        image = decode_image(
            SimpleNamespace(
                encoding=encoding, width=width, height=height, step=step, is_bigendian=0, data=bytes(length)
            )
        )
    except InputError as error:
        assert any(cause in str(error) for cause in ("encoding", "limits", "step", "bytes", "even"))
    else:
        assert image.shape[:2] == (height, width)


def test_arrivals_count_each_frame_sent_once_whether_it_came_was_lost_or_could_not_be_read():
    arrivals = Arrivals(0.0)
    for index in range(1, 41):
        if index not in (20, 21, 30):
            arrivals.add(index / 10)
            if index != 25:
                arrivals.stamp(10**12 + index * 10**8)
    assert arrivals.sent == 40
    assert arrivals.rate_hz(4.0) == pytest.approx(29 / 3.2)
    assert (arrivals.age_s(7.0), arrivals.rate_hz(7.0)) == (3, 0)

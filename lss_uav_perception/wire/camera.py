"""One camera's messages as frames, whatever its driver does to their stamps."""

import math

import numpy as np

from lss_uav_perception.records import NS_PER_S, Array, Frame, InputError, Lens, Sensor
from lss_uav_perception.sensing.encodings import decode_file, decode_image
from lss_uav_perception.wire.types import COMPRESSED_IMAGE, IMAGE, Message, stamp_ns

IMAGE_TYPES = (IMAGE, COMPRESSED_IMAGE)
REORDER_S = 0.5  # a stamp further back than this is a jump of the clock
MIN_STEP_NS = 1_000_000


def pixels_of(message: Message) -> Array:
    return decode_image(message) if message.__msgtype__ == IMAGE else decode_file(message.data)


def info_topic(image_topic: str) -> str:
    """By convention, beside the raw image's topic."""
    return f"{image_topic.removesuffix('/compressed').rpartition('/')[0]}/camera_info"


def lens_from(info: Message, size: tuple[int, ...], rectified: bool) -> Lens | None:
    """None for the zeros that an uncalibrated driver sends. `size` is that of the frames as they arrive."""
    rectified = rectified and bool(info.p[0])
    fx, fy, cx, cy = (info.p[[0, 5, 2, 6]] if rectified else info.k[[0, 4, 2, 5]]).tolist()
    distortion = [] if rectified else info.d.tolist()
    if not (fx > 0 and fy > 0 and math.isfinite(fx + fy + cx + cy + sum(distortion))):
        return None
    # The calibration is of the whole sensor. Binning and resizing show in the frame's size.
    window = info.roi if info.roi.width and info.roi.height else info
    sx, sy = np.divide(size, (window.width or size[0], window.height or size[1])).tolist()
    centre = (cx - info.roi.x_offset + 0.5) * sx - 0.5, (cy - info.roi.y_offset + 0.5) * sy - 0.5
    fisheye = not rectified and info.distortion_model in ("equidistant", "fisheye")
    return Lens((fx * sx, fy * sy, *centre), (*distortion, *(0.0,) * 8)[:8], fisheye)


class CameraInput:
    def __init__(self, sensor: Sensor) -> None:
        self.sensor = sensor
        self.info: Message | None = None
        self.unstamped = False  # whether the last frame's time was that of its arrival
        self._last: tuple[int, int, int] | None = None  # its own stamp, the stamp that it was given, and its arrival

    def frame(self, message: Message, topic: str, arrival_ns: int) -> Frame:
        """Raises InputError for a frame that has to be skipped."""
        image = pixels_of(message)
        lens = self.info and lens_from(self.info, image.shape[1::-1], "image_rect" in topic)
        return Frame(self.sensor, self._stamp(stamp_ns(message.header), arrival_ns), image, lens=lens)

    def _stamp(self, stated_ns: int, arrival_ns: int) -> int:
        given_ns, self.unstamped = stated_ns or arrival_ns, not stated_ns
        if self._last:
            last_stated_ns, last_given_ns, last_arrival_ns = self._last
            if stated_ns and 0 < last_stated_ns - stated_ns < REORDER_S * NS_PER_S:
                raise InputError("the frame is older than the one before it")
            if stated_ns == last_stated_ns:
                given_ns, self.unstamped = last_given_ns + max(arrival_ns - last_arrival_ns, 0), True
            if 0 <= last_given_ns - given_ns < REORDER_S * NS_PER_S:
                given_ns = last_given_ns + MIN_STEP_NS
        self._last = stated_ns, given_ns, arrival_ns
        return given_ns

"""One camera's recent past, and the stack of aligned frames that the networks read."""

from collections import deque
from typing import NamedTuple

import cv2
import numpy as np

from lss_uav_perception.records import NS_PER_S, Array
from lss_uav_perception.sensing.camera_motion import THUMBNAIL_PX, CameraMotion
from lss_uav_perception.sensing.luma import halve_until

LAGS_S = (0.07, 0.33)  # the short one shows fast targets sharply, the long one shows slow ones at all
MAX_GAP_S = 5.0
MIN_SPACING_S = 0.025  # bounds the memory that a very fast camera takes
SIZE_MULTIPLE = 16  # the networks' coarsest stride


def padded(image: Array) -> Array:
    """A copy, grown at the right and bottom to a size that the networks take."""
    bottom, right = (-side % SIZE_MULTIPLE for side in image.shape[:2])
    return cv2.copyMakeBorder(image, 0, bottom, 0, right, cv2.BORDER_REPLICATE)


def aligned(past: Array, current: Array, shift: Array) -> Array:
    """`past` moved by whole pixels onto `current`, which also fills what `past` did not see."""
    dx, dy = round(shift[0]), round(shift[1])
    if dx == dy == 0:
        return past
    height, width = current.shape
    moved = current.copy()
    if abs(dx) < width and abs(dy) < height:
        seen = past[max(-dy, 0) : height - max(dy, 0), max(-dx, 0) : width - max(dx, 0)]
        moved[max(dy, 0) : height + min(dy, 0), max(dx, 0) : width + min(dx, 0)] = seen
    return moved


class _Past(NamedTuple):
    stamp_ns: int
    luma: Array
    shift: Array


class History:
    """Keeps the last third of a second. A cut, a new size or a clock jump starts a new scene."""

    def __init__(self) -> None:
        self.scene = -1
        self.shift = np.zeros(2)
        self.thumbnail = np.zeros((0, 0), np.uint8)
        self._size = (0, 0)
        self._frames: deque[_Past] = deque()
        self._motion = CameraMotion()
        self._stack: Array | None = None

    def push(self, luma: Array, stamp_ns: int, targets: Array, restart: bool = False) -> None:
        """Add a frame. `targets` are the boxes of known targets, which say nothing of the camera's motion."""
        restart = restart or luma.shape != self._size
        restart = restart or not -MIN_SPACING_S < (stamp_ns - self._frames[-1].stamp_ns) / NS_PER_S < MAX_GAP_S
        if restart:
            self._motion = CameraMotion()
        self._size = luma.shape
        luma = padded(luma)
        self.thumbnail, factor = halve_until(luma, THUMBNAIL_PX)
        step = self._motion.update(self.thumbnail, targets / factor)
        if restart or step is None:
            self.scene += 1
            self.shift = np.zeros(2)
            self._frames.clear()
        else:
            self.shift = self.shift + step * factor
        frames = self._frames
        if len(frames) > 1 and frames[-1].stamp_ns - frames[-2].stamp_ns < MIN_SPACING_S * NS_PER_S:
            frames.pop()
        frames.append(_Past(stamp_ns, luma, self.shift))
        while len(frames) > 2 and stamp_ns - frames[1].stamp_ns >= LAGS_S[-1] * NS_PER_S:
            frames.popleft()

    def oldest(self) -> Array | None:
        """The earliest frame that is kept, as it came, unless that is the newest."""
        return self._frames[0].luma[: self._size[0], : self._size[1]] if len(self._frames) > 1 else None

    def stack(self) -> Array:
        """(H, W, 3) bytes: the newest frame, then the two earlier ones. Valid until the next call."""
        *earlier, now = self._frames
        planes = [now.luma]
        for lag_s in LAGS_S:
            errors = [abs(now.stamp_ns - past.stamp_ns - lag_s * NS_PER_S) for past in earlier]
            past = earlier[errors.index(min(errors))] if earlier else now
            planes.append(aligned(past.luma, now.luma, now.shift - past.shift))
        self._stack = cv2.merge(planes, self._stack)
        return self._stack

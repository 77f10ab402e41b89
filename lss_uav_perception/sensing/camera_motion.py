"""How far the scenery moves in the image from frame to frame, and when the picture cuts to another."""

from collections import deque

import cv2
import numpy as np
from numpy.typing import ArrayLike

from lss_uav_perception.records import Array
from lss_uav_perception.sensing.luma import halve_until

THUMBNAIL_PX = 480
GRID = 8  # one corner per cell, so that neither a caption nor one tree outvotes the rest
MIN_CORNER_STRENGTH = 4e-5
MIN_AGREEING = 5
AGREEMENT_PX = 0.6
KEY_FRAME_LIFE = 15
CUT_GREY_LEVELS = 9.0
_STOP = (cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 10, 0.03)


def picture_change(first: Array, second: Array) -> float:
    """How much two equally sized images differ, in grey levels, a change of exposure aside."""
    first, second = (halve_until(image, 80)[0].astype(np.float32) for image in (first, second))
    first, second = first - first.mean(), second - second.mean()
    gain = np.clip((first.std() + 1) / (second.std() + 1), 0.4, 2.5)
    change = first - gain * second
    # A thermal core reshades a whole empty sky at once, so smooth change counts for less than detail.
    smooth = cv2.blur(change, (11, 11))
    return float(0.3 * np.abs(smooth).mean() + 1.6 * np.abs(change - smooth).mean())


def _corners(thumbnail: Array, targets: Array) -> Array:
    coarse, factor = halve_until(thumbnail, max(thumbnail.shape) // 2 + 1)
    strength = cv2.cornerMinEigenVal(coarse, 3)
    for x, y, w, h in (targets / factor).astype(int):
        strength[max(y - 3, 0) : max(y + h + 4, 0), max(x - 3, 0) : max(x + w + 4, 0)] = 0
    rows, columns = (strength.shape[0] - 4) // GRID, (strength.shape[1] - 4) // GRID
    cells: Array = strength[2 : 2 + rows * GRID, 2 : 2 + columns * GRID].reshape(GRID, rows, GRID, columns)
    cells = cells.transpose(0, 2, 1, 3).reshape(GRID * GRID, -1)
    strong = np.flatnonzero(cells.max(1) > MIN_CORNER_STRENGTH)
    y, x = np.divmod(cells[strong].argmax(1), columns)
    points = np.stack([2 + strong % GRID * columns + x, 2 + strong // GRID * rows + y], 1)
    return (points * factor).astype(np.float32)


def _consensus(flow: Array) -> tuple[Array, int]:
    """The motion that most corners share, and their number.

    Burnt-in text and reticles stand still while the scenery pans, so corners that move count double.
    """
    vectors = flow[:, 0] + 1j * flow[:, 1]
    lengths = np.abs(vectors)
    near = np.abs(vectors[:, None] - vectors) < AGREEMENT_PX + 0.02 * lengths[:, None]
    support = near.sum(1)
    best = np.argmax(support * np.where((lengths > 2 * AGREEMENT_PX) & (support >= MIN_AGREEING), 2, 1))
    return np.sort(flow[near[best]], 0)[support[best] // 2], int(support[best])


class ShiftLog:
    """Where the scenery was in the last few frames."""

    def __init__(self) -> None:
        self._log: deque[tuple[int, Array]] = deque(maxlen=64)

    def add(self, stamp_ns: int, shift: ArrayLike) -> None:
        self._log.append((stamp_ns, np.asarray(shift)))

    def since(self, stamp_ns: int) -> Array:
        """How far it has moved from then to the newest frame."""
        later_ns, later = self._log[-1]
        now = later
        for earlier_ns, earlier in reversed(self._log):
            if earlier_ns <= stamp_ns:
                return now - earlier - (later - earlier) * ((stamp_ns - earlier_ns) / max(later_ns - earlier_ns, 1))
            later_ns, later = earlier_ns, earlier
        return now - later


class CameraMotion:
    """Follows corners from a key frame, so that errors do not add up frame by frame."""

    def __init__(self) -> None:
        self._key: Array | None = None
        self._previous = np.zeros((0, 0), np.uint8)
        self._points = np.zeros((0, 2), np.float32)
        self._offset = np.zeros(2, np.float32)  # from the key frame to the previous one
        self._key_age = 0

    def update(self, thumbnail: Array, targets: Array) -> Array | None:
        """Return the scenery's (dx, dy) since the last call, or None at a cut. All in thumbnail pixels.

        `targets` are boxes that hold no scenery. Where there is nothing to follow, the answer is no motion.
        """
        step: Array | None = np.zeros(2)
        offset = None
        if self._key is not None:
            offset = self._follow(self._key, thumbnail, self._offset)
            if offset is None and len(self._points) >= MIN_AGREEING:
                offset = self._follow(self._key, thumbnail, self._offset + self._jerk(thumbnail))
            if offset is not None:
                step = offset - self._offset
            if (offset is None or np.abs(offset - self._offset).max() < 0.5) and self._is_cut(thumbnail):
                step = offset = None
        self._key_age += 1
        if offset is None or self._key_age >= KEY_FRAME_LIFE or np.abs(offset).max() > 0.05 * thumbnail.shape[1]:
            # An empty sky has no corners: look for new ones now and then, not on every frame.
            if self._key is None or step is None or len(self._points) >= MIN_AGREEING or self._key_age >= 5:
                self._key, self._points, self._key_age = thumbnail, _corners(thumbnail, targets), 0
            offset = np.zeros(2, np.float32)
        self._offset, self._previous = offset, thumbnail
        return step

    def _is_cut(self, thumbnail: Array) -> bool:
        changed = cv2.norm(self._previous, thumbnail, cv2.NORM_L1) > CUT_GREY_LEVELS * thumbnail.size
        return changed and picture_change(self._previous, thumbnail) > CUT_GREY_LEVELS

    def _follow(self, key: Array, thumbnail: Array, guess: Array) -> Array | None:
        if len(self._points) < MIN_AGREEING:
            return None
        moved, found, _ = cv2.calcOpticalFlowPyrLK(
            key,
            thumbnail,
            self._points,
            (self._points + guess).astype(np.float32),
            winSize=(12, 12),
            maxLevel=2,
            criteria=_STOP,
            flags=cv2.OPTFLOW_USE_INITIAL_FLOW,
        )
        flow = (moved - self._points)[found.ravel() == 1]
        if len(flow) < MIN_AGREEING:
            return None
        offset, support = _consensus(flow)
        return offset if support >= max(MIN_AGREEING, 0.2 * len(self._points)) else None

    def _jerk(self, thumbnail: Array) -> Array:
        """A shift too large for the corners to follow, by phase correlation."""
        (before, factor), (after, _) = (halve_until(image, 160) for image in (self._previous, thumbnail))
        window = cv2.createHanningWindow(before.shape[::-1], cv2.CV_32F)
        shift, _ = cv2.phaseCorrelate(before.astype(np.float32), after.astype(np.float32), window)
        return np.nan_to_num(np.array(shift)) * factor

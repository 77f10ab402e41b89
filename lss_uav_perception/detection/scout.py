"""Look everywhere cheaply: the places in a frame that deserve a window."""

import math
from collections.abc import Iterator

import numpy as np

from lss_uav_perception.detection.maps import SCOUT_STRIDE, decode
from lss_uav_perception.motion.kalman import centres_of
from lss_uav_perception.records import NS_PER_S, Array
from lss_uav_perception.runtime.network import Network
from lss_uav_perception.sensing.history import SIZE_MULTIPLE, padded
from lss_uav_perception.sensing.luma import halve_until

BAND_PIXELS, MIN_BAND_ROWS, SWEEP_S = 700_000, 256, 0.1
LEVEL_RATIO = 4  # the scout knows targets up to 64 px; larger ones are found in shrunken copies
SMALLEST_LEVEL_PX = 128
COARSE_PERIOD_S = 0.2  # once found, a large target is kept by its tracklet
COARSE_MIN_SPAN_PX = 12
COARSE_MIN_CONFIDENCE = 0.4
STRONG = 0.6
WEAK_PER_FRAME = 4  # the others take their turn while these rest
REST_CELL_PX = 12
REST_S = (0.12, 0.3)


class Scout:
    """A place that was put forward rests a moment before it is put forward again.

    If it held a target, a tracklet follows it by then. If it held clutter, looking again would show the same.
    """

    def __init__(self, network: Network) -> None:
        self._network = network
        self.clear()

    def clear(self) -> None:
        self._coarse_due_s, self._scanned_s, self._band = -np.inf, -np.inf, -1
        self._resting_until_s: dict[tuple[int, ...], float] = {}

    def scan(self, stack: Array, stamp_ns: int, shift: Array, threshold: float) -> Array:
        """Candidate boxes, strongest first. `shift` is how far the scenery has moved in the image."""
        now_s = stamp_ns / NS_PER_S
        boxes, confidences = map(np.concatenate, zip(*self._bands(stack, now_s, threshold), strict=True))
        order = np.argsort(-confidences, kind="stable")
        boxes = self._rested(boxes[order], int((confidences >= STRONG).sum()), now_s, shift)
        if now_s >= self._coarse_due_s:
            self._coarse_due_s = now_s + COARSE_PERIOD_S
            boxes = np.concatenate([*self._large(stack, max(threshold, COARSE_MIN_CONFIDENCE)), boxes])
        return boxes

    def _bands(self, stack: Array, now_s: float, threshold: float) -> Iterator[tuple[Array, Array]]:
        """A large frame is scanned a band at a time, all of it once in SWEEP_S. Tracklets keep what is found."""
        height, width = stack.shape[:2]
        count = min(math.ceil(height * width / BAND_PIXELS), math.ceil(height / MIN_BAND_ROWS))
        rows = math.ceil(height / count / SIZE_MULTIPLE) * SIZE_MULTIPLE
        tall = min(rows + 2 * SIZE_MULTIPLE, height)  # with some of its neighbours, to see around a target
        due = max(math.ceil(count * min((now_s - self._scanned_s) / SWEEP_S, 1) - 0.1), 1)
        self._scanned_s = now_s
        for _ in range(due):
            self._band = (self._band + 1) % count
            first = self._band * rows
            top = min(max(first - SIZE_MULTIPLE, 0), height - tall)
            _, boxes, confidences = decode(self._network(stack[None, top : top + tall])[0], SCOUT_STRIDE, threshold)
            boxes[:, 1] += top
            own = np.abs(centres_of(boxes)[:, 1] - (first + rows / 2)) < rows / 2 + SCOUT_STRIDE
            yield boxes[own], confidences[own]

    def _large(self, stack: Array, threshold: float) -> list[Array]:
        found, scale = [], 1
        while max(stack.shape) >= 2 * SMALLEST_LEVEL_PX:
            stack, factor = halve_until(stack, max(stack.shape) // LEVEL_RATIO)
            if factor == 1:
                break
            scale *= factor
            maps = self._network(padded(stack)[None])[0]
            boxes = decode(maps, SCOUT_STRIDE, threshold)[1]
            found.append(boxes[boxes[:, 2:].max(1) > COARSE_MIN_SPAN_PX] * scale)
        return found

    def _rested(self, boxes: Array, strong: int, now_s: float, shift: Array) -> Array:
        resting = self._resting_until_s = {cell: s for cell, s in self._resting_until_s.items() if s > now_s}
        cells = list(map(tuple, ((centres_of(boxes) - shift) // REST_CELL_PX).astype(int).tolist()))
        rows = [row for row, cell in enumerate(cells) if cell not in resting]
        rows = rows[: sum(row < strong for row in rows) + WEAK_PER_FRAME]
        for row in rows:
            # Rests differ from place to place, so that the clutter does not all fall due in one frame.
            share = (3 * cells[row][0] + 5 * cells[row][1]) % 8 / 7
            resting[cells[row]] = now_s + REST_S[0] + share * (REST_S[1] - REST_S[0])
        return boxes[rows]

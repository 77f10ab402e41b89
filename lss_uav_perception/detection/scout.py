"""Look everywhere cheaply: the places in a frame that deserve a window."""

import numpy as np

from lss_uav_perception.detection.maps import SCOUT_STRIDE, decode
from lss_uav_perception.records import NS_PER_S, Array
from lss_uav_perception.runtime.network import Network
from lss_uav_perception.sensing.history import padded
from lss_uav_perception.sensing.luma import halve_until

LEVEL_RATIO = 4  # the scout knows targets up to 64 px; larger ones are found in shrunken copies
SMALLEST_LEVEL_PX = 128
COARSE_PERIOD_S = 0.2  # once found, a large target is kept by its tracklet
COARSE_MIN_SPAN_PX = 12
COARSE_MIN_CONFIDENCE = 0.3


class Scout:
    def __init__(self, network: Network, threshold: float) -> None:
        self._network, self._threshold = network, threshold
        self._coarse_stamp_ns = 0

    def scan(self, stack: Array, stamp_ns: int, new_scene: bool) -> tuple[Array, Array]:
        """Candidate boxes and confidences, strongest first."""
        _, boxes, confidences = decode(self._network(stack[None])[0], SCOUT_STRIDE, self._threshold)
        if new_scene or stamp_ns - self._coarse_stamp_ns >= COARSE_PERIOD_S * NS_PER_S:
            self._coarse_stamp_ns, scale = stamp_ns, 1
            while max(stack.shape) >= 2 * SMALLEST_LEVEL_PX:
                stack, factor = halve_until(stack, max(stack.shape) // LEVEL_RATIO)
                if factor == 1:
                    break
                scale *= factor
                maps = self._network(padded(stack)[None])[0]
                _, large, scores = decode(maps, SCOUT_STRIDE, max(self._threshold, COARSE_MIN_CONFIDENCE))
                wanted = large[:, 2:].max(1) > COARSE_MIN_SPAN_PX
                boxes, confidences = np.vstack([boxes, large[wanted] * scale]), np.append(confidences, scores[wanted])
        order = np.argsort(-confidences, kind="stable")
        return boxes[order], confidences[order]

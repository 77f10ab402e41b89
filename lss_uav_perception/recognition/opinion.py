"""What CSAFF's looks at one target, through either camera, add up to."""

import math

import numpy as np

from lss_uav_perception.records import CLASSES, CLUTTER, Array

MEMORY_S = 6.0  # so that a wrong label can still change
FLOOR = -5.0  # of one look's log-probability: no single look outweighs many
NEAR_PX = 24.0  # up to which a larger view counts for more, and so is remembered for longer
HALF_SURE_S = 0.25
SHARPNESS = 2.0
DETECTOR_WEIGHT = 0.5
CLUTTER_BIAS = -1.0
REJECT, RESTORE = 0.8, 0.5  # probabilities of clutter


class Opinion:
    def __init__(self) -> None:
        self.logits = np.zeros(len(CLASSES))
        self.rejected = False
        self._sum, self._weight, self._watched_s = np.zeros(len(CLASSES) + 1), 0.0, 0.0

    def add(self, log_probabilities: Array, span_px: float, dt_s: float) -> None:
        """One look, which stands for the last `dt_s` seconds.

        Looks at one target err together, so they are averaged and not multiplied. Time makes the average surer.
        """
        fading, weight = math.exp(-dt_s / MEMORY_S), dt_s * min(span_px / NEAR_PX, 1) ** 2
        self._sum = fading * self._sum + weight * np.maximum(log_probabilities, FLOOR)
        self._weight, self._watched_s = fading * self._weight + weight, self._watched_s + dt_s
        logits = self._sum / self._weight * SHARPNESS * self._watched_s / (self._watched_s + HALF_SURE_S)
        self.logits = logits[:CLUTTER]
        clutter = 1 / (1 + np.exp(self.logits - logits[CLUTTER] - CLUTTER_BIAS).sum())
        self.rejected = clutter > (RESTORE if self.rejected else REJECT)


def posterior(logits: Array, detector_scores: Array) -> Array:
    """(n, 3) class probabilities. Before CSAFF's first look, they are the detector's, softened."""
    odds = np.exp(logits) * (detector_scores + 0.01) ** DETECTOR_WEIGHT
    return odds / odds.sum(1, keepdims=True)

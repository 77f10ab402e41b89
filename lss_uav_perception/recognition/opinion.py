"""What CSAFF's looks at one target, through either camera, add up to."""

import math
from collections import deque
from typing import NamedTuple

import numpy as np

from lss_uav_perception.mailbox import MAX_DELAY_S
from lss_uav_perception.records import CLASSES, CLUTTER, Array

MEMORY_S = 6.0  # so that a wrong label can still change
MAX_AGE_S = 600.0
FLOOR = -5.0  # of one look's log-probability: no single look outweighs many
NEAR_PX = 24.0  # up to which a larger view counts for more, and so is remembered for longer
HALF_SURE_S = 0.25
SHARPNESS = 2.0
DETECTOR_WEIGHT = 0.75
CLUTTER_BIAS = -1.0
REJECT, RESTORE = 0.8, 0.5  # probabilities of clutter


class _Sum(NamedTuple):
    """All of one camera's looks up to a time."""

    time_s: float
    total: Array
    weight: float
    watched_s: float


class Opinion:
    """In one camera. Looks at one target err together, so they are averaged and not multiplied."""

    def __init__(self) -> None:
        self.logits = np.zeros(len(CLASSES))
        self.rejected = False
        self._sums: deque[_Sum] = deque(maxlen=4)
        self._settled: list[float] = []

    def add(self, log_probabilities: Array, span_px: float, time_s: float, dt_s: float) -> None:
        """One look, which stands for the last `dt_s` seconds."""
        _, total, weight, watched_s = self._sums[-1] if self._sums else (0, 0.0, 0.0, 0.0)
        fading, worth = math.exp(-dt_s / MEMORY_S), dt_s * min(span_px / NEAR_PX, 1) ** 2
        total = fading * total + worth * np.maximum(log_probabilities, FLOOR)
        self._sums.append(_Sum(time_s, total, fading * weight + worth, watched_s + dt_s))

    def settle(self, other: "Opinion | None", due_s: float) -> None:
        """With the other camera's looks up to `due_s`, so that it does not matter which camera's frame came first."""
        theirs = [one for one in other._sums if not 0 < one.time_s - due_s < MAX_DELAY_S] if other else []
        sums = [*self._sums][-1:] + theirs[-1:]
        if not sums or (times_s := [one.time_s for one in sums]) == self._settled:
            return
        self._settled = times_s
        # The older may be a camera that has lost sight of it, or only one whose clock is far off.
        ages_s = [age_s * (age_s < MAX_AGE_S) for age_s in (max(times_s) - time_s for time_s in times_s)]
        fadings, watched_s = np.exp(np.divide(ages_s, -MEMORY_S)), sum(one.watched_s for one in sums)
        mean = fadings @ [one.total for one in sums] / (fadings @ [one.weight for one in sums])
        logits = mean * SHARPNESS * watched_s / (watched_s + HALF_SURE_S)  # time makes the average surer
        self.logits = logits[:CLUTTER]
        clutter = 1 / (1 + np.exp(self.logits - logits[CLUTTER] - CLUTTER_BIAS).sum())
        self.rejected = clutter > (RESTORE if self.rejected else REJECT)


def posterior(logits: Array, detector_scores: Array) -> Array:
    """(n, 3) class probabilities. Before CSAFF's first look, they are the detector's, softened."""
    odds = np.exp(logits) * (detector_scores + 0.01) ** DETECTOR_WEIGHT
    return odds / odds.sum(1, keepdims=True)

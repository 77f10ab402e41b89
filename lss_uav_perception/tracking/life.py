"""What a track has shown so far: evidence that it is a flying object, and of which class."""

import math
from dataclasses import dataclass

import numpy as np

from lss_uav_perception.records import BELIEF, CLASSES, EVIDENCE, NO_TRACKLET, PLAUSIBILITY, Array, Table, Verdicts

UNCONFIRMED = 0  # in place of a public id
EVIDENCE_MEMORY_S = 0.4
EVIDENCE_RANGE = (-6.0, 12.0)
MISS_EVIDENCE = -1.5
MAX_GAIN = 3.5  # no single frame confirms a track
CLASS_MEMORY_S = 8.0


@dataclass
class Lives(Table):
    ids: Array
    tracklet_ids: Array
    partner_ids: Array
    ages_s: Array
    unseen_s: Array  # by either camera
    log_odds: Array
    shown: Array  # whether it is being reported
    proven: Array  # whether some frame has said "present"
    adopted: Array  # whether its id came from the other camera
    class_sums: Array  # (n, 3)
    evidence: Array  # (n, 5) of the newest frame

    @classmethod
    def start(cls, count: int) -> "Lives":
        tracklet_ids, partner_ids = np.full((2, count), NO_TRACKLET)
        ages_s, unseen_s, log_odds = np.zeros((3, count))
        shown, proven, adopted = np.zeros((3, count), bool)
        ids, sums, evidence = (
            np.full(count, UNCONFIRMED),
            np.zeros((count, len(CLASSES))),
            np.zeros((count, len(EVIDENCE))),
        )
        return cls(ids, tracklet_ids, partner_ids, ages_s, unseen_s, log_odds, shown, proven, adopted, sums, evidence)

    def age(self, dt_s: float) -> None:
        self.ages_s += dt_s
        self.unseen_s += dt_s
        self.log_odds *= math.exp(-dt_s / EVIDENCE_MEMORY_S)
        self.class_sums *= math.exp(-dt_s / CLASS_MEMORY_S)

    def observe(self, rows: Array, verdicts: Verdicts, present_belief: float) -> None:
        """Weigh one frame, in which the tracks `rows` were seen and the rest were not."""
        found = verdicts.evidence
        even_odds = (found[:, BELIEF] + found[:, PLAUSIBILITY]) / 2  # ignorance is shared out equally
        gains = np.full(len(self), MISS_EVIDENCE)
        gains[rows] = np.minimum(np.log((even_odds + 1e-3) / (1.001 - even_odds)), MAX_GAIN)
        self.log_odds = (self.log_odds + gains).clip(*EVIDENCE_RANGE)
        self.proven[rows] |= found[:, BELIEF] > present_belief
        self.unseen_s[rows] = 0
        self.class_sums[rows] += verdicts.class_votes
        self.evidence[:, :3] = 0, 1, 0
        self.evidence[rows] = found

    def absorb(self, row: int, other: int) -> None:
        """Two tracks prove to be one target."""
        for column in (self.ages_s, self.log_odds, self.shown, self.proven):
            column[row] = max(column[row], column[other])
        self.class_sums[row] += self.class_sums[other]
        self.end(other)

    def end(self, row: int) -> None:
        self.ids[row], self.shown[row], self.unseen_s[row], self.log_odds[row] = UNCONFIRMED, False, np.inf, -np.inf

"""What a track has shown so far: evidence that it is a flying object, and of which class."""

from dataclasses import dataclass

import numpy as np

from lss_uav_perception.records import CLASSES, Array, Detections, Table

UNCONFIRMED = 0  # in place of a public id
EVIDENCE_MEMORY_S = 0.4
EVIDENCE_RANGE = (-6.0, 12.0)
MISS_EVIDENCE = -1.5
MOVING_DOUBT = 1.6  # log-odds taken off each detection of a track that has flown
FIXED_DOUBT = 3.4  # and of one that has not
TRAVEL_MEMORY_S = 20.0
TRAVEL_PX, TRAVEL_SPANS = 6.0, 1.0
CLASS_MEMORY_S = 8.0


@dataclass
class Lives(Table):
    ids: Array
    tracklet_ids: Array
    ages_s: Array
    unseen_s: Array
    evidence: Array  # log-odds
    shown: Array  # whether it is being reported
    origins: Array  # (n, 2) the piece of scenery that it was first seen against
    travels_px: Array  # the furthest it has been from there
    class_sums: Array  # (n, 3)

    @classmethod
    def start(cls, centres: Array) -> "Lives":
        count = len(centres)
        ids, tracklet_ids = np.zeros((2, count), int)
        ages, unseen, evidence, travels = np.zeros((4, count))
        classes = np.zeros((count, len(CLASSES)))
        return cls(ids, tracklet_ids, ages, unseen, evidence, np.zeros(count, bool), centres.copy(), travels, classes)

    def age(self, dt_s: float, shift: Array, centres: Array) -> None:
        self.ages_s += dt_s
        self.unseen_s += dt_s
        self.origins += shift
        # Old travel fades, or a track that strayed onto a lamp post would be trusted there for ever.
        fading = np.exp(-dt_s / TRAVEL_MEMORY_S)
        self.origins += (1 - fading) * (centres - self.origins)
        self.travels_px *= fading
        self.evidence *= np.exp(-dt_s / EVIDENCE_MEMORY_S)
        self.class_sums *= np.exp(-dt_s / CLASS_MEMORY_S)

    def observe(self, rows: Array, seen: Detections, centres: Array) -> None:
        """Weigh one frame, in which the tracks `rows` were seen and the rest were not.

        Clutter stays fixed to the scenery, so a track that never moved needs clearer detections.
        A hovering drone has those, or has flown to where it hovers.
        """
        spans = seen.boxes[:, 2:].max(1)
        travels = np.maximum(self.travels_px[rows], np.abs(centres - self.origins[rows]).max(1))
        moved = np.minimum(travels / (TRAVEL_PX + TRAVEL_SPANS * spans), 1)
        confidences = np.clip(seen.confidences, 0.01, 0.999)
        gains = np.full(len(self), MISS_EVIDENCE)
        gains[rows] = np.log(confidences / (1 - confidences)) - FIXED_DOUBT + (FIXED_DOUBT - MOVING_DOUBT) * moved
        self.evidence = np.clip(self.evidence + gains, *EVIDENCE_RANGE)
        self.travels_px[rows], self.unseen_s[rows] = travels, 0
        # A near view says more about the class than a far one.
        self.class_sums[rows] += seen.class_scores * (confidences * np.minimum(spans, 40))[:, None]

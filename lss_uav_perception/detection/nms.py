"""Density-aware non-maximum suppression (the EADW paper's Eq. 5, repaired)."""

import numpy as np

from lss_uav_perception.motion.association import MIN_BOX_PX, overlaps
from lss_uav_perception.records import Array

OVERLAP_THRESHOLD = 0.45  # tau
NEIGHBOURHOOD_SPANS = 5.0


def density_aware_nms(boxes: Array, scores: Array, min_score: float) -> tuple[Array, Array]:
    """The rows that survive, and their scores.

    Where a box overlaps a stronger one by more than tau, s <- s * rho * (1 - overlap) / (1 - tau).
    The density is rho = n / (n + 1), for n distinct targets nearby, each counted by its score. So a
    lone target's duplicates go, as in plain NMS, and in a swarm a half-hidden neighbour stays.
    """
    if len(boxes) < 2:
        return np.arange(len(boxes)), scores
    order = np.argsort(-scores, kind="stable")
    boxes, scores = boxes[order], scores[order]
    overlap = overlaps(boxes)
    clashes = np.triu(overlap > OVERLAP_THRESHOLD, 1)
    distinct = ~clashes.any(0)
    centres = boxes[:, :2] + boxes[:, 2:] / 2
    reach = NEIGHBOURHOOD_SPANS * np.maximum(boxes[:, 2:].max(1, keepdims=True), MIN_BOX_PX)
    near = (np.abs(centres[:, :1] - centres[distinct, 0]) < reach) & (
        np.abs(centres[:, 1:] - centres[distinct, 1]) < reach
    )
    neighbours = (near & (overlap[:, distinct] <= OVERLAP_THRESHOLD)) @ scores[distinct]
    kept_share = np.where(clashes, neighbours / (neighbours + 1) * (1 - overlap) / (1 - OVERLAP_THRESHOLD), 1)
    for row in np.flatnonzero(clashes.any(1)):
        if scores[row] >= min_score:
            scores = scores * kept_share[row]
    return order[scores >= min_score], scores[scores >= min_score]

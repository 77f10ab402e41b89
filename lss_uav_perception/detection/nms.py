"""Density-aware non-maximum suppression (the EADW paper's Eq. 5, repaired)."""

import numpy as np

from lss_uav_perception.motion.association import MIN_BOX_PX, overlaps
from lss_uav_perception.motion.kalman import centres_of
from lss_uav_perception.records import Array

OVERLAP_THRESHOLD, SAME_TARGET = 0.45, 0.75  # tau, and the overlap from which no crowd saves a box
PART_RATIO, PART_REACH, SURE = 1.8, 0.7, 0.8
NEIGHBOURHOOD_SPANS = 5.0


def _within(points: Array, centres: Array, reaches: Array) -> Array:
    """(points, centres). One axis at a time is several times quicker than both at once."""
    across, down = (np.abs(points[:, axis, None] - centres[:, axis]) < reaches[..., axis] for axis in (0, 1))
    return np.asarray(across & down)


def wholes(boxes: Array, scores: Array) -> Array:
    """Which boxes are not a rotor or a lamp of a much larger, sure one.

    Two neighbours may also be seen as one, so a box that is only twice as large has to be the surer too.
    """
    spans, centres = boxes[:, 2:].max(1), centres_of(boxes)
    large = np.flatnonzero((scores > SURE) & (spans > PART_RATIO * spans.min(initial=np.inf)))
    within = _within(centres, centres[large], PART_REACH * boxes[large, 2:] + 2)
    ratios = np.where(scores[large] > scores[:, None], PART_RATIO, 1.3 * PART_RATIO)
    return np.asarray(~(within & (spans[large] > ratios * spans[:, None])).any(1))


def density_aware_nms(boxes: Array, scores: Array, min_score: float) -> tuple[Array, Array]:
    """The rows that survive, and their scores.

    Where a box overlaps a stronger one by more than tau, s <- s * rho * (0.75 - overlap) / (0.75 - tau).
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
    centres = centres_of(boxes)
    reach = NEIGHBOURHOOD_SPANS * np.maximum(boxes[:, 2:].max(1, keepdims=True), MIN_BOX_PX)
    near = _within(centres, centres[distinct], np.dstack([reach, reach]))
    neighbours = (near & (overlap[:, distinct] <= OVERLAP_THRESHOLD)) @ scores[distinct]
    apart = np.maximum(SAME_TARGET - overlap, 0) / (SAME_TARGET - OVERLAP_THRESHOLD)
    kept_share = np.where(clashes, neighbours / (neighbours + 1) * apart, 1)
    for row in np.flatnonzero(clashes.any(1)):
        if scores[row] >= min_score:
            scores = scores * kept_share[row]
    return order[scores >= min_score], scores[scores >= min_score]

"""Matches boxes to filters by likelihood, which works where small, fast boxes never overlap."""

import numpy as np
from lap import lapjv

from lss_uav_perception.motion.kalman import Filters, centres_of
from lss_uav_perception.records import Array

MIN_BOX_PX = 6.0  # two reports of one dot may not overlap at their true size
GATE_SIGMAS = 4.0
MAX_SIZE_RATIO = 3.0
STRENGTH_BONUS = 4.0
MAX_COST = 40.0  # above any match that passes the gates


def size_mismatch(sizes: Array, others: Array) -> Array:
    """|log| of the ratio of each pair's larger sides. A few pixels are added, because a dot's size is noise."""
    return np.abs(np.log((sizes.max(1)[:, None] + 4) / (others.max(1) + 4)))


def cheapest_pairs(costs: Array) -> tuple[Array, Array]:
    """The rows and columns of an optimal assignment. SciPy's solver takes too long to import."""
    columns = lapjv(costs, extend_cost=True, return_cost=False)[0]
    rows = np.flatnonzero(columns >= 0)
    return rows, columns[rows]


def most_pairs(distances: Array, allowed: Array) -> tuple[Array, Array]:
    """As many allowed pairs of a row and a column as there can be, one to one, and among those the nearest."""
    if not allowed.any():
        return np.zeros(0, int), np.zeros(0, int)
    # All the allowed pairs together cost less than one that is not.
    rows, columns = cheapest_pairs(np.where(allowed, distances / (1 + distances[allowed].sum()), 1))
    matched = allowed[rows, columns]
    return rows[matched], columns[matched]


def associate(filters: Filters, boxes: Array, confidences: Array, strengths: Array) -> tuple[Array, Array]:
    """Rows of `filters` and of `boxes` that belong together, one to one. A sure box goes to a strong filter."""
    if not len(filters) or not len(boxes):
        return np.zeros(0, int), np.zeros(0, int)
    variances = filters.innovation_variances()[:, None]
    squared = sum(np.subtract.outer(*axes) ** 2 for axes in zip(filters.centres.T, centres_of(boxes).T, strict=True))
    mismatch = size_mismatch(filters.sizes, boxes[:, 2:])
    slack = 3 + 0.4 * filters.sizes.max(1, keepdims=True)  # for a shake of the mount that went unmeasured
    allowed = (squared < (GATE_SIGMAS * np.sqrt(variances) + slack) ** 2) & (mismatch < np.log(MAX_SIZE_RATIO))
    # The negative log-likelihood of a Student's t: its heavy tail keeps a sudden turn affordable.
    costs = 4 * np.log1p(squared / variances / 6) + np.log(variances) + 4 * mismatch**2 - np.log(confidences)
    costs -= STRENGTH_BONUS * np.outer(strengths, confidences)
    rows, columns = cheapest_pairs(np.where(allowed, np.minimum(costs, MAX_COST - 1), MAX_COST))
    matched = allowed[rows, columns]
    return rows[matched], columns[matched]


def others(count: int, rows: Array) -> Array:
    """The rows below `count` that are not in `rows`."""
    free = np.ones(count, bool)
    free[rows] = False
    return np.flatnonzero(free)


def overlaps(boxes: Array) -> Array:
    """Intersection over the smaller box, so that a rotor inside its drone's box counts as the drone."""
    sizes = np.maximum(boxes[:, 2:], MIN_BOX_PX)
    lows = boxes[:, :2] + (boxes[:, 2:] - sizes) / 2
    highs, areas = lows + sizes, sizes[:, 0] * sizes[:, 1]
    across, down = (
        np.maximum(np.minimum.outer(highs[:, axis], highs[:, axis]) - np.maximum.outer(lows[:, axis], lows[:, axis]), 0)
        for axis in (0, 1)
    )
    return across * down / np.minimum.outer(areas, areas)

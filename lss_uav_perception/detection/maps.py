"""How the networks' output maps encode targets.

A map is (N, rows, columns, C). Each cell holds a confidence logit; the offset from the cell's
centre to the target's, in cells; the logarithm of its width and height, in cells; and, from a
detector, a logit for each class.
"""

import numpy as np

from lss_uav_perception.records import STRIDES, Array

SCOUT_STRIDE, DETECTOR_STRIDE = STRIDES["scout"], STRIDES["visible"]
CONFIDENCE, OFFSET, LOG_SIZE, CLASS_LOGITS = 0, slice(1, 3), slice(3, 5), slice(5, None)
# Several cells around a target fire. Only those that point at themselves, give or take, are read.
MAX_OFFSET_CELLS = 0.75


def decode(maps: Array, stride: int, min_confidence: float) -> tuple[tuple[Array, ...], Array, Array]:
    """The indices of the cells that hold a target, their boxes in input pixels, and their confidences."""
    logits = maps[..., CONFIDENCE]
    firing = np.flatnonzero(logits > np.log(min_confidence / (1 - min_confidence)))
    cells = maps.reshape(-1, maps.shape[-1])[firing]
    central = np.abs(cells[:, OFFSET]).max(1) < MAX_OFFSET_CELLS
    cells, (image, row, column) = cells[central], np.unravel_index(firing[central], logits.shape)
    sizes = np.exp(np.minimum(cells[:, LOG_SIZE], 6)) * stride
    centres = (np.column_stack([column, row]) + 0.5 + cells[:, OFFSET]) * stride
    return (image, row, column), np.hstack([centres - sizes / 2, sizes]), 1 / (1 + np.exp(-cells[:, CONFIDENCE]))

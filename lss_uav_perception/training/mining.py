"""Finds the places in the training frames where a network sees targets that are not there."""

from collections.abc import Callable

import numpy as np
from numpy.random import Generator

from lss_uav_perception.detection.maps import CONFIDENCE
from lss_uav_perception.records import Array
from lss_uav_perception.training.cache import Reel
from lss_uav_perception.training.crops import CropMaker

MIN_CONFIDENCE = 0.02
MOST_PER_FRAME = 6
CLEARANCE_PX = 14


def _moves(stack: Array, x: int, y: int) -> bool:
    """Whether a spot changed far more than its surroundings did, as it does under an unlabelled bird."""
    patch = stack[max(y - 16, 0) : y + 17, max(x - 16, 0) : x + 17].astype(int)
    change = np.abs(patch[..., 0] - patch[..., 2])
    return bool(change.max() > 6 + 5 * np.percentile(change, 80))


def is_scenery(reel: Reel, frame: int, stack: Array, x: float, y: float, clearance_px: float = 0) -> bool:
    """Whether a place is clear of the labelled targets, and of any that were left unlabelled."""
    targets = reel.targets_at(frame)
    gaps = np.abs(targets[:, 1:3] + targets[:, 3:5] / 2 - (x, y)) - targets[:, 3:5] / 2
    labelled = (gaps < max(clearance_px, CLEARANCE_PX)).all(1).any()
    return not labelled and (reel.complete or not _moves(stack, int(x), int(y)))


def mine(rng: Generator, maker: CropMaker, frames: int, run: Callable[[Array], Array]) -> Array:
    """Rows of reel, frame, x, y, weight. `run` takes a batch of crops to their output maps."""
    reels, side, mistakes = maker.corpus.reels, maker.side, []
    for index in rng.choice(len(reels), frames, p=maker.reel_weights / maker.reel_weights.sum()):
        reel = reels[index]
        frame = int(rng.integers(len(reel.frames)))
        stack = reel.stack(frame)
        if maker.sensor not in (None, reel.sensor):
            stack = 255 - stack
        height, width = stack.shape[:2]
        # Tiles start anywhere, so that no place always lies on an edge. A large frame is only sampled.
        top, left = (int(rng.integers(max(1, extent - 7 * side, side // 2))) for extent in (height, width))
        rows, columns = min((height - top) // side, 8), min((width - left) // side, 10)
        if rows < 1 or columns < 1:
            continue
        tiles = stack[top : top + rows * side, left : left + columns * side].reshape(rows, side, columns, side, 3)
        logits = run(tiles.swapaxes(1, 2).reshape(-1, side, side, 3))[..., CONFIDENCE]
        cells = logits.shape[1]
        logits = logits.reshape(len(logits), -1)
        confidences = 1 / (1 + np.exp(-logits.max(1)))
        for tile in np.argsort(-confidences)[: MOST_PER_FRAME + len(reel.targets_at(frame))]:
            row, column = divmod(int(logits[tile].argmax()), cells)
            x = left + (tile % columns + (column + 0.5) / cells) * side
            y = top + (tile // columns + (row + 0.5) / cells) * side
            if confidences[tile] > MIN_CONFIDENCE and is_scenery(reel, frame, stack, x, y):
                mistakes.append((index, frame, x, y, confidences[tile]))
    return np.array(mistakes, float).reshape(-1, 5)

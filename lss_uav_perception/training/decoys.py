"""Still spots in the training clips, as clutter for CSAFF. The detectors know those clips too well to track many."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import cv2
import numpy as np
from numpy.random import Generator

from lss_uav_perception.recognition.trail import STACK_CHIPS
from lss_uav_perception.records import Array, Table
from lss_uav_perception.sensing.chips import cut_chips
from lss_uav_perception.training.cache import Reel
from lss_uav_perception.training.mining import is_scenery
from lss_uav_perception.training.pasting import log_uniform

FRAMES_PER_REEL, SPOTS_PER_FRAME = 2, 8
SPAN_RANGE_PX, SPAN_PER_BLOB = (6, 48), 1.6


@dataclass
class Decoys(Table):
    stacks: Array  # (n, H, W, STACK_CHIPS)
    spans_px: Array


def _spots(rng: Generator, reel: Reel, frame: int) -> Array:
    """Rows of centre and span, first those that stand out most from what is around them."""
    image, stack = reel.frames[frame], reel.stack(frame)
    blobs = cv2.SIFT.create(300, edgeThreshold=20).detect(image)
    rows = np.unique(
        np.reshape([(*blob.pt, SPAN_PER_BLOB * blob.size, blob.response) for blob in blobs], (-1, 4)), axis=0
    )
    rows = rows[(rows[:, 2] >= SPAN_RANGE_PX[0]) & (rows[:, 2] <= SPAN_RANGE_PX[1])]
    chips = cut_chips(image, rows[:, :2], rows[:, 2])
    rims = np.hstack([chips[:, 0], chips[:, -1], chips[:, :, 0], chips[:, :, -1]])
    salience = rows[:, 3] / (rims.std(1) + 4) * rng.lognormal(0, 0.35, len(rows))  # or clips of one site repeat
    rows = rows[np.argsort(-salience)][: 3 * SPOTS_PER_FRAME, :3]
    return rows[[is_scenery(reel, frame, stack, x, y, span) for x, y, span in rows]][:SPOTS_PER_FRAME]


def _filmed(rng: Generator, reel: Reel) -> Iterator[Decoys]:
    for frame in np.unique(np.linspace(len(reel.frames) - 1, STACK_CHIPS - 1, FRAMES_PER_REEL).astype(int)).tolist():
        spots = _spots(rng, reel, frame)
        spans = spots[:, 2] * rng.uniform(0.8, 1.3, len(spots))
        jitter = spans[:, None] * log_uniform(rng, 0.003, 0.04)  # of a detector's box
        chips = []
        for steps in reversed(range(STACK_CHIPS)):
            other = reel.neighbour(frame, steps)
            centres = (
                spots[:, :2] + 0.5 + reel.shifts[other] - reel.shifts[frame] + rng.normal(0, jitter, (len(spots), 2))
            )
            chips.append(cut_chips(reel.frames[other], centres, spans))
        yield Decoys(np.stack(chips, 3), spans)


def find_decoys(reels: Sequence[Reel]) -> Decoys | None:
    rng = np.random.default_rng(0)
    parts = [part for reel in reels if len(reel.frames) >= STACK_CHIPS for part in _filmed(rng, reel) if len(part)]
    return Decoys.concatenate(parts) if parts else None

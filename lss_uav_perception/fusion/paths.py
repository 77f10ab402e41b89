"""Each camera's recent confident sightings, as paths on a common grid of times. Points are complex: x + iy."""

from collections import deque
from typing import NamedTuple

import numpy as np

from lss_uav_perception.motion.kalman import centres_of
from lss_uav_perception.records import Array, Observation
from lss_uav_perception.sensing.lens import straightened

KEPT_S = 9.0
MOST_FRAMES = 2000
MIN_CONFIDENCE = 0.8
MOST_PER_FRAME = 60
MOST_PATHS = 24
MAX_GAP_S = 0.25  # is bridged


class Paths(NamedTuple):
    points: Array  # (k, times), NaN where unseen; those that travel most come first
    spans: Array  # (k,) px


class PathLog:
    def __init__(self) -> None:
        self._frames: deque[Array] = deque(maxlen=MOST_FRAMES)  # rows of time, tracklet, x, y, span; surest first

    def clear(self) -> None:
        self._frames.clear()

    def add(self, observation: Observation) -> None:
        view, seen, frames = observation.view, observation.sightings, self._frames
        if frames and view.time_s < frames[-1][0, 0]:
            frames.clear()
        while frames and frames[0][0, 0] < view.time_s - KEPT_S:
            frames.popleft()
        if len(sure := np.flatnonzero(seen.confidences >= MIN_CONFIDENCE)[:MOST_PER_FRAME]):
            rows, boxes = np.empty((len(sure), 5)), seen.boxes[sure]
            rows[:, 0], rows[:, 1], rows[:, 4] = view.time_s, seen.tracklet_ids[sure], boxes[:, 2:].max(1)
            rows[:, 2:4] = straightened(view.lens, centres_of(boxes))
            frames.append(rows)

    def paths(self, times_s: Array, until_s: float) -> Paths | None:
        """From the frames up to `until_s`.

        A jerk of the mount breaks a lone target's tracklet, so the surest sighting of each frame is a path too.
        """
        frames = [rows for rows in self._frames if times_s[0] - MAX_GAP_S <= rows[0, 0] <= until_s]
        if len(frames) < 4:
            return None
        rows = np.concatenate(frames)
        surest = rows[np.flatnonzero(np.diff(rows[:, 0], prepend=-np.inf))]
        rows = rows[np.argsort(rows[:, 1], kind="stable")]
        pieces = [piece for piece in np.split(rows, np.flatnonzero(np.diff(rows[:, 1])) + 1) if len(piece) >= 4]
        pieces.sort(key=lambda piece: -len(piece) * np.abs(piece[::5, 2:4] - piece[-1, 2:4]).max())
        pieces = [surest] * (len(rows) < 3 * len(frames)) + pieces[:MOST_PATHS]
        if not pieces:
            return None
        spans = [piece[:, 4].mean() for piece in pieces]
        return Paths(np.array([_resampled(piece, times_s) for piece in pieces], np.complex64), np.array(spans))


def _resampled(rows: Array, times_s: Array) -> Array:
    seen_s = rows[:, 0]
    points = np.interp(times_s, seen_s, rows[:, 2] + 1j * rows[:, 3], np.nan, np.nan)
    gaps = seen_s[1:] - seen_s[:-1] > MAX_GAP_S
    if gaps.any():
        points[gaps[np.clip(seen_s.searchsorted(times_s) - 1, 0, len(gaps) - 1)]] = np.nan
    return points

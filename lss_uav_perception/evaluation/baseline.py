"""Compares two runs, id numbering aside."""

from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from lss_uav_perception.io.chronicle import Glance
from lss_uav_perception.io.tracks_csv import read_tracks
from lss_uav_perception.motion.association import most_pairs
from lss_uav_perception.records import Sensor


def _by_frame(folder: Path) -> dict[tuple[int, Sensor], list[Glance]]:
    frames = defaultdict(list)
    for frame, glance in read_tracks(folder / "tracks.csv"):
        frames[frame, glance.sensor].append(glance)
    return dict(frames)


def differences(baseline: Path, run: Path, tolerance_px: float) -> Iterator[str]:
    """Each row must have a counterpart with the same label, and the ids of the two runs must pair one to one."""
    before, after = _by_frame(baseline), _by_frame(run)
    renamed: dict[int, int] = {}
    former: dict[int, int] = {}
    for key in sorted(before.keys() | after.keys()):
        old, new, where = before.get(key, []), after.get(key, []), f"{key[1]} frame {key[0]}"
        boxes = [np.reshape([glance.box for glance in rows], (-1, 4)) for rows in (old, new)]
        gaps = np.abs(boxes[0][:, None] - boxes[1]).max(2)
        matched = [(old[i], new[j]) for i, j in zip(*most_pairs(gaps, gaps <= tolerance_px + 1e-9), strict=True)]
        for side, (rows, change) in enumerate(((old, "is gone from"), (new, "is new at"))):
            for glance in sorted(set(rows) - {pair[side] for pair in matched}):
                yield f"{where}: track {glance.track_id} {change} {list(glance.box)}"
        for a, b in matched:
            if a.label != b.label:
                yield f"{where}: track {a.track_id} was {a.label} and is {b.label}"
            if (renamed.setdefault(a.track_id, b.track_id), former.setdefault(b.track_id, a.track_id)) != (
                b.track_id,
                a.track_id,
            ):
                yield f"{where}: track {a.track_id} is split or joined differently, as {b.track_id}"

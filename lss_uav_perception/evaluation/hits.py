"""Which reports hit which labelled objects."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from lss_uav_perception.datasets.clips import NO_ID, Labels
from lss_uav_perception.motion.association import most_pairs
from lss_uav_perception.motion.kalman import centres_of
from lss_uav_perception.records import CLASSES, UNKNOWN, Array, Track

MIN_LABEL_PX = 12
MAX_SIDE_RATIO = 3
LINK_REACH_PX, LINK_GAP_FRAMES = 40, 15


@dataclass
class Reports(Labels):
    """A class of len(CLASSES) is `unknown`."""

    confidences: Array

    @classmethod
    def from_tracks(cls, tracks: Iterable[tuple[int, Track]]) -> "Reports":
        """From (frame, track) pairs in order of frame."""
        names = (*CLASSES, UNKNOWN)
        rows = [(frame, *t.box, names.index(t.label), t.track_id, t.confidence * t.score) for frame, t in tracks]
        return cls.from_table(rows)

    @classmethod
    def from_table(cls, rows: Sequence[Sequence[float]]) -> "Reports":
        """Each row is frame, x, y, w, h, class, id, confidence."""
        table = np.array(rows, float).reshape(-1, 8)
        return cls(
            table[:, 0].astype(int), table[:, 1:5], table[:, 5].astype(int), table[:, 6].astype(int), table[:, 7]
        )


@dataclass(frozen=True)
class Outcome:
    """One clip's truth beside what a tracker reported."""

    name: str
    frames: int
    fps: float
    labels: Labels
    reports: Reports

    def by_frame(self) -> Iterator[tuple[Array, Array]]:
        """The rows of labels and of reports in each frame."""
        edges = [np.searchsorted(table.frames, np.arange(self.frames + 1)) for table in (self.labels, self.reports)]
        for frame in range(self.frames):
            yield np.arange(*edges[0][frame : frame + 2]), np.arange(*edges[1][frame : frame + 2])


def can_hit(labelled: Array, reported: Array) -> Array:
    """(labels, reports): the centre is in the label, grown to 12 px, and the sides are at most 3 times that."""
    grown, sides = np.maximum(labelled[:, None, 2:], MIN_LABEL_PX), reported[:, 2:]
    inside = np.abs(centres_of(labelled)[:, None] - centres_of(reported)) <= grown / 2
    return (inside & (sides > 0) & (sides <= MAX_SIDE_RATIO * grown)).all(2)


def _nearest_pairs(first: Array, second: Array, allowed: Array) -> tuple[Array, Array]:
    return most_pairs(np.linalg.norm(centres_of(first)[:, None] - centres_of(second), axis=2), allowed)


def hit_rows(labelled: Array, reported: Array) -> tuple[Array, Array]:
    """In one frame, the rows of the labels and of the boxes that hit them."""
    return _nearest_pairs(labelled, reported, can_hit(labelled, reported))


def match(outcome: Outcome) -> tuple[Array, Array]:
    """The rows of labels, and of the reports that hit them."""
    pairs = [np.zeros((2, 0), int)]
    for labels, reports in outcome.by_frame():
        if len(labels) and len(reports):
            rows, columns = hit_rows(outcome.labels.boxes[labels], outcome.reports.boxes[reports])
            pairs.append(np.stack([labels[rows], reports[columns]]))
    labels, reports = np.concatenate(pairs, 1)
    return labels, reports


def with_identities(labels: Labels) -> Labels:
    """Where a set has no ids, each label continues the nearest recent one of its class."""
    if (labels.ids != NO_ID).all():
        return labels
    ids, latest = np.arange(len(labels)), np.zeros(0, int)
    for frame in np.unique(labels.frames):
        now = np.flatnonzero(labels.frames == frame)
        latest = latest[labels.frames[latest] >= frame - LINK_GAP_FRAMES]
        before, after = labels.boxes[latest], labels.boxes[now]
        near = np.abs(centres_of(before)[:, None] - centres_of(after)).max(2) < LINK_REACH_PX
        rows, columns = _nearest_pairs(before, after, near & (labels.classes[latest, None] == labels.classes[now]))
        ids[now[columns]] = ids[latest[rows]]
        latest = np.concatenate([np.delete(latest, rows), now])
    return Labels(labels.frames, labels.boxes, labels.classes, ids)

"""The tracker stage: confirms tracklets, bridges their gaps and gives out the public ids."""

from collections.abc import Iterator
from itertools import count

import numpy as np

from lss_uav_perception.motion.association import associate, others
from lss_uav_perception.motion.kalman import Filters, centres_of
from lss_uav_perception.records import CLASSES, NS_PER_S, UNKNOWN, Array, Observation, Sensor, Track
from lss_uav_perception.settings import TrackerSettings
from lss_uav_perception.tracking.life import UNCONFIRMED, Lives

STILL_MIN_CONFIDENCE = 0.5
RELINK_MIN_CONFIDENCE = 0.5
UNCONFIRMED_GAP_S = 0.45  # outlasts the tracklet, so that known clutter keeps its bad record


class Tracker:
    """Ids are unique across cameras and scenes."""

    def __init__(self, settings: TrackerSettings) -> None:
        self._settings, self._ids = settings, count(1)
        self._views: dict[Sensor, _View] = {}

    def process(self, observation: Observation) -> list[Track]:
        view = self._views.get(observation.sensor)
        if view is None or view.last.scene != observation.scene:
            view = self._views[observation.sensor] = _View(self._settings, self._ids, observation)
        return view.step(observation)


class _View:
    """The tracks of one camera in one scene."""

    def __init__(self, settings: TrackerSettings, ids: Iterator[int], first: Observation) -> None:
        self._settings, self._ids, self.last = settings, ids, first
        self._filters, self._lives = Filters.start(np.zeros((0, 4))), Lives.start(np.zeros((0, 2)))

    def step(self, observation: Observation) -> list[Track]:
        dt_s = max(observation.stamp_ns - self.last.stamp_ns, 0) / NS_PER_S
        shift = np.subtract(observation.shift, self.last.shift)
        self.last, seen = observation, observation.detections
        if not len(self._lives) and not len(seen):
            return []
        self._filters.predict(dt_s, shift)
        self._lives.age(dt_s, shift, self._filters.centres)
        rows = self._assign(observation)
        self._lives.tracklet_ids[rows] = observation.tracklet_ids
        self._lives.observe(rows, seen, centres_of(seen.boxes))
        tracks = self._report(observation, rows)
        self._retire(observation.size)
        return tracks

    def _assign(self, observation: Observation) -> Array:
        """The row of each detection's track: its tracklet's, a lost one that it continues, or a new one."""
        lives, seen = self._lives, observation.detections
        known = {tracklet: row for row, tracklet in enumerate(lives.tracklet_ids.tolist())}
        rows = np.array([known.get(tracklet, -1) for tracklet in observation.tracklet_ids.tolist()], int)
        lost = others(len(lives), rows[rows >= 0])
        if len(lost := lost[lives.ids[lost] != UNCONFIRMED]):
            self._relink(lost, rows, observation)
        old = rows >= 0
        self._filters.update(rows[old], seen.boxes[old])
        if not old.all():
            rows[~old] = len(lives) + np.arange(len(rows) - old.sum())
            self._filters = self._filters.join(Filters.start(seen.boxes[~old]))
            self._lives = lives.join(Lives.start(centres_of(seen.boxes[~old]).astype(float)))
        return rows

    def _relink(self, lost: Array, rows: Array, observation: Observation) -> None:
        """Give lost tracks the detections of tracks that began after they were lost. The older id survives."""
        lives, seen = self._lives, observation.detections
        ages = np.where(rows >= 0, lives.ages_s[rows], 0)
        unclaimed = (rows < 0) | (lives.ids[rows] == UNCONFIRMED)
        free = np.flatnonzero(
            unclaimed & (seen.confidences >= RELINK_MIN_CONFIDENCE) & (ages < lives.unseen_s[lost].max())
        )
        pairs = associate(self._filters.take(lost), seen.boxes[free], seen.confidences[free])
        for row, column in zip(lost[pairs[0]], free[pairs[1]], strict=True):
            if ages[column] < lives.unseen_s[row]:
                if rows[column] >= 0:
                    lives.tracklet_ids[rows[column]] = -1
                rows[column] = row

    def _report(self, observation: Observation, rows: Array) -> list[Track]:
        lives, settings = self._lives, self._settings
        if observation.still:
            lives.shown[rows] = observation.detections.confidences >= STILL_MIN_CONFIDENCE
        else:
            lives.shown = lives.evidence >= np.where(lives.shown, 0, settings.confirm_evidence)
        boxes = self._filters.boxes()
        boxes[rows, :2] = centres_of(observation.detections.boxes) - boxes[rows, 2:] / 2
        coasting = np.ones(len(lives), bool)
        coasting[rows] = False
        centres = centres_of(boxes)
        expected = (lives.unseen_s <= settings.coast_s) & ((centres > 0) & (centres < observation.size)).all(1)
        tracks = []
        for row in np.flatnonzero(lives.shown & (~coasting | expected)).tolist():
            if lives.ids[row] == UNCONFIRMED:
                lives.ids[row] = next(self._ids)
            scores = (lives.class_sums[row] / lives.class_sums[row].sum()).tolist()
            score = max(scores)
            tracks.append(
                Track(
                    track_id=int(lives.ids[row]),
                    sensor=observation.sensor,
                    stamp_ns=observation.stamp_ns,
                    box=tuple(boxes[row].tolist()),
                    label=CLASSES[scores.index(score)] if score >= settings.min_label_score else UNKNOWN,
                    score=score,
                    class_scores=tuple(scores),
                    confidence=float(1 / (1 + np.exp(-lives.evidence[row]))),
                    age_s=float(lives.ages_s[row]),
                    confirmed=not observation.still,
                    coasting=bool(coasting[row]),
                )
            )
        return tracks

    def _retire(self, size: tuple[int, int]) -> None:
        """A track that left the view gives up its id at once: the next target to enter there is another."""
        lives, centres = self._lives, self._filters.centres
        outside = ((centres < 0) | (centres > size)).any(1)
        patience_s = np.where(lives.ids == UNCONFIRMED, UNCONFIRMED_GAP_S, self._settings.max_gap_s)
        alive = (lives.unseen_s <= np.where(outside, 0.1, patience_s)) & (lives.tracklet_ids >= 0)
        if not alive.all():
            self._filters, self._lives = self._filters.take(alive), lives.take(alive)

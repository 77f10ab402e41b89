"""The tracker stage: confirms tracklets, bridges their gaps and gives out the public ids."""

from collections.abc import Iterator
from itertools import count

import numpy as np

from lss_uav_perception.motion.association import associate, others
from lss_uav_perception.motion.kalman import Filters, centres_of
from lss_uav_perception.records import (
    BELIEF,
    CHIP_PX,
    NO_TRACKLET,
    NS_PER_S,
    PLAUSIBILITY,
    SENSORS,
    Array,
    Assessment,
    Followed,
    Sensor,
    Tracking,
    Verdicts,
    View,
    other_than,
)
from lss_uav_perception.settings import Settings
from lss_uav_perception.tracking.life import UNCONFIRMED, Lives

RELINK_MIN_PLAUSIBILITY = 0.02
UNCONFIRMED_GAP_S = 0.45  # outlasts the tracklet, so that known clutter keeps its bad record
RIVALRY_S = 0.5  # for which two tracks must claim one id before they are taken for two targets


class Tracker:
    """A target has one id in both cameras. `ids` gives the new ones, in rising order; none is used twice."""

    def __init__(self, settings: Settings, ids: Iterator[int] | None = None) -> None:
        self.settings, self._ids = settings, ids or count(1)
        self._cameras: dict[Sensor, _Camera] = {}

    def process(self, assessment: Assessment) -> Tracking:
        view = assessment.view
        camera = self._cameras.get(view.sensor)
        if camera is None or camera.view.scene != view.scene:
            camera = self._cameras[view.sensor] = _Camera(self._ids, view)
        followed = camera.step(view, assessment.verdicts, self._cameras.get(other_than(view.sensor)), self.settings)
        return Tracking(view, assessment.rapport, followed)


def _rows_by(keys: Array) -> dict[int, int]:
    return {key: row for row, key in enumerate(keys.tolist()) if key != NO_TRACKLET}


class _Camera:
    """The tracks of one camera in one scene."""

    def __init__(self, ids: Iterator[int], first: View) -> None:
        self._ids, self.view = ids, first
        self._filters, self.lives = Filters.start(np.zeros((0, 4))), Lives.start(0)

    def step(self, view: View, verdicts: Verdicts, other: "_Camera | None", settings: Settings) -> Followed:
        dt_s = max(view.stamp_ns - self.view.stamp_ns, 0) / NS_PER_S
        self._filters.predict(dt_s, np.subtract(view.shift, self.view.shift))
        self.view = view
        self.lives.age(dt_s)
        rows = self._assign(verdicts)
        lives = self.lives
        lives.observe(rows, verdicts, settings.fusion.present_belief)
        if view.still:
            lives.shown[rows] = verdicts.evidence[:, BELIEF] + verdicts.evidence[:, PLAUSIBILITY] >= 1
        else:
            lives.shown = lives.proven & (lives.log_odds >= np.where(lives.shown, 0, settings.tracker.confirm_evidence))
        if other and (verdicts.partner_ids != NO_TRACKLET).any():
            self._share_ids(rows, verdicts, other.lives)
        followed = self._report(rows, verdicts, settings.tracker.coast_s)
        self._retire(settings.tracker.max_gap_s)
        return followed

    def _assign(self, verdicts: Verdicts) -> Array:
        """Each verdict's track: its tracklet's, its partner's, a lost one that it continues, or a new one."""
        lives, own = self.lives, verdicts.tracklet_ids != NO_TRACKLET
        known = _rows_by(lives.tracklet_ids)
        rows = np.array([known.get(tracklet, -1) for tracklet in verdicts.tracklet_ids.tolist()], int)
        lost = others(len(lives), rows[rows >= 0])
        if len(lost) and len(open_rows := np.flatnonzero((rows < 0) & (verdicts.partner_ids != NO_TRACKLET))):
            known = _rows_by(lives.partner_ids[lost])
            for index, partner in zip(open_rows.tolist(), verdicts.partner_ids[open_rows].tolist(), strict=True):
                rows[index] = lost[known[partner]] if partner in known else -1
            lost = others(len(lives), rows[rows >= 0])
        if len(lost := lost[lives.ids[lost] != UNCONFIRMED]):
            self._relink(lost, rows, verdicts)
        old = rows >= 0
        self._filters.update(rows[old], verdicts.boxes[old])
        if not old.all():
            born = int((~old).sum())
            rows[~old] = len(lives) + np.arange(born)
            self._filters = self._filters.join(Filters.start(verdicts.boxes[~old]))
            lives = self.lives = lives.join(Lives.start(born))
        lives.tracklet_ids[rows[own]] = verdicts.tracklet_ids[own]
        # A partner is remembered through the frames in which it goes unseen, until another track has it.
        paired = verdicts.partner_ids != NO_TRACKLET
        if paired.any():
            lives.partner_ids[(lives.partner_ids[:, None] == verdicts.partner_ids[paired]).any(1)] = NO_TRACKLET
            lives.partner_ids[rows[paired]] = verdicts.partner_ids[paired]
        return rows

    def _relink(self, lost: Array, rows: Array, verdicts: Verdicts) -> None:
        """Give lost tracks the verdicts of tracks that began after they were lost. The older id survives."""
        lives, plausibilities = self.lives, verdicts.evidence[:, PLAUSIBILITY]
        ages = np.where(rows >= 0, lives.ages_s[rows], 0)
        unclaimed = (rows < 0) | (lives.ids[rows] == UNCONFIRMED)
        free = np.flatnonzero(
            unclaimed & (plausibilities >= RELINK_MIN_PLAUSIBILITY) & (ages < lives.unseen_s[lost].max())
        )
        pairs = associate(self._filters.take(lost), verdicts.boxes[free], plausibilities[free], np.ones(len(lost)))
        for row, column in zip(lost[pairs[0]], free[pairs[1]], strict=True):
            if ages[column] < lives.unseen_s[row]:
                if rows[column] >= 0:
                    lives.end(rows[column])
                rows[column] = row

    def _share_ids(self, rows: Array, verdicts: Verdicts, theirs: Lives) -> None:
        """A track takes its partner's id if it has none, or if the pair is steady and that id is the older."""
        lives, known = self.lives, _rows_by(theirs.tracklet_ids)
        for row, partner, steady in zip(
            rows.tolist(), verdicts.partner_ids.tolist(), verdicts.steady.tolist(), strict=True
        ):
            if partner not in known or (offered := theirs.ids[known[partner]]) in (UNCONFIRMED, lives.ids[row]):
                continue
            unnamed = lives.ids[row] == UNCONFIRMED
            if not (
                lives.proven[row] and (lives.shown[row] or steady) if unnamed else steady and offered < lives.ids[row]
            ):
                continue
            for holder in np.flatnonzero(lives.ids == offered).tolist():
                if holder not in rows[verdicts.tracklet_ids != NO_TRACKLET]:
                    lives.absorb(row, holder)
                elif not steady or lives.ages_s[row] < RIVALRY_S:
                    lives.shown[row] &= not (unnamed and lives.tracklet_ids[row] == NO_TRACKLET)
                    offered = lives.ids[row]
                elif lives.adopted[holder]:  # two targets were taken for one: the id stays with its first owner
                    lives.ids[holder], lives.adopted[holder] = UNCONFIRMED, False
                else:
                    offered = theirs.ids[known[partner]] = next(self._ids)
                    theirs.adopted[known[partner]] = False
            lives.adopted[row] |= lives.ids[row] != offered
            lives.ids[row] = offered

    def _report(self, rows: Array, verdicts: Verdicts, coast_s: float) -> Followed:
        lives, boxes, camera = self.lives, self._filters.boxes(), SENSORS.index(self.view.sensor)
        boxes[rows, :2] = centres_of(verdicts.boxes) - boxes[rows, 2:] / 2
        seen, chips = np.zeros((len(lives), len(SENSORS)), bool), np.zeros((len(lives), CHIP_PX, CHIP_PX), np.uint8)
        seen[rows, camera], seen[rows, 1 - camera] = (
            verdicts.tracklet_ids != NO_TRACKLET,
            verdicts.partner_ids != NO_TRACKLET,
        )
        chips[rows], centres = verdicts.chips, centres_of(boxes)
        expected = (lives.unseen_s <= coast_s) & ((centres > 0) & (centres < self.view.size)).all(1)
        shown = np.flatnonzero(lives.shown & (seen[:, camera] | expected))
        for row in shown[lives.ids[shown] == UNCONFIRMED]:
            lives.ids[row] = next(self._ids)
        sums = lives.class_sums[shown]
        return Followed(
            track_ids=lives.ids[shown],
            boxes=boxes[shown],
            class_scores=sums / sums.sum(1, keepdims=True),
            confidences=1 / (1 + np.exp(-lives.log_odds[shown])),
            ages_s=lives.ages_s[shown],
            seen=seen[shown],
            evidence=lives.evidence[shown],
            chips=chips[shown],
        )

    def _retire(self, max_gap_s: float) -> None:
        """A track that left the view gives up its id at once: the next target to enter there is another."""
        lives, centres = self.lives, self._filters.centres
        outside = ((centres < 0) | (centres > self.view.size)).any(1)
        alive = lives.unseen_s <= np.where(
            outside, 0.1, np.where(lives.ids == UNCONFIRMED, UNCONFIRMED_GAP_S, max_gap_s)
        )
        if not alive.all():
            self._filters, self.lives = self._filters.take(alive), lives.take(alive)

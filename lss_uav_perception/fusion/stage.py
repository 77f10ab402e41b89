"""The fusion stage: one camera's Observation in, and a verdict on every target in its view out."""

from typing import NamedTuple

import numpy as np

from lss_uav_perception.fusion import evidence
from lss_uav_perception.fusion.eadw import Eadw, Looks, context
from lss_uav_perception.fusion.pairing import Pairing
from lss_uav_perception.fusion.registrar import Registrar
from lss_uav_perception.fusion.registration import Registration
from lss_uav_perception.fusion.timing import Feed
from lss_uav_perception.mailbox import MAX_DELAY_S, Mailbox
from lss_uav_perception.motion.association import others, overlaps
from lss_uav_perception.motion.kalman import boxes_of, centres_of, in_view
from lss_uav_perception.records import (
    BELIEF,
    NO_TRACKLET,
    NS_PER_S,
    PLAUSIBILITY,
    SENSORS,
    Array,
    Assessment,
    Conditions,
    Hints,
    Observation,
    Places,
    Rapport,
    Sensor,
    Sightings,
    Verdicts,
    View,
    other_than,
)
from lss_uav_perception.runtime.weights import WeightSet
from lss_uav_perception.settings import Settings

MAX_HORIZON_S = 0.25  # the furthest that the other camera's targets are predicted
MAX_AGE_S = 1.4  # of the other camera's evidence, for targets already paired
MIN_BORROWED_PROBABILITY = 0.2
SURE_PROBABILITY = 0.8
MAX_VOTING_SPAN_PX = 40  # up to which a nearer view says more about the class


class _Partnered(NamedTuple):
    """The rows of an assessment: this camera's sightings, then those that it borrows from the other."""

    boxes: Array
    partners: Array  # row among the other's sightings, or -1
    steady: Array
    in_other_view: Array


class Fusion:
    """`rule` replaces the paper's rule for two usable cameras, for experiments."""

    def __init__(self, settings: Settings, rule: evidence.Rule | None = None) -> None:
        self.settings = settings
        self.eadw = Eadw(WeightSet.open(settings))
        self._rule = rule or evidence.dempster_shafer(self.eadw)
        # For training: the looks, boxes and class votes behind the last verdicts, if both cameras had a part.
        self.newest: tuple[Looks, Array, Array] | None = None
        self.late = 0  # frames that came after a frame of the other camera that should have had their evidence
        self.restart()

    def restart(self) -> None:
        """Begin on another rig."""
        self.registrar, self._pairing = Registrar(self.settings.registration), Pairing()
        self._feeds = {sensor: Feed() for sensor in SENSORS}
        self._standing: dict[tuple[Sensor, Sensor], int] = {}
        self._conditions: Mailbox[Conditions] = Mailbox()

    def post(self, conditions: Conditions) -> None:
        self._conditions.post(conditions.stamp_ns, conditions)

    def process(self, observation: Observation) -> tuple[Assessment, list[Hints]]:
        view, seen, settings = observation.view, observation.sightings, self.settings.fusion
        feed, other_feed = self._feeds[view.sensor], self._feeds[other_than(view.sensor)]
        feed.add(observation, other_feed)
        self.newest = None
        if self.registrar.trusted and other_feed.newest and not other_feed.missing:
            self.late += settings.lag_s <= other_feed.newest.time_s - view.time_s < MAX_DELAY_S
        if settings.enabled and not view.still:
            self.registrar.observe(observation, settings.lag_s)
        registration = self.registrar.registration if self.registrar.trusted and settings.enabled else None
        other = None
        if registration and not other_feed.missing:
            other = other_feed.mail.read(view.stamp_ns, settings.lag_s, registration.offset_into(view.sensor))
        probabilities = evidence.calibrated(seen, view)
        if registration and other and abs(_horizon_s(registration, view, other.view)) <= MAX_AGE_S:
            verdicts = self._together(registration, observation, probabilities, other)
        else:
            verdicts = _alone(observation, probabilities)
        assessment = Assessment(view, self._rapport(view, other_feed), verdicts)
        hints = self._hints(registration, observation, verdicts, other_feed)
        return assessment, [h for h in hints if self._is_news(h)]

    def _is_news(self, hints: Hints) -> bool:
        """Empty hints are sent once, to withdraw the last ones."""
        route = hints.source, hints.sensor
        standing, self._standing[route] = self._standing.get(route), len(hints.places)
        return bool(standing or len(hints.places))

    def _rapport(self, view: View, other: Feed) -> Rapport:
        known, newest = self.registrar.registration, other.newest
        return Rapport(
            registration="none" if known is None else "trusted" if self.registrar.trusted else "doubted",
            other_health="missing" if newest is None or other.missing else newest.health,
            skew_s=0.0 if newest is None or other.missing else newest.time_s - view.time_s,
            offset_s=known.offset_s if known else 0.0,
            residual_px=known.residual_px if known else 0.0,
        )

    def _partner(
        self, registration: Registration, own: Observation, other: Observation, probabilities: list[Array]
    ) -> _Partnered:
        view, seen, theirs, feed = own.view, own.sightings, other.sightings, self._feeds[own.view.sensor]
        horizon_s, scale = _horizon_s(registration, view, other.view), registration.scale_into(view.sensor)
        moved = feed.shifts.since(view.stamp_ns - round(horizon_s * NS_PER_S))
        there = registration.project(centres_of(seen.boxes) - moved, view, other.view)
        covered = np.asarray(((there > 0) & (there < other.view.size)).all(1))
        if abs(horizon_s) > MAX_HORIZON_S:
            partners, steady, _ = self._pairing.recall(view.sensor, seen.tracklet_ids, theirs.tracklet_ids)
            return _Partnered(seen.boxes, partners, steady, partners >= 0)
        centres = (
            registration.project(centres_of(theirs.boxes) + theirs.velocities * horizon_s, other.view, view) + moved
        )
        landed = boxes_of(np.nan_to_num(centres, nan=-1e6), theirs.boxes[:, 2:] * scale)
        slack_px = 0.3 * scale * abs(horizon_s) * np.abs(theirs.velocities).max(1, initial=0)
        sureness = np.outer(seen.confidences, theirs.confidences)
        partners, steady, aligned = self._pairing.update(
            view.sensor,
            view.time_s,
            seen.tracklet_ids,
            seen.boxes,
            theirs.tracklet_ids,
            landed,
            sureness,
            scale,
            slack_px,
        )
        here, (sure, sure_there) = in_view(landed, view.size), (p > SURE_PROBABILITY for p in probabilities)
        if chances := min((sure & covered).sum(), (sure_there & here).sum()):
            lined_up = aligned & (sure | sure_there[partners])
            self.registrar.note(bool(lined_up.sum() >= 0.4 * chances), feed.dt_s)
        free = others(len(theirs), partners[partners >= 0])
        free = free[here[free] & (probabilities[1][free] > MIN_BORROWED_PROBABILITY)]
        if not len(free) or (sure.any() and any(one.settling_s for one in self._feeds.values())):
            return _Partnered(seen.boxes, partners, steady, covered)
        borrowed = landed[free]
        borrowed[:, :2] += self._pairing.gaps(view.sensor, theirs.tracklet_ids[free])
        # What lands on a target that this camera sees is a part of that target, such as one of its lamps.
        grown = boxes_of(centres_of(seen.boxes), seen.boxes[:, 2:] * np.where(sure[:, None], 1.8, 1))
        apart = ~(overlaps(np.concatenate([borrowed, grown]))[: len(free), len(free) :] > 0.3).any(1)
        true = np.ones(apart.sum(), bool)
        columns = zip((seen.boxes, partners, steady, covered), (borrowed[apart], free[apart], true, true), strict=True)
        return _Partnered(*map(np.concatenate, columns))

    def _together(
        self, registration: Registration, own: Observation, probabilities: Array, other: Observation
    ) -> Verdicts:
        view, both = own.view, [probabilities, evidence.calibrated(other.sightings, other.view)]
        rows = self._partner(registration, own, other, both)
        if not (count := len(rows.boxes)):
            return _alone(own, probabilities)
        own_rows = np.where(np.arange(count) < len(own.sightings), np.arange(count), -1)
        sides = [
            (own, own_rows, both[0], np.full(count, view.health == "ok")),
            (other, rows.partners, both[1], rows.in_other_view & (other.view.health == "ok")),
        ]
        observations, picks, chances, watched = zip(*(sides if view.sensor == "visible" else sides[::-1]), strict=True)
        items = self._conditions.items
        conditions = self._conditions.read(view.stamp_ns, self.settings.fusion.lag_s) or (
            items[-1][1] if items else None
        )
        looks = Looks(
            np.column_stack(list(map(picked, chances, picks))),
            np.column_stack(picks) >= 0,
            np.column_stack(watched),
            picked(observations[0].sightings.features, picks[0]),
            picked(observations[1].sightings.features, picks[1]),
            np.array([context(conditions, observations[0].view, observations[1].view)] * count),
        )
        found = evidence.judge(looks, self._rule)
        both_votes = np.stack(
            [picked(votes(o.sightings), pick) for o, pick in zip(observations, picks, strict=True)], 1
        )
        self.newest = looks, rows.boxes, both_votes
        # A camera of little weight still has the say where the other sees nothing.
        weights = found[:, -2:] + 0.01
        return Verdicts(
            boxes=rows.boxes,
            tracklet_ids=picked(own.sightings.tracklet_ids, own_rows, NO_TRACKLET),
            partner_ids=picked(other.sightings.tracklet_ids, rows.partners, NO_TRACKLET),
            steady=rows.steady,
            class_votes=(weights[..., None] * both_votes).sum(1),
            evidence=found,
            chips=picked(own.sightings.chips, own_rows),
        )

    def _hints(
        self, registration: Registration | None, own: Observation, verdicts: Verdicts, other: Feed
    ) -> list[Hints]:
        """This camera looks again at what is uncertain. The other looks at that, and at what only this one sees."""
        view, seen, settings = own.view, own.sightings, self.settings.fusion
        possible = verdicts.evidence[: len(seen), PLAUSIBILITY] >= settings.absent_plausibility
        uncertain = possible & (verdicts.evidence[: len(seen), BELIEF] <= settings.present_belief)
        again = Places(seen.boxes[uncertain], seen.velocities[uncertain])
        hints = [Hints(view.sensor, view.sensor, view.stamp_ns, view.stamp_ns, again)]
        if registration and other.newest and not other.missing:
            rows = uncertain | (possible & (verdicts.partner_ids[: len(seen)] == NO_TRACKLET))
            sensor, boxes = other.newest.sensor, seen.boxes[rows]
            scale = registration.scale_into(sensor)
            centres = np.nan_to_num(registration.project(centres_of(boxes), view, other.newest), nan=-1e6)
            places = Places(boxes_of(centres, boxes[:, 2:] * scale), seen.velocities[rows] * scale)
            moment_ns = view.stamp_ns + round(registration.offset_into(sensor) * NS_PER_S)
            hints.append(Hints(sensor, view.sensor, view.stamp_ns, moment_ns, places))
        return hints


def _horizon_s(registration: Registration, view: View, other: View) -> float:
    """By how much `view` shows a later moment than `other`."""
    return (view.stamp_ns - other.stamp_ns) / NS_PER_S - registration.offset_into(view.sensor)


def picked(column: Array, rows: Array, blank: int = 0) -> Array:
    """`blank` where the row is -1."""
    return np.concatenate([column, np.full((1, *column.shape[1:]), blank, column.dtype)])[rows]


def votes(seen: Sightings) -> Array:
    return seen.class_scores * (seen.confidences * np.minimum(seen.boxes[:, 2:].max(1), MAX_VOTING_SPAN_PX))[:, None]


def _alone(observation: Observation, probabilities: Array) -> Verdicts:
    seen, found = observation.sightings, evidence.alone(probabilities, SENSORS.index(observation.view.sensor))
    nobody, unsteady = np.full(len(seen), NO_TRACKLET), np.zeros(len(seen), bool)
    return Verdicts(seen.boxes, seen.tracklet_ids, nobody, unsteady, votes(seen), found, seen.chips)

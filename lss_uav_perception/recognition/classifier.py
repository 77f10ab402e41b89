"""The classifier stage: settles each track's class with CSAFF, and withholds those that are clutter."""

from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from lss_uav_perception.motion.kalman import centres_of
from lss_uav_perception.recognition.opinion import Opinion, posterior
from lss_uav_perception.recognition.trail import FEATURES, POINTS, STACK_CHIPS, Trail
from lss_uav_perception.records import CHIP_PX, SENSORS, Array, Followed, Sensor, Tracking, View, other_than
from lss_uav_perception.runtime.network import WARM_UP_BATCH, Network
from lss_uav_perception.runtime.weights import WeightSet
from lss_uav_perception.settings import Settings

FIRST_LOOK_S = 0.09
PERIOD_RANGE_S, PERIOD_PER_AGE = (0.12, 0.45), 0.25  # the image spans the longest period, so no wingbeat goes unseen
LOOKS_PER_FRAME = 8  # in a swarm, the rest wait their turn


@dataclass
class _Subject:
    """One track in one camera."""

    opinion: Opinion
    first_s: float
    seen_s: float
    looked_s: float
    due_s: float
    trail: Trail = field(default_factory=Trail)


class Classifier:
    """A target that both cameras follow is judged by the looks of both."""

    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self._subjects: dict[Sensor, dict[int, _Subject]] = {sensor: {} for sensor in SENSORS}

    @cached_property
    def network(self) -> Network:
        return WeightSet.open(self.settings).network("csaff", 1)

    def warm_up(self) -> None:
        """Prepare the network now, so that no live frame waits for that."""
        if self.settings.classifier.enabled:
            chips = np.zeros((WARM_UP_BATCH, STACK_CHIPS, CHIP_PX, CHIP_PX), np.uint8)
            self.network(chips, np.zeros((WARM_UP_BATCH, POINTS, FEATURES), np.float32))

    def process(self, tracking: Tracking) -> Tracking:
        view, followed = tracking.view, tracking.followed
        kept_s = self.settings.tracker.max_gap_s + 1
        subjects = self._subjects[view.sensor]
        self._subjects[view.sensor] = {k: s for k, s in subjects.items() if abs(view.time_s - s.seen_s) < kept_s}
        if view.still or not len(followed) or not self.settings.classifier.enabled:
            return tracking
        opinions = self._watch(view, followed)
        scores = posterior(np.array([opinion.logits for opinion in opinions]), followed.class_scores)
        followed = replace(followed, class_scores=scores)
        if self.settings.classifier.reject_clutter and any(opinion.rejected for opinion in opinions):
            followed = followed.take(np.array([not opinion.rejected for opinion in opinions]))
        return replace(tracking, followed=followed)

    def _subject(self, view: View, identity: int) -> _Subject:
        subjects, now_s = self._subjects[view.sensor], view.time_s
        if identity not in subjects:
            subjects[identity] = _Subject(Opinion(), now_s, now_s, now_s, now_s + FIRST_LOOK_S)
        subjects[identity].seen_s = now_s
        return subjects[identity]

    def _watch(self, view: View, followed: Followed) -> list[Opinion]:
        now_s, due = view.time_s, []
        subjects = [self._subject(view, identity) for identity in followed.track_ids.tolist()]
        rows = np.hstack([centres_of(followed.boxes) - view.shift, followed.boxes[:, 2:]]).tolist()
        for index in np.flatnonzero(followed.seen[:, SENSORS.index(view.sensor)]).tolist():
            subjects[index].trail.add([now_s, *rows[index]], followed.chips[index])
            if now_s >= subjects[index].due_s:
                due.append(index)
        if due := sorted(due, key=lambda index: subjects[index].due_s)[:LOOKS_PER_FRAME]:
            # A camera that fusion trusts less has less say.
            trust = 0.05 + followed.evidence[due, SENSORS.index(view.sensor) - len(SENSORS)]
            self._look([subjects[index] for index in due], followed.boxes[due, 2:].max(1), trust, now_s)
        theirs, due_s = self._subjects[other_than(view.sensor)], now_s - self.settings.fusion.lag_s
        for identity, subject in zip(followed.track_ids.tolist(), subjects, strict=True):
            subject.opinion.settle(theirs[identity].opinion if identity in theirs else None, due_s)
        return [subject.opinion for subject in subjects]

    def _look(self, subjects: list[_Subject], spans_px: Array, trust: Array, now_s: float) -> None:
        inputs = zip(*(subject.trail.inputs() for subject in subjects), strict=True)
        answers = self.network(*map(np.stack, inputs))[0].astype(float)
        for subject, answer, span_px in zip(subjects, answers, (spans_px * np.sqrt(trust)).tolist(), strict=True):
            subject.opinion.add(answer, span_px, now_s, min(now_s - subject.looked_s, PERIOD_RANGE_S[1]))
            period_s = min(max(PERIOD_PER_AGE * (now_s - subject.first_s), PERIOD_RANGE_S[0]), PERIOD_RANGE_S[1])
            subject.looked_s, subject.due_s = now_s, now_s + period_s

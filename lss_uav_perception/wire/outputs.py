"""The output topics, which the classifier node publishes and a bag of results holds."""

from collections.abc import Callable, Iterator, Sequence

import numpy as np

from lss_uav_perception.motion.kalman import centres_of
from lss_uav_perception.records import CLASSES, EVIDENCE, SENSORS, UNKNOWN, Array, Sensor, Track, Tracking
from lss_uav_perception.sensing.lens import bearings
from lss_uav_perception.tracking.watch import Event, Watch
from lss_uav_perception.wire.messages import ERROR, OK, WARN, cloud, status_message, tracks_message
from lss_uav_perception.wire.types import CLOUD, DETECTIONS, STATUS, Message, header_at

TOPICS = {
    **{f"{sensor}/tracks": DETECTIONS for sensor in SENSORS},
    "targets": CLOUD,
    "status": STATUS,
    "events": STATUS,
}
LABELS = (*CLASSES, UNKNOWN)
STATUS_PERIOD_S = 1.0
FRESH_S = 0.5  # for which one camera's tracks stand beside the other's
TARGET = np.dtype(
    [(axis, "<f4") for axis in "xyz"]
    + [("id", "<u4")]
    + [(name, "<f4") for name in (*(f"p_{label}" for label in CLASSES), *EVIDENCE[:3], "age")]
    + [(name, "u1") for name in ("label", "sensors", "assumed_lens")],
    align=True,
)
_LEVELS = {"clear": OK, "drone": WARN, "degraded": WARN, "blind": ERROR}


class Targets:
    """Both cameras' newest tracks as one list. A bearing comes from a known lens, then from a camera that sees it."""

    def __init__(self) -> None:
        self._newest: dict[Sensor, tuple[float, Tracking, Sequence[Track]]] = {}

    def add(self, tracking: Tracking, tracks: Sequence[Track], now_s: float) -> None:
        self._newest = {sensor: kept for sensor, kept in self._newest.items() if abs(now_s - kept[0]) < FRESH_S}
        self._newest[tracking.view.sensor] = now_s, tracking, tracks

    def points(self) -> Array:
        rows = []
        for _, tracking, tracks in self._newest.values():
            lens = tracking.view.lens
            for t, ray in zip(tracks, bearings(lens, centres_of(tracking.followed.boxes)).tolist(), strict=True):
                flags = LABELS.index(t.label), sum(1 << SENSORS.index(s) for s in t.seen_by), not lens.known
                point = *ray, t.track_id, *t.class_scores, t.belief, t.plausibility, t.conflict, t.age_s, *flags
                rows.append(((lens.known, not t.coasting, t.sensor == "visible"), t.track_id, point))
        best = {identity: point for _, identity, point in sorted(rows)}
        return np.array([best[identity] for identity in sorted(best)], TARGET)


class Outputs:
    """`now_s` is any steady clock. A topic that is not `wanted` costs nothing."""

    def __init__(self, cameras: Sequence[Sensor], rig_frame: str, wanted: Callable[[str], bool] = bool) -> None:
        self._watch, self._targets, self._frame, self._wanted = Watch(cameras), Targets(), rig_frame, wanted
        self._status, self._status_s = "", -np.inf

    def add(
        self, tracking: Tracking, tracks: Sequence[Track], header: Message, now_s: float
    ) -> Iterator[tuple[str, Message]]:
        if self._wanted(topic := f"{tracking.view.sensor}/tracks"):
            yield topic, tracks_message(tracks, header)
        self._targets.add(tracking, tracks, now_s)
        if self._wanted("targets"):
            yield "targets", cloud(self._targets.points(), header_at(tracking.view.stamp_ns, self._frame))
        yield from map(self._event, self._watch.add(tracking.view, tracks, now_s))
        yield from self.tick(now_s)

    def tick(self, now_s: float) -> Iterator[tuple[str, Message]]:
        """What the passing of time brings, frames or none."""
        yield from map(self._event, self._watch.expire(now_s))
        status = self._watch.status(now_s)
        if status != self._status or now_s - self._status_s >= STATUS_PERIOD_S:
            self._status, self._status_s = status, now_s
            healths = {str(sensor): health for sensor, health in self._watch.healths(now_s).items()}
            yield "status", status_message(_LEVELS[status], "status", status, healths, self._frame)

    def _event(self, event: Event) -> tuple[str, Message]:
        track = event.track
        values = {"track_id": track.track_id, "stamp_ns": track.stamp_ns, "sensor": track.sensor, "score": track.score}
        for name in ("azimuth_deg", "elevation_deg", "true_azimuth_deg", "true_elevation_deg"):
            values |= {} if (angle := getattr(track, name)) is None else {name: angle}
        level = WARN if event.kind == "confirmed" else OK
        return "events", status_message(level, "drone", event.kind, values, self._frame)

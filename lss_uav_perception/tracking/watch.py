"""The rig's one-word status, and the events of drones arriving and leaving."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

from lss_uav_perception.records import Health, Sensor, Track, View

EVENT_AFTER_S = 1.0  # for which a track is labelled `drone` before it is an event
LOST_AFTER_S = 2.0
SILENCE_S = 1.5
SETTLING_S = 1.0  # after a camera's first frame, before which a drone might not be confirmed yet

Status = Literal["clear", "drone", "degraded", "blind"]


class Event(NamedTuple):
    kind: Literal["confirmed", "lost"]
    track: Track  # as last reported


@dataclass
class _Drone:
    track: Track
    seen_s: float
    labelled_s: float = 0.0


class Watch:
    """`now_s` is any steady clock: the cameras' own may differ, jump or stop."""

    def __init__(self, cameras: Sequence[Sensor]) -> None:
        self._cameras = cameras
        self._heard: dict[Sensor, tuple[float, float, Health]] = {}  # since when, when last, and how it was
        self._drones: dict[int, _Drone] = {}

    def add(self, view: View, tracks: Sequence[Track], now_s: float) -> list[Event]:
        since_s = now_s if self._silent(view.sensor, now_s) else self._heard[view.sensor][0]
        self._heard[view.sensor] = since_s, now_s, view.health
        events = self.expire(now_s)
        for track in tracks:
            if track.label == "drone":
                drone = self._drones.setdefault(track.track_id, _Drone(track, now_s))
                before_s, drone.labelled_s = drone.labelled_s, drone.labelled_s + min(now_s - drone.seen_s, 0.25)
                drone.track, drone.seen_s = track, now_s
                events += [Event("confirmed", track)] * (before_s < EVENT_AFTER_S <= drone.labelled_s)
        return events

    def expire(self, now_s: float) -> list[Event]:
        gone = [
            self._drones.pop(key) for key, drone in list(self._drones.items()) if now_s - drone.seen_s > LOST_AFTER_S
        ]
        return [Event("lost", drone.track) for drone in gone if drone.labelled_s >= EVENT_AFTER_S]

    def _silent(self, sensor: Sensor, now_s: float) -> bool:
        return sensor not in self._heard or now_s - self._heard[sensor][1] > SILENCE_S

    def healths(self, now_s: float) -> dict[Sensor, str]:
        def health(sensor: Sensor) -> str:
            if self._silent(sensor, now_s):
                return "missing"
            return "starting" if now_s - self._heard[sensor][0] < SETTLING_S else self._heard[sensor][2]

        return {sensor: health(sensor) for sensor in self._cameras}

    def status(self, now_s: float) -> Status:
        seeing = [health == "ok" for health in self.healths(now_s).values()]
        return "drone" if self._drones else "blind" if not any(seeing) else "clear" if all(seeing) else "degraded"

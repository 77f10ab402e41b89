"""A seeded scene, seen by two cameras that differ in view, rate and delay, with its truth."""

import heapq
from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from typing import Any

import cv2
import numpy as np

from lss_uav_perception.datasets.clips import Labels
from lss_uav_perception.prefetch import prefetched
from lss_uav_perception.records import CLASSES, NS_PER_S, READINGS, SENSORS, Array, Condition, Frame, Sensor
from lss_uav_perception.simulation.actors import Cast, cast_actors
from lss_uav_perception.simulation.camera import Camera, Mounting
from lss_uav_perception.simulation.scenery import WEATHER, Scenery, instrument_readings

WORLD_MARGIN = 0.25  # scenery beyond the visible camera's view at rest, on each side


@dataclass(frozen=True)
class Script:
    seed: int = 0
    seconds: float = 10.0
    condition: Condition = "day"
    cast: Cast = field(default_factory=Cast)
    moving_mount: bool = False
    visible_size: tuple[int, int] = (1280, 720)
    infrared_size: tuple[int, int] = (640, 512)
    visible_fps: float = 30.0
    infrared_fps: float = 25.0


class Scene:
    def __init__(self, script: Script) -> None:
        self.script = script
        rng = np.random.default_rng([script.seed, 0])
        view = np.array(script.visible_size)
        corner = np.round(view * WORLD_MARGIN)
        width, height = (view + 2 * corner).astype(int)
        self._scenery = Scenery(rng, int(width), int(height), WEATHER[script.condition])
        scale = script.infrared_size[1] / view[1] * rng.uniform(0.85, 1.05)
        centre = corner + view * rng.uniform(0.46, 0.54, 2)
        thermal = cv2.getRotationMatrix2D(tuple(centre), rng.normal(0, 0.7), scale)
        thermal[:, 2] += np.array(script.infrared_size) / 2 - centre
        self.mountings: dict[Sensor, Mounting] = {
            "visible": Mounting(script.visible_size, script.visible_fps, 0, np.column_stack([np.eye(2), -corner]), 0),
            "infrared": Mounting(script.infrared_size, script.infrared_fps, rng.uniform(0, 0.1), thermal, 0.3),
        }
        shared = min(view[0], script.infrared_size[0] / scale) * 0.9
        top = corner[1] + 0.08 * view[1]
        sky = np.array([centre[0] - shared / 2, top, shared, (self._scenery.horizon - top) * 0.85])
        self.actors = cast_actors(np.random.default_rng([script.seed, 1]), script.cast, sky, script.seconds)
        self._sweep = rng.uniform((0.3, 0.2, 1.5), (0.9, 0.6, 3.5))
        self.readings = instrument_readings(rng, script.condition)

    def rig(self, registered: bool = True, instruments: bool = True) -> dict[str, Any]:
        """The settings of a rig that was calibrated beforehand, and that measures its weather."""
        settings: dict[str, Any] = {}
        if registered:
            visible, infrared = (np.vstack([self.mountings[sensor].from_world, (0, 0, 1)]) for sensor in SENSORS)
            settings["registration.matrix"] = (visible @ np.linalg.inv(infrared)).ravel().tolist()
            settings["registration.offset_s"] = -float(self.mountings["infrared"].delay_s)
        if instruments:
            settings |= {f"environment.{name}": self.readings[name] for name in READINGS}
            settings["rig.start_time"] = datetime(2026, 6, 1) + timedelta(hours=self.readings["hour"])
        return settings

    def moments(self) -> Iterator[tuple[Frame, Labels]]:
        """Both cameras' frames in order of time, each camera's rendered on a thread of its own."""
        return heapq.merge(*(prefetched(self.film(sensor)) for sensor in SENSORS), key=lambda item: item[0].stamp_ns)

    def pan(self, time_s: float) -> Array:
        """Where the mount points, in world pixels: a slow sweep, a tremor, and a jerk every few seconds."""
        if not self.script.moving_mount:
            return np.zeros(2)
        jerk = np.tanh(25 * np.sin(np.pi * (time_s + 0.7) / self._sweep[2]))
        sweep = np.sin(self._sweep[:2] * time_s) * (0.08, 0.04) + jerk * np.array([0.025, 0.01])
        return sweep * self.script.visible_size + 0.8 * np.sin(np.array([37, 29]) * time_s)

    def count(self, sensor: Sensor) -> int:
        return max(1, round(self.script.seconds * self.mountings[sensor].fps))

    def film(self, sensor: Sensor) -> Iterator[tuple[Frame, Labels]]:
        """Each frame with its truth. An actor has the same id in both cameras."""
        rng = np.random.default_rng([self.script.seed, 2 + SENSORS.index(sensor)])
        mounting = self.mountings[sensor]
        camera = Camera(rng, sensor, mounting, self._scenery)
        for index in range(self.count(sensor)):
            time_s = index / mounting.fps - mounting.delay_s
            image, boxes = camera.shoot(rng, time_s, self.pan(time_s), self.actors)
            truth = Labels.from_rows((index, *box, CLASSES.index(self.actors[i].label), i + 1) for i, box in boxes)
            yield Frame(sensor, round(index / mounting.fps * NS_PER_S), image), truth

"""The targets of a scene: a model, a path through the world and a size."""

from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from lss_uav_perception.records import Array
from lss_uav_perception.simulation import flight, sprites
from lss_uav_perception.simulation.airframes import KINDS, Airframe, multirotor

DEPTH_TO_HEIGHT = 0.25  # how much flying away from an upturned camera lowers a target in the image


@dataclass(frozen=True)
class Cast:
    """How many of each kind fly, and how large they look to the visible camera."""

    multirotors: int = 2
    bionic_drones: int = 0
    birds: int = 3
    aircraft: int = 1
    span_px: tuple[float, float] = (4.0, 60.0)
    passing_birds: int = 0  # that fly by on their own, in no flock
    flocks: int = 1  # into which the birds are divided, and the bionic drones too
    rotors: int = 0  # of every multirotor; 0 for a mix of 3, 4, 6 and 8


@dataclass
class Actor:
    kind: str
    airframe: Airframe
    path: Array  # (time, 3): world x, depth, and world y with its sign reversed
    span_px: float
    yaw: float  # a multirotor keeps it; the rest face where they go
    elevation: float
    paint: tuple[float, float]  # grey levels of its darkest and lightest parts, in daylight
    heat: float  # grey levels by which its hottest part exceeds the sky
    lit: bool  # carries a lamp at night

    @property
    def label(self) -> str:
        return KINDS[self.kind].label

    def _at(self, time_s: float) -> Array:
        index, part = divmod(min(max(time_s, 0) / flight.PATH_STEP_S, len(self.path) - 1.001), 1)
        return self.path[int(index)] * (1 - part) + self.path[int(index) + 1] * part

    def position(self, time_s: float) -> Array:
        x, depth, up = self._at(time_s)
        return np.array([x, DEPTH_TO_HEIGHT * depth - up])

    def sprite(self, time_s: float, side_px: int) -> Array:
        dx, depth, up = (self._at(time_s + 0.1) - self._at(time_s - 0.1)) / 0.2
        if self.kind == "multirotor":
            lean = np.clip(dx / self.span_px / 25, -0.5, 0.5)
            rotation = sprites.view(0, lean, 0, self.elevation) @ sprites.view(self.yaw, 0, 0, 0)
        else:
            climb = np.arctan2(up, np.hypot(dx, depth))
            rotation = sprites.view(np.arctan2(depth, dx), -0.6 * climb, 0.2 * np.sin(time_s), self.elevation)
        return sprites.render(self.airframe(time_s), rotation, side_px)


def cast_actors(rng: Generator, cast: Cast, sky: Array, seconds: float) -> list[Actor]:
    """`sky` is the box of the world in which both cameras see open sky."""
    actors = []

    def span() -> float:
        return float(np.exp(rng.uniform(*np.log(cast.span_px))))

    def add(kind: str, path: Array, home: Array, span_px: float) -> None:
        x, y = sky[:2] + sky[2:] * home
        dark = rng.uniform(10, 70)
        paint = (dark, dark + rng.uniform(10, 60) if rng.random() < 0.7 else rng.uniform(200, 255))
        yaw, elevation, heat = rng.uniform((0, 0.1, 70), (2 * np.pi, 0.6, 200))
        lit = kind != "bird" and rng.random() < 0.5
        airframe = multirotor(rng, cast.rotors) if kind == "multirotor" else KINDS[kind].build(rng)
        actors.append(Actor(kind, airframe, path + (x, 0, -y), span_px, yaw, elevation, paint, heat, lit))

    for _ in range(cast.multirotors):
        size, reach = span(), np.array([0.25 * sky[2], 0.2 * sky[3], 0.2 * sky[3]])
        add("multirotor", flight.fly_multirotor(rng, seconds, reach, 30 + 5 * size), rng.uniform(0.25, 0.75, 2), size)
    for kind, flock, count in (
        ("bird", flight.BIRDS, cast.birds),
        ("bionic", flight.BIONIC_DRONES, cast.bionic_drones),
    ):
        for members in filter(None, map(len, np.array_split(range(count), cast.flocks))):
            size, home = span(), rng.uniform(0.3, 0.7, 2)
            paths = flight.fly_flock(rng, flock, members, seconds) * min(15 + 2.5 * size, sky[2] / 12) * (1, 1, 0.45)
            for index in range(members):
                add(kind, paths[:, index], home, size * rng.uniform(0.85, 1.15))
    for _ in range(cast.passing_birds):
        size = span()
        path = flight.fly_past(rng, seconds, min(10 + size * rng.uniform(3, 12), sky[2] / 2)) * (1, 1, 2)
        swerves = flight.fly_flock(rng, flight.BIRDS, 1, seconds)[:, 0] * size * rng.uniform(0, 0.4)
        add("bird", path + swerves, rng.uniform(0.2, 0.8, 2), size)
    for _ in range(cast.aircraft):
        size = span()
        kind = str(rng.choice(["airplane", "helicopter"]))
        add(kind, flight.fly_past(rng, seconds, 6 + size * rng.uniform(0.8, 2.5)), rng.uniform(0.2, 0.8, 2), size)
    return actors

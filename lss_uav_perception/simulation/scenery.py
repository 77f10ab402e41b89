"""The world behind the targets, as layers that each camera sees in its own band."""

from dataclasses import dataclass

import cv2
import numpy as np
from numpy.random import Generator

from lss_uav_perception.records import READINGS, Array, Condition, Sensor
from lss_uav_perception.simulation import clutter

Colour = tuple[float, float, float]


@dataclass(frozen=True)
class Weather:
    zenith: Colour  # BGR
    horizon: Colour
    daylight: float  # on surfaces, 0 to 1
    visible_clarity: float  # the share of a target's contrast that reaches the camera
    infrared_clarity: float
    cloudiness: float  # added to a noise of unit spread, whose positive part is cloud
    raindrops: int = 0


WEATHER: dict[Condition, Weather] = {
    "day": Weather((190, 130, 80), (215, 190, 165), 1.0, 1.0, 1.0, -0.7),
    "dusk": Weather((105, 65, 50), (95, 125, 175), 0.3, 0.8, 1.0, -0.5),
    "night": Weather((12, 8, 6), (18, 18, 22), 0.04, 0.3, 1.0, -0.8),
    "haze": Weather((196, 190, 184), (204, 202, 200), 0.9, 0.13, 0.75, -1.0),
    "rain": Weather((135, 128, 122), (165, 160, 156), 0.55, 0.5, 0.4, 0.6, 300),
    "crossover": Weather((175, 130, 95), (190, 185, 190), 0.8, 1.0, 0.05, -0.3),
}
# What instruments would read, from and to: lux, mm/h, metres, per cent, degrees Celsius, and the hour.
_READINGS: dict[Condition, tuple[tuple[float, float], ...]] = {
    "day": ((8e3, 1e5), (0, 0), (8e3, 4e4), (25, 85), (-5, 32), (8, 17)),
    "dusk": ((5, 400), (0, 0), (8e3, 4e4), (40, 90), (-5, 25), (17, 21)),
    "night": ((0, 2), (0, 0), (8e3, 4e4), (45, 95), (-8, 22), (21, 29)),
    "haze": ((3e3, 4e4), (0, 0), (300, 2500), (75, 100), (0, 28), (6, 17)),
    "rain": ((800, 1e4), (4, 40), (1500, 6000), (88, 100), (3, 25), (7, 18)),
    "crossover": ((2e3, 5e4), (0, 0), (8e3, 4e4), (55, 95), (24, 38), (6, 19)),
}


def instrument_readings(rng: Generator, condition: Condition) -> dict[str, float]:
    """Plausible READINGS for a condition, and an `hour`."""
    readings = dict(zip((*READINGS, "hour"), rng.uniform(*np.transpose(_READINGS[condition])).tolist(), strict=True))
    return readings | {"hour": readings["hour"] % 24}


@dataclass(frozen=True)
class Layer:
    """Bytes over the whole world, from row `top` down."""

    top: int
    image: Array
    cover: Array


class Scenery:
    """Drifting sky, swaying trees, and ground with what is built on it. World pixels are the visible camera's."""

    def __init__(self, rng: Generator, width: int, height: int, weather: Weather) -> None:
        self.weather = weather
        self.horizon = int(height * rng.uniform(0.62, 0.8))
        self.wind_px_s = rng.normal(0, 2.5)
        self._warmth = rng.uniform((20, 40, 25, 120), (80, 110, 110, 200))  # zenith, horizon, cloud, ground
        self._green = np.array([0.35, 0.6, 0.45]) + rng.normal(0, 0.08, 3)
        self._texture = clutter.fractal_noise(rng, height, width, 40, 2.5, 0.9)
        self._clouds = self._grow_clouds(rng, width, height)
        self._trees, self._built, self._lamps = np.zeros((3, height, width), np.uint8)
        self._walls = np.zeros((height, width), np.float32)
        self._build(rng, width, height)

    def _grow_clouds(self, rng: Generator, width: int, height: int) -> Array:
        noise = clutter.fractal_noise(
            rng, height, width, height * rng.uniform(0.05, 0.3), rng.uniform(1.2, 5), rng.uniform(0.45, 0.7)
        )
        density = np.clip((noise + self.weather.cloudiness + rng.normal(0, 0.6)) * rng.uniform(0.3, 1.2), 0, 2)
        wisps = np.zeros((height, width), np.uint8)
        for x, y in rng.random((rng.integers(0, 14), 2)) * (width, self.horizon):
            clutter.lone_cloud(rng, wisps, (x, y), rng.uniform(25, 140))
        return np.tanh(density + wisps.astype(np.float32) / 255)

    def _build(self, rng: Generator, width: int, height: int) -> None:
        hills = clutter.fractal_noise(rng, 4, width, 4, width / 8, 0.6)[0] * rng.uniform(0, 0.015) * height
        self._built[np.arange(height)[:, None] > self.horizon + hills] = 255
        for draw, mask, most, tallest in (
            (clutter.tree, self._trees, 70, rng.uniform(0.05, 0.25)),
            (clutter.lamp_post, self._built, 7, 0.25),
            (clutter.mast, self._built, 3, 0.35),
        ):
            for x in rng.uniform(0, width, rng.integers(1, most)):
                length = height * tallest * rng.uniform(0.3, 1)
                top = (x, self.horizon - length * 0.85)
                draw(rng, mask, top, length)
                if draw is clutter.lamp_post:
                    cv2.circle(self._lamps, (int(x), int(top[1])), 2, 255, -1)
        for x, w, h in rng.uniform((0, 0.03, 0.02), (1, 0.15, 0.16), (rng.integers(0, 6), 3)) * (width, width, height):
            rows, columns = slice(int(self.horizon - h), int(self.horizon + 0.03 * height)), slice(int(x), int(x + w))
            self._built[rows, columns] = 255
            wall, pitch = self._walls[rows, columns], int(rng.integers(6, 18))
            wall[:] = rng.normal(0, 1.5)
            panes = (np.arange(wall.shape[0])[:, None] % pitch > pitch / 2) & (
                np.arange(wall.shape[1]) % pitch > pitch / 2
            )
            wall[panes] += rng.normal(0, 2)
            self._lamps[rows, columns][panes & (self._texture[rows, columns] > 1)] = 200

    def sky(self, sensor: Sensor) -> Array:
        down = np.clip(np.arange(len(self._clouds), dtype=np.float32) / self.horizon, 0, 1)[:, None, None] ** 2
        clouds, weather = self._clouds[..., None], self.weather
        if sensor == "infrared":
            zenith, horizon, cloud, _ = self._warmth
            return _bytes(zenith + (horizon - zenith) * down + cloud * clouds)
        clear = np.array(weather.zenith, np.float32) * (1 - down) + np.array(weather.horizon, np.float32) * down
        lit = np.array(weather.horizon, np.float32) * 0.4 + 165 * weather.daylight * (1 - 0.45 * clouds**3)
        return _bytes(clear + (lit.astype(np.float32) - clear) * clouds * weather.visible_clarity**0.5)

    def land(self, sensor: Sensor) -> tuple[Layer, Layer]:
        """The trees, then the ground and what is built."""
        top = int(np.argmax((self._trees | self._built).any(1)))
        texture, walls = self._texture[top:, :, None], self._walls[top:, :, None]
        layers = []
        for mask, brightness, relief in (
            (self._trees, 60, texture),
            (self._built, 130, texture * (walls == 0) + walls),
        ):
            if sensor == "infrared":
                image = self._warmth[3] + 16 * relief * max(self.weather.infrared_clarity, 0.4)
            else:
                paint = np.where(walls == 0, self._green, 0.8).astype(np.float32) * brightness * (1 + 0.18 * relief)
                veil = 1 - self.weather.visible_clarity**0.5
                image = paint * self.weather.daylight * (1 - veil) + veil * np.array(self.weather.horizon, np.float32)
                if self.weather.daylight < 0.5 and mask is self._built:
                    image += cv2.GaussianBlur(self._lamps[top:], (0, 0), 1.2)[..., None] * np.array(
                        (0.6, 0.9, 1), np.float32
                    )
            layers.append(Layer(top, _bytes(image), mask[top:]))
        return layers[0], layers[1]


def _bytes(image: Array) -> Array:
    return np.squeeze(np.clip(image, 0, 255).astype(np.uint8))

"""Real footage as it would look in worse conditions."""

import cv2
import numpy as np
from numpy.random import Generator

from lss_uav_perception.records import Array, Condition, Sensor
from lss_uav_perception.simulation.camera import draw_streaks
from lss_uav_perception.simulation.scenery import WEATHER

PHOTONS_PER_GREY = 40.0
READ_NOISE = 1.5


class Degrader:
    """Haze and rain by Koschmieder's law, I = t J + (1 - t) A. Darkness as fewer photons, with their shot noise."""

    def __init__(self, rng: Generator, condition: Condition, sensor: Sensor) -> None:
        self._rng, self._weather, self._sensor = rng, WEATHER[condition], sensor
        visible, severity = sensor == "visible", rng.uniform(0.7, 1.2)
        self._light = self._weather.daylight**severity if visible else 1.0
        clarity = self._weather.visible_clarity if visible else self._weather.infrared_clarity
        self._transmission = 1.0 if self._light < 0.2 else clarity**severity

    def __call__(self, luma: Array) -> Array:
        if self._light == self._transmission == 1:
            return luma
        airlight = float(np.percentile(luma[::8, ::8], 90 if self._sensor == "visible" else 50))
        image = (luma.astype(np.float32) * self._transmission + airlight * (1 - self._transmission)) * self._light
        if self._weather.raindrops:
            draw_streaks(self._rng, image, self._sensor, round(self._weather.raindrops * luma.size / 1e6))
        # The footage has its own noise, which the weather has just dimmed along with the scene.
        spread = np.sqrt(
            np.maximum(image, 0) / (PHOTONS_PER_GREY * self._light)
            + READ_NOISE**2 * (1 - self._transmission * self._light)
        )
        return cv2.convertScaleAbs(np.maximum(image + spread * self._rng.standard_normal(luma.shape, np.float32), 0))

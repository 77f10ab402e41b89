"""A detector whose detections are scripted, and whose tracklets are real."""

import numpy as np

from lss_uav_perception import Settings
from lss_uav_perception.detection.detector import Detector
from lss_uav_perception.detection.tracklets import Tracklets
from lss_uav_perception.records import CHIP_PX, SENSORS, Observation, Sightings, View
from lss_uav_perception.sensing.lens import lens_of

WIDTHS = {sensor: Detector(sensor, Settings()).feature_width for sensor in SENSORS}


def flight(seed):
    """Where one target is in the thermal view: a path with turns."""
    rates, phases = np.random.default_rng(seed).uniform((0.7, 0), (2.2, 6), (4, 2)).T
    return lambda time_s: (320, 256) + np.sin(rates * time_s + phases).reshape(2, 2) @ (110, 50)


class Camera:
    def __init__(self, sensor, size=(1920, 1080), settings=None):
        self.sensor, self.size = sensor, size
        self.lens = lens_of((settings or Settings()).camera(sensor), size)
        self._tracklets, self._time_s, self._pan = Tracklets(), 0.0, 0.0

    def observe(self, time_s, places, confidence=0.99, scores=(0.8, 0.1, 0.1), pan=0.0, scene=0, health="ok"):
        boxes = np.array([(x + pan - 3, y - 3, 6, 6) for x, y in places], float).reshape(-1, 4)
        count = len(boxes)
        self._tracklets.predict(time_s - self._time_s, np.array([pan - self._pan, 0]))
        self._time_s, self._pan, confidences = time_s, pan, np.full(count, confidence)
        rows, _ = self._tracklets.link(boxes, confidences, max_jump_px=0)
        found = boxes, confidences, np.tile(scores, (count, 1)), np.zeros((count, WIDTHS[self.sensor]), np.float32)
        sightings = Sightings(*found, *self._tracklets.describe(rows), np.zeros((count, CHIP_PX, CHIP_PX), np.uint8))
        stamp_ns = round(time_s * 1e9)
        view = View(self.sensor, stamp_ns, self.size, self.lens, False, scene, (pan, 0.0), 120.0, 30.0, health, 0, 0)
        return Observation(view, sightings)

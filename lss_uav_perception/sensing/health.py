"""Whether a camera can see."""

import math

import cv2

from lss_uav_perception.records import NS_PER_S, Array, Health, Sensor

DARK_GREY = {"visible": 25.0, "infrared": 3.0}  # a cold, clear sky is nearly black to a thermal camera
SATURATED_GREY = 245.0
BLANK_CONTRAST, FOGGED_CONTRAST = 1.5, 8.0
FOGGED_SHARE = 0.25  # of the contrast that this camera had lately
CONTRAST_MEMORY_S = 1800.0
FROZEN_S = 0.3  # a 9 Hz thermal core repeats each frame for a third of this


class HealthWatch:
    def __init__(self, sensor: Sensor) -> None:
        self._dark_grey = DARK_GREY[sensor]
        self._previous: Array | None = None
        self._stamp_ns, self._unchanged_s, self._was_live, self._usual_contrast = 0, 0.0, False, 0.0

    @property
    def stale(self) -> bool:
        """Whether live video has stopped, so that what it shows is no longer there."""
        return self._was_live and self._unchanged_s >= FROZEN_S

    def check(self, thumbnail: Array, stamp_ns: int) -> tuple[Health, float, float]:
        """The camera's health, and the mean and standard deviation of its grey levels."""
        brightness, contrast = (value.item() for value in cv2.meanStdDev(thumbnail))
        dt_s = max(stamp_ns - self._stamp_ns, 0) / NS_PER_S
        if self._previous is not None:
            same = self._previous.shape == thumbnail.shape and not cv2.norm(self._previous, thumbnail, cv2.NORM_INF)
            self._unchanged_s, self._was_live = (self._unchanged_s + dt_s) * same, self._was_live or not same
        self._previous, self._stamp_ns = thumbnail, stamp_ns
        self._usual_contrast = max(contrast, self._usual_contrast * math.exp(-dt_s / CONTRAST_MEMORY_S))
        faults: dict[Health, bool] = {
            "dark": brightness < self._dark_grey,
            "saturated": brightness > SATURATED_GREY,
            "frozen": self._unchanged_s >= FROZEN_S,
            "fogged": contrast < min(max(BLANK_CONTRAST, FOGGED_SHARE * self._usual_contrast), FOGGED_CONTRAST),
        }
        return next((fault for fault, found in faults.items() if found), "ok"), brightness, contrast

"""Keeps the registration: takes it as given, learns it, refines it, and doubts it when the targets stop agreeing."""

import logging
from dataclasses import replace

from lss_uav_perception.fusion.learning import MIN_SAMPLES, MIN_SHARE, NUDGES, Anchors, Matches, Window
from lss_uav_perception.fusion.paths import PathLog
from lss_uav_perception.fusion.registration import Registration
from lss_uav_perception.records import SENSORS, Observation, Sensor, View
from lss_uav_perception.settings import RegistrationSettings

LEARN_PERIOD_S, SLOW_PERIOD_S, EAGER_S = 0.25, 1.0, 20.0  # attempts slow down once the first have failed
REFINE_PERIOD_S, REFINE_WINDOW_S = 2.0, 3.0
DOUBT_AFTER_S = 1.0
RECHECK_WINDOW_S = 1.5

logger = logging.getLogger(__name__)


class Registrar:
    def __init__(self, settings: RegistrationSettings) -> None:
        self.registration: Registration | None = None  # also while it is doubted
        self.trusted = False
        self._settings = settings
        self._logs = {sensor: PathLog() for sensor in SENSORS}
        self._views: dict[Sensor, View] = {}
        self._rig: object = None
        self._anchors = Anchors()
        self._worked_s, self._failing_s, self._disagreeing_s = -SLOW_PERIOD_S, 0.0, 0.0

    def observe(self, observation: Observation, lag_s: float) -> None:
        view = self._views[observation.view.sensor] = observation.view
        if len(self._views) < len(SENSORS):
            return
        visible, infrared = (self._views[sensor] for sensor in SENSORS)
        if (rig := (visible.size, visible.lens, infrared.size, infrared.lens)) != self._rig:
            self._rig = rig
            self._set_up(visible, infrared)
        self._logs[view.sensor].add(observation)
        period_s = REFINE_PERIOD_S if self.trusted else LEARN_PERIOD_S if self._failing_s < EAGER_S else SLOW_PERIOD_S
        if view is visible and view.time_s // period_s != self._worked_s // period_s:
            self._worked_s = view.time_s
            self._work(view.time_s - lag_s, (*visible.size, *infrared.size), period_s)

    def note(self, agreeing: bool, dt_s: float) -> None:
        """Whether, in a frame where both cameras see targets in their shared view, those targets line up."""
        self._disagreeing_s = max(self._disagreeing_s + (-2 * dt_s if agreeing else dt_s), 0)
        if self._disagreeing_s > DOUBT_AFTER_S * len(SENSORS):
            logger.warning("the two cameras' targets no longer line up; fusion pauses until they do")
            self.trusted, self._failing_s, self._disagreeing_s = False, 0.0, 0.0

    def _set_up(self, visible: View, infrared: View) -> None:
        for log in self._logs.values():
            log.clear()
        if given := Registration.given(self._settings, visible, infrared):
            self.registration, self.trusted = given, True
        elif self.registration:
            self.registration = self.registration.resized((*visible.size, *infrared.size))
        self._anchors = Anchors(self.registration)

    def _window(self, end_s: float, offset_s: float, sizes: tuple[int, ...], *seconds: float) -> Window | None:
        return Window.of(self._logs["visible"], self._logs["infrared"], end_s, offset_s, sizes, *seconds)

    def _work(self, end_s: float, sizes: tuple[int, ...], period_s: float) -> None:
        if known := self.registration:
            window = self._window(end_s, known.offset_s, sizes, REFINE_WINDOW_S if self.trusted else RECHECK_WINDOW_S)
            matches = window and window.match(known, 2.0)
            if window and matches and matches.share >= MIN_SHARE and len(matches.paths) >= MIN_SAMPLES:
                refined = window.refit(known, matches, self._anchors.points())
                self._accept(
                    refined if self._settings.learn else replace(known, residual_px=refined.residual_px), matches
                )
                return
        if self._settings.learn:
            window = self._window(end_s, self._settings.offset_s, sizes)
            self._failing_s = self._failing_s + period_s if window else 0.0
            if window and (learnt := window.learn()):
                logger.info("learnt the registration, with a residual of %.1f px", learnt[0].residual_px)
                self._anchors = Anchors()
                self._accept(*learnt)

    def _accept(self, registration: Registration, matches: Matches) -> None:
        self.registration, self.trusted = registration, True
        self._anchors.add(matches.infrared, matches.visible[:, len(NUDGES) // 2], registration.sizes)

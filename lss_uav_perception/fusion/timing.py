"""One camera's recent observations, as the other camera's frames may use them."""

import math

from lss_uav_perception.mailbox import Mailbox
from lss_uav_perception.records import NS_PER_S, Observation, View
from lss_uav_perception.sensing.camera_motion import ShiftLog

MIN_SILENCE_S, SILENT_PERIODS = 0.3, 3.0
JERK_WIDTHS_PER_S, SETTLING_S = 1.0, 0.3


class Feed:
    def __init__(self) -> None:
        self.mail: Mailbox[Observation] = Mailbox()
        self.shifts = ShiftLog()
        self.newest: View | None = None
        self.dt_s = 0.0  # from the frame before the newest
        self._period_s = 0.0
        self._silent_s = 0.0
        self.settling_s = 0.0  # after a jerk of the mount, which the two cameras do not show at quite the same time

    @property
    def missing(self) -> bool:
        """Silence is timed by the other camera's frames, so it holds however far the two clocks differ."""
        return self.newest is None or self._silent_s > max(MIN_SILENCE_S, SILENT_PERIODS * self._period_s)

    def add(self, observation: Observation, other: "Feed") -> None:
        view, last = observation.view, self.newest
        self.dt_s = min(max(view.stamp_ns - last.stamp_ns, 0) / NS_PER_S, 0.5) if last else 0.0
        self._period_s += 0.2 * (self.dt_s - self._period_s)
        if last and last.scene != view.scene:
            self.shifts = ShiftLog()
        elif last:
            jerked = math.dist(view.shift, last.shift) > JERK_WIDTHS_PER_S * view.size[0] * max(self.dt_s, 0.03)
            self.settling_s = SETTLING_S if jerked else max(self.settling_s - self.dt_s, 0)
        self.newest, self._silent_s = view, 0.0
        other._silent_s += self.dt_s
        self.mail.post(view.stamp_ns, observation)
        self.shifts.add(view.stamp_ns, view.shift)

"""The places that fusion has asked a detector to look at."""

import numpy as np

from lss_uav_perception.mailbox import Mailbox
from lss_uav_perception.records import NS_PER_S, SENSORS, Array, Hints, Sensor
from lss_uav_perception.sensing.camera_motion import ShiftLog

LIFE_S = 0.3


class HintBox:
    def __init__(self) -> None:
        self._mail: dict[Sensor, Mailbox[Hints]] = {source: Mailbox() for source in SENSORS}
        self._shifts = ShiftLog()

    def post(self, hints: Hints) -> None:
        self._mail[hints.source].post(hints.stamp_ns, hints)

    def boxes(self, stamp_ns: int, shift: Array, lag_s: float) -> Array:
        """Where the hinted targets should be in the frame of this stamp, with the scenery moved by `shift`."""
        self._shifts.add(stamp_ns, shift)
        boxes = [np.zeros((0, 4))]
        for mail in self._mail.values():
            if not mail.items:
                continue
            newest = mail.items[-1][1]
            hints = mail.read(stamp_ns, lag_s, (newest.moment_ns - newest.stamp_ns) / NS_PER_S)
            if hints and len(hints.places) and abs(age_s := (stamp_ns - hints.moment_ns) / NS_PER_S) <= LIFE_S:
                boxes.append(hints.places.boxes.copy())
                boxes[-1][:, :2] += hints.places.velocities * age_s + self._shifts.since(hints.moment_ns)
        return np.concatenate(boxes)

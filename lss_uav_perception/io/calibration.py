"""A registration learnt from a whole recording, as a section of a rig file and as a picture."""

from collections import deque
from pathlib import Path

import cv2
import numpy as np

from lss_uav_perception.files import write_whole
from lss_uav_perception.fusion.registrar import Registrar
from lss_uav_perception.fusion.registration import Registration
from lss_uav_perception.io.overlay import write
from lss_uav_perception.io.playback import Result
from lss_uav_perception.io.state import registration_yaml
from lss_uav_perception.motion.kalman import centres_of
from lss_uav_perception.records import SENSORS, Array, InputError, Sensor
from lss_uav_perception.sensing.luma import LumaScaler

FILES = ("registration.yaml", "overlay.png")
FRAMES_DRAWN = 600
_TINTS = {"visible": (90, 255, 90), "infrared": (255, 90, 255)}


class Calibration:
    def __init__(self) -> None:
        self._registration: Registration | None = None
        self._shown: dict[Sensor, Result] = {}
        self._points: dict[Sensor, deque[Array]] = {sensor: deque(maxlen=FRAMES_DRAWN) for sensor in SENSORS}

    def add(self, results: list[Result], registrar: Registrar) -> None:
        for result in results:
            followed, sensor = result.step.tracking.followed, result.view.sensor
            if registrar.trusted or self._registration is None:
                self._shown[sensor] = result
                self._points[sensor].append(centres_of(followed.boxes[followed.seen[:, SENSORS.index(sensor)]]))
        # One that was only given by the mounts has no residual yet.
        if registrar.trusted and registrar.registration and registrar.registration.residual_px:
            self._registration = registrar.registration

    def _overlay(self, registration: Registration) -> Array:
        visible, infrared = (self._shown[sensor] for sensor in SENSORS)
        width, height = visible.view.size
        # Every eighth pixel is projected, and the rest lie between them.
        columns, rows = ((np.arange(side // 8) + 0.5) * side / (side // 8) for side in (width, height))
        grid = np.stack(np.meshgrid(columns, rows), -1)
        there = np.nan_to_num(registration.project(grid.reshape(-1, 2), visible.view, infrared.view), nan=-1e4) - 0.5
        lookup = cv2.resize(there.reshape(grid.shape).astype(np.float32), (width, height))
        thermal = cv2.remap(LumaScaler()(infrared.picture.image), lookup[..., 0], lookup[..., 1], cv2.INTER_LINEAR)
        image = cv2.merge([thermal, LumaScaler()(visible.picture.image), thermal]) // 2
        seen, landed = (np.concatenate(self._points[sensor]) for sensor in SENSORS)
        for sensor, points in zip(
            SENSORS, (seen, registration.project(landed, infrared.view, visible.view)), strict=True
        ):
            for x, y in points[np.isfinite(points).all(1)].astype(int).tolist():
                cv2.circle(image, (x, y), 3 if sensor == "visible" else 1, _TINTS[sensor], -1, cv2.LINE_AA)
        note = f"green: visible, magenta: thermal. Residual {registration.residual_px:.1f} px"
        write(image, f"{note}, offset {registration.offset_s:+.3f} s", (8, height - 10), (255,) * 3, 0.5)
        return image

    def write(self, out: Path) -> tuple[float, float]:
        """Returns the residual and the time offset."""
        if not (registration := self._registration):
            raise InputError(
                "no registration was found: both cameras must see one target fly a path with several turns, "
                "or several targets, and their clocks must agree within 1 s"
            )
        out.mkdir(parents=True, exist_ok=True)
        text = registration_yaml(registration)
        write_whole(out / FILES[0], f"# The median residual is {registration.residual_px:.1f} visible px.\n{text}")
        cv2.imencode(".png", self._overlay(registration))[1].tofile(out / FILES[1])
        return registration.residual_px, registration.offset_s

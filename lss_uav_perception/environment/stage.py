"""The environment stage: light, weather and time of day, measured where possible and else estimated."""

import logging
from datetime import datetime
from pathlib import Path
from zoneinfo import ZoneInfo

import numpy as np

from lss_uav_perception.environment.log import read_log
from lss_uav_perception.environment.open_meteo import OpenMeteo
from lss_uav_perception.environment.readings import CALENDAR_S, Readings
from lss_uav_perception.records import READINGS, Conditions, Sensor, View
from lss_uav_perception.settings import Settings

PERIOD_S = 0.5
CAMERA_SILENCE_FRAMES = 100  # from the other camera, after which the visible one no longer tells the light

logger = logging.getLogger(__name__)


def estimate(visible: View | None, hour: float | None) -> dict[str, float]:
    """Rough values. Automatic exposure hides most changes of light, but not night, and haze flattens a bright view."""
    if visible is None:
        lux, visibility = 20_000.0 if hour is None or 6 <= hour < 19 else 0.5, 10_000.0
    else:
        lux = 10 ** float(np.interp(visible.brightness, (10, 30, 80, 120), (-1, 0.7, 2.7, 4.3)))
        visibility = float(np.interp(visible.contrast / max(visible.brightness, 1), (0.02, 0.2), (500, 10_000)))
    return {
        "illuminance_lux": lux,
        "rain_mm_h": 0.0,
        "visibility_m": visibility,
        "humidity_percent": float(np.interp(visibility, (1000, 10_000), (95, 60))),
        "temperature_c": 15.0,
        "hour": 12.0 if lux > 10 else 0.0,
    }


class Environment:
    """A sensor's reading goes before the log's, that before Open-Meteo's, and that before a fixed value."""

    def __init__(self, settings: Settings) -> None:
        self.settings, rig, own = settings, settings.rig, settings.environment
        self._zone = ZoneInfo(rig.timezone) if rig.timezone else None
        start = datetime.fromisoformat(rig.start_time) if rig.start_time else None
        self._start_s = start.replace(tzinfo=start.tzinfo or self._zone).timestamp() if start else None
        self._measured = Readings()
        self._logged = read_log(Path(own.log), self._zone) if own.log else Readings()
        self._service = OpenMeteo(own.open_meteo_url, rig.latitude_deg, rig.longitude_deg) if own.open_meteo else None
        self.restart()

    def restart(self) -> None:
        self._visible: View | None = None
        self._frames_since_visible = 0
        self._periods: dict[Sensor, int] = {}
        self._first_s: float | None = None

    def report(self, name: str, value: float, time_s: float) -> None:
        """A sensor's reading of one of READINGS, on the cameras' clock. An absurd one is dropped."""
        self._measured.add(name, value, time_s)

    def process(self, view: View) -> Conditions | None:
        """New conditions twice a second, by the visible camera's clock while there is one."""
        if view.sensor == "visible":
            self._visible, self._frames_since_visible = view, 0
        else:
            self._frames_since_visible += 1
        if self._frames_since_visible > CAMERA_SILENCE_FRAMES:
            self._visible = None
        period = int(view.time_s // PERIOD_S)
        if (self._visible and view is not self._visible) or (
            self._periods.get(view.sensor) == period and not view.still
        ):
            return None
        self._periods[view.sensor] = period
        known = self._known(view.time_s)
        values = estimate(self._visible, known.get("hour"))
        return Conditions(view.stamp_ns, **values | known, estimated=tuple(name not in known for name in values))

    def _known(self, time_s: float) -> dict[str, float]:
        own = self.settings.environment
        dated = time_s > CALENDAR_S
        calendar_s = time_s if dated else None if self._start_s is None else self._start_s + time_s
        if self._first_s is None:
            self._first_s = time_s if dated else 0.0
            if self._logged.dated and calendar_s is None:
                logger.warning("%s has dates, but the frames have none: set rig.start_time", own.log)
        known = {name: value for name in READINGS if (value := getattr(own, name)) is not None}
        if calendar_s is not None:
            local = datetime.fromtimestamp(calendar_s, self._zone)
            known["hour"] = local.hour + local.minute / 60 + local.second / 3600
            known |= self._service.at(calendar_s) if self._service else {}
        log_s = calendar_s if self._logged.dated else time_s - self._first_s
        known |= self._logged.at(log_s, own.max_age_s) if log_s is not None else {}
        return known | self._measured.at(time_s, own.max_age_s)

"""The current weather from Open-Meteo, fetched in the background so that no frame waits for it."""

import json
import logging
from http.client import HTTPException
from threading import Thread
from time import monotonic, time
from typing import Any
from urllib.error import HTTPError
from urllib.parse import urlencode
from urllib.request import urlopen

from lss_uav_perception.environment.readings import Readings

PERIOD_S, RETRY_S, TIMEOUT_S = 600.0, 60.0, 10.0
VALID_S = 3600.0
MAX_REPLY_BYTES = 100_000
LUX_PER_W_M2 = 120.0  # of daylight

logger = logging.getLogger(__name__)


def _variables(interval_s: float) -> dict[str, tuple[str, float]]:
    """For each of the service's variables, our reading and the factor to its unit."""
    return {
        "shortwave_radiation": ("illuminance_lux", LUX_PER_W_M2),
        "precipitation": ("rain_mm_h", 3600 / interval_s),  # a sum over the interval
        "visibility": ("visibility_m", 1),
        "relative_humidity_2m": ("humidity_percent", 1),
        "temperature_2m": ("temperature_c", 1),
    }


class OpenMeteo:
    def __init__(self, url: str, latitude_deg: float | None, longitude_deg: float | None) -> None:
        query = {"latitude": latitude_deg, "longitude": longitude_deg, "current": ",".join(_variables(1))}
        self._url = f"{url}{'&' if '?' in url else '?'}{urlencode(query | {'timeformat': 'unixtime'})}"
        self._readings, self._due_s = Readings(), 0.0

    def at(self, time_s: float) -> dict[str, float]:
        """What is known so far. The present weather says nothing of an old recording, so that asks for nothing."""
        if abs(time() - time_s) < VALID_S and monotonic() >= self._due_s:
            self._due_s = monotonic() + PERIOD_S
            Thread(target=self._update, name="open-meteo", daemon=True).start()
        return self._readings.at(time_s, VALID_S)

    def _ask(self) -> Any:
        try:
            with urlopen(self._url, timeout=TIMEOUT_S) as reply:
                return json.loads(reply.read(MAX_REPLY_BYTES))["current"]
        except HTTPError as error:
            with error:
                body = error.read(MAX_REPLY_BYTES)
            raise ValueError(json.loads(body)["reason"] if body.startswith(b"{") else error) from None

    def _update(self) -> None:
        try:
            current, readings = self._ask(), Readings()
            for variable, (name, factor) in _variables(current["interval"]).items():
                if current.get(variable) is not None:
                    readings.add(name, float(current[variable]) * factor, float(current["time"]))
            self._readings = readings
        except (OSError, HTTPException, ValueError, LookupError, TypeError, ZeroDivisionError) as error:
            logger.warning("Open-Meteo gave no weather (%s); estimating it, and asking again in a minute", error)
            self._due_s = monotonic() + RETRY_S

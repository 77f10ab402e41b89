"""Readings of light and weather over time."""

from bisect import bisect_right, insort
from math import inf

from lss_uav_perception.records import READINGS, InputError

CALENDAR_S = 1e9  # a time beyond this, in 2001, counts from 1970 and not from the start of a recording
MOST_LIVE = 2000
# By the field of the standard message: our reading, and the factor to its unit.
MESSAGE_FIELDS = {
    "illuminance": ("illuminance_lux", 1),
    "relative_humidity": ("humidity_percent", 100),
    "temperature": ("temperature_c", 1),
}


def from_message(field: str, message: object) -> tuple[str, float]:
    name, factor = MESSAGE_FIELDS[field]
    return name, getattr(message, field) * factor


class Readings:
    def __init__(self, most: float = MOST_LIVE) -> None:
        self._series: dict[str, list[tuple[float, float]]] = {name: [] for name in READINGS}
        self._most, self.dated = most, False

    def add(self, name: str, value: float, time_s: float) -> bool:
        """False if the value is absurd, and was dropped."""
        if name not in READINGS:
            raise InputError(f"{name!r} is none of the readings {', '.join(READINGS)}")
        series, (low, high) = self._series[name], READINGS[name]
        if not low <= value <= high:
            return False
        if len(series) >= self._most:
            del series[0 if time_s >= series[0][0] else -1]  # after a clock has jumped back, the latest are the oldest
        insort(series, (time_s, value))
        self.dated = self.dated or time_s > CALENDAR_S
        return True

    def at(self, time_s: float, max_age_s: float) -> dict[str, float]:
        """The newest value of each quantity, unless it is stale."""
        places = ((name, series, bisect_right(series, (time_s, inf))) for name, series in self._series.items())
        return {name: s[end - 1][1] for name, s, end in places if end and time_s - s[end - 1][0] <= max_age_s}

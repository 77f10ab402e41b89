"""A CSV log of readings: a `time` column, and any of the readings by name."""

import logging
import re
from datetime import tzinfo
from difflib import get_close_matches
from math import inf
from pathlib import Path

from lss_uav_perception.environment.readings import CALENDAR_S, Readings
from lss_uav_perception.records import READINGS, InputError
from lss_uav_perception.text import decimal, moment, read_table

BLANKS = ("", "-", "na", "n/a", "nan", "null", "none")
SPREADSHEET_DAYS = (40_000, 60_000)  # since 1900

logger = logging.getLogger(__name__)


def _number(cell: str, where: str) -> float:
    if re.fullmatch(r"-?[1-9]\d{0,2},\d{3}", cell):
        raise InputError(f"{where}: {cell!r} may have a decimal comma or a thousands separator; write it with neither")
    return decimal(cell, where)


def _time_s(cell: str, zone: tzinfo | None, where: str) -> float:
    if re.fullmatch(r"-?[\d.,]+(e[-+]?\d+)?", cell, re.IGNORECASE) and cell.count(".") < 2:
        return _number(cell, where)
    try:
        stated = moment(cell)
        return stated.replace(tzinfo=stated.tzinfo or zone).timestamp()
    except (ValueError, OverflowError) as error:
        raise InputError(f"{where}: the time {cell!r} is {error}") from None


def read_log(path: Path, zone: tzinfo | None) -> Readings:
    readings, absurd, kinds, names, days = Readings(inf), [], set(), None, True
    for row, where in read_table(path, required=["time"]):
        if names is None:
            names = [name for name in READINGS if name in row]
            for name in row.keys() - READINGS.keys():
                if nearest := get_close_matches(name, READINGS.keys() - row.keys(), 1, cutoff=0.62):
                    raise InputError(f"{path}: unknown column {name!r}; did you mean {nearest[0]!r}?")
        time_s = _time_s(row["time"], zone, where)
        days = days and SPREADSHEET_DAYS[0] < time_s < SPREADSHEET_DAYS[1]
        kinds.add(time_s > CALENDAR_S)
        if len(kinds) > 1:
            raise InputError(f"{where}: mixes dates with seconds from the start")
        for name in names:
            if (cell := row[name].removesuffix("%").strip()).lower() not in BLANKS and not cell.startswith("#"):
                absurd += [] if readings.add(name, _number(cell, where), time_s) else [f"{where}: {name} is {cell}"]
    if not names:
        raise InputError(f"{path}: needs rows with at least one of the columns {', '.join(READINGS)}")
    if days:
        raise InputError(f"{path}: the times look like a spreadsheet's day numbers; format that column as dates")
    if absurd:
        logger.warning("%s, which cannot be; it and %d more such readings are ignored", absurd[0], len(absurd) - 1)
    return readings

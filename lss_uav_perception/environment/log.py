"""A CSV log of readings: a `time` column, and any of the readings by name."""

import logging
import re
from datetime import datetime, tzinfo
from difflib import get_close_matches
from math import inf
from pathlib import Path

from pydantic import TypeAdapter, ValidationError

from lss_uav_perception.environment.readings import CALENDAR_S, Readings
from lss_uav_perception.records import READINGS, InputError
from lss_uav_perception.text import decimal, read_table

BLANKS = ("", "-", "na", "n/a", "#n/a", "nan", "null", "none")
_DATE = TypeAdapter(datetime)

logger = logging.getLogger(__name__)


def _number(cell: str, where: str) -> float:
    if re.fullmatch(r"-?[1-9]\d{0,2},\d{3}", cell):
        raise InputError(f"{where}: {cell!r} may have a decimal comma or a thousands separator; write it with neither")
    return decimal(cell, where)


def _time_s(cell: str, zone: tzinfo | None, where: str) -> float:
    if re.fullmatch(r"-?[\d.,]+(e[-+]?\d+)?", cell, re.IGNORECASE) and cell.count(".") < 2:
        return _number(cell, where)
    try:
        moment = _DATE.validate_python(cell)
    except ValidationError:
        raise InputError(f"{where}: the time {cell!r} is neither seconds nor like 2026-05-01 21:30:00") from None
    return moment.replace(tzinfo=moment.tzinfo or zone).timestamp()


def read_log(path: Path, zone: tzinfo | None) -> Readings:
    readings, absurd, kinds, names = Readings(inf), [], set(), None
    for row, where in read_table(path, required=["time"]):
        if names is None:
            names = [name for name in READINGS if name in row]
            for name in row.keys() - READINGS.keys():
                if nearest := get_close_matches(name, READINGS.keys() - row.keys(), 1, cutoff=0.62):
                    raise InputError(f"{path}: unknown column {name!r}; did you mean {nearest[0]!r}?")
        time_s = _time_s(row["time"], zone, where)
        kinds.add(time_s > CALENDAR_S)
        if len(kinds) > 1:
            raise InputError(f"{where}: mixes dates with seconds from the start")
        for name in names:
            if (cell := row[name].removesuffix("%").strip()).lower() not in BLANKS:
                absurd += [] if readings.add(name, _number(cell, where), time_s) else [f"{where}: {name} is {cell}"]
    if not names:
        raise InputError(f"{path}: needs rows with at least one of the columns {', '.join(READINGS)}")
    if absurd:
        logger.warning("%s, which cannot be; it and %d more such readings are ignored", absurd[0], len(absurd) - 1)
    return readings

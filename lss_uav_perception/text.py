"""Text files as people and spreadsheets save them."""

import csv
import math
import re
from collections.abc import Collection, Iterable, Iterator
from datetime import datetime
from itertools import product
from pathlib import Path

from dateutil import parser

from lss_uav_perception.records import InputError

MAX_FILE_BYTES = 2**30
MAX_LINE_CHARACTERS = 100_000
MAX_TITLE_LINES = 20


def _lines(path: Path, most_bytes: float, most_characters: int = -1) -> Iterator[str]:
    try:
        if path.stat().st_size > most_bytes:
            raise InputError(f"{path}: is above the limit of {most_bytes / 2**20:.0f} MB")
        with path.open(encoding="utf-8-sig") as file:
            while line := file.readline(most_characters):
                if "\0" in line.rstrip("\0"):  # a power cut may leave zeros at the end
                    raise UnicodeError
                if len(line) == most_characters:
                    raise InputError(f"{path}: has a line above the limit of {most_characters} characters")
                yield line.rstrip("\0")
    except UnicodeError:
        raise InputError(f"{path}: not UTF-8 text; save it as UTF-8") from None
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None


def read_text(path: Path, most_bytes: int = MAX_FILE_BYTES) -> str:
    return "".join(_lines(path, most_bytes))


def numbers(words: Iterable[object], where: str) -> list[float]:
    values = []
    for word in words:
        try:
            values.append(float(str(word)))
        except ValueError:
            values.append(math.nan)
        if not abs(values[-1]) < 1e15:
            raise InputError(f"{where}: {word!r} is not a number, or is absurdly large")
    return values


def decimal(cell: str, where: str) -> float:
    """A number with a decimal point or a decimal comma, and any other mark between its thousands."""
    if grouped := re.fullmatch(r"-?\d{1,3}(?:([\s'])\d{3})+(?:[.,]\d+)?|-?\d{1,3}(?:([.,])\d{3})+(?!\2)[.,]\d+", cell):
        cell = cell.replace(grouped[1] or grouped[2], "")
    return numbers([cell.replace(",", ".").replace("\N{MINUS SIGN}", "-")], where)[0]


def moment(text: str) -> datetime:
    """A date and time in any common spelling. Raises ValueError where day and month could be swapped."""
    orders = (False,) if re.match(r"\d{4}", text) else (True,) if re.match(r"\d+\.", text) else (True, False)
    # A part that is missing would be taken from the default, so two defaults give it away.
    trials = product(orders, (datetime(2000, 1, 1), datetime(2004, 3, 3)))
    try:
        (only,) = {parser.parse(text, default=default, dayfirst=dayfirst) for dayfirst, default in trials}
    except (ValueError, OverflowError):
        raise ValueError("not a whole date, or its day and month could be swapped; write 2026-05-01 21:30:00") from None
    return only


def read_table(path: Path, required: Collection[str], growing: bool = False) -> Iterator[tuple[dict[str, str], str]]:
    """Each row of a CSV file by the lower-case names of its header, and its place for messages.

    A `growing` file may be of any size, and may end in an unfinished row.
    """
    header: list[str] = []
    delimiter = ","
    for number, line in enumerate(_lines(path, math.inf if growing else MAX_FILE_BYTES, MAX_LINE_CHARACTERS), 1):
        if not line.strip(',;\t" \n') or line.startswith(("#", "sep=")):
            continue
        where, delimiter = f"{path}, line {number}", delimiter if header else max(",;\t", key=line.count)
        try:
            cells = [cell.strip() for cell in next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))]
        except csv.Error as error:
            raise InputError(f"{where}: not a CSV table ({error})") from None
        if not header:
            header = [re.sub(r"\s+", "_", name.lower()) for name in cells]
            if not set(required) <= set(header):
                header = []  # a title
                if number > MAX_TITLE_LINES:
                    break
            if repeated := [name for name in header if name and header.count(name) > 1]:
                raise InputError(f"{path}: the header has {repeated[0]!r} twice")
        elif not (growing and len(cells) < len(header) and not line.endswith("\n")):
            if any(cells[len(header) :]):
                raise InputError(f"{where}: has more values than the header has names")
            row = dict.fromkeys(header, "") | dict(zip(header, cells, strict=False))
            if missing := [name for name in required if not row[name]]:
                raise InputError(f"{where}: has no {missing[0]}")
            yield row, where
    if not set(required) <= set(header):
        raise InputError(f"{path}: needs a header with {' and '.join(map(repr, required))}")

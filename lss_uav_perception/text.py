"""Text files as people and spreadsheets save them."""

import csv
import math
import re
from collections.abc import Collection, Iterable, Iterator
from pathlib import Path

from lss_uav_perception.records import InputError


def read_text(path: Path) -> str:
    try:
        return path.read_text("utf-8-sig")
    except UnicodeDecodeError:
        raise InputError(f"{path}: not UTF-8 text; save it as UTF-8") from None
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None


def numbers(words: Iterable[object], where: str) -> list[float]:
    values = []
    for word in words:
        try:
            values.append(float(str(word)))
        except ValueError:
            values.append(math.nan)
        if not math.isfinite(values[-1]):
            raise InputError(f"{where}: {word!r} is not a number")
    return values


def read_table(path: Path, required: Collection[str]) -> Iterator[tuple[dict[str, str], str]]:
    """Each row of a CSV file by the lower-case names of its header, and its place for messages."""
    lines = [
        (number, line)
        for number, line in enumerate(read_text(path).splitlines(), 1)
        if line.strip(',;\t" ') and not line.startswith(("#", "sep="))
    ]
    delimiter = max(",;\t", key=lines[0][1].count) if lines else ","
    try:
        rows = [next(csv.reader([line], delimiter=delimiter, skipinitialspace=True)) for _, line in lines]
    except csv.Error as error:
        raise InputError(f"{path}: not a CSV table ({error})") from None
    header = [re.sub(r"\s+", "_", name.strip().lower()) for name in rows[0]] if rows else []
    if not set(required) <= set(header):
        raise InputError(f"{path}: needs a header with {' and '.join(map(repr, required))}")
    if repeated := [name for name in header if name and header.count(name) > 1]:
        raise InputError(f"{path}: the header has {repeated[0]!r} twice")
    for (number, _), cells in zip(lines[1:], rows[1:], strict=True):
        where = f"{path}, line {number}"
        if any(cell.strip() for cell in cells[len(header) :]):
            raise InputError(f"{where}: has more values than the header has names")
        row = dict.fromkeys(header, "") | {name: cell.strip() for name, cell in zip(header, cells, strict=False)}
        if missing := [name for name in required if not row[name]]:
            raise InputError(f"{where}: has no {missing[0]}")
        yield row, where

"""A record as one structured array, which a PointCloud2 carries and a cache stores.

The first point holds all that is not in the record's table. Each later point is a row of the table.
"""

import math
from collections.abc import Callable, Hashable, Iterator
from dataclasses import is_dataclass
from functools import cache, lru_cache
from operator import attrgetter
from typing import Any, Literal, TypeVar, cast, get_args, get_origin, get_type_hints

import numpy as np

from lss_uav_perception.records import CHIP_PX, NS_PER_S, Array, InputError, Table

R = TypeVar("R")
Layout = tuple[tuple[str, str, int], ...]  # each field's name, numpy type and count
# A PointCloud2 has neither booleans nor 64-bit integers.
_STORED = {np.dtype(kind): kind for kind in ("u1", "<f4", "<f8")} | {np.dtype(bool): "i1", np.dtype("int64"): "<i4"}
_RESTORED = {np.dtype(stored): kind for kind, stored in _STORED.items()}


def _converters(name: str, hint: Any) -> tuple[Callable[[Any], Any], Callable[[list[float]], Any]]:
    """From a value to a tuple of numbers, and back."""
    if get_origin(hint) is Literal:
        return lambda value: (get_args(hint).index(value),), lambda stored: get_args(hint)[int(stored[0])]
    if get_origin(hint) is tuple:
        return tuple, lambda stored: tuple(map(get_args(hint)[0], stored))
    if name.endswith("_ns"):
        return lambda value: divmod(value, NS_PER_S), lambda stored: int(stored[0]) * NS_PER_S + int(stored[1])
    return lambda value: (value,), lambda stored: hint(stored[0])


@cache
def _members(kind: type) -> list[tuple[str, Any, Any]]:
    """Each field's name, its type, and its converters unless it is itself a record."""
    hints = get_type_hints(kind).items()
    return [(name, hint, None if is_dataclass(hint) else _converters(name, hint)) for name, hint in hints]


def _leaves(kind: type, path: str = "") -> Iterator[tuple[str, Callable[[Any], Any], Any]]:
    for name, hint, converters in _members(kind):
        if issubclass(kind, Table) or converters:
            yield name, attrgetter(path + name), None if issubclass(kind, Table) else converters[0]
        else:
            yield from _leaves(hint, f"{path}{name}.")


@cache
def _split(kind: type) -> tuple[list[Any], list[Any]]:
    leaves = list(_leaves(kind))
    return [leaf for leaf in leaves if leaf[2]], [leaf for leaf in leaves if not leaf[2]]


@lru_cache(maxsize=64)
def point_type(layout: Layout) -> np.dtype:
    return np.dtype([(name, kind, (count,)) for name, kind, count in layout], align=True)


def pack(record: Any) -> Array:
    singles, columns = _split(cast(Hashable, type(record)))
    head = [(name, convert(get(record))) for name, get, convert in singles]
    table = [(name, get(record)) for name, get, _ in columns]
    layout = [(name, "<f8", len(value)) for name, value in head]
    layout += [(name, _STORED[c.dtype], math.prod(c.shape[1:])) for name, c in table]
    points = np.zeros(1 + (len(table[0][1]) if table else 0), point_type(tuple(layout)))
    numbers = [number for _, value in head for number in value]
    points.view(np.float64)[: len(numbers)] = numbers
    if len(points) > 1:
        for name, column in table:
            points[name][1:] = column.reshape(len(column), -1)
    return points


def _column(name: str, stored: Array) -> Array:
    shape = (CHIP_PX, CHIP_PX) if name == "chips" else () if stored.shape[1] == 1 else stored.shape[1:]
    return stored.astype(_RESTORED[stored.dtype]).reshape(len(stored), *shape)


def unpack(kind: type[R], points: Array) -> R:
    def build(kind: Any) -> Any:
        if issubclass(kind, Table):
            return kind(*(_column(name, points[name][1:]) for name, _, _ in _members(kind)))
        return kind(*(to[1](points[name][0].tolist()) if to else build(hint) for name, hint, to in _members(kind)))

    try:
        record: R = build(kind)
    except (ValueError, LookupError, TypeError, OverflowError):
        raise InputError(f"the points are not {kind.__name__} data; are all nodes of the same release?") from None
    return record

"""Chooses and cuts the windows that the detector's network examines."""

import math
from typing import NamedTuple

import numpy as np

from lss_uav_perception.records import WINDOW_PX, Array
from lss_uav_perception.sensing.chips import square

LARGEST_TARGET_PX = 36  # a window is shrunk until its target is no larger than this
SHARED_REACH_PX = 14  # a place this near a window's centre needs none of its own
TRUSTED_REACH_PX = 21  # further out, the network sees too little around a target


class Window(NamedTuple):
    x: int  # centre
    y: int
    scale: int  # frame pixels per window pixel


def cover(places: Array, most: int) -> tuple[list[Window], int]:
    """Windows over the boxes `places`, first come first served, and how many places got none."""
    windows: list[Window] = []
    by_cell: dict[tuple[int, int, int], list[Window]] = {}
    skipped = 0
    for x, y, w, h in places.tolist():
        place = Window(round(x + w / 2), round(y + h / 2), max(1, math.ceil(max(w, h) / LARGEST_TARGET_PX)))
        reach = SHARED_REACH_PX * place.scale
        nearby = by_cell.get((place.x // (2 * reach), place.y // (2 * reach), place.scale), ())
        if any(abs(place.x - window.x) <= reach and abs(place.y - window.y) <= reach for window in nearby):
            continue
        if len(windows) == most:
            skipped += 1
            continue
        windows.append(place)
        for dx, dy in ((-1, -1), (-1, 1), (1, -1), (1, 1)):
            cell = ((place.x + dx * reach) // (2 * reach), (place.y + dy * reach) // (2 * reach), place.scale)
            by_cell.setdefault(cell, []).append(place)
    return windows, skipped


def cut(stack: Array, windows: list[Window]) -> Array:
    return np.stack([square(stack, w.x, w.y, WINDOW_PX * w.scale, WINDOW_PX) for w in windows])


def to_frame(boxes: Array, windows: Array) -> tuple[Array, Array]:
    """Boxes from their windows' pixels to the frame's, and which of them their window can be trusted on."""
    scales, spans = windows[:, 2:], boxes[:, 2:].max(1)
    corners = boxes[:, :2] - WINDOW_PX / 2
    central = np.abs(corners + boxes[:, 2:] / 2).max(1) <= TRUSTED_REACH_PX
    # A small thing in a shrunken window is the business of a window at full resolution.
    trusted = central & ((scales[:, 0] == 1) | (spans > LARGEST_TARGET_PX / 3))
    return np.concatenate([corners * scales + windows[:, :2], boxes[:, 2:] * scales], 1), trusted

"""Shapes that fool detectors, drawn as masks of bytes. The simulator and the training crops share them."""

import string

import cv2
import numpy as np
from numpy.random import Generator

from lss_uav_perception.records import Array

Point = tuple[float, float]


def _line(mask: Array, start: Point, end: Point, thickness: float) -> None:
    a, b = ((round(x * 4), round(y * 4)) for x, y in (start, end))
    cv2.line(mask, a, b, 255, max(1, round(thickness)), cv2.LINE_AA, 2)


def fractal_noise(rng: Generator, height: int, width: int, cell_px: float, stretch: float, roughness: float) -> Array:
    """Noise of unit spread, with detail from `cell_px` down to two pixels, `stretch` times wider than tall."""
    cell_px = max(cell_px, 2.0)
    noise: Array = np.zeros((2, 2), np.float32)
    amplitude = 1.0
    while cell_px >= 2:
        size = (int(width / cell_px / stretch) + 3, int(height / cell_px) + 3)
        noise = cv2.resize(noise, size, interpolation=cv2.INTER_CUBIC)
        noise = noise + amplitude * rng.standard_normal(size[::-1], np.float32)
        cell_px, amplitude = cell_px / 2, amplitude * roughness
    noise = cv2.resize(noise, (width, height), interpolation=cv2.INTER_CUBIC)
    return (noise - noise.mean()) / noise.std()


def lamp_post(rng: Generator, mask: Array, top: Point, length: float) -> None:
    x, y = top
    head = rng.uniform(2, 4 + min(length, 200) / 14)
    _line(mask, top, (x + rng.normal(0, 0.02) * length, y + length), head * rng.uniform(0.1, 0.5))
    for side in [(), (1,), (-1,), (-1, 1), (0,)][rng.integers(5)]:
        end = (x + side * head * rng.uniform(0.5, 2), y - head * rng.uniform(0, 0.5))
        _line(mask, top, end, head / 5)
        _line(mask, end, (end[0] + side * head * 0.7, end[1]), head * rng.uniform(0.4, 1))


def mast(rng: Generator, mask: Array, top: Point, length: float) -> None:
    """A lattice tower with aerials, and sometimes wires."""
    x, y = top
    base, bays = length * rng.uniform(0.01, 0.09), int(rng.integers(5, 14))
    for side in (-1, 1):
        _line(mask, top, (x + side * base, y + length), 1)
        for bay in range(bays):
            a, b = bay / bays, (bay + 1) / bays
            _line(mask, (x + side * base * a, y + length * a), (x - side * base * b, y + length * b), 1)
    for _ in range(rng.integers(1, 5)):
        level, reach = y + length * rng.uniform(0, 0.35), rng.uniform(3, 5 + length / 10)
        _line(mask, (x - reach, level), (x + reach, level), 1)
        for end in (x - reach, x + reach):
            _line(mask, (end, level - reach * rng.uniform(0, 0.5)), (end, level + reach / 3), rng.uniform(1, 4))
    if rng.random() < 0.3:
        _line(mask, (x, y + length / 8), (x + rng.choice([-4, 4]) * length, y + length), 1)


def tree(rng: Generator, mask: Array, top: Point, length: float) -> None:
    """Bare or in leaf."""
    leaf = length * rng.uniform(0.01, 0.04) * (rng.random() < 0.5)
    starts, angles, reach = np.array([[top[0], top[1] + length]]), np.zeros(1), length * 0.3
    for depth in range(6):
        ends = starts + reach * rng.uniform(0.6, 1.2, (len(starts), 1)) * np.stack([np.sin(angles), -np.cos(angles)], 1)
        limbs = (np.stack([starts, ends], 1) * 4).astype(np.int32)
        cv2.polylines(mask, list(limbs), False, 255, max(1, round(length * 0.03 * 0.55**depth)), cv2.LINE_AA, 2)
        forks = int(rng.integers(2, 4))
        starts, angles, reach = np.repeat(ends, forks, 0), np.repeat(angles, forks), reach * 0.72
        angles = 0.85 * angles + rng.normal(0, 0.5, len(angles))
    if leaf:
        spots = (starts + rng.normal(0, 1.5 * leaf, starts.shape)).astype(np.int32)
        cv2.polylines(mask, list(np.stack([spots, spots + 1], 1)), False, 255, max(1, round(leaf)))


def lone_cloud(rng: Generator, mask: Array, centre: Point, length: float) -> None:
    """A soft, ragged wisp, with a few fainter ones about it."""
    width = int(max(length, 24))
    height = int(width * rng.uniform(0.35, 0.7))
    y, x = np.ogrid[-1 : 1 : height * 1j, -1 : 1 : width * 1j]
    noise = fractal_noise(rng, height, width, height / 4, rng.uniform(1.5, 4), 0.6)
    density = np.clip((0.25 + 0.4 * noise) * np.clip(1 - x * x - y * y, 0, 1) ** 1.5, 0, 1)
    left, top = max(int(centre[0] - width / 2), 0), max(int(centre[1] - height / 2), 0)
    region = mask[top : top + height, left : left + width]
    np.maximum(region, (255 * density[: region.shape[0], : region.shape[1]]).astype(np.uint8), out=region)


def caption(rng: Generator, mask: Array, corner: Point, length: float) -> None:
    """Burnt-in text, in a font or in dense strokes like those of Chinese characters."""
    x, y = int(corner[0] - length / 2), int(corner[1])
    size = rng.uniform(7, 24)
    if rng.random() < 0.7:
        letters = list(string.ascii_letters + 6 * string.digits + ":: .-/  ")
        text = "".join(rng.choice(letters, max(2, int(length / size))))
        cv2.putText(mask, text, (x, y), int(rng.integers(8)), size / 24, 255, int(rng.integers(1, 3)), cv2.LINE_AA)
        return
    for index in range(max(2, int(length / size / 2))):
        for a, b, level in rng.random((rng.integers(4, 9), 3)) * size * 0.85:
            ends = [(a, level), (b, level)] if rng.random() < 0.5 else [(level, a), (level, b)]
            start, end = ((x + index * size + dx, y - dy) for dx, dy in ends)
            _line(mask, start, end, 1)


def reticle(rng: Generator, mask: Array, centre: Point, length: float) -> None:
    x, y = centre
    gap, thickness = rng.choice([0, length / 8]), rng.uniform(1, 2.4)
    for dx, dy in rng.permutation([(1, 0), (0, 1), (-1, 0), (0, -1)])[: rng.integers(1, 5)]:
        _line(mask, (x + dx * gap, y + dy * gap), (x + dx * length / 2, y + dy * length / 2), thickness)

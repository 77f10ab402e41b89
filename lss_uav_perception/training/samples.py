"""Batches for CSAFF: moments of tracks, as other cameras at other sites would have seen them."""

from collections.abc import Sequence
from itertools import starmap
from typing import NamedTuple

import cv2
import numpy as np
from numpy.random import Generator

from lss_uav_perception.recognition.trail import POINTS, STACK_CHIPS, STACK_STEP_S, STEP_S, sequence, stack_rows
from lss_uav_perception.records import CHIP_PX, CLASSES, CLUTTER, Array
from lss_uav_perception.sensing.chips import CHIP_MARGIN_PX, CHIP_SPANS
from lss_uav_perception.training.corpus import balanced
from lss_uav_perception.training.decoys import Decoys
from lss_uav_perception.training.glimpses import UNLABELLED, Film, Glimpses
from lss_uav_perception.training.pasting import log_uniform

CLASS_SHARES = (0.32, 0.31, 0.24, 0.13)
SIMULATED_SHARE = 0.55
FARTHER_CHANCE, FARTHEST_PX = 0.55, 3.5
SMOOTHING = 0.02
# Of being slowed almost to a stop, by class. Were only drones slowed, all that keeps still would be a drone.
STILL_CHANCES = (0.18, 0.0, 0.15, 0.0)
# The most that each class is sped up. Often only a lamp or a motor shows, and by its span the whole flies fast.
TOP_PACES = (2.2, 1.7, 3.0, 1.7)
DECOY_CHANCE = 0.75
FLICKER_PX = (4, 11)  # from these spans down, compression makes a rigid target seem to flap

_AXIS = np.linspace(-1, 1, CHIP_PX, dtype=np.float32)


class Moment(NamedTuple):
    """A track up to one of its sightings."""

    glimpses: Glimpses
    rows: Array

    @classmethod
    def at(cls, glimpses: Glimpses, track: slice, row: int, age_s: float = POINTS * STEP_S) -> "Moment":
        first = track.start + glimpses.times_s[track].searchsorted(glimpses.times_s[row] - age_s)
        return cls(glimpses, np.arange(first, row + 1))

    @property
    def label(self) -> int:
        return int(self.glimpses.classes[self.rows[-1]])

    @property
    def span_px(self) -> float:
        return float(self.glimpses.sizes[self.rows[-1]].max())

    def path(self) -> tuple[Array, Array, Array]:
        return self.glimpses.times_s[self.rows], self.glimpses.centres[self.rows], self.glimpses.sizes[self.rows]

    def stacks(self) -> tuple[Array, Array]:
        """Of the target and of its background, each (H, W, STACK_CHIPS)."""
        rows = self.rows[stack_rows(self.glimpses.times_s[self.rows])]
        chips, besides = (cv2.merge(list(column[rows])) for column in (self.glimpses.chips, self.glimpses.besides))
        return chips.astype(np.float32), besides.astype(np.float32)

    def inputs(self) -> tuple[Array, Array]:
        return self.stacks()[0].transpose(2, 0, 1), sequence(*self.path())


def _level(stack: Array) -> Array:
    return (stack[0].mean(0) + stack[-1].mean(0) + stack[:, 0].mean(0) + stack[:, -1].mean(0)) / 4


def _cover(span_px: float) -> Array:
    """1 over the target's box and the blur around it, falling to 0 beyond."""
    reach = (span_px + 3) / (CHIP_SPANS * span_px + CHIP_MARGIN_PX)
    fall = np.clip((reach + 0.25 - np.abs(_AXIS)) / 0.2, 0, 1)
    return np.outer(fall, fall)[..., None]


def painted_out(chips: Array, besides: Array, span_px: float) -> Array:
    cover = _cover(span_px)
    return chips * (1 - cover) + (besides - _level(besides) + _level(chips)) * cover


def on_background(chips: Array, background: Array, span_px: float, most: float, gain: float = 1.0) -> Array:
    """The target's contrast on another background, whose own is held to `most` of it so that it could be found."""
    target, background = (chips - _level(chips)) * _cover(span_px), background - _level(background)
    return target + background * float(min(most * np.abs(target).max() / (np.abs(background).max() + 1e-3), gain))


def smoothed(wanted: Array) -> Array:
    return np.asarray(wanted * (1 - SMOOTHING) + SMOOTHING / (CLUTTER + 1))


def moments_of(films: Sequence[Film]) -> list[Moment]:
    """One a second from each track of a labelled target."""
    ends = [
        (film.glimpses, track, row)
        for film in films
        for track in film.tracks()
        for row in range(track.start + 29, track.stop, 30)
    ]
    return [moment for moment in starmap(Moment.at, ends) if 0 <= moment.label < CLUTTER]


class Sampler:
    """Classes have fixed shares. Within each, a long track or a large set counts for little more than a small one."""

    def __init__(self, films: Sequence[Film], decoys: Decoys | None = None) -> None:
        self._decoys, self._tracks = decoys, []
        for film in films:
            for track in film.tracks():
                classes = film.glimpses.classes[track]
                for label in set(classes[2:].tolist()) - {UNLABELLED}:
                    ends = track.start + 2 + np.flatnonzero(classes[2:] == label)
                    if len(ends) > 0.4 * len(classes):  # else it only passed in front of that target
                        self._tracks.append((film, track, ends, label))
        labels, simulated = np.reshape([(label, film.simulated) for film, _, _, label in self._tracks], (-1, 2)).T
        groups = [(film.group, label) for film, _, _, label in self._tracks]
        weights = balanced(groups, [len(ends) ** 0.7 for _, _, ends, _ in self._tracks], 0.6)
        for label, share in enumerate(CLASS_SHARES):
            for kind, part in enumerate((1 - SIMULATED_SHARE, SIMULATED_SHARE)):
                rows = (labels == label) & (simulated == kind)
                weights[rows] *= share * part * min(rows.sum() / 20, 1) / max(weights[rows].sum(), 1e-9)
        self._odds = np.cumsum(weights / weights.sum())
        self._noise = np.random.default_rng(0).standard_normal((256, 256, STACK_CHIPS), np.float32)

    def __len__(self) -> int:
        return len(self._tracks)

    def moment(self, rng: Generator) -> Moment:
        film, track, ends, _ = self._tracks[min(int(self._odds.searchsorted(rng.random())), len(self._tracks) - 1)]
        age_s = log_uniform(rng, 0.1, 3) if rng.random() < 0.35 else POINTS * STEP_S
        return Moment.at(film.glimpses, track, int(ends[rng.integers(len(ends))]), age_s)

    def batch(self, rng: Generator, count: int) -> tuple[Array, Array, Array]:
        """Chips, sequences and the wanted probabilities."""
        moments = [self.moment(rng) for _ in range(count)]
        moments = [m._replace(rows=m.rows[:: -rng.choice((1, 1, 1, 2, 3))][::-1]) for m in moments]  # slower cameras
        stacks = [moment.stacks() for moment in moments]
        chips, sequences = [], []
        wanted = np.eye(CLUTTER + 1, dtype=np.float32)[[moment.label for moment in moments]]
        for index, moment in enumerate(moments):
            span_px, draw, (stack, beside) = moment.span_px, rng.random(), stacks[index]
            still, movable = rng.random() < STILL_CHANCES[moment.label], moment.label != CLUTTER
            if self._decoys and moment.label == CLUTTER and rng.random() < DECOY_CHANCE:
                # Most get a target's own slowed flight, so that only their looks tell them from one.
                still, movable = rng.random() < 0.6, True
                moment = moments[index - 1] if still else moment
                stack, span_px = _disguised(moment, self._decoys, int(rng.integers(len(self._decoys))))
            farther = span_px > FARTHEST_PX and rng.random() < FARTHER_CHANCE
            far_px = log_uniform(rng, max(FARTHEST_PX, span_px / 6), span_px) if farther else span_px
            if draw < 0.06 and not wanted[index, CLUTTER]:
                stack = painted_out(stack, beside, span_px)
                if draw < 0.03:  # with no motion either, nothing but the site is left, and it must tell nothing
                    wanted[index] = [1 / len(CLASSES)] * len(CLASSES) + [0]
            elif movable and rng.random() < 0.5:
                background = self._background(rng, stacks[index - 1][1])
                stack = on_background(stack, background, span_px, rng.uniform(0.1, 0.7), rng.uniform(0.5, 2))
            chips.append(self._recorded(rng, stack - _level(stack), span_px, far_px))
            sequences.append(_flown(rng, moment, far_px / span_px, still) * (0.03 <= draw < 0.88))
        return np.stack(chips).transpose(0, 3, 1, 2), np.stack(sequences), smoothed(wanted)

    def _background(self, rng: Generator, beside: Array) -> Array:
        """Most targets have only sky beside them. Some get a decoy's scenery, or any scenery would mean clutter."""
        if not self._decoys or rng.random() < 0.7:
            return beside
        corner = self._decoys.stacks[rng.integers(len(self._decoys))][:: rng.choice((1, -1)), :: rng.choice((1, -1))]
        return cv2.resize(corner[: 2 * CHIP_PX // 3, : 2 * CHIP_PX // 3], (CHIP_PX, CHIP_PX)).astype(np.float32)

    def _grain(self, rng: Generator, pixels: int) -> Array:
        y, x = rng.integers(256 - CHIP_PX, size=2)
        return cv2.resize(self._noise[y : y + pixels, x : x + pixels], (CHIP_PX, CHIP_PX))

    def _recorded(self, rng: Generator, stack: Array, span_px: float, far_px: float) -> Array:
        """Turned, and seen by a camera in which the target is `far_px` across."""
        side, far_side = (CHIP_SPANS * span + CHIP_MARGIN_PX for span in (span_px, far_px))
        zoom = side / span_px * far_px / far_side * log_uniform(rng, 0.85, 1.2)
        middle = (CHIP_PX - 1) / 2
        matrix = cv2.getRotationMatrix2D((middle, middle), rng.normal(0, 9), zoom)
        matrix[:, 2] = matrix[:, 2] + rng.normal(0, 0.6, 2)
        stack = cv2.warpAffine(stack, matrix, (CHIP_PX, CHIP_PX))
        pixels = min(round(far_side), CHIP_PX)
        if far_px < span_px or rng.random() < 0.2:
            stack = cv2.GaussianBlur(stack, (0, 0), rng.uniform(0.4, 0.9) * CHIP_PX / pixels)
        elif rng.random() < 0.2:
            stack = 2 * stack - cv2.GaussianBlur(stack, (0, 0), rng.uniform(0.8, 2) * CHIP_PX / pixels)
        peak = float(np.abs(stack).max()) + 1e-3
        if rng.random() < 0.25:  # the hottest or darkest parts saturate
            stack = np.tanh(stack * (rng.uniform(1, 3) / peak)) * peak
        if flicker := _flicker(rng, span_px, far_px):
            stack = stack * (1 + self._grain(rng, 2 * pixels // 3) * (0.3 * flicker))
        if rng.random() < 0.6:
            stack = stack + self._grain(rng, pixels) * (peak * log_uniform(rng, 0.005, 0.07))
        gain = log_uniform(rng, 12, 200) / peak if rng.random() < 0.6 else 1.0
        stack = stack[:, :: rng.choice((1, -1)), :: rng.choice((1, 1, -1))]
        return stack * (gain if rng.random() < 0.75 else -gain)


def _flicker(rng: Generator, span_px: float, far_px: float) -> float:
    """From 0 to 1: how much a target gains by being taken further away."""
    near, far = np.interp((span_px, far_px), FLICKER_PX, (1, 0))
    return float(far - near) * rng.random()


def _disguised(moment: Moment, decoys: Decoys, row: int) -> tuple[Array, float]:
    """A decoy's stack at the moment's pace, and its span."""
    times_s = moment.path()[0]
    ago = np.rint((times_s[-1] - times_s[stack_rows(times_s)]) / STACK_STEP_S).astype(int)
    stack = decoys.stacks[row].take(STACK_CHIPS - 1 - ago, 2, mode="clip")
    return stack.astype(np.float32), float(decoys.spans_px[row])


def _flown(rng: Generator, moment: Moment, scale: float, still: bool) -> Array:
    """Its sequence from further away, faster or slower, mirrored, in wind, and from a mount that shakes."""
    times_s, centres, sizes = moment.path()
    pace = log_uniform(rng, 0.6, TOP_PACES[moment.label]) * np.array([rng.choice((1, -1)), log_uniform(rng, 0.7, 1.4)])
    if still:  # steadier than any filmed
        pace, sizes = pace * log_uniform(rng, 0.003, 0.2), sizes + (sizes.mean(0) - sizes) * rng.random()
    centres, sizes = centres * (scale * pace), sizes * scale + 2 * (1 - scale)
    noise = rng.standard_normal((len(times_s), 4))
    if scale < 1 or rng.random() < 0.3:
        centres = centres + noise[:, :2] * rng.uniform(0.03, 0.25)
        sizes = sizes * (1 + noise[:, 2:] * rng.uniform(0, 0.025))
    if flicker := _flicker(rng, moment.span_px, scale * moment.span_px):
        swings = cv2.blur(rng.standard_normal((len(times_s), 2)), (1, 5))
        centres, sizes = centres + noise[:, :2] * (0.2 * flicker), sizes * np.exp(0.25 * flicker * swings)
    if rng.random() < 0.12:  # against an empty sky, the mount's motion cannot be measured
        knots = np.arange(times_s[0], times_s[-1] + 1, rng.uniform(0.1, 1))
        shakes = np.cumsum(rng.normal(0, log_uniform(rng, 0.3, 8), (2, len(knots))), 1)
        centres = centres + np.column_stack([np.interp(times_s, knots, shake) for shake in shakes])
    if len(times_s) > 12 and rng.random() < 0.2:
        kept = np.ones(len(times_s), bool)
        kept[(first := rng.integers(1, len(times_s) - 2)) : min(first + rng.integers(2, 20), len(times_s) - 1)] = False
        times_s, centres, sizes = times_s[kept], centres[kept], sizes[kept]
    return sequence(times_s, centres, sizes)

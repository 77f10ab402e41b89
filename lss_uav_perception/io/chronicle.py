"""What flew by and how well the cameras saw, in memory that grows with the tracks and not with the frames."""

import math
from bisect import bisect
from dataclasses import dataclass, field
from typing import NamedTuple

from lss_uav_perception.records import Array, Sensor, Track, other_than

SAMPLES = 64
CHIPS = 3
MOST_SHOWN = 300
SILENCE_S, MERGE_S = 3.0, 0.15


class Glance(NamedTuple):
    """One row of tracks.csv, as far as a report needs it."""

    time_s: float
    sensor: Sensor
    track_id: int
    box: tuple[float, ...]
    label: str
    score: float
    weight_visible: float | None  # None unless both cameras had a say

    @classmethod
    def of(cls, track: Track, time_s: float) -> "Glance":
        weight = track.weight_visible if track.weight_visible and track.weight_infrared else None
        return cls(time_s, track.sensor, track.track_id, track.box, track.label, track.score, weight)


@dataclass
class Story:
    """One track in one camera. `samples` are thinned as they grow, so they always span the whole track."""

    first: Glance
    last: Glance
    frames: int = 0
    span_px: float = 0.0  # the largest
    samples: list[Glance] = field(default_factory=list)
    chips: list[Array] = field(default_factory=list)
    _step: int = 1

    def add(self, glance: Glance) -> bool:
        """Whether this view deserves a chip: it is the largest yet, or the track has doubled in length."""
        if self.frames % self._step == 0:
            self.samples.append(glance)
            if len(self.samples) > SAMPLES:
                self.samples, self._step = self.samples[::2], 2 * self._step
        larger = max(glance.box[2:]) > 1.1 * self.span_px
        self.last, self.frames = glance, self.frames + 1
        self.span_px = max(glance.box[2:]) if larger else self.span_px
        return larger or self.frames in (8, 16, 32)

    def add_chip(self, chip: Array) -> None:
        self.chips = [*self.chips[1 - CHIPS :], chip]


@dataclass
class Spell:
    first_s: float
    last_s: float
    health: str


class Chronicle:
    def __init__(self) -> None:
        self.stories: dict[tuple[int, Sensor], Story] = {}
        self.spells: dict[Sensor, list[Spell]] = {}
        self.sizes: dict[Sensor, tuple[int, ...]] = {}

    def add_frame(self, sensor: Sensor, time_s: float, size: tuple[int, ...], health: str) -> None:
        self.sizes[sensor], spells = size, self.spells.setdefault(sensor, [])
        if spells and 0 <= time_s - spells[-1].last_s < SILENCE_S:
            spells[-1].last_s = time_s
        if not spells or (spells[-1].last_s, spells[-1].health) != (time_s, health):
            spells.append(Spell(time_s, time_s, health))

    def add_glance(self, glance: Glance) -> Story | None:
        """The story, if it wants a chip of this view."""
        if (key := (glance.track_id, glance.sensor)) not in self.stories:
            self.stories[key] = Story(glance, glance)
            if len(self.stories) % (10 * MOST_SHOWN) == 0:
                for story in self.ranked()[MOST_SHOWN:]:
                    if glance.time_s - story.last.time_s > SILENCE_S:
                        story.samples, story.chips = [story.last], []
        return self.stories[key] if self.stories[key].add(glance) else None

    def ranked(self) -> list[Story]:
        """The drones, then the longest."""
        return sorted(self.stories.values(), key=lambda story: (story.last.label != "drone", -story.frames))

    def targets(self) -> list[Glance]:
        """The last glance at each track, whichever camera had it. One that went on under its partner's id is not."""
        last = sorted((story.last for story in self.stories.values()), key=lambda glance: glance.time_s)
        firsts = sorted(s.first for (i, sensor), s in self.stories.items() if (i, other_than(sensor)) in self.stories)

        def merged(end: Glance) -> bool:
            soon = firsts[bisect(firsts, (end.time_s + 1e-4,)) : bisect(firsts, (end.time_s + MERGE_S,))]
            return any(g.sensor == end.sensor and math.dist(g.box, end.box) < max(end.box[2:]) for g in soon)

        return [glance for glance in {glance.track_id: glance for glance in last}.values() if not merged(glance)]

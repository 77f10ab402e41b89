"""Training crops: real frames, re-framed and pasted into, as other cameras would record them."""

import math
from typing import NamedTuple

import cv2
import numpy as np
from numpy.random import Generator

from lss_uav_perception.records import DRONE, Array, Sensor
from lss_uav_perception.training import pasting
from lss_uav_perception.training.cache import LONG_LAG_STEPS, LOOSE, Reel
from lss_uav_perception.training.corpus import Corpus, balanced, labelled_rows
from lss_uav_perception.training.pasting import log_uniform

REAL_SHARE, MINED_SHARE = 0.27, 0.36  # the rest are random places, pasted into
NIGHT_SHARE = 0.07
OTHER_BAND_WEIGHT = 0.2  # inverted, each band is a fair imitation of the other


class Crop(NamedTuple):
    stack: Array  # (side, side, 3) bytes
    targets: Array  # (n, 6): x, y, w, h, class, whether the box is loose


def _pick(rng: Generator, cumulative: Array) -> int:
    return int(cumulative.searchsorted(rng.random() * cumulative[-1]))


class CropMaker:
    """Makes crops `side` pixels across for one band's network, or for both with `sensor` None."""

    def __init__(self, corpus: Corpus, sensor: Sensor | None, side: int, max_target_px: float) -> None:
        self.corpus, self.sensor, self.side, self.max_target_px = corpus, sensor, side, max_target_px
        reels = corpus.reels
        band = np.array([1 if sensor in (None, reel.sensor) else OTHER_BAND_WEIGHT for reel in reels])
        self.reel_weights = band * balanced([r.group for r in reels], [len(r.frames) ** 0.45 for r in reels], 0.7)
        self._rows, weights = labelled_rows(reels)
        self._row_odds = np.cumsum(weights * band[self._rows[:, 0]] ** 1.5)
        self._reel_odds = np.cumsum(self.reel_weights)
        self._cutouts = [c for c in corpus.cutouts if sensor in (None, c.sensor)]
        self._noise = np.random.default_rng(0).standard_normal((1024, 1024), np.float32)
        self.set_mistakes(np.zeros((0, 5)))

    def set_mistakes(self, mistakes: Array) -> None:
        """Places where the network saw a target that is not there: reel, frame, x, y, weight."""
        self._mistakes, self._mistake_odds = mistakes, np.cumsum(mistakes[:, 4])

    def __call__(self, rng: Generator) -> Crop:
        draw, size, paste_chance, clutter_chance = rng.random(), 0.0, 0.8, 0.55
        if draw < REAL_SHARE and len(self._rows):
            index, row = self._rows[_pick(rng, self._row_odds)]
            frame, x, y, w, h = self.corpus.reels[index].targets[row, :5]
            x, y, size, paste_chance, clutter_chance = x + w / 2, y + h / 2, max(w, h), 0.1, 0.1
        elif draw < REAL_SHARE + MINED_SHARE and len(self._mistakes):
            index, frame, x, y, _ = self._mistakes[_pick(rng, self._mistake_odds)]
            paste_chance, clutter_chance = 0.2, 0.0
        else:
            index = _pick(rng, self._reel_odds)
            frame, y, x = rng.random(3) * self.corpus.reels[index].frames.shape
        reel = self.corpus.reels[int(index)]
        still = rng.random() < (0.4 if len(reel.frames) == 1 else 0.08)
        planes, targets = self._reframe(rng, reel, int(frame), np.array([x, y]), size, still)
        thermal = (self.sensor or reel.sensor) == "infrared"
        if rng.random() < (0.05 if self.sensor in (None, reel.sensor) else 0.8):
            planes = [255 - plane for plane in planes]
        if night := not thermal and not targets and rng.random() < NIGHT_SHARE:
            dimming = log_uniform(rng, 0.01, 0.15)
            planes = [plane * dimming for plane in planes]
        if rng.random() < clutter_chance:
            self._add_clutter(rng, planes, thermal, targets)
        if night:
            if rng.random() < 0.5:
                box = pasting.paste_lamps(rng, planes, self._place(rng), self.max_target_px, still)
                targets.append(np.array([*box, DRONE, 0]))
        elif rng.random() < paste_chance:
            self._add_targets(rng, planes, thermal, still, targets)
        return Crop(self._record(rng, planes, still), np.array(targets).reshape(-1, 6))

    def _place(self, rng: Generator) -> Array:
        return self.side * (0.2 + 0.6 * rng.random(2))

    def _reframe(
        self, rng: Generator, reel: Reel, frame: int, point: Array, size: float, still: bool
    ) -> tuple[list[Array], list[Array]]:
        zoom, angle = (1.0, 0.0) if rng.random() < 0.5 else (log_uniform(rng, 0.5, 1.6), rng.normal(0, 0.12))
        if size * zoom > self.max_target_px:
            zoom = self.max_target_px / size * rng.uniform(0.35, 1)
        elif size:
            zoom = max(zoom, min(1.0, 4 / size))
        elif rng.random() < 0.1:  # the scenery as the windows around large candidates see it
            zoom = log_uniform(rng, 0.2, 0.5)
        over = max(1, round(1 / zoom))  # sample finely and average, as shrinking a window does
        cos, sin, mirror = zoom * math.cos(angle), zoom * math.sin(angle), 1 if rng.random() < 0.5 else -1
        linear = np.array([[mirror * cos, -sin], [mirror * sin, cos]])
        offset = np.round(self._place(rng) - linear @ point)
        direction = 1 if rng.random() < 0.7 else -1
        lags = (1 + (rng.random() < 0.15), int(rng.integers(LONG_LAG_STEPS - 2, LONG_LAG_STEPS + 2)))
        shaky = rng.normal(0, log_uniform(rng, 0.2, 2.5), 2) if rng.random() < 0.2 else None
        planes = []
        for steps in (0,) if still else (0, *lags):
            other = reel.neighbour(frame, steps * direction)
            slip = np.round(reel.shifts[frame] - reel.shifts[other])
            if shaky is not None:  # camera motion is never removed perfectly
                slip += shaky * math.sqrt(steps / LONG_LAG_STEPS)
            move = over * (linear @ (slip + 0.5) + offset) - 0.5
            matrix, side = np.column_stack([linear * over, move]), self.side * over
            plane = cv2.warpAffine(reel.frames[other], matrix, (side, side), borderMode=cv2.BORDER_REPLICATE)
            if over > 1:
                plane = cv2.resize(plane, (self.side, self.side), interpolation=cv2.INTER_AREA)
            planes.append(plane.astype(np.float32))
        targets = []
        for _, x, y, w, h, label, trust in reel.targets_at(frame):
            centre = linear @ (x + w / 2, y + h / 2) + offset
            extent = np.array([w, h]) * zoom
            targets.append(np.array([*(centre - extent / 2), *extent, label, trust == LOOSE]))
        return [planes[0], planes[0].copy(), planes[0].copy()] if still else planes, targets

    def _add_clutter(self, rng: Generator, planes: list[Array], thermal: bool, targets: list[Array]) -> None:
        place = self._place(rng)
        if any(np.abs(t[:2] + t[2:4] / 2 - place).max() < 12 + t[2] / 2 for t in targets):
            return
        if rng.random() < 0.35:
            pasting.paste_blemish(rng, planes, place, thermal)
        else:
            prop = self.corpus.clutter[rng.integers(len(self.corpus.clutter))]
            pasting.paste_clutter(rng, planes, prop, place, thermal)

    def _add_targets(
        self, rng: Generator, planes: list[Array], thermal: bool, still: bool, targets: list[Array]
    ) -> None:
        for index in range(1 if rng.random() < 0.7 else rng.integers(2, 5)):
            bank = self._cutouts if self._cutouts and rng.random() < 0.4 else self.corpus.models
            prop = bank[rng.integers(len(bank))]
            centre = self.side * rng.random(2) if index else self._place(rng)
            # Neighbours in a swarm may touch and overlap, but not hide each other.
            gaps = [2 * (np.abs(t[:2] + t[2:4] / 2 - centre).max() - 0.25 * max(t[2:4])) for t in targets]
            largest = min([self.max_target_px, *gaps])
            if largest > 8:
                box = pasting.paste_target(rng, planes, prop, centre, largest, thermal, still)
                if box is not None:
                    targets.append(np.array([*box, prop.label, 0]))

    def _record(self, rng: Generator, planes: list[Array], still: bool) -> Array:
        """Exposure, focus, noise and compression."""
        side = self.side
        strip = np.clip(planes[0] if still else np.concatenate(planes), 0, 255)
        if rng.random() < 0.7:
            mean, gain = cv2.mean(strip)[0], log_uniform(rng, 0.6, 1.6)
            strip = strip * gain + float(min(max(mean + rng.normal(0, 35), min(mean, 15)), 225) - mean * gain)
        if not still and rng.random() < 0.25:  # automatic gain moved between the frames
            change = rng.normal(0, 0.04), rng.normal(0, 4)
            for rows, part in ((strip[side : 2 * side], 0.4), (strip[2 * side :], 1)):
                rows += rows * float(change[0] * part) + float(change[1] * part)
        if (draw := rng.random()) < 0.1:
            strip = cv2.GaussianBlur(strip, (5, 5), rng.uniform(0.5, 0.9))
        elif draw < 0.3:  # detail enhancement, which rings every edge with a halo
            gain = rng.uniform(0.5, 1.8)
            strip = cv2.addWeighted(strip, 1 + gain, cv2.blur(strip, (int(rng.choice([3, 5, 9])),) * 2), -gain, 0)
        if rng.random() < 0.07:  # the mount jerks, mostly sideways
            smear = int(rng.choice([3, 5, 9]))
            strip[:side] = cv2.blur(strip[:side], (smear, 1) if rng.random() < 0.7 else (1, smear))
        if rng.random() < 0.45:
            y, x = rng.integers(1024 - 3 * side, size=2)
            strip += self._noise[y : y + len(strip), x : x + side] * log_uniform(
                rng, 0.4, 6 if strip[0, 0] < 15 else 2.8
            )
        pixels = cv2.convertScaleAbs(np.maximum(strip, 0))
        if rng.random() < 0.3:
            compressed = cv2.imencode(".jpg", pixels, (cv2.IMWRITE_JPEG_QUALITY, int(rng.integers(65, 96))))[1]
            pixels = np.asarray(cv2.imdecode(compressed, cv2.IMREAD_GRAYSCALE))
        return cv2.merge([pixels] * 3 if still else list(pixels.reshape(3, side, side)))

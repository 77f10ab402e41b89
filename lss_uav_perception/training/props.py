"""What gets pasted into training crops: rendered targets, real ones cut out, and clutter."""

from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np
from numpy.random import Generator

from lss_uav_perception.datasets.clips import Clip
from lss_uav_perception.io.sources import read_image
from lss_uav_perception.records import CLASSES, DRONE, Array, Sensor
from lss_uav_perception.sensing.history import LAGS_S
from lss_uav_perception.sensing.luma import LumaScaler
from lss_uav_perception.simulation import clutter, sprites
from lss_uav_perception.simulation.airframes import KINDS
from lss_uav_perception.training.cache import LONG_LAG_STEPS, LOOSE, Reel
from lss_uav_perception.training.tighten import RIM_PX, tighten

SPRITE_PX = 96
CLUTTER_PX = 160
_KIND_SHARES = {"multirotor": 0.42, "bionic": 0.02, "bird": 0.28, "airplane": 0.16, "helicopter": 0.12}


class Model(NamedTuple):
    label: int
    poses: list[Array]  # sprites: now, and at each lag
    box: Array  # see sprites.extent


class Cutout(NamedTuple):
    label: int
    sensor: Sensor
    contrasts: list[Array]  # against its own background: now, and at each lag


class Clutter(NamedTuple):
    mask: Array  # its point of interest is at the centre
    kind: str


def render_models(rng: Generator, count: int) -> list[Model]:
    models = []
    for name in rng.choice(list(_KIND_SHARES), count, p=list(_KIND_SHARES.values())):
        airframe, time_s = KINDS[name].build(rng), rng.uniform(1, 20)
        elevation = rng.uniform(-0.05, 0.45) if rng.random() < 0.75 else rng.uniform(0.4, 1.4)
        angles = np.array([rng.uniform(0, 2 * np.pi), *rng.normal(0, 0.17, 2)])
        turning = rng.normal(0, 0.03 if KINDS[name].label == "aircraft" else 0.3, 3)
        poses = [
            sprites.render(airframe(time_s - lag), sprites.view(*(angles - turning * lag), elevation), SPRITE_PX)  # type: ignore[call-arg]
            for lag in (0, *LAGS_S)
        ]
        models.append(Model(CLASSES.index(KINDS[name].label), poses, sprites.extent(poses[0])))
    return models


def photographed_models(clips: Sequence[Clip]) -> list[Model]:
    """Drones cut from photographs along their labelled outlines."""
    models = []
    for clip in clips:
        for outline in clip.read_outlines():
            luma = LumaScaler()(read_image(clip.path))
            points = outline * luma.shape[::-1]
            cover = cv2.fillPoly(np.zeros_like(luma), [points.astype(np.int32)], 255)
            shade = luma * (cover > 0)
            side = int(np.ptp(points, axis=0).max() * sprites.CANVAS_SPANS) + 2
            x, y = (points.min(0) + points.max(0)) / 2 - side / 2
            layers = cv2.merge([cover, shade, cv2.addWeighted(cover, 1, shade, -0.6, 0)])
            square = cv2.warpAffine(layers, np.array([[1, 0, -x], [0, 1, -y]]), (side, side))
            sprite = cv2.resize(square, (SPRITE_PX, SPRITE_PX), interpolation=cv2.INTER_AREA)
            models.append(Model(DRONE, [sprite] * 3, sprites.extent(sprite)))
    return models


def cut_out(reel: Reel, row: int) -> Cutout | None:
    """A labelled target as it looked at three times, or None where its background is too busy."""
    target = reel.targets[row]
    contrasts = []
    for steps in (0, 1, LONG_LAG_STEPS):
        frame = reel.neighbour(int(target[0]), steps)
        others = reel.targets_at(frame)
        if not len(others):
            return None
        nearest = others[np.abs(others[:, 1:3] - target[1:3]).sum(1).argmin()]
        outline = None if nearest[6] == LOOSE else tighten(reel.frames[frame], nearest[1:5] + (-3, -3, 6, 6))
        if outline is None or max(outline.contrast.shape) > 80 + 2 * RIM_PX:
            return None
        contrasts.append(outline.contrast)
    return Cutout(int(target[5]), reel.sensor, contrasts)


def draw_clutter(rng: Generator, count: int) -> list[Clutter]:
    shapes = [clutter.lamp_post] * 3 + [clutter.lone_cloud] * 4 + [clutter.caption] * 2
    shapes += [clutter.mast, clutter.tree, clutter.tree, clutter.reticle]
    drawn = []
    for index in rng.integers(len(shapes), size=count):
        mask: Array = np.zeros((CLUTTER_PX, CLUTTER_PX), np.uint8)
        draw = shapes[index]
        length = rng.uniform(20, 110) if draw is clutter.lone_cloud else rng.uniform(80, 220)
        draw(rng, mask, (CLUTTER_PX / 2, CLUTTER_PX / 2), length)
        if draw not in (clutter.caption, clutter.reticle):
            mask = cv2.GaussianBlur(mask, (0, 0), rng.uniform(0.4, 1.1))
        drawn.append(Clutter(mask, draw.__name__))
    return drawn

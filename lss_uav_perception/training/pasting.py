"""Pastes targets and clutter into a training crop: three float planes, now and at each lag."""

import math

import cv2
import numpy as np
from numpy.random import Generator

from lss_uav_perception.records import CLASSES, Array
from lss_uav_perception.simulation import sprites
from lss_uav_perception.training.cache import LONG_LAG_STEPS
from lss_uav_perception.training.props import CLUTTER_PX, Clutter, Cutout, Model
from lss_uav_perception.training.tighten import RIM_PX

BUSY_GREY_LEVELS = 6.0
_SPEED_PX = {"drone": (0.3, 16.0), "bird": (0.5, 20.0), "aircraft": (0.15, 8.0)}  # per short lag


def log_uniform(rng: Generator, low: float, high: float) -> float:
    return low * (high / low) ** rng.random()


def _surroundings(plane: Array, centre: Array, reach: float) -> tuple[float, float]:
    """The background's mean, and how much it varies at the scale of a small target."""
    side = int(2 * reach) | 1
    patch = cv2.getRectSubPix(plane, (side, side), (centre[0], centre[1]))
    detail = patch - cv2.blur(patch, (7, 7))
    return cv2.mean(patch)[0], cv2.norm(detail) / side


def _path(rng: Generator, label: int, centre: Array, must_move: bool, still: bool) -> list[Array]:
    if still:
        return [centre] * 3
    speed = log_uniform(rng, *_SPEED_PX[CLASSES[label]])
    if CLASSES[label] == "drone" and rng.random() < 0.3:
        speed = log_uniform(rng, 0.01, 0.3)
    speed = max(speed, 1.5 * must_move)
    heading = rng.uniform(0, 2 * math.pi)
    bend = heading + rng.normal(0, 0.25)
    steps = (speed, heading), (speed * LONG_LAG_STEPS * rng.uniform(0.7, 1.3), bend)
    return [centre, *(centre - (step * math.cos(angle), 0.7 * step * math.sin(angle)) for step, angle in steps)]


def paste_target(
    rng: Generator, planes: list[Array], prop: Model | Cutout, centre: Array, max_px: float, thermal: bool, still: bool
) -> Array | None:
    """Returns the box, or None where nobody could tell the target from the clutter around it."""
    if isinstance(prop, Model):
        span = log_uniform(rng, 3, max_px)
        layers, box = _model_layers(rng, prop, span)
    else:
        layers, box = _cutout_layers(rng, prop, max_px)
    size = max(box[2], box[3])
    mean, busy = _surroundings(planes[0], centre, 8 + size / 2)
    hidden = busy > BUSY_GREY_LEVELS and size < 16
    if hidden and still:
        return None
    floor = 4 + 4 * busy + 18 / size + size / 3
    sign = 1 if rng.random() < (0.9 if thermal else 0.3) else -1
    room = 255 - mean if sign > 0 else mean
    if room < floor * 1.3:
        sign, room = -sign, 255 - room
    if room < floor:
        return None
    peak = sign * log_uniform(rng, floor, room * (1.8 if thermal else 1.1))
    # Visible targets have light and dark paint, and some are lighter than the sky above, darker below.
    uneven = rng.uniform(0.3, 1) if thermal else rng.uniform(0, 1.5) if sign < 0 else rng.uniform(0, 1.3)
    gain = None
    for plane, position, layer in zip(planes, _path(rng, prop.label, centre, hidden, still), layers, strict=True):
        cover, contrast = None, layer
        if layer.ndim == 3:
            cover, shade, heat = cv2.split(layer)
            bright = heat if thermal else shade if sign > 0 else cover - shade
            contrast = cover + float(uneven) * (bright - cover)
        if gain is None:
            low, high = cv2.minMaxLoc(contrast)[:2]
            gain = float(peak / (high if high > -low else low))
        sprites.paste(plane, position, contrast * gain if cover is None else contrast * gain + cover * mean, cover)
    return box + (*centre, 0, 0)


def _model_layers(rng: Generator, model: Model, span: float) -> tuple[list[Array], Array]:
    side = max(3, round(span * sprites.CANVAS_SPANS))
    blur = rng.uniform(0.35, 0.9) if rng.random() < 0.75 else rng.uniform(0.8, 1 + span / 12)
    box = model.box * side + np.array([-1, -1, 2, 2]) * (0.4 + blur / 2)
    return [sprites.shrink(pose, side, blur) for pose in model.poses], box


def _cutout_layers(rng: Generator, cutout: Cutout, max_px: float) -> tuple[list[Array], Array]:
    size = np.array(cutout.contrasts[0].shape[::-1]) - 2 * RIM_PX
    scale = min(log_uniform(rng, max(0.35, min(1, 4 / size.max())), 1.7), max_px / size.max())
    method, mirror = cv2.INTER_AREA if scale < 1 else cv2.INTER_LINEAR, 1 if rng.random() < 0.5 else -1
    layers = [cv2.resize(c[:, ::mirror], None, fx=scale, fy=scale, interpolation=method) for c in cutout.contrasts]
    size = np.maximum(size * scale, 2.5)
    return layers, np.concatenate([-size / 2, size])


def paste_clutter(rng: Generator, planes: list[Array], prop: Clutter, centre: Array, thermal: bool) -> None:
    side = len(planes[0])
    cloud, burnt_in = prop.kind == "lone_cloud", prop.kind in ("caption", "reticle")
    drift = rng.normal(0, {"lone_cloud": 0.12, "tree": 0.15}.get(prop.kind, 0.02), 2)
    if burnt_in and rng.random() < 0.4:  # it stays with the sensor while the mount pans
        drift = rng.normal(0, 3, 2)
    sign = 1 if rng.random() < (0.85 if thermal or cloud or burnt_in else 0.3) else -1
    level = cv2.mean(planes[0])[0] + sign * log_uniform(rng, 15, 200)
    for plane, steps in zip(planes, (0, 1, LONG_LAG_STEPS), strict=True):
        x, y = CLUTTER_PX / 2 + side / 2 - centre + drift * steps
        cover = cv2.getRectSubPix(prop.mask, (side, side), (x, y), patchType=cv2.CV_32F)
        plane += cover * ((level - plane) * (1 / 255))


def paste_blemish(rng: Generator, planes: list[Array], centre: Array) -> None:
    """A dead pixel, or the soft shadow of dust on the lens."""
    if rng.random() < 0.5:
        blemish = np.full((1, 1), rng.uniform(30, 200) * (1 if rng.random() < 0.6 else -1), np.float32)
    else:
        profile = cv2.getGaussianKernel(31, rng.uniform(2.2, 6), cv2.CV_32F)
        blemish = profile @ profile.T * float(-rng.uniform(4, 22) / profile.max() ** 2)
    for plane in planes:
        sprites.paste(plane, np.floor(centre) + 0.5, blemish)

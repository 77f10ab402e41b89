"""Pastes targets and clutter into a training crop: three float planes, now and at each lag."""

import math

import cv2
import numpy as np
from numpy.random import Generator

from lss_uav_perception.records import CLASSES, DRONE, Array
from lss_uav_perception.simulation import sprites
from lss_uav_perception.training.cache import LONG_LAG_STEPS
from lss_uav_perception.training.props import CLUTTER_PX, Clutter, Cutout, Model
from lss_uav_perception.training.tighten import RIM_PX

_SPEED_PX = {"drone": (0.3, 16.0), "bird": (0.5, 20.0), "aircraft": (0.15, 8.0)}  # per short lag


def log_uniform(rng: Generator, low: float, high: float) -> float:
    return low * (high / low) ** rng.random()


def _surroundings(plane: Array, centre: Array, reach: float) -> tuple[float, float]:
    """The background's mean, and how much it varies at the scale of a small target."""
    side = int(2 * reach) | 1
    patch = cv2.getRectSubPix(plane, (side, side), (centre[0], centre[1]))
    detail = patch - cv2.blur(patch, (7, 7))
    return cv2.mean(patch)[0], cv2.norm(detail) / side


def _speed_px(rng: Generator, label: int) -> float:
    hovering = CLASSES[label] == "drone" and rng.random() < 0.3
    return log_uniform(rng, *((0.01, 0.3) if hovering else _SPEED_PX[CLASSES[label]]))


def _path(rng: Generator, centre: Array, speed_px: float) -> list[Array]:
    heading = rng.uniform(0, 2 * math.pi)
    bend = heading + rng.normal(0, 0.25)
    steps = (speed_px, heading), (speed_px * LONG_LAG_STEPS * rng.uniform(0.7, 1.3), bend)
    return [centre, *(centre - (step * math.cos(angle), 0.7 * step * math.sin(angle)) for step, angle in steps)]


def _least_contrast(size: float, busy: float, speed_px: float, shapely: bool) -> float:
    """Below this a target could not be told from clutter, and would only teach the network to guess.

    Motion gives a target away, and so does a clear outline. A blob that stands still has to stand out.
    """
    if speed_px > 0.3 + size / 25:
        return 5 + 4 * busy + 18 / size + size / 3
    return 16 + (5 if shapely else 20) * busy + 18 / size + size / 2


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
    mean, busy = _surroundings(planes[0], centre, 12 + size / 2)
    speed_px = 0 if still else _speed_px(rng, prop.label)
    floor = _least_contrast(size, busy, speed_px, size > 14 and prop.label == DRONE)
    sign = 1 if rng.random() < (0.9 if thermal else 0.3) else -1
    room = 255 - mean if sign > 0 else mean
    if room < floor * 1.3:
        sign, room = -sign, 255 - room
    if room < floor:
        return None
    peak = sign * log_uniform(rng, floor, room * (1.8 if thermal else 1.1))
    # Visible targets have light and dark paint, and some are lighter than the sky above, darker below.
    uneven = rng.uniform(0.3, 1) if thermal else rng.uniform(0, 1.5) if sign < 0 else rng.uniform(0, 1.3)
    gain, path = None, _path(rng, centre, speed_px)
    halo = rng.uniform(0.6, 1.6) if thermal and size > 9 and rng.random() < 0.2 else 0
    for plane, position, layer in zip(planes, path, layers, strict=True):
        cover, contrast = None, layer
        if layer.ndim == 3:
            cover, shade, heat = cv2.split(layer)
            bright = heat if thermal else shade if sign > 0 else cover - shade
            contrast = cover + float(uneven) * (bright - cover)
        if halo:  # thermal cameras enhance detail where there is most contrast
            contrast = contrast + float(halo) * (contrast - cv2.blur(contrast, (5, 5), borderType=cv2.BORDER_CONSTANT))
        if gain is None:
            low, high = cv2.minMaxLoc(contrast)[:2]
            gain = float(peak / (high if high > -low else low))
        sprites.paste(plane, position, contrast * gain if cover is None else contrast * gain + cover * mean, cover)
    if CLASSES[prop.label] == "aircraft" and size < 9 and not thermal and rng.random() < 0.3:
        _paste_contrail(rng, planes, path, abs(peak))
    return box + (*centre, 0, 0)


def _paste_contrail(rng: Generator, planes: list[Array], path: list[Array], peak: float) -> None:
    behind = path[2] - path[0] + rng.normal(0, 0.01, 2)
    behind /= np.linalg.norm(behind)
    start, end = behind * rng.uniform(0, 5), behind * rng.uniform(20, 90)
    level, blur = log_uniform(rng, 0.3, 1.2) * min(peak, 50), rng.uniform(0.7, 1.5)
    for plane, position in zip(planes, path, strict=True):
        trail = np.zeros_like(plane)
        a, b = (((position + offset - 0.5) * 16).astype(int).tolist() for offset in (start, end))
        cv2.line(trail, a, b, level * 2 * blur, shift=4)
        plane += cv2.GaussianBlur(trail, (0, 0), blur)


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


def paste_blemish(rng: Generator, planes: list[Array], centre: Array, thermal: bool) -> None:
    """Something small that never moves: a dead pixel, dust, a codec's smudge, or a sign or bush on the ground."""
    busy = _surroundings(planes[0], centre, 14)[1]
    sign = 1 if rng.random() < (0.85 if thermal else 0.5) else -1
    blemish: Array = np.zeros((33, 33), np.float32)
    if (draw := rng.random()) < 0.1:
        blemish[16, 16] = 1
        peak = sign * rng.uniform(30, 200)
    elif draw < 0.2:
        profile = cv2.getGaussianKernel(33, rng.uniform(2.2, 6), cv2.CV_32F)
        blemish, peak = profile @ profile.T, -rng.uniform(4, 22)
    else:
        size = log_uniform(rng, 1, 13 if busy > 2 else 5)
        half = size * rng.uniform(0.3, 1, 2)
        corners = rng.uniform(-1, 1, (7, 2)) if rng.random() < 0.5 else np.array([(-1, -1), (1, -1), (1, 1), (-1, 1)])
        cv2.fillPoly(blemish, [np.round(16 + corners * half).astype(np.int32)], 1.0)
        blemish = cv2.GaussianBlur(blemish, (0, 0), rng.uniform(0.5, 1.3))
        peak = sign * rng.uniform(0.35, 0.85) * _least_contrast(2 * size, busy, 0, shapely=False)
    blemish *= float(peak / blemish.max())
    for plane in planes:
        sprites.paste(plane, np.floor(centre) + 0.5, blemish)


def paste_lamps(rng: Generator, planes: list[Array], centre: Array, max_px: float, still: bool) -> Array:
    """A drone at night, of which only the glare of its lamps shows. Returns the box around them all."""
    span, label = log_uniform(rng, 5, max_px * 0.8), DRONE
    side, count = int(2 * span) + 9, rng.integers(2, 6)
    places = rng.uniform(-0.5, 0.5, (count, 2))
    places[:2, 0] = -0.5, 0.5
    glare: Array = np.zeros((side, side), np.float32)
    for x, y in places * (span, span * rng.uniform(0.1, 0.5)) + (side - 1) / 2:
        radius = 0.6 + span * rng.uniform(0.02, 0.09)
        across, down = (np.exp(-0.5 * ((np.arange(side) - middle) / radius) ** 2) for middle in (x, y))
        glare += np.outer(down, across) * log_uniform(rng, 70, 600)
    for plane, position in zip(planes, _path(rng, centre, 0 if still else _speed_px(rng, label)), strict=True):
        sprites.paste(plane, position, glare)
    return np.array(cv2.boundingRect((glare > 25).astype(np.uint8))) + (*(centre - side / 2), 0, 0)

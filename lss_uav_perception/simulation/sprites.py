"""Draws a model as a sprite, and pastes sprites into simulated or real images."""

import math

import cv2
import numpy as np

from lss_uav_perception.records import Array
from lss_uav_perception.simulation.airframes import Part

COVER, SHADE, HEAT = range(3)  # a sprite's channels; the last two are multiplied by the first
CANVAS_SPANS = 1.3  # a sprite's side, in model units
_SUBPIXEL_BITS = 4


def view(yaw: float, pitch: float, roll: float, elevation: float) -> Array:
    """Rotation from model axes to (right, depth, up), for a camera that looks up by `elevation`."""

    def about(axis: int, angle: float) -> Array:
        return cv2.Rodrigues(np.eye(3)[axis] * angle)[0]

    return about(0, -elevation) @ about(2, yaw) @ about(1, pitch) @ about(0, roll)


def render(parts: list[Part], rotation: Array, side_px: int = 96) -> Array:
    """A sprite of bytes, (side, side, 3), with the model's origin at its centre."""
    canvas: Array = np.zeros((side_px, side_px, 3), np.uint8)
    unit = side_px / CANVAS_SPANS
    placed = [(part.points @ rotation.T, part) for part in parts]
    for points, part in sorted(placed, key=lambda item: -item[0][:, 1].mean()):
        pixels = ((points[:, ::2] * (unit, -unit) + (side_px - 1) / 2) * 2**_SUBPIXEL_BITS).astype(np.int32)
        layer = canvas if part.opacity == 1 else canvas.copy()
        colour = (255, 255 * part.shade, 255 * part.heat)
        if len(pixels) > 2:
            cv2.fillPoly(layer, [pixels], colour, cv2.LINE_8, _SUBPIXEL_BITS)
        thickness = max(1, round(2 * part.radius * unit))
        cv2.polylines(layer, [pixels], len(pixels) > 2, colour, thickness, cv2.LINE_8, _SUBPIXEL_BITS)
        if part.radius > 0.035:  # light from above rounds a thick body
            lit = (255, 255 * min(1, part.shade + 0.3), colour[2])
            raised = pixels - (0, round(0.4 * part.radius * unit * 2**_SUBPIXEL_BITS))
            cv2.polylines(layer, [raised.astype(np.int32)], False, lit, max(1, thickness // 2), shift=_SUBPIXEL_BITS)
        if layer is not canvas:
            canvas = cv2.addWeighted(layer, part.opacity, canvas, 1 - part.opacity, 0)
    return canvas


def extent(sprite: Array) -> Array:
    """The box of a sprite's solid parts, in units of its side, from its centre."""
    box = np.array(cv2.boundingRect((sprite[..., COVER] > 110).astype(np.uint8))) / len(sprite)
    return box - (0.5, 0.5, 0, 0)


def shrink(sprite: Array, side_px: int, blur_px: float) -> Array:
    """The sprite as a lens sees it: floats from 0 to 1, `side_px` across plus a margin for the blur."""
    small: Array = cv2.resize(sprite, (side_px, side_px), interpolation=cv2.INTER_AREA).astype(np.float32) / 255
    margin = math.ceil(2 * blur_px)
    small = cv2.copyMakeBorder(small, margin, margin, margin, margin, cv2.BORDER_CONSTANT)
    return cv2.GaussianBlur(small, (2 * margin + 1, 2 * margin + 1), blur_px)


def paste(image: Array, centre: Array, light: Array, cover: Array | None = None) -> None:
    """In a float image, hide what `cover` covers and add `light`, centred to a fraction of a pixel."""
    height, width = light.shape[:2]
    x, y = centre[0] - width / 2, centre[1] - height / 2
    left, top = max(math.floor(x), 0), max(math.floor(y), 0)
    region = image[top : max(math.floor(y) + height + 1, 0), left : max(math.floor(x) + width + 1, 0)]
    if not region.size:
        return
    move, size = np.array([[1, 0, x - left], [0, 1, y - top]]), region.shape[1::-1]
    if cover is not None:
        hidden = cv2.warpAffine(cover, move, size)
        region *= 1 - (hidden[..., None] if region.ndim == 3 else hidden)
    region += cv2.warpAffine(light, move, size)

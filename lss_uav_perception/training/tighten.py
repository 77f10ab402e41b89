"""Shrinks a loose label to the target inside it, where the background is plain enough to tell."""

from functools import lru_cache
from typing import NamedTuple

import cv2
import numpy as np

from lss_uav_perception.records import Array

RIM_PX = 3


class Outline(NamedTuple):
    box: Array
    contrast: Array  # the target minus its background, over the box and RIM_PX around it


@lru_cache(maxsize=512)
def _surface_fit(height: int, width: int) -> tuple[Array, Array, Array]:
    """A mask of the rim, a smooth basis over the patch, and the least-squares fit from rim to basis."""
    y, x = np.meshgrid(np.linspace(-1, 1, height), np.linspace(-1, 1, width), indexing="ij")
    basis = np.stack([np.ones_like(x), x, y, x * y, y * y, y**3], -1).astype(np.float32)
    rim = np.ones((height, width), bool)
    rim[RIM_PX:-RIM_PX, RIM_PX:-RIM_PX] = False
    return rim, basis, np.linalg.pinv(basis[rim])


def tighten(luma: Array, box: Array) -> Outline | None:
    left, top = np.floor(box[:2]).astype(int) - RIM_PX - 1
    width, height = np.ceil(box[2:]).astype(int) + 2 * RIM_PX + 2
    centre = (float(left + (width - 1) / 2), float(top + (height - 1) / 2))
    patch = cv2.getRectSubPix(luma, (int(width), int(height)), centre, patchType=cv2.CV_32F)
    rim, basis, fit = _surface_fit(height, width)
    contrast = patch - basis @ (fit @ patch[rim])
    strength = cv2.GaussianBlur(np.abs(contrast), (3, 3), 0.6)
    clutter, peak = np.percentile(strength[rim], 98), strength[~rim].max()
    if peak < max(2.2 * clutter, 3):
        return None
    mask = (strength > max(0.25 * peak, 1.4 * clutter)) & ~rim
    # Parts a pixel or two apart, such as rotors and body, are one target.
    _, parts = cv2.connectedComponents(cv2.dilate(mask.astype(np.uint8), np.ones((3, 3), np.uint8)))
    target = parts == parts.flat[np.argmax(strength * ~rim)]
    x, y, w, h = cv2.boundingRect((mask & target).astype(np.uint8))
    feather = cv2.blur(cv2.dilate(target.astype(np.float32), np.ones((3, 3), np.uint8)), (3, 3))
    cut = (contrast * feather)[y - RIM_PX : y + h + RIM_PX, x - RIM_PX : x + w + RIM_PX]
    return Outline(np.array([left + x, top + y, w, h], float), cut)

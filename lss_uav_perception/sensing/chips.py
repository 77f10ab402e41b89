"""Small square cuts from an image."""

import cv2
import numpy as np

from lss_uav_perception.records import CHIP_PX, Array

CHIP_SPANS, CHIP_MARGIN_PX = 1.3, 8.0


def square(image: Array, x: int, y: int, side: int, out_px: int) -> Array:
    """The square of even `side` around a point, resized to `out_px`. Beyond the image, its edge is repeated."""
    height, width = image.shape[:2]
    left, top = x - side // 2, y - side // 2
    if left >= 0 and top >= 0 and left + side <= width and top + side <= height:
        patch = image[top : top + side, left : left + side]
    else:
        move = np.array([[1.0, 0, -left], [0, 1, -top]])
        patch = cv2.warpAffine(image, move, (side, side), flags=cv2.INTER_NEAREST, borderMode=cv2.BORDER_REPLICATE)
    return patch if side == out_px else cv2.resize(patch, (out_px, out_px), interpolation=cv2.INTER_AREA)


def cut_chips(luma: Array, centres: Array, spans_px: Array) -> Array:
    """Each target at much the same size, whatever its range, and with little of its background."""
    chips = np.empty((len(centres), CHIP_PX, CHIP_PX), np.uint8)
    for chip, (x, y), side in zip(
        chips, centres.tolist(), (CHIP_SPANS * spans_px + CHIP_MARGIN_PX).tolist(), strict=True
    ):
        if (step := side / CHIP_PX) > 1.5:
            chip[:] = square(luma, round(x), round(y), 2 * round(side / 2), CHIP_PX)
        else:
            move = np.array([[step, 0, x + (step - side - 1) / 2], [0, step, y + (step - side - 1) / 2]])
            flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
            cv2.warpAffine(luma, move, (CHIP_PX, CHIP_PX), chip, flags, cv2.BORDER_REPLICATE)
    return chips

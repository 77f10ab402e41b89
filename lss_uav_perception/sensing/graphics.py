"""What a camera draws over its own picture: reticles, and captions whose digits change."""

import cv2
import numpy as np

from lss_uav_perception.records import Array

MIN_RETICLE_PX, LINE_PX, ON_LINES = 16, 3, 0.85  # of a reticle's contrast, this share lies on two thin lines
CAPTION_MARGIN = 0.14  # of the height, at the top and at the bottom
WHITE, MIN_STROKE_CONTRAST, MIN_STROKES = 215, 35, 3.5
MIN_WORD_PX, MOST_CHANGED = 24, 0.05
_STROKE = np.ones((1, 7), np.uint8)


def _is_reticle(patch: Array) -> bool:
    contrast = np.square(patch - np.float32(np.median(patch[::3, ::3])))
    row, column = (int(np.convolve(contrast.sum(axis), np.ones(LINE_PX), "valid").argmax()) for axis in (1, 0))
    across, down = contrast[row : row + LINE_PX], contrast[:, column : column + LINE_PX]
    lines = across.sum(), down.sum()
    on_lines = sum(lines) - across[:, column : column + LINE_PX].sum()
    # A fuselage or a wing is thin only one way, and a dot's contrast is all at the crossing.
    return bool(on_lines > max(ON_LINES * contrast.sum(), 0.8 * sum(lines)) and min(lines) > 0.3 * max(lines))


def _is_text(strip: Array) -> bool:
    """Whether a row through it crosses several thin white strokes."""
    if strip.shape[1] < _STROKE.size or strip.max() < WHITE:
        return False
    strokes = (cv2.morphologyEx(strip, cv2.MORPH_TOPHAT, _STROKE) > MIN_STROKE_CONTRAST) & (strip > 0.8 * WHITE)
    return bool((strokes[:, 1:] > strokes[:, :-1]).sum() >= MIN_STROKES * len(strip))


def _is_stencil(patch: Array, earlier: Array) -> bool:
    """Whether it is white with edges harder than a lens leaves, in the very pixels that were white before."""
    white = patch > WHITE
    grey = ~white & (patch > (np.median(patch) + WHITE) / 2)
    return bool(white.sum() > max(MIN_WORD_PX, grey.sum(), (white != (earlier > WHITE)).sum() / MOST_CHANGED))


def drawn(luma: Array, earlier: Array | None, boxes: Array) -> Array:
    """Which boxes are on a reticle, around a word, or beside text. `earlier` is a past frame, not aligned."""
    height, found = len(luma), np.zeros(len(boxes), bool)
    reach = max(48, height // 9)
    for index, (x, y, w, h) in enumerate(np.maximum(boxes, 0).astype(int).tolist()):
        middle, patch = min(y + h // 2, height - 1), luma[y : y + h + 1, x : x + w + 1]
        in_margin = not CAPTION_MARGIN < middle / height < 1 - CAPTION_MARGIN
        if in_margin and h < reach / 2:
            rows = luma[max(middle - 2, 0) : middle + 3]
            found[index] = _is_text(rows[:, max(x - reach, 0) : x]) or _is_text(rows[:, x + w : x + w + reach])
        if in_margin and earlier is not None and patch.shape[1] >= MIN_WORD_PX and patch.size:
            found[index] |= _is_stencil(patch, earlier[y : y + h + 1, x : x + w + 1])
        if min(patch.shape) >= MIN_RETICLE_PX and not found[index]:
            found[index] = _is_reticle(patch)
    return found

"""Any camera image as grey bytes."""

import cv2
import numpy as np

from lss_uav_perception.records import Array, InputError

MIN_SIDE_PX = 16
MAX_SIDE_PX = 8192


def check_size(width: int, height: int) -> None:
    if min(width, height) < MIN_SIDE_PX or max(width, height) > MAX_SIDE_PX:
        raise InputError(
            f"a frame of {width}x{height} px is outside the limits of {MIN_SIDE_PX} to {MAX_SIDE_PX} a side"
        )


def halve_until(image: Array, max_side: int) -> tuple[Array, int]:
    """Shrink by the power of two that fits `max_side`, and return that factor too."""
    factor = 1
    while max(image.shape[:2]) > max_side and min(image.shape[:2]) >= 2 * MIN_SIDE_PX:
        height, width = image.shape[0] // 2, image.shape[1] // 2
        # An exact halving is several times faster than any other ratio.
        image = cv2.resize(image[: 2 * height, : 2 * width], (width, height), interpolation=cv2.INTER_AREA)
        factor *= 2
    return image, factor


class LumaScaler:
    """Converts one camera's images. Deep images are stretched between robust, slowly moving limits."""

    FOLLOW = 0.1
    MIN_COUNTS = 64  # an empty sky is not stretched until its noise fills the range

    def __init__(self) -> None:
        self._limits: Array | None = None

    def __call__(self, image: Array) -> Array:
        if not isinstance(image, np.ndarray) or image.dtype.kind not in "uif":
            raise InputError("a frame must be a numpy array of numbers")
        if image.ndim < 2 or image.shape[2:] not in ((), (1,), (3,), (4,)):
            raise InputError(f"a frame must be grey (H, W), BGR (H, W, 3) or BGRA, not of shape {image.shape}")
        check_size(image.shape[1], image.shape[0])
        counts = image.dtype.kind != "f"
        if image.dtype != np.uint8:
            image = image.astype(np.float32)
        if image.ndim == 3:
            image = image[..., 0] if image.shape[2] == 1 else cv2.cvtColor(image, cv2.COLOR_BGR2GRAY)
        return image if image.dtype == np.uint8 else self._stretch(image, self.MIN_COUNTS if counts else 1e-6)

    def _stretch(self, image: Array, min_span: float) -> Array:
        if not np.isfinite(image).all():
            raise InputError("a frame holds NaN or infinite values")
        step = max(1, min(image.shape) // 64)
        low, high = np.percentile(image[::step, ::step], (1, 99))
        # Room on both sides keeps a target that is hotter than all of the scenery from clipping flat.
        span = max(high - low, min_span)
        limits = np.array([low - 0.1 * span, low + 1.2 * span])
        if self._limits is not None and np.abs(limits - self._limits).max() < 0.25 * span:
            limits = self._limits + self.FOLLOW * (limits - self._limits)
        self._limits = limits
        return cv2.convertScaleAbs(np.maximum(image - float(limits[0]), 0), alpha=255 / (limits[1] - limits[0]))

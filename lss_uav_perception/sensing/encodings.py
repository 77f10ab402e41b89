"""The pixels of a sensor_msgs/Image or of an image file, as grey or BGR."""

import io
import re
from types import SimpleNamespace
from typing import Any, Protocol

import cv2
import numpy as np
from PIL import Image

from lss_uav_perception.records import Array, InputError
from lss_uav_perception.sensing.luma import MAX_SIDE_PX, check_size

# OpenCV names a Bayer pattern by its second row, and ROS by its first.
_BAYER = {
    "rggb": cv2.COLOR_BayerBG2BGR,
    "bggr": cv2.COLOR_BayerRG2BGR,
    "gbrg": cv2.COLOR_BayerGR2BGR,
    "grbg": cv2.COLOR_BayerGB2BGR,
}
_COLOUR = {
    "mono": (1, None),
    "bgr": (3, None),
    "rgb": (3, cv2.COLOR_RGB2BGR),
    "bgra": (4, cv2.COLOR_BGRA2BGR),
    "rgba": (4, cv2.COLOR_RGBA2BGR),
}
_COLOUR |= {f"bayer_{pattern}": (1, conversion) for pattern, conversion in _BAYER.items()}
# Each encoding's sample type, samples per pixel, and conversion to BGR.
_LAYOUTS: dict[str, tuple[str, int, int | None]] = {
    **{f"{name}{bits}": (f"u{bits // 8}", *layout) for name, layout in _COLOUR.items() for bits in (8, 16)},
    **dict.fromkeys(("yuv422", "uyvy"), ("u1", 2, cv2.COLOR_YUV2BGR_UYVY)),
    **dict.fromkeys(("yuv422_yuy2", "yuyv"), ("u1", 2, cv2.COLOR_YUV2BGR_YUY2)),
}
_FORMATS = ("JPEG", "PNG", "TIFF", "BMP", "PPM", "WEBP")


class ImageMessage(Protocol):
    encoding: str
    width: int
    height: int
    step: int
    is_bigendian: int
    data: Any


def _layout(encoding: str) -> tuple[str, int, int | None]:
    if generic := re.fullmatch(r"(8U|8S|16U|16S|32S|32F|64F)C([134])", encoding):
        kind = {"U": "u", "S": "i", "F": "f"}[generic[1][-1]]
        return f"{kind}{int(generic[1][:-1]) // 8}", int(generic[2]), None
    if encoding not in _LAYOUTS:
        raise InputError(f"the encoding {encoding!r} is not supported")
    return _LAYOUTS[encoding]


def decode_image(message: ImageMessage) -> Array:
    if message.encoding in ("nv12", "nv21", "nv24"):  # the first plane is the brightness
        return decode_image(SimpleNamespace(**vars(message) | {"encoding": "mono8"}))
    sample, channels, conversion = _layout(message.encoding)
    dtype = np.dtype((">" if message.is_bigendian else "<") + sample)
    width, height, step = message.width, message.height, message.step
    check_size(width, height)
    row = width * channels * dtype.itemsize
    if step < row:
        raise InputError(f"a step of {step} bytes is too short for {width} px of {message.encoding}")
    if len(message.data) < step * height:
        raise InputError(f"the data has {len(message.data)} bytes, not the {step * height} that its size needs")
    if channels == 2 and width % 2:
        raise InputError(f"{message.encoding} needs an even width, not {width}")
    rows = np.frombuffer(message.data, np.uint8, step * height).reshape(height, step)[:, :row]
    image = np.ascontiguousarray(rows).view(dtype).astype(sample, copy=False).reshape(height, width, channels)
    if dtype.kind == "f" and not np.isfinite(image).all():
        raise InputError("the frame holds NaN or infinite values")
    if conversion is not None:
        return cv2.cvtColor(image, conversion)
    return image[..., 0] if channels == 1 else image


def decode_file(data: Array) -> Array:
    """JPEG, PNG, TIFF and the like, at their full depth. The size is checked before any pixel is made."""
    try:
        with Image.open(io.BytesIO(data.data), formats=_FORMATS) as header:
            check_size(*header.size)
        image = cv2.imdecode(data, cv2.IMREAD_ANYDEPTH | cv2.IMREAD_ANYCOLOR)
    except Image.DecompressionBombError:
        raise InputError(f"the image is above the limit of {MAX_SIDE_PX} px a side") from None
    except InputError:
        raise
    except (OSError, ValueError, cv2.error):
        image = None
    if image is None:
        raise InputError("not a readable image; it is empty or damaged")
    return image

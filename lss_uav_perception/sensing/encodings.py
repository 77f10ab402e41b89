"""The pixels of a sensor_msgs/Image, as grey or BGR."""

import re
from typing import Any, Protocol

import cv2
import numpy as np

from lss_uav_perception.records import Array, InputError
from lss_uav_perception.sensing.luma import check_size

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


class ImageMessage(Protocol):
    encoding: str
    width: int
    height: int
    step: int
    is_bigendian: int
    data: Any


def _layout(encoding: str) -> tuple[str, int, int | None]:
    if generic := re.fullmatch(r"(8U|16U|16S|32S|32F|64F)C([134])", encoding):
        kind = {"U": "u", "S": "i", "F": "f"}[generic[1][-1]]
        return f"{kind}{int(generic[1][:-1]) // 8}", int(generic[2]), None
    if encoding not in _LAYOUTS:
        raise InputError(f"the encoding {encoding!r} is not supported")
    return _LAYOUTS[encoding]


def decode_image(message: ImageMessage) -> Array:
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
    if conversion is not None:
        return cv2.cvtColor(image, conversion)
    return image[..., 0] if channels == 1 else image

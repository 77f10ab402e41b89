"""The message types, and messages to and from bytes."""

from collections.abc import Callable
from functools import cache, partial
from typing import Any

import numpy as np
from rosbags.interfaces import Nodetype
from rosbags.serde import SerdeError
from rosbags.typesys import Stores, get_types_from_msg, get_typestore

from lss_uav_perception.records import NS_PER_S, InputError

Message = Any
IMAGE, COMPRESSED_IMAGE = "sensor_msgs/msg/Image", "sensor_msgs/msg/CompressedImage"
CAMERA_INFO, CLOUD = "sensor_msgs/msg/CameraInfo", "sensor_msgs/msg/PointCloud2"
DETECTIONS, MARKERS = "vision_msgs/msg/Detection2DArray", "visualization_msgs/msg/MarkerArray"
STATUS, DIAGNOSTICS = "diagnostic_msgs/msg/DiagnosticStatus", "diagnostic_msgs/msg/DiagnosticArray"
TRANSFORMS, CLOCK = "tf2_msgs/msg/TFMessage", "rosgraph_msgs/msg/Clock"
INSTRUMENTS = {  # each one's topic is also the name of its field
    "illuminance": "sensor_msgs/msg/Illuminance",
    "relative_humidity": "sensor_msgs/msg/RelativeHumidity",
    "temperature": "sensor_msgs/msg/Temperature",
}
_VISION_MSGS = {
    "Point2D": "float64 x\nfloat64 y",
    "Pose2D": "Point2D position\nfloat64 theta",
    "BoundingBox2D": "Pose2D center\nfloat64 size_x\nfloat64 size_y",
    "ObjectHypothesis": "string class_id\nfloat64 score",
    "ObjectHypothesisWithPose": "ObjectHypothesis hypothesis\ngeometry_msgs/PoseWithCovariance pose",
    "Detection2D": "std_msgs/Header header\nObjectHypothesisWithPose[] results\nBoundingBox2D bbox\nstring id",
    "Detection2DArray": "std_msgs/Header header\nDetection2D[] detections",
}

STORE = get_typestore(Stores.ROS2_JAZZY)  # for these types, Humble's bytes are the same
for _name, _fields in _VISION_MSGS.items():
    STORE.register(get_types_from_msg(_fields, f"vision_msgs/msg/{_name}"))


def _blank(kind: Nodetype, details: Any) -> Any:
    if kind == Nodetype.BASE:
        return "" if details[0] == "string" else 0
    if kind == Nodetype.NAME:
        return maker(details)(**{"w": 1.0} if details.endswith("/Quaternion") else {})
    (inner, element), length = details
    if inner == Nodetype.BASE and element[0] != "string":
        return np.zeros(length if kind == Nodetype.ARRAY else 0, element[0])
    return []


@cache
def maker(kind: str) -> Callable[..., Message]:
    """The type's constructor, with defaults. Messages share those, so a field is replaced and never changed."""
    return partial(STORE.types[kind], **{name: _blank(*field) for name, field in STORE.fielddefs[kind][1]})


def make(kind: str, /, **fields: Any) -> Message:
    return maker(kind)(**fields)


def to_bytes(message: Message) -> bytes:
    return bytes(STORE.serialize_cdr(message, message.__msgtype__))


def from_bytes(kind: str, data: bytes | memoryview) -> Message:
    try:
        return STORE.deserialize_cdr(memoryview(data), kind)
    except (SerdeError, IndexError, OverflowError):
        raise InputError(f"the message is not a whole {kind}") from None


def stamp_ns(header: Message) -> int:
    return int(header.stamp.sec * NS_PER_S + header.stamp.nanosec)


def time_at(time_ns: int, kind: str = "Time") -> Message:
    return STORE.types[f"builtin_interfaces/msg/{kind}"](*divmod(time_ns, NS_PER_S))


def header_at(time_ns: int, frame_id: str) -> Message:
    return make("std_msgs/msg/Header", stamp=time_at(time_ns), frame_id=frame_id)

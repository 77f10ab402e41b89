"""Records to and from standard ROS messages."""

import array
from functools import lru_cache
from typing import Any, TypeVar

import numpy as np
from sensor_msgs.msg import PointCloud2, PointField
from std_msgs.msg import Header
from vision_msgs.msg import Detection2D, Detection2DArray, ObjectHypothesis, ObjectHypothesisWithPose

from lss_uav_perception.packing import pack, point_type, unpack
from lss_uav_perception.records import CLASSES, NS_PER_S, UNKNOWN, Array, InputError, Track

R = TypeVar("R")
_DATATYPES = {
    "|i1": PointField.INT8,
    "|u1": PointField.UINT8,
    "<i4": PointField.INT32,
    "<u4": PointField.UINT32,
    "<f4": PointField.FLOAT32,
    "<f8": PointField.FLOAT64,
}
_KINDS = {number: kind for kind, number in _DATATYPES.items()}


def stamp_ns(header: Header) -> int:
    return int(header.stamp.sec * NS_PER_S + header.stamp.nanosec)


def header_at(time_ns: int, frame_id: str) -> Header:
    header = Header(frame_id=frame_id)
    header.stamp.sec, header.stamp.nanosec = divmod(time_ns, NS_PER_S)
    return header


@lru_cache(maxsize=32)
def _fields(point: np.dtype) -> list[PointField]:
    return [
        PointField(name=name, offset=offset, datatype=_DATATYPES[kind.base.str], count=int(np.prod(kind.shape)))
        for name, (kind, offset, *_) in (point.fields or {}).items()
    ]


def cloud(points: Array, header: Header) -> PointCloud2:
    message = PointCloud2(
        header=header, height=1, width=len(points), point_step=points.itemsize, row_step=points.nbytes
    )
    message.fields, message.data = _fields(points.dtype), array.array("B", points.tobytes())
    return message


def record_message(record: Any, header: Header) -> PointCloud2:
    return cloud(pack(record), header)


def record_from(kind: type[R], message: PointCloud2) -> R:
    try:
        points = np.frombuffer(
            message.data, point_type(tuple((f.name, _KINDS[f.datatype], f.count) for f in message.fields))
        )
    except (KeyError, ValueError):
        raise InputError(f"the point cloud is not {kind.__name__} data") from None
    return unpack(kind, points)


def tracks_message(tracks: list[Track], header: Header) -> Detection2DArray:
    """Each track's label is its first result; every class follows, likeliest first."""
    message = Detection2DArray(header=header)
    for track in tracks:
        detection, (x, y, w, h) = Detection2D(header=header, id=str(track.track_id)), track.box
        detection.bbox.center.position.x, detection.bbox.center.position.y = x + w / 2, y + h / 2
        detection.bbox.size_x, detection.bbox.size_y = w, h
        scores = sorted(zip(CLASSES, track.class_scores, strict=True), key=lambda item: -item[1])
        detection.results = [
            ObjectHypothesisWithPose(hypothesis=ObjectHypothesis(class_id=name, score=score))
            for name, score in [(UNKNOWN, track.score)] * (track.label == UNKNOWN) + scores
        ]
        message.detections.append(detection)
    return message

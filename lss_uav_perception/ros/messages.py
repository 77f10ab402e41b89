"""Records to and from standard ROS messages."""

import array
from typing import Any

import numpy as np
from sensor_msgs.msg import PointCloud2, PointField
from std_msgs.msg import Header
from vision_msgs.msg import Detection2D, Detection2DArray, ObjectHypothesis, ObjectHypothesisWithPose

from lss_uav_perception.records import (
    CHIP_PX,
    CLASSES,
    NS_PER_S,
    SENSORS,
    UNKNOWN,
    Detections,
    InputError,
    Observation,
    Track,
)

_DATATYPES = {
    "uint8": PointField.UINT8,
    "uint32": PointField.UINT32,
    "float32": PointField.FLOAT32,
    "float64": PointField.FLOAT64,
}
# Set in the first point only. Each later point is a target.
_FRAME_FIELDS: list[tuple[Any, ...]] = [
    ("shift", "<f8", (2,)),
    ("brightness", "<f8"),
    ("contrast", "<f8"),
    ("size", "<u4", (2,)),
    ("scene", "<u4"),
    ("skipped", "<u4"),
    ("weights_version", "<u4"),
    ("sensor", "<u4"),
    ("still", "<u4"),
]


def stamp_ns(header: Header) -> int:
    return int(header.stamp.sec * NS_PER_S + header.stamp.nanosec)


def _point_type(features: int) -> np.dtype:
    target = [
        ("tracklet_id", "<u4"),
        ("box", "<f4", (4,)),
        ("confidence", "<f4"),
        ("class_scores", "<f4", (len(CLASSES),)),
    ]
    return np.dtype([*_FRAME_FIELDS, *target, ("features", "<f4", (features,)), ("chip", "u1", (CHIP_PX, CHIP_PX))])


def _fields(point: np.dtype) -> list[PointField]:
    return [
        PointField(name=name, offset=offset, datatype=_DATATYPES[kind.base.name], count=int(np.prod(kind.shape)))
        for name, (kind, offset, *_) in (point.fields or {}).items()
    ]


def observation_message(observation: Observation, frame_id: str) -> PointCloud2:
    seen = observation.detections
    points = np.zeros(1 + len(seen), _point_type(seen.features.shape[1]))
    for name, *_ in _FRAME_FIELDS:
        points[name][0] = SENSORS.index(observation.sensor) if name == "sensor" else getattr(observation, name)
    targets = points[1:]
    targets["tracklet_id"], targets["box"], targets["confidence"] = (
        observation.tracklet_ids,
        seen.boxes,
        seen.confidences,
    )
    targets["class_scores"], targets["features"], targets["chip"] = seen.class_scores, seen.features, observation.chips
    message = PointCloud2(
        height=1, width=len(points), point_step=points.itemsize, row_step=points.nbytes, is_dense=True
    )
    message.fields, message.data = _fields(points.dtype), array.array("B", points.tobytes())
    message.header.frame_id = frame_id
    message.header.stamp.sec, message.header.stamp.nanosec = divmod(observation.stamp_ns, NS_PER_S)
    return message


def observation_from(message: PointCloud2) -> Observation:
    point = _point_type(next((field.count for field in message.fields if field.name == "features"), 0))
    if (
        list(message.fields) != _fields(point)
        or not message.width
        or len(message.data) != message.width * point.itemsize
    ):
        raise InputError("the point cloud is not an Observation; is the detector of the same release?")
    points = np.frombuffer(message.data, point)
    frame, targets = {name: points[name][0].tolist() for name, *_ in _FRAME_FIELDS}, points[1:]
    frame.update(sensor=SENSORS[frame["sensor"]], still=bool(frame["still"]))
    frame.update(size=tuple(frame["size"]), shift=tuple(frame["shift"]))
    return Observation(
        stamp_ns=stamp_ns(message.header),
        tracklet_ids=targets["tracklet_id"].astype(int),
        detections=Detections(targets["box"], targets["confidence"], targets["class_scores"], targets["features"]),
        chips=targets["chip"],
        **frame,
    )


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

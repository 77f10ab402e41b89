"""Records, tracks and images as standard messages."""

from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import Any, TypeVar

import numpy as np

from lss_uav_perception.packing import pack, point_type, unpack
from lss_uav_perception.records import CLASSES, UNKNOWN, Array, Detections, InputError, Track
from lss_uav_perception.wire.types import CLOUD, DETECTIONS, IMAGE, STATUS, Message, make

R = TypeVar("R")
OK, WARN, ERROR = range(3)  # the levels of a DiagnosticStatus
_DATATYPES = {"|i1": 1, "|u1": 2, "<i4": 5, "<u4": 6, "<f4": 7, "<f8": 8}  # of a PointField
_KINDS = {number: kind for kind, number in _DATATYPES.items()}


@lru_cache(maxsize=32)
def _fields(point: np.dtype) -> list[Message]:
    return [
        make(
            "sensor_msgs/msg/PointField",
            name=name,
            offset=offset,
            datatype=_DATATYPES[kind.base.str],
            count=int(np.prod(kind.shape)),
        )
        for name, (kind, offset, *_) in (point.fields or {}).items()
    ]


def cloud(points: Array, header: Message) -> Message:
    shape = {"height": 1, "width": len(points), "point_step": points.itemsize, "row_step": points.nbytes}
    return make(CLOUD, header=header, fields=_fields(points.dtype), data=points.view(np.uint8), is_dense=True, **shape)


def record_message(record: Any, header: Message) -> Message:
    return cloud(pack(record), header)


def record_from(kind: type[R], message: Message) -> R:
    try:
        layout = tuple((field.name, _KINDS[field.datatype], field.count) for field in message.fields)
        points = np.frombuffer(message.data, point_type(layout))
    except (KeyError, ValueError):
        raise InputError(f"the point cloud is not {kind.__name__} data") from None
    return unpack(kind, points)


def _detection(header: Message, box: Sequence[float], scores: list[tuple[str, float]], identity: str = "") -> Message:
    x, y, w, h = box
    centre = make("vision_msgs/msg/Pose2D", position=make("vision_msgs/msg/Point2D", x=x + w / 2, y=y + h / 2))
    hypotheses = (make("vision_msgs/msg/ObjectHypothesis", class_id=name, score=score) for name, score in scores)
    return make(
        "vision_msgs/msg/Detection2D",
        header=header,
        results=[make("vision_msgs/msg/ObjectHypothesisWithPose", hypothesis=one) for one in hypotheses],
        bbox=make("vision_msgs/msg/BoundingBox2D", center=centre, size_x=w, size_y=h),
        id=identity,
    )


def _ranked(scores: Sequence[float]) -> list[tuple[str, float]]:
    return sorted(zip(CLASSES, scores, strict=True), key=lambda item: -item[1])


def tracks_message(tracks: Sequence[Track], header: Message) -> Message:
    """Each track's label is its first result; every class follows, likeliest first."""
    detections = [
        _detection(
            header, t.box, [(UNKNOWN, t.score)] * (t.label == UNKNOWN) + _ranked(t.class_scores), str(t.track_id)
        )
        for t in tracks
    ]
    return make(DETECTIONS, header=header, detections=detections)


def detections_message(found: Detections, header: Message) -> Message:
    """A score is the probability that something flies there and is of that class."""
    rows = zip(found.boxes.tolist(), (found.class_scores * found.confidences[:, None]).tolist(), strict=True)
    return make(DETECTIONS, header=header, detections=[_detection(header, box, _ranked(s)) for box, s in rows])


def status_message(level: int, name: str, text: str, values: Mapping[str, object], hardware: str = "") -> Message:
    pairs = [
        make("diagnostic_msgs/msg/KeyValue", key=key, value=f"{value:.3f}" if isinstance(value, float) else str(value))
        for key, value in values.items()
    ]
    return make(STATUS, level=level, name=name, message=text, hardware_id=hardware, values=pairs)


def image_message(image: Array, header: Message) -> Message:
    """Of grey or BGR bytes."""
    (height, width), encoding = image.shape[:2], "bgr8" if image.ndim == 3 else "mono8"
    return make(
        IMAGE, header=header, height=height, width=width, step=image[0].size, encoding=encoding, data=image.ravel()
    )

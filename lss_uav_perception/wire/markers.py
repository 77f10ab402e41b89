"""RViz markers: for each target a ray, a label and a trail. A camera gives no range, so all lie on one sphere."""

from collections import deque

import numpy as np

from lss_uav_perception.records import COLOURS, NS_PER_S, Array
from lss_uav_perception.wire.outputs import LABELS
from lss_uav_perception.wire.types import MARKERS, Message, header_at, make, time_at

RADIUS_M = 10.0
LIFE_S = 0.5
TRAIL_POINTS = 40
_LINE_STRIP, _TEXT_VIEW_FACING = 4, 9


def _point(xyz: list[float]) -> Message:
    return make("geometry_msgs/msg/Point", x=xyz[0], y=xyz[1], z=xyz[2])


class Markers:
    def __init__(self, rig_frame: str) -> None:
        self._header = header_at(0, rig_frame)  # a stamp of zero is the present, whichever clock RViz runs on
        self._trails: dict[int, deque[Message]] = {}

    def of(self, targets: Array) -> Message:
        self._trails = {i: self._trails.get(i, deque(maxlen=TRAIL_POINTS)) for i in targets["id"].tolist()}
        markers = []
        for target in targets:
            identity, label = int(target["id"]), LABELS[target["label"]]
            tip = np.array([target[axis] for axis in "xyz"], float) * RADIUS_M
            trail, above = self._trails[identity], _point((tip + (0, 0, 0.3)).tolist())
            trail.append(_point(tip.tolist()))
            shapes = {
                "rays": (_LINE_STRIP, 0.015, {"points": [_point([0, 0, 0]), trail[-1]]}),
                "trails": (_LINE_STRIP, 0.04, {"points": [trail[0], *trail]}),
                "labels": (_TEXT_VIEW_FACING, 0.3, {"pose": make("geometry_msgs/msg/Pose", position=above)}),
            }
            colour = dict(zip("rgba", np.array([*bytes.fromhex(COLOURS[label][1:]), 255]) / 255, strict=True))
            markers += [
                make(
                    "visualization_msgs/msg/Marker",
                    header=self._header,
                    ns=name,
                    id=identity,
                    type=shape,
                    scale=make("geometry_msgs/msg/Vector3", **{"x" if shape == _LINE_STRIP else "z": size}),
                    color=make("std_msgs/msg/ColorRGBA", **colour),
                    lifetime=time_at(round(LIFE_S * NS_PER_S), "Duration"),
                    text=f"{identity}:{label}" * (shape == _TEXT_VIEW_FACING),
                    **fields,
                )
                for name, (shape, size, fields) in shapes.items()
            ]
        return make(MARKERS, markers=markers)

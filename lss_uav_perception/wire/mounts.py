"""How the cameras are turned on the rig, from and for /tf_static."""

from dataclasses import replace

import numpy as np
from scipy.spatial.transform import Rotation

from lss_uav_perception.records import SENSORS, Array, Lens, Sensor, other_than
from lss_uav_perception.sensing.lens import OPTICAL_TO_BODY, rotation
from lss_uav_perception.wire.types import TRANSFORMS, Message, header_at, make, stamp_ns

OWN_STAMP_NS = 1  # marks the transforms that this package makes up for RViz: they say nothing of the rig


class Mounts:
    """Unless the rig's frame is in the cameras' tree, the rig's axes are those of the visible camera."""

    def __init__(self, rig_frame: str) -> None:
        self.rig_frame = rig_frame
        self.frames: dict[Sensor, str] = {}  # from the images' headers
        self.moving: set[str] = set()  # the frames named on /tf
        self._parents: dict[str, tuple[str, Array]] = {}

    def add(self, message: Message) -> None:
        for link in message.transforms:
            turn = link.transform.rotation
            quaternion = np.array([turn.x, turn.y, turn.z, turn.w])
            if stamp_ns(link.header) != OWN_STAMP_NS and 1e-6 < np.linalg.norm(quaternion) < np.inf:
                matrix = Rotation.from_quat(quaternion).as_matrix()
                self._parents[link.child_frame_id.lstrip("/")] = link.header.frame_id.lstrip("/"), matrix

    def _rooted(self, frame: str) -> tuple[str, Array]:
        matrix = np.eye(3)
        for _ in self._parents:  # a loop among the frames ends too
            if frame in self._parents:
                frame, turn = self._parents[frame]
                matrix = turn @ matrix
        return frame, matrix

    def _between(self, source: str, target: str) -> Array | None:
        (root, up), (other_root, down) = self._rooted(source), self._rooted(target)
        return down.T @ up if root == other_root and source != target and source and target else None

    def mounted(self, sensor: Sensor, lens: Lens) -> Lens:
        """The lens with its rotation, if the transforms give one and the settings do not."""
        if lens.mounted or not self._parents or not (own := self.frames.get(sensor)):
            return lens
        optical = self._between(own, self.rig_frame)
        if optical is None and sensor != "visible":
            to_visible = self._between(own, self.frames.get("visible", ""))
            optical = None if to_visible is None else OPTICAL_TO_BODY @ to_visible
        if optical is None:
            return lens
        yaw, pitch, roll = Rotation.from_matrix(optical @ OPTICAL_TO_BODY.T).as_euler("ZYX", degrees=True).tolist()
        return replace(lens, rotation_deg=(-yaw, -pitch, roll), mounted=True)

    def missing(self, lenses: dict[Sensor, Lens]) -> Message:
        """Transforms that tie the rig and the cameras together. No frame that others name is given a parent."""
        named = {*self._parents, *(parent for parent, _ in self._parents.values()), *self.moving}
        rig_is_free, links = self.rig_frame not in named, list[Message]()
        for sensor in (sensor for sensor in SENSORS if sensor in lenses):
            frame, turn = self.frames.get(sensor, ""), rotation(*lenses[sensor].rotation_deg) @ OPTICAL_TO_BODY
            if frame in ("", self.rig_frame) or (links and frame == self.frames.get(other_than(sensor))):
                continue
            if frame not in named:
                links.append(transform(self.rig_frame, frame, turn, OWN_STAMP_NS))
            elif rig_is_free:
                links.append(transform(frame, self.rig_frame, turn.T, OWN_STAMP_NS))
                rig_is_free = False
        return make(TRANSFORMS, transforms=links)


def transform(parent: str, child: str, matrix: Array, time_ns: int) -> Message:
    turn = make(
        "geometry_msgs/msg/Quaternion", **dict(zip("xyzw", Rotation.from_matrix(matrix).as_quat(), strict=True))
    )
    return make(
        "geometry_msgs/msg/TransformStamped",
        header=header_at(time_ns, parent),
        child_frame_id=child,
        transform=make("geometry_msgs/msg/Transform", rotation=turn),
    )

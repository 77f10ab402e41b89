"""A simulated scene as the messages of a rig's drivers."""

import math
from collections.abc import Iterable, Iterator

import numpy as np

from lss_uav_perception.datasets.clips import Labels
from lss_uav_perception.environment.readings import MESSAGE_FIELDS
from lss_uav_perception.io.bag import Entry
from lss_uav_perception.records import NS_PER_S, SENSORS, Frame, Sensor
from lss_uav_perception.simulation.scene import Scene
from lss_uav_perception.wire.messages import image_message
from lss_uav_perception.wire.types import CAMERA_INFO, INSTRUMENTS, Message, header_at, make, to_bytes

VISIBLE_FOV_DEG = 50.0
MIDNIGHT_S = 1_780_272_000  # 2026-06-01, UTC


def _info(scene: Scene, sensor: Sensor, header: Message) -> Message:
    (width, height), zoom = scene.mountings[sensor].size, np.hypot(*scene.mountings[sensor].from_world[0, :2])
    focal = zoom * scene.script.visible_size[0] / 2 / math.tan(math.radians(VISIBLE_FOV_DEG) / 2)
    matrix = np.array([focal, 0, (width - 1) / 2, 0, focal, (height - 1) / 2, 0, 0, 1])
    return make(CAMERA_INFO, header=header, width=width, height=height, k=matrix, distortion_model="plumb_bob")


def entries_of(scene: Scene, moments: Iterable[tuple[Frame, Labels]]) -> Iterator[Entry]:
    """Images and their CameraInfo, and the instruments once a second."""
    start_ns = round(MIDNIGHT_S + 3600 * scene.readings["hour"]) * NS_PER_S
    second = -1
    for frame, _ in moments:
        time_ns = start_ns + frame.stamp_ns
        header, messages = header_at(time_ns, f"{frame.sensor}_optical"), {}
        if frame.sensor == SENSORS[0] and second != frame.stamp_ns // NS_PER_S:
            second = frame.stamp_ns // NS_PER_S
            for quantity, (name, factor) in MESSAGE_FIELDS.items():
                value = {quantity: scene.readings[name] / factor}
                messages[quantity] = make(INSTRUMENTS[quantity], header=header_at(time_ns, ""), **value)
        messages[f"{frame.sensor}/camera_info"] = _info(scene, frame.sensor, header)
        messages[f"{frame.sensor}/image_raw"] = image_message(frame.image, header)
        for topic, message in messages.items():
            yield Entry(f"/{topic}", message.__msgtype__, time_ns, to_bytes(message))

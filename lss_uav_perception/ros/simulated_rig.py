"""The `simulated_rig` node: two unaligned cameras and their instruments."""

from collections.abc import Iterator

from lss_uav_perception.io.bag import Entry
from lss_uav_perception.records import SENSORS
from lss_uav_perception.ros.playing import PlayingNode
from lss_uav_perception.simulation.actors import Cast
from lss_uav_perception.simulation.messages import entries_of
from lss_uav_perception.simulation.scene import Scene, Script
from lss_uav_perception.wire.types import CAMERA_INFO, IMAGE, INSTRUMENTS


class SimulatedRigNode(PlayingNode):
    def __init__(self) -> None:
        super().__init__("simulated_rig")
        seed, cast = abs(self.option("seed", 3, "Of the scene.")), Cast(span_px=(12, 40))
        scene = Scene(Script(seed, 20, "day", cast, False, (960, 540), (480, 384), 20, 15))

        def entries() -> Iterator[Entry]:
            return (entry._replace(topic=entry.topic[1:]) for entry in entries_of(scene, scene.moments()))

        cameras = {
            f"{s}/{name}": kind for s in SENSORS for name, kind in (("image_raw", IMAGE), ("camera_info", CAMERA_INFO))
        }
        self.play(cameras | INSTRUMENTS, entries, loop=True)

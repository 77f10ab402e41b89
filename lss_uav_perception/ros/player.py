"""The `player` node: a bag's cameras, lenses, mounts and weather, on the topics that the stages read."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from lss_uav_perception.io.bag import Bag, Entry
from lss_uav_perception.io.bag_sources import camera_topics, instrument_topics
from lss_uav_perception.records import SENSORS, InputError
from lss_uav_perception.ros.playing import PlayingNode
from lss_uav_perception.wire.camera import info_topic
from lss_uav_perception.wire.types import from_bytes, to_bytes


class PlayerNode(PlayingNode):
    def __init__(self) -> None:
        super().__init__("player")
        if not (path := self.option("bag", "", "The bag to play.")):
            raise InputError("name the bag to play: bag:=PATH")
        self._bag = Bag(Path(path).expanduser())
        asked = {s: self.option(f"{s}_topic", "", f"The bag's {s} camera. Empty: by its name.") for s in SENSORS}
        self._renamed = instrument_topics(self._bag) | {"/tf_static": "/tf_static"}
        self._rectified = set()
        cameras = self.cameras()
        for sensor, topic in camera_topics(self._bag, {s: topic for s, topic in asked.items() if topic}).items():
            if sensor in cameras:
                self._renamed |= {topic: f"{sensor}/image_raw", info_topic(topic): f"{sensor}/camera_info"}
                self._rectified |= {info_topic(topic)} if "image_rect" in topic else set()
        kinds = {new: self._bag.types[old] for old, new in self._renamed.items() if old in self._bag.types}
        self.play(kinds, self._read, self.option("loop", False, "Play it again and again."))

    def _read(self) -> Iterator[Entry]:
        for entry in self._bag.read(self._renamed):
            if entry.topic in self._rectified and (info := from_bytes(entry.kind, entry.data)).p[0]:
                # Under their new name, the images no longer say that they are rectified.
                info = replace(info, k=info.p.reshape(3, 4)[:, :3].ravel(), d=info.d[:0], distortion_model="plumb_bob")
                entry = entry._replace(data=to_bytes(info))
            yield entry._replace(topic=self._renamed[entry.topic])

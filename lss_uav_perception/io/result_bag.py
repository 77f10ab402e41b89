"""A run's results as a bag, with the topics that the live nodes publish."""

from collections.abc import Sequence
from pathlib import Path

from lss_uav_perception.io.bag import BagWriter, Entry
from lss_uav_perception.io.playback import Result
from lss_uav_perception.records import NS_PER_S, Sensor
from lss_uav_perception.wire.outputs import TOPICS, Outputs
from lss_uav_perception.wire.types import header_at, to_bytes


class ResultBag:
    def __init__(self, path: Path, cameras: Sequence[Sensor], rig_frame: str) -> None:
        self._writer, self._outputs = BagWriter(path), Outputs(cameras, rig_frame)

    def add(self, results: list[Result]) -> None:
        for result in results:
            header = result.picture.header or header_at(result.view.stamp_ns, result.view.sensor)
            now_s = result.picture.elapsed_ns / NS_PER_S
            for topic, message in self._outputs.add(result.step.tracking, result.tracks, header, now_s):
                self._writer.write(Entry(f"/{topic}", TOPICS[topic], result.recorded_ns, to_bytes(message)))

    def close(self) -> None:
        self._writer.close()

"""The `classifier` node. As the last stage, it publishes the outputs."""

from collections.abc import Iterable
from time import monotonic

import numpy as np

from lss_uav_perception.recognition.classifier import Classifier
from lss_uav_perception.records import NS_PER_S, Tracking
from lss_uav_perception.ros.node import LATCHED, QUEUE, RigNode
from lss_uav_perception.tracking.reports import REPORTING, tracks_of
from lss_uav_perception.wire.messages import OK
from lss_uav_perception.wire.outputs import TOPICS, Outputs
from lss_uav_perception.wire.types import Message


class ClassifierNode(RigNode):
    def __init__(self) -> None:
        super().__init__("classifier", "classifier.", "models", "backend", "rig.frame", "fusion.lag_s", *REPORTING)
        self.sensors = self.cameras()
        self._classifier, self._outputs = Classifier(self.settings), Outputs(self.sensors, self.rig_frame, self.wanted)
        self._classifier.warm_up()
        self._delays_s: list[float] = []
        self.advertise("classified")
        for topic, kind in TOPICS.items():
            self.advertise(topic, kind, LATCHED if topic == "status" else QUEUE)
        self.listen(Tracking, "followed", self._on_tracking)
        self._publish(self._outputs.tick(monotonic()))
        self.every(0.1, lambda: self._publish(self._outputs.tick(monotonic())))
        self.diagnose(self._diagnosis)

    def retune(self) -> None:
        self._classifier.settings = self.settings

    def _publish(self, messages: Iterable[tuple[str, Message]]) -> None:
        for topic, message in messages:
            self.send(topic, message)

    def _on_tracking(self, tracking: Tracking, header: Message) -> None:
        tracking = self._classifier.process(tracking)
        self._publish(self._outputs.add(tracking, tracks_of(tracking, self.settings), header, monotonic()))
        self._delays_s.append((self.now_ns() - tracking.view.stamp_ns) / NS_PER_S)
        if self.wanted("classified"):
            self.send_record("classified", tracking, header)

    def _diagnosis(self) -> tuple[int, str, dict[str, object]]:
        delays, self._delays_s = self._delays_s, []
        values = {"delay_median_s": float(np.median(delays)), "delay_max_s": max(delays)} if delays else {}
        return OK, "ok", {"frames_per_s": len(delays), **values}

"""The `tracker` node."""

from lss_uav_perception.io.state import lasting_ids
from lss_uav_perception.records import Assessment
from lss_uav_perception.ros.node import RigNode
from lss_uav_perception.tracking.tracker import Tracker
from lss_uav_perception.wire.types import Message


class TrackerNode(RigNode):
    def __init__(self) -> None:
        super().__init__("tracker", "tracker.", "fusion.present_belief")
        self._tracker = Tracker(self.settings, lasting_ids(self.state_file("next_id")))
        self.advertise("followed")
        self.listen(Assessment, "assessments", self._on_assessment)

    def retune(self) -> None:
        self._tracker.settings = self.settings

    def _on_assessment(self, assessment: Assessment, header: Message) -> None:
        self.send_record("followed", self._tracker.process(assessment), header)

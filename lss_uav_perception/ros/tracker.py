"""The `tracker` node."""

from rclpy.node import Node
from std_msgs.msg import Header
from vision_msgs.msg import Detection2DArray

from lss_uav_perception.records import SENSORS, Assessment
from lss_uav_perception.ros.messages import tracks_message
from lss_uav_perception.ros.node import QUEUE, declare_settings, listen, spin
from lss_uav_perception.tracking.reports import tracks_of
from lss_uav_perception.tracking.tracker import Tracker


class TrackerNode(Node):
    def __init__(self) -> None:
        super().__init__("tracker")
        self._tracker = Tracker(declare_settings(self, "tracker.", "fusion.present_belief"))
        self._outputs = {s: self.create_publisher(Detection2DArray, f"{s}/tracks", QUEUE) for s in SENSORS}
        listen(self, Assessment, "assessments", self._on_assessment)

    def _on_assessment(self, assessment: Assessment, header: Header) -> None:
        tracks = tracks_of(self._tracker.process(assessment), self._tracker.settings)
        self._outputs[assessment.view.sensor].publish(tracks_message(tracks, header))


def main() -> None:
    spin(TrackerNode)

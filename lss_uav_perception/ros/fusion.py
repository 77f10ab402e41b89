"""The `fusion` node."""

from rclpy.node import Node
from sensor_msgs.msg import PointCloud2
from std_msgs.msg import Header

from lss_uav_perception.fusion.stage import Fusion
from lss_uav_perception.records import SENSORS, Conditions, Observation
from lss_uav_perception.ros.messages import record_message
from lss_uav_perception.ros.node import QUEUE, declare_settings, listen, spin


class FusionNode(Node):
    def __init__(self) -> None:
        super().__init__("fusion")
        self._fusion = Fusion(declare_settings(self, "fusion.", "registration.", "models", "backend"))
        self._assessments = self.create_publisher(PointCloud2, "assessments", 2 * QUEUE)
        self._hints = {sensor: self.create_publisher(PointCloud2, f"{sensor}/hints", QUEUE) for sensor in SENSORS}
        listen(self, Conditions, "conditions", lambda conditions, _: self._fusion.post(conditions))
        for sensor in SENSORS:
            listen(self, Observation, f"{sensor}/observations", self._on_observation)

    def _on_observation(self, observation: Observation, header: Header) -> None:
        assessment, all_hints = self._fusion.process(observation)
        self._assessments.publish(record_message(assessment, header))
        for hints in all_hints:
            self._hints[hints.sensor].publish(record_message(hints, header))


def main() -> None:
    spin(FusionNode)

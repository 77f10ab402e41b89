"""The `tracker` node."""

from rclpy.node import Node
from sensor_msgs.msg import PointCloud2
from vision_msgs.msg import Detection2DArray

from lss_uav_perception.records import SENSORS, InputError
from lss_uav_perception.ros.messages import observation_from, tracks_message
from lss_uav_perception.ros.node import OBSERVATION_QUEUE, declare_settings, spin
from lss_uav_perception.tracking.tracker import Tracker


class TrackerNode(Node):
    def __init__(self) -> None:
        super().__init__("tracker")
        self._tracker = Tracker(declare_settings(self, "tracker.").tracker)
        self._outputs = {s: self.create_publisher(Detection2DArray, f"{s}/tracks", OBSERVATION_QUEUE) for s in SENSORS}
        for sensor in SENSORS:
            self.create_subscription(PointCloud2, f"{sensor}/observations", self._on_observation, OBSERVATION_QUEUE)

    def _on_observation(self, message: PointCloud2) -> None:
        try:
            observation = observation_from(message)
        except InputError as error:
            self.get_logger().error(str(error), throttle_duration_sec=5)
            return
        self._outputs[observation.sensor].publish(tracks_message(self._tracker.process(observation), message.header))


def main() -> None:
    spin(TrackerNode)

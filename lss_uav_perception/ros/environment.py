"""The `environment` node."""

from functools import partial
from typing import Any

from rclpy.node import Node
from rclpy.qos import qos_profile_sensor_data
from sensor_msgs.msg import Illuminance, PointCloud2, RelativeHumidity, Temperature
from std_msgs.msg import Header

from lss_uav_perception.environment.readings import from_message
from lss_uav_perception.environment.stage import Environment
from lss_uav_perception.records import NS_PER_S, SENSORS, Observation
from lss_uav_perception.ros.messages import record_message, stamp_ns
from lss_uav_perception.ros.node import QUEUE, declare_settings, listen, spin

INSTRUMENTS = {"illuminance": Illuminance, "relative_humidity": RelativeHumidity, "temperature": Temperature}


class EnvironmentNode(Node):
    def __init__(self) -> None:
        super().__init__("environment")
        self._environment = Environment(declare_settings(self, "environment.", "rig."))
        self._publisher = self.create_publisher(PointCloud2, "conditions", QUEUE)
        for topic, kind in INSTRUMENTS.items():
            self.create_subscription(kind, topic, partial(self._on_reading, topic), qos_profile_sensor_data)
        for sensor in SENSORS:
            listen(self, Observation, f"{sensor}/observations", self._on_observation)

    def _on_reading(self, quantity: str, message: Any) -> None:
        time_ns = stamp_ns(message.header) or self.get_clock().now().nanoseconds
        self._environment.report(*from_message(quantity, message), time_ns / NS_PER_S)

    def _on_observation(self, observation: Observation, header: Header) -> None:
        if conditions := self._environment.process(observation.view):
            self._publisher.publish(record_message(conditions, header))


def main() -> None:
    spin(EnvironmentNode)

"""The `visible_detector` and `infrared_detector` nodes."""

import secrets
from time import monotonic

import cv2
from rclpy.node import Node
from rclpy.qos import QoSProfile, ReliabilityPolicy
from rclpy.subscription import Subscription
from sensor_msgs.msg import Image, PointCloud2

from lss_uav_perception.detection.detector import Detector
from lss_uav_perception.records import Frame, Hints, InputError, Sensor
from lss_uav_perception.ros.messages import record_message, stamp_ns
from lss_uav_perception.ros.node import QUEUE, declare_settings, listen, spin
from lss_uav_perception.sensing.encodings import decode_image

SILENCE_S = 3.0


class DetectorNode(Node):
    def __init__(self, sensor: Sensor) -> None:
        super().__init__(f"{sensor}_detector")
        settings = declare_settings(self, f"{sensor}.", "models", "backend", "threads", "fusion.lag_s")
        cv2.setNumThreads(settings.threads)
        # A restarted detector must not reuse the numbers of its scenes and tracklets.
        self._detector = Detector(sensor, settings, secrets.randbits(30))
        listen(self, Hints, f"{sensor}/hints", lambda hints, _: self._detector.hints.post(hints))
        self._publisher = self.create_publisher(PointCloud2, f"{sensor}/observations", QUEUE)
        self._topic = self.resolve_topic_name(f"{sensor}/image_raw")
        self._subscription: Subscription | None = None
        self._heard_s, self._skipped = monotonic(), 0
        self.create_timer(0.25, self._watch_camera)

    def _watch_camera(self) -> None:
        """Subscribe as reliably as the camera publishes: best effort loses most large frames on the way."""
        offered = {info.qos_profile.reliability for info in self.get_publishers_info_by_topic(self._topic)}
        wanted = (
            ReliabilityPolicy.RELIABLE if offered == {ReliabilityPolicy.RELIABLE} else ReliabilityPolicy.BEST_EFFORT
        )
        if offered and (self._subscription is None or self._subscription.qos_profile.reliability != wanted):
            if self._subscription is not None:
                self.destroy_subscription(self._subscription)
            newest_only = QoSProfile(depth=1, reliability=wanted)
            self._subscription = self.create_subscription(
                Image, f"{self._detector.sensor}/image_raw", self._on_image, newest_only
            )
        if (silent_s := monotonic() - self._heard_s) > SILENCE_S:
            topics = [name for name, types in self.get_topic_names_and_types() if "sensor_msgs/msg/Image" in types]
            self.get_logger().warning(
                f"no frame on {self._topic} for {silent_s:.0f} s; image topics: {', '.join(topics) or 'none'}",
                throttle_duration_sec=30,
            )

    def _on_image(self, message: Image) -> None:
        self._heard_s = monotonic()
        try:
            observation = self._detector.process(
                Frame(self._detector.sensor, stamp_ns(message.header), decode_image(message))
            )
        except InputError as error:
            self._skipped += 1
            self.get_logger().warning(f"{self._topic}: {error} ({self._skipped} skipped)", throttle_duration_sec=5)
            return
        if observation.view.skipped:
            self.get_logger().warning(
                f"max_windows reached: {observation.view.skipped} places unexamined", throttle_duration_sec=5
            )
        self._publisher.publish(record_message(observation, message.header))


def visible_main() -> None:
    spin(lambda: DetectorNode("visible"))


def infrared_main() -> None:
    spin(lambda: DetectorNode("infrared"))

"""Subscribes to a camera in whatever way it publishes."""

from collections.abc import Callable, Collection, Iterator
from functools import partial
from typing import Any

from rclpy.qos import DurabilityPolicy, QoSProfile, ReliabilityPolicy
from rclpy.subscription import SubscriptionEventCallbacks

from lss_uav_perception.records import Sensor
from lss_uav_perception.ros.inlet import Inlet
from lss_uav_perception.ros.node import RigNode
from lss_uav_perception.wire.camera import IMAGE_TYPES, info_topic
from lss_uav_perception.wire.types import CAMERA_INFO

Handler = Callable[[str, bytes], None]  # of a message's type and its bytes


class Follower:
    """Takes the first of `topics` that is published, as reliably as it is: best effort loses most large frames."""

    def __init__(
        self,
        node: RigNode,
        topics: list[str],
        kinds: Collection[str],
        handle: Handler,
        depth: int,
        wanted: Callable[[], bool] = lambda: True,
    ) -> None:
        self._node, self._topics, self._kinds, self._handle = node, topics, kinds, handle
        self._depth, self._wanted = depth, wanted
        self._inlet: Inlet | None = None
        self._matched: object = None
        self.topic, self.lost = topics[0], 0  # messages that the transport knows it lost
        node.every(0.25, self._match)

    def _offer(self) -> tuple[str, str, bool, bool] | None:
        for topic in self._topics:
            if found := [p for p in self._node.get_publishers_info_by_topic(topic) if p.topic_type in self._kinds]:
                reliable = all(p.qos_profile.reliability == ReliabilityPolicy.RELIABLE for p in found)
                latched = all(p.qos_profile.durability == DurabilityPolicy.TRANSIENT_LOCAL for p in found)
                return topic, found[0].topic_type, reliable, latched
        return None

    def _match(self) -> None:
        wanted = self._wanted()
        offer = self._offer() if wanted else None
        if offer == self._matched or (wanted and not offer):
            return
        if self._inlet:
            self._inlet.close()
        self._inlet, self._matched = None, offer
        if offer:
            self.topic, kind, reliable, latched = offer
            qos = QoSProfile(
                depth=self._depth,
                reliability=ReliabilityPolicy.RELIABLE if reliable else ReliabilityPolicy.BEST_EFFORT,
                durability=DurabilityPolicy.TRANSIENT_LOCAL if latched else DurabilityPolicy.VOLATILE,
            )
            events = SubscriptionEventCallbacks(message_lost=self._on_loss)
            self._inlet = self._node.receive_bytes(
                self.topic, kind, partial(self._handle, kind), qos, event_callbacks=events
            )

    def waiting(self) -> Iterator[bytes]:
        assert self._inlet
        return self._inlet.waiting()

    def _on_loss(self, event: Any) -> None:
        self.lost += event.total_count_change


def follow_images(node: RigNode, sensor: Sensor, handle: Handler, depth: int, **options: Any) -> Follower:
    """Raw or compressed."""
    topic = node.resolve_topic_name(f"{sensor}/image_raw")
    return Follower(node, [topic, f"{topic}/compressed"], IMAGE_TYPES, handle, depth, **options)


def follow_info(node: RigNode, images: Follower, handle: Handler) -> Follower:
    return Follower(node, [info_topic(images.topic)], [CAMERA_INFO], handle, 1)

"""Subscribes to a camera in whatever way it publishes."""

from collections.abc import Callable, Collection, Iterator
from functools import partial
from typing import Any

from rclpy.qos import DurabilityPolicy, QoSProfile, ReliabilityPolicy
from rclpy.subscription import Subscription, SubscriptionEventCallbacks

from lss_uav_perception.records import InputError, Sensor
from lss_uav_perception.ros.node import RigNode
from lss_uav_perception.wire.camera import IMAGE_TYPES, info_topic
from lss_uav_perception.wire.types import CAMERA_INFO, from_bytes

# A Fast DDS reader that joins in the middle of a large frame can give an empty message for ever. A new reader works.
MAX_GARBLED = 10  # in a row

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
        self._subscription: Subscription | None = None
        self._matched: object = None
        self._garbled = 0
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
        if (offer == self._matched and self._garbled < MAX_GARBLED) or (wanted and not offer):
            return
        if self._subscription is not None:
            self._node.destroy_subscription(self._subscription)
        self._subscription, self._matched, self._garbled = None, offer, 0
        if offer:
            self.topic, kind, reliable, latched = offer
            qos = QoSProfile(
                depth=self._depth,
                reliability=ReliabilityPolicy.RELIABLE if reliable else ReliabilityPolicy.BEST_EFFORT,
                durability=DurabilityPolicy.TRANSIENT_LOCAL if latched else DurabilityPolicy.VOLATILE,
            )
            events = SubscriptionEventCallbacks(message_lost=self._on_loss)
            self._subscription = self._node.receive_bytes(
                self.topic, kind, partial(self._on_message, kind), qos, event_callbacks=events
            )

    def _on_message(self, kind: str, data: bytes) -> None:
        try:
            from_bytes(kind, data)
            self._garbled = 0
        except InputError:
            self._garbled += 1
        self._handle(kind, data)

    def waiting(self) -> Iterator[bytes]:
        """Takes the messages that are queued behind the one being handled."""
        for _ in range(self._depth):
            assert self._subscription is not None
            with self._subscription.handle:
                taken = self._subscription.handle.take_message(self._subscription.msg_type, True)
            if taken is None:
                return
            yield taken[0]

    def _on_loss(self, event: Any) -> None:
        self.lost += event.total_count_change


def follow_images(node: RigNode, sensor: Sensor, handle: Handler, depth: int, **options: Any) -> Follower:
    """Raw or compressed."""
    topic = node.resolve_topic_name(f"{sensor}/image_raw")
    return Follower(node, [topic, f"{topic}/compressed"], IMAGE_TYPES, handle, depth, **options)


def follow_info(node: RigNode, images: Follower, handle: Handler) -> Follower:
    return Follower(node, [info_topic(images.topic)], [CAMERA_INFO], handle, 1)

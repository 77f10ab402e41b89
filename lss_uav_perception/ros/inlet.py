"""A subscription that hands on bytes, and outlives bad messages and a stuck reader."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

from rclpy.node import Node
from rclpy.qos import QoSProfile

from lss_uav_perception.records import InputError

# A Fast DDS reader that joins in the middle of a large message can give an empty one for ever. A new reader works.
MAX_EMPTY = 10  # in a row
PREAMBLE_BYTES = 4  # that name a message's encoding


class Inlet:
    def __init__(
        self, node: Node, topic: str, kind: type, handle: Callable[[bytes], None], qos: QoSProfile | int, **options: Any
    ) -> None:
        self._node, self._handle, self._empty = node, handle, 0
        self._subscribe = partial(node.create_subscription, kind, topic, self._on_message, qos, raw=True, **options)
        self._subscription = self._subscribe()

    def _on_message(self, data: bytes) -> None:
        try:
            self._handle(data)
        except InputError as error:
            self._node.get_logger().error(f"{self._subscription.topic_name}: {error}", throttle_duration_sec=5)
        self._empty = self._empty + 1 if len(data) <= PREAMBLE_BYTES else 0
        if self._empty == MAX_EMPTY:
            self.close()
            self._subscription, self._empty = self._subscribe(), 0

    def waiting(self) -> Iterator[bytes]:
        """Takes the messages that are queued behind the one being handled."""
        for _ in range(self._subscription.qos_profile.depth):
            with self._subscription.handle:
                taken = self._subscription.handle.take_message(self._subscription.msg_type, True)
            if taken is None:
                return
            yield taken[0]

    def close(self) -> None:
        self._node.destroy_subscription(self._subscription)

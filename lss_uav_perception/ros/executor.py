"""Runs a node's callbacks with less of rclpy's work between them."""

from threading import Event
from time import monotonic
from typing import Any

from rclpy.executors import SingleThreadedExecutor
from rclpy.subscription import Subscription
from rclpy.timer import Timer

CHORE_PERIOD_S, WAIT_S = 0.2, 0.2


class LeanExecutor(SingleThreadedExecutor):
    """rclpy builds its wait set twice for each message. Most of it is services and QoS events, which can wait."""

    _now_s = _chores_s = 0.0

    def can_execute(self, entity: Any) -> bool:
        if not isinstance(entity, Subscription | Timer):
            if 0 < self._now_s - self._chores_s < CHORE_PERIOD_S:
                return False
            self._chores_s = self._now_s
        return bool(super().can_execute(entity))

    def spin_until(self, stop: Event) -> None:
        while not stop.is_set():
            self._now_s = monotonic()
            self.spin_once(WAIT_S)

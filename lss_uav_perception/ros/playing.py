"""Publishes recorded or simulated messages in their own time, with /clock."""

from collections.abc import Callable, Iterator, Mapping
from time import monotonic, sleep

from lss_uav_perception.io.bag import Entry
from lss_uav_perception.records import NS_PER_S, SENSORS, InputError
from lss_uav_perception.ros.node import ALL_LATCHED, RigNode
from lss_uav_perception.wire.camera import IMAGE_TYPES
from lss_uav_perception.wire.types import CLOCK, DETECTIONS, TRANSFORMS, make, time_at

PATIENCE_S, SETTLING_S = 20.0, 1.5  # for the stages to start, and then to find each other
MAX_HOLD_S = 5.0  # a frame that cannot be decoded never gets tracks
MAX_LATE_S = 0.05  # beyond which the playing falls behind, and does not hurry to catch up


class PlayingNode(RigNode):
    def __init__(self, name: str) -> None:
        super().__init__(name)
        self._rate = self.option("rate", 1.0, "How many times faster than real time.")
        if not self._rate > 0:
            raise InputError(f"parameters of {name}: rate must be above 0")
        self._lockstep = self.option("lockstep", False, "Wait for each frame's tracks, so that none is dropped.")
        self._entries: Iterator[Entry] = iter(())
        self._rewind: Callable[[], Iterator[Entry]] | None = None
        self._cameras: list[str] = []
        self._next: Entry | None = None
        self._due_s, self._held_until_s, self._started = float("inf"), 0.0, False

    def play(self, kinds: Mapping[str, str], entries: Callable[[], Iterator[Entry]], loop: bool) -> None:
        """`kinds` gives the type of each topic. It begins once the stages listen."""
        self._entries, self._rewind = entries(), entries if loop else None
        self._cameras = [topic for topic, kind in kinds.items() if kind in IMAGE_TYPES]
        for topic, kind in {**kinds, "/clock": CLOCK}.items():
            self.advertise(topic, kind, ALL_LATCHED if kind == TRANSFORMS else 10)
        self._due_s = monotonic() + PATIENCE_S
        for sensor in SENSORS if self._lockstep else ():
            self.receive_bytes(f"{sensor}/tracks", DETECTIONS, lambda _: setattr(self, "_held_until_s", 0.0))
        self.every(0.005, self._advance)

    def _stages_listen(self) -> bool:
        stages = all(map(self.count_publishers, ("conditions", "assessments", "followed", "status")))
        return stages and all(map(self.wanted, self._cameras))

    def _advance(self) -> None:
        if not self._started and self._stages_listen():
            self._due_s, self._started = min(self._due_s, monotonic() + SETTLING_S), True
        if self._due_s - monotonic() > 0.01 or monotonic() < self._held_until_s:
            return
        self._started, entry = True, self._next
        sleep(max(self._due_s - monotonic(), 0))
        if entry:
            if entry.kind in IMAGE_TYPES:
                self.send("/clock", make(CLOCK, clock=time_at(entry.logged_ns)))
                self._held_until_s = monotonic() + MAX_HOLD_S * self._lockstep
            self.outlets[entry.topic].publish(bytes(entry.data))
        self._next = next(self._entries, None)
        if self._next and entry:
            wait_s = max(self._next.logged_ns - entry.logged_ns, 0) / NS_PER_S / self._rate
            self._due_s = max(self._due_s, monotonic() - MAX_LATE_S) + wait_s
        elif self._next is None and self._rewind:
            self._entries = self._rewind()
        elif self._next is None:
            self.get_logger().info("played to the end")
            self._due_s = float("inf")

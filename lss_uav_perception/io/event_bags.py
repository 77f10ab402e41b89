"""The raw messages around each drone event, as a bag that can be replayed."""

from collections import deque
from datetime import datetime
from itertools import count
from pathlib import Path

from lss_uav_perception.io.bag import BagWriter, Entry
from lss_uav_perception.io.quota import mark
from lss_uav_perception.records import NS_PER_S
from lss_uav_perception.settings import RecorderSettings

MAX_HELD_BYTES = 600e6  # three seconds of 1080p colour and a thermal camera
MAX_BAG_S = 120.0


class EventBags:
    def __init__(self, folder: Path, settings: RecorderSettings) -> None:
        self._folder, self._settings = folder / "events", settings
        self._held: deque[Entry] = deque()
        self._held_bytes, self._first_ns, self._until_ns = 0, 0, 0
        self._standing: dict[str | bytes, Entry] = {}
        self._writer: BagWriter | None = None
        self.path: Path | None = None  # of the bag that is being written

    def keep(self, entry: Entry, newest_only: bool = False) -> None:
        """A message with which every bag begins."""
        self._standing[entry.topic if newest_only else bytes(entry.data)] = entry

    def add(self, entry: Entry) -> None:
        self.expire(entry.logged_ns)
        if self._writer:
            self._writer.write(entry)
            return
        self._held.append(entry)
        self._held_bytes += len(entry.data)
        while self._held and (
            self._held_bytes > MAX_HELD_BYTES
            or abs(entry.logged_ns - self._held[0].logged_ns) > self._settings.before_s * NS_PER_S
        ):
            self._held_bytes -= len(self._held.popleft().data)

    def trigger(self, track_id: int, now_ns: int) -> None:
        """An event during a bag makes that bag longer."""
        self._until_ns = now_ns + round(self._settings.after_s * NS_PER_S)
        if self._writer:
            return
        name = f"{datetime.fromtimestamp(now_ns / NS_PER_S):%Y-%m-%dT%H-%M-%S}_drone{track_id}"
        self.path = next(path for n in count() if not (path := self._folder / (name + f"_{n}" * bool(n))).exists())
        self._writer, self._first_ns = BagWriter(self.path), now_ns
        mark(self.path)
        first_ns = self._held[0].logged_ns if self._held else now_ns
        held, self._held, self._held_bytes = self._held, deque(), 0
        for entry in (*(kept._replace(logged_ns=first_ns) for kept in self._standing.values()), *held):
            self._writer.write(entry)

    def expire(self, now_ns: int) -> None:
        if self._writer and (now_ns > self._until_ns or abs(now_ns - self._first_ns) > MAX_BAG_S * NS_PER_S):
            self.close()

    def close(self) -> None:
        writer, self._writer, self.path = self._writer, None, None
        if writer:
            writer.close()

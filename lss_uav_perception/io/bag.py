"""Reads and writes bags: MCAP, sqlite3 and ROS 1, split or compressed, and read up to any damage."""

import io
import sqlite3
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import closing, suppress
from functools import partial
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

from rosbags import interfaces, rosbag1, rosbag2
from rosbags.rosbag1.reader import Header, RecordType, decompressors, read_bytes, read_uint32

from lss_uav_perception.io.sources import natural_order
from lss_uav_perception.records import InputError
from lss_uav_perception.wire.types import STORE, TRANSFORMS

BAG_SUFFIXES = (".mcap", ".db3", ".bag", ".active")
MAX_RECORD_BYTES = 2**30


class Entry(NamedTuple):
    topic: str
    kind: str
    logged_ns: int
    data: bytes | memoryview  # CDR


class _Part(NamedTuple):
    """A whole bag, or one file of a damaged one."""

    counts: Counter[tuple[str, str]]  # by topic and type
    start_ns: int
    end_ns: int
    read: Callable[[Collection[str]], Iterator[Entry]]


def rooted(topic: str) -> str:
    return "/" + topic.lstrip("/")


def _is_ros1(path: Path) -> bool:
    return path.suffix in (".bag", ".active") and path.is_file()


def _entry(ros1: bool, topic: str, kind: str, logged_ns: int, data: bytes) -> Entry:
    converted = STORE.ros1_to_cdr(data, kind) if ros1 else data
    return Entry(rooted(topic), kind, logged_ns, converted)


def _reader(path: Path) -> Any:
    return rosbag1.Reader(path) if _is_ros1(path) else rosbag2.Reader(path)


def _indexed(path: Path) -> _Part:
    ros1 = _is_ros1(path)

    def read(topics: Collection[str]) -> Iterator[Entry]:
        with _reader(path) as reader:
            chosen = [c for c in reader.connections if rooted(c.topic) in topics]
            for connection, logged_ns, data in reader.messages(chosen) if chosen else ():
                yield _entry(ros1, connection.topic, connection.msgtype, logged_ns, data)

    with _reader(path) as reader:
        counts: Counter[tuple[str, str]] = Counter()
        for connection in reader.connections:
            counts[rooted(connection.topic), connection.msgtype] += connection.msgcount
        return _Part(+counts, reader.start_time, reader.end_time, read)


def _scan_mcap(file: BinaryIO) -> Iterator[tuple[str, str, int, bytes]]:
    from mcap.reader import NonSeekingReader

    reader = NonSeekingReader(file, validate_crcs=True, record_size_limit=MAX_RECORD_BYTES)
    for schema, channel, message in reader.iter_messages(log_time_order=False):
        yield channel.topic, schema.name if schema else "", message.log_time, message.data


def _scan_sqlite(path: Path) -> Iterator[tuple[str, str, int, bytes]]:
    with closing(sqlite3.connect(f"{path.absolute().as_uri()}?mode=ro", uri=True, check_same_thread=False)) as database:
        database.execute("PRAGMA writable_schema = ON")  # else a file that is shorter than it says is refused whole
        yield from database.execute(
            "SELECT name, type, timestamp, data FROM messages CROSS JOIN topics ON topics.id = topic_id "
            "ORDER BY messages.id"
        )


def _scan_ros1(file: BinaryIO, known: dict[int, tuple[str, str]]) -> Iterator[tuple[str, str, int, bytes]]:
    """The chunk that was being written states a size of zero, and its records simply follow it."""
    while file.read(1):
        file.seek(-1, io.SEEK_CUR)
        header = Header.read(file)
        if (kind := header.get_uint8("op")) == RecordType.CONNECTION:
            package, name = Header.read(file).get_string("type").split("/")
            known[header.get_uint32("conn")] = header.get_string("topic"), f"{package}/msg/{name}"
            continue
        data = read_bytes(file, min(read_uint32(file), MAX_RECORD_BYTES))
        if kind == RecordType.CHUNK and data:
            yield from _scan_ros1(io.BytesIO(decompressors[header.get_string("compression")](data)), known)
        elif kind == RecordType.MSGDATA:
            yield *known[header.get_uint32("conn")], header.get_time("time"), data


def _salvaged(path: Path) -> _Part:
    ros1 = _is_ros1(path)

    def scan() -> Iterator[tuple[str, str, int, bytes]]:
        with path.open("rb") as file, suppress(Exception):  # the readers have no one type of error for damage
            if ros1:
                file.readline(20)
                yield from _scan_ros1(file, {})
            else:
                yield from _scan_sqlite(path) if path.suffix == ".db3" else _scan_mcap(file)

    def read(topics: Collection[str]) -> Iterator[Entry]:
        return (_entry(ros1, *found) for found in scan() if rooted(found[0]) in topics)

    seen = [((rooted(topic), kind), logged_ns) for topic, kind, logged_ns, _ in scan()]
    times = [logged_ns for _, logged_ns in seen] or [0]
    return _Part(Counter(key for key, _ in seen), min(times), max(times), read)


class Bag:
    """Reading raises InputError where the bag is damaged, after the messages that precede the damage."""

    def __init__(self, path: Path) -> None:
        if not path.exists():
            raise InputError(f"{path}: no such file or folder")
        self.path, self._damage = path.parent if path.name == "metadata.yaml" else path, ""
        try:
            parts = [_indexed(self.path)]
        except Exception:
            files = sorted(self.path.iterdir(), key=natural_order) if self.path.is_dir() else [self.path]
            self._damage = f"{self.path}: the recording was not closed, or a part of it is missing or damaged"
            parts = [self._part(file) for file in files if file.suffix in BAG_SUFFIXES]
        self._parts = [part for part in parts if part.counts]
        if not self._parts:
            raise InputError(f"{path}: not a readable bag (MCAP, sqlite3 or ROS 1), or an empty one")
        counts: Counter[tuple[str, str]] = sum((part.counts for part in self._parts), Counter())
        self.types = dict(counts.keys())
        self.counts = {topic: count for (topic, _), count in counts.items()}
        self.start_ns, self.end_ns = self._parts[0].start_ns, self._parts[-1].end_ns

    def _part(self, file: Path) -> _Part:
        try:
            return _indexed(file)
        except Exception:
            self._damage = f"{file}: cut off or damaged; it was read up to that point"
            return _salvaged(file)

    def read(self, topics: Collection[str], whole: bool = True) -> Iterator[Entry]:
        """In the order in which they were recorded. Without `whole`, damage only ends the reading."""
        damage = self._damage
        for part in self._parts:
            try:
                yield from part.read(topics)
            except Exception as error:
                damage = f"{self.path}: damaged ({error}); it was read up to that point"
        if damage and whole:
            raise InputError(damage)


_FOREVER = interfaces.QosTime(2147483647, 4294967295)
_offer = partial(
    interfaces.Qos,
    history=interfaces.QosHistory.KEEP_LAST,
    depth=10,
    reliability=interfaces.QosReliability.RELIABLE,
    deadline=_FOREVER,
    lifespan=_FOREVER,
    liveliness=interfaces.QosLiveliness.AUTOMATIC,
    liveliness_lease_duration=_FOREVER,
    avoid_ros_namespace_conventions=False,
)


class BagWriter:
    """MCAP, which can be read after a crash, in version 8, the newest that Humble plays."""

    def __init__(self, path: Path) -> None:
        self._writer = rosbag2.Writer(path, version=8, storage_plugin=rosbag2.StoragePlugin.MCAP)
        self._writer.open()
        self._connections: dict[tuple[str, str], interfaces.Connection] = {}

    def write(self, entry: Entry) -> None:
        if (key := (entry.topic, entry.kind)) not in self._connections:
            latched = entry.kind == TRANSFORMS or entry.topic.endswith("/status")
            offered = [_offer(durability=interfaces.QosDurability.TRANSIENT_LOCAL)] * latched
            self._connections[key] = self._writer.add_connection(*key, typestore=STORE, offered_qos_profiles=offered)
        self._writer.write(self._connections[key], entry.logged_ns, entry.data)

    def close(self) -> None:
        self._writer.close()


def write_bag(path: Path, entries: Iterable[Entry]) -> None:
    with closing(BagWriter(path)) as writer:
        for entry in entries:
            writer.write(entry)

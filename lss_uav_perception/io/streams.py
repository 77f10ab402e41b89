"""USB cameras and network streams: the newest frame wins, and a lost connection is made again."""

import logging
import re
from collections import Counter
from collections.abc import Generator, Iterator, Mapping
from itertools import count
from threading import Condition, Event, Thread
from time import monotonic_ns, time_ns
from typing import Any

import av
from av.video.reformatter import VideoReformatter

from lss_uav_perception.io.sources import ANY_METADATA, DEFAULT_FPS, Picture, Source, picture_of
from lss_uav_perception.records import NS_PER_S, InputError, Sensor

SCHEMES = ("rtsp", "rtsps", "rtmp", "http", "https", "udp", "srt")
TIMEOUTS_S = (8.0, 3.0)  # to open, and between frames
RETRY_S = 1.0
DRIFT = 1e-3  # by which a camera's clock may run slow

logger = logging.getLogger(__name__)


def is_stream(address: str) -> bool:
    return "://" in address or bool(re.fullmatch(r"/dev/(video\d+|v4l/.+)", address))


def shown(address: str) -> str:
    """Scheme, host and port. Cameras take passwords before the host, in the path and in the query."""
    scheme, found, rest = address.partition("://")
    if not found:
        return address
    before, at, after = rest.rpartition("@")
    if at and re.match(r".*[/?#]", before):  # either a password with a slash, or a path with an @
        return f"{scheme}://…"
    return f"{scheme}://{re.split('[/?#]', after)[0]}"


def _connect(address: str) -> Any:
    if "://" not in address:
        return av.open(address, format="v4l2", timeout=TIMEOUTS_S)
    protocols = ",".join((*SCHEMES, "rtp", "tcp", "tls", "crypto"))  # a playlist cannot name a local file
    options = {"rtsp_transport": "tcp", "fflags": "nobuffer", "analyzeduration": "500000"}
    return av.open(address, options=options | {"protocol_whitelist": protocols}, timeout=TIMEOUTS_S, **ANY_METADATA)


class _Stream:
    def __init__(self, address: str, start_ns: int, zero_ns: int) -> None:
        self._address, self._start_ns, self._zero_ns = address, start_ns, zero_ns
        self.stop, self.problem = Event(), ""
        self._indices, self._last_ns = count(), -1

    def _connection(self) -> Iterator[Picture]:
        """A frame's time is its camera's, tied to this computer's by the frame that came soonest."""
        offset_ns, reformatter = None, VideoReformatter()
        with _connect(self._address) as container:
            for frame in container.decode(video=0):
                arrival_ns = monotonic_ns() - self._zero_ns
                late_ns = 0 if frame.time is None else arrival_ns - round(frame.time * NS_PER_S)
                if offset_ns is None or abs(late_ns - offset_ns) > NS_PER_S:
                    offset_ns = late_ns
                offset_ns = min(offset_ns + round(DRIFT * NS_PER_S / DEFAULT_FPS), late_ns)
                self._last_ns = max(arrival_ns - late_ns + offset_ns, self._last_ns + 1_000_000)
                yield picture_of(frame, next(self._indices), self._last_ns, reformatter, self._start_ns)

    def pictures(self) -> Iterator[Picture]:
        while not self.stop.is_set():
            problem = "the stream ended"
            try:
                for picture in self._connection():
                    if self.problem:
                        logger.warning("%s: connected", shown(self._address))
                    self.problem = ""
                    yield picture
                    if self.stop.is_set():
                        return
            except (av.FFmpegError, IndexError) as error:  # the error's own text holds the whole address
                problem = "no answer" if isinstance(error, av.ExitError) else getattr(error, "strerror", "no video")
            if not self.problem and not self.stop.is_set():
                logger.warning("%s: %s; trying again", shown(self._address), problem)
            self.problem = problem
            self.stop.wait(RETRY_S)


class Live:
    """The cameras of one run, for at most `seconds`. Their stamps are the time of day."""

    def __init__(self, addresses: Mapping[Sensor, str], seconds: float | None) -> None:
        for address in addresses.values():
            if not is_stream(address):
                raise InputError(f"{address}: a recording cannot be paired with a live camera")
            if "://" in address and address.partition("://")[0].lower() not in SCHEMES:
                raise InputError(f"{shown(address)}: a stream's address starts with one of {', '.join(SCHEMES)}")
        start_ns, self._zero_ns, self._seconds = time_ns(), monotonic_ns(), seconds
        self._streams = {sensor: _Stream(address, start_ns, self._zero_ns) for sensor, address in addresses.items()}
        self.sources = {
            s: Source(shown(addresses[s]), DEFAULT_FPS, None, stream.pictures, skipped=Counter(), start_ns=start_ns)
            for s, stream in self._streams.items()
        }

    def moments(self) -> Generator[dict[Sensor, Picture], None, None]:
        """Whatever is new. It is an error if every camera fails before any has given a frame."""
        newest: dict[Sensor, Picture] = {}
        arrived, started = Condition(), False

        def receive(sensor: Sensor) -> None:
            for picture in self.sources[sensor].read():
                with arrived:
                    if sensor in newest:
                        self.sources[sensor].skipped["a newer frame came first"] += 1
                    newest[sensor] = picture
                    arrived.notify()

        threads = [Thread(target=receive, args=(sensor,), name=sensor, daemon=True) for sensor in self._streams]
        for thread in threads:
            thread.start()
        try:
            while self._seconds is None or monotonic_ns() - self._zero_ns < self._seconds * NS_PER_S:
                with arrived:
                    arrived.wait_for(lambda: newest, 0.1)
                    moment = dict(sorted(newest.items(), reverse=True))
                    newest.clear()
                if moment:
                    started = True
                    yield moment
                elif not started and all(stream.problem for stream in self._streams.values()):
                    break
            if not started:
                problems = (f"{self.sources[s].name}: {c.problem or 'no frame came'}" for s, c in self._streams.items())
                raise InputError("; ".join(problems))
        finally:
            for stream in self._streams.values():
                stream.stop.set()
            for thread in threads:
                thread.join(sum(TIMEOUTS_S))

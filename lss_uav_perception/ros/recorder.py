"""The `recorder` node: daily track files, and a bag around each drone event."""

import shutil
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path
from time import monotonic, time, time_ns

from rclpy.qos import qos_profile_sensor_data

from lss_uav_perception.io import quota
from lss_uav_perception.io.bag import Entry
from lss_uav_perception.io.diary import Diary
from lss_uav_perception.io.event_bags import EventBags
from lss_uav_perception.records import SENSORS, Sensor, Tracking
from lss_uav_perception.ros.camera_link import follow_images, follow_info
from lss_uav_perception.ros.node import ALL_LATCHED, QUEUE, RigNode, ros_home
from lss_uav_perception.tracking.reports import REPORTING, tracks_of
from lss_uav_perception.tracking.watch import Watch
from lss_uav_perception.wire.messages import ERROR, OK
from lss_uav_perception.wire.types import IMAGE, INSTRUMENTS, TRANSFORMS, Message

MIN_FREE_BYTES = 1e9  # below which no bag is written, so that the tracks and the system still have room
RECENT_S = 10.0


class RecorderNode(RigNode):
    def __init__(self) -> None:
        super().__init__("recorder", "recorder.", *REPORTING)
        own = self.settings.recorder
        self._folder = Path(own.folder or ros_home() / "recordings").expanduser() / self.get_namespace().strip("/")
        self._folder.mkdir(parents=True, exist_ok=True)
        self._diary, self._bags = Diary(self._folder), EventBags(self._folder, own)
        self._watch = Watch(SENSORS)  # `events` tells of a drone once, which a node that is starting would miss
        self._filming = False
        self._trouble, self._room = ("", -RECENT_S), True
        self._images = {s: follow_images(self, s, partial(self._on_image, s), QUEUE) for s in SENSORS}
        for sensor in SENSORS:
            follow_info(self, self._images[sensor], partial(self._on_info, sensor))
        for topic, kind in INSTRUMENTS.items():
            self.receive_bytes(topic, kind, partial(self._on_message, f"/{topic}", kind), qos_profile_sensor_data)
        self.receive_bytes(
            "/tf_static",
            TRANSFORMS,
            lambda data: self._bags.keep(Entry("/tf_static", TRANSFORMS, 0, data)),
            ALL_LATCHED,
        )
        self.listen(Tracking, "classified", self._on_tracking)
        self.every(0.5, partial(self._write, self._tend))
        self.diagnose(self._diagnosis)
        self.get_logger().info(f"recording in {self._folder}")

    def _write(self, work: Callable[..., None], *arguments: object) -> None:
        """A full or failing disk is diagnosed, and tried again."""
        try:
            work(*arguments)
        except OSError as error:
            self._complain(f"cannot write in {self._folder}: {error.strerror}")
            for files in (self._bags, self._diary):
                with suppress(OSError):
                    files.close()

    def _complain(self, text: str) -> None:
        self._trouble = text, monotonic()
        self.get_logger().error(text, throttle_duration_sec=30)

    def _on_message(self, topic: str, kind: str, data: bytes) -> None:
        self._write(self._bags.add, Entry(topic, kind, time_ns(), data))

    def _on_image(self, sensor: Sensor, kind: str, data: bytes) -> None:
        self._filming = True
        name = "image_rect" if "image_rect" in self._images[sensor].topic else "image_raw"
        self._on_message(f"/{sensor}/{name}{'' if kind == IMAGE else '/compressed'}", kind, data)

    def _on_info(self, sensor: Sensor, kind: str, data: bytes) -> None:
        self._bags.keep(Entry(f"/{sensor}/camera_info", kind, 0, data), newest_only=True)

    def _on_tracking(self, tracking: Tracking, _: Message) -> None:
        tracks = tracks_of(tracking, self.settings)
        self._write(self._diary.add, tracking, tracks, time())
        if not self._filming:  # the tracks can be found seconds before the cameras, and a bag would be empty
            return
        for event in self._watch.add(tracking.view, tracks, monotonic()):
            if event.kind == "confirmed" and self._room:
                self._write(self._bags.trigger, event.track.track_id, time_ns())

    def _tend(self) -> None:
        self._bags.expire(time_ns())
        fits = quota.enforce(self._folder, self.settings.recorder.quota_gb * 1e9, {self._diary.today, self._bags.path})
        self._room = fits and shutil.disk_usage(self._folder).free > MIN_FREE_BYTES
        if not self._room:
            self._complain(
                f"no room for event bags: {'the disk is nearly full' if fits else 'raise recorder.quota_gb'}"
            )
            self._bags.close()

    def _diagnosis(self) -> tuple[int, str, dict[str, object]]:
        values: dict[str, object] = {"folder": self._folder, "event_bag": self._bags.path or ""}
        return (ERROR, self._trouble[0], values) if monotonic() - self._trouble[1] < RECENT_S else (OK, "ok", values)

    def close(self) -> None:
        self._write(self._bags.close)
        self._write(self._diary.close)

"""The `visualizer` node: markers and overlays while someone subscribes, and the transforms that RViz needs."""

from collections import deque
from functools import partial
from time import monotonic

from rclpy.qos import qos_profile_sensor_data

from lss_uav_perception.io.overlay import Overlay
from lss_uav_perception.records import SENSORS, Lens, Sensor, Tracking
from lss_uav_perception.ros.camera_link import follow_images
from lss_uav_perception.ros.inlet import Inlet
from lss_uav_perception.ros.node import ALL_LATCHED, LATCHED, RigNode
from lss_uav_perception.tracking.reports import REPORTING, tracks_of
from lss_uav_perception.wire.camera import pixels_of
from lss_uav_perception.wire.markers import Markers
from lss_uav_perception.wire.messages import image_message
from lss_uav_perception.wire.mounts import Mounts
from lss_uav_perception.wire.outputs import Targets
from lss_uav_perception.wire.types import IMAGE, MARKERS, TRANSFORMS, Message, from_bytes, stamp_ns, to_bytes

FRAMES_HELD = 8  # while their tracks are on the way
MARKER_PERIOD_S = 0.1
MAX_OVERLAY_WIDTH_PX = 1280
SETTLING_S = 1.5  # in which others' transforms arrive, before any is made up


class VisualizerNode(RigNode):
    def __init__(self) -> None:
        super().__init__("visualizer", "rig.frame", *REPORTING)
        self._targets, self._markers, self._mounts = Targets(), Markers(self.rig_frame), Mounts(self.rig_frame)
        self._held: dict[Sensor, deque[Message]] = {sensor: deque(maxlen=FRAMES_HELD) for sensor in SENSORS}
        self._overlays: dict[tuple[Sensor, tuple[int, int]], Overlay] = {}
        self._lenses: dict[Sensor, Lens] = {}
        self._started_s, self._marked_s, self._transforms = monotonic(), 0.0, b""
        self.advertise("markers", MARKERS, 10)
        self.advertise("/tf_static", TRANSFORMS, LATCHED)
        for sensor in SENSORS:
            self.advertise(f"{sensor}/overlay", IMAGE, 1)
            wanted = partial(self.wanted, f"{sensor}/overlay")
            follow_images(self, sensor, partial(self._on_image, sensor), FRAMES_HELD, wanted=wanted)
        self.receive("/tf_static", TRANSFORMS, self._mounts.add, ALL_LATCHED)
        self.receive("/tf", TRANSFORMS, self._on_moving, qos_profile_sensor_data)
        self._tracking: Inlet | None = None
        self._heard = False
        self.every(0.25, self._tend)

    def _tend(self) -> None:
        """While nobody watches, one record in a while is enough to keep the transforms right."""
        watched = any(map(self.wanted, ("markers", *(f"{sensor}/overlay" for sensor in SENSORS))))
        if self._tracking is None and (watched or monotonic() % 5 < 0.25 or not self._lenses):
            self._tracking, self._heard = self.listen(Tracking, "classified", self._on_tracking), False
        elif self._tracking is not None and self._heard and not watched:
            self._tracking.close()
            self._tracking = None
        if self._lenses and monotonic() - self._started_s > SETTLING_S:
            transforms = to_bytes(self._mounts.missing(self._lenses))
            if transforms != self._transforms:
                self._transforms = transforms
                self.outlets["/tf_static"].publish(transforms)

    def _on_moving(self, message: Message) -> None:
        self._mounts.moving.update(name for t in message.transforms for name in (t.header.frame_id, t.child_frame_id))

    def _on_image(self, sensor: Sensor, kind: str, data: bytes) -> None:
        self._held[sensor].append(from_bytes(kind, data))

    def _on_tracking(self, tracking: Tracking, header: Message) -> None:
        view, tracks, self._heard = tracking.view, tracks_of(tracking, self.settings), True
        self._mounts.frames[view.sensor], self._lenses[view.sensor] = header.frame_id.lstrip("/"), view.lens
        self._targets.add(tracking, tracks, monotonic())
        if self.wanted("markers") and monotonic() - self._marked_s >= MARKER_PERIOD_S:
            self._marked_s = monotonic()
            self.send("markers", self._markers.of(self._targets.points()))
        frames = [held for held in self._held[view.sensor] if stamp_ns(held.header) == stamp_ns(header)]
        if frames and self.wanted(topic := f"{view.sensor}/overlay"):
            if (key := (view.sensor, view.size)) not in self._overlays:
                width = min(max(view.size[0], 640), MAX_OVERLAY_WIDTH_PX)
                self._overlays[key] = Overlay((width, max(round(view.size[1] * width / view.size[0]), 16)))
            self.send(topic, image_message(self._overlays[key].draw(pixels_of(frames[-1]), tracking, tracks), header))

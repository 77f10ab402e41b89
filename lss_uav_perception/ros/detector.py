"""The `visible_detector` and `infrared_detector` nodes."""

import secrets
from itertools import chain
from time import monotonic

import cv2
import numpy as np

from lss_uav_perception.detection.detector import Detector
from lss_uav_perception.records import Hints, InputError, Sensor, View
from lss_uav_perception.ros.camera_link import follow_images, follow_info
from lss_uav_perception.ros.node import RigNode
from lss_uav_perception.ros.process import PROFILE, profile_path
from lss_uav_perception.runtime.backends import choose
from lss_uav_perception.sensing.arrivals import SILENCE_S, Arrivals
from lss_uav_perception.wire.camera import IMAGE_TYPES, CameraInput
from lss_uav_perception.wire.messages import ERROR, OK, WARN, detections_message
from lss_uav_perception.wire.types import DETECTIONS, from_bytes, stamp_ns

FRAMES_QUEUED = 8  # only the newest is looked at; the others are queued so that they can be counted
RECENT_S = 5.0  # for which a loss or a bad frame is diagnosed
MIN_PLAIN_CONFIDENCE = 0.5


class DetectorNode(RigNode):
    def __init__(self, sensor: Sensor) -> None:
        super().__init__(f"{sensor}_detector", f"{sensor}.", "models", "backend", "threads", "fusion.lag_s")
        cv2.setNumThreads(self.settings.threads)
        # A restarted detector must not reuse the numbers of its scenes and tracklets.
        self._detector, self._camera = Detector(sensor, self.settings, secrets.randbits(30)), CameraInput(sensor)
        self._detector.warm_up()
        self.get_logger().info(f"running on {' because '.join(choose(self.settings.backend))}")
        self.advertise(f"{sensor}/observations")
        self.advertise(f"{sensor}/detections", DETECTIONS)
        self.listen(Hints, f"{sensor}/hints", lambda hints, _: self._detector.hints.post(hints))
        self._images = follow_images(self, sensor, self._on_image, FRAMES_QUEUED)
        follow_info(self, self._images, lambda kind, data: setattr(self._camera, "info", from_bytes(kind, data)))
        self._view: View | None = None
        self._arrivals = Arrivals(monotonic())
        self._counts = {"frames": 0, "skipped": 0, "lost_in_transport": 0}
        self._trouble = "", -np.inf
        self.diagnose(self._diagnosis)

    def retune(self) -> None:
        self._detector.settings = self.settings

    def _on_image(self, kind: str, data: bytes) -> None:
        try:
            for queued in chain([data], self._images.waiting()):
                self._arrivals.add(monotonic())
                message = from_bytes(kind, queued)
                self._arrivals.stamp(stamp_ns(message.header))
            observation = self._detector.process(self._camera.frame(message, self._images.topic, self.now_ns()))
        except InputError as error:
            self._counts["skipped"] += 1
            self._trouble = f"skipped a frame on {self._images.topic}: {error}", monotonic()
            self.get_logger().warning(self._trouble[0], throttle_duration_sec=5)
            return
        view, seen = observation.view, observation.sightings
        self.send_record(f"{view.sensor}/observations", observation, message.header)
        if self.wanted(topic := f"{view.sensor}/detections"):
            self.send(topic, detections_message(seen.take(seen.confidences >= MIN_PLAIN_CONFIDENCE), message.header))
        self._counts["frames"] += 1
        self._view = view

    def _fault(self, age_s: float) -> tuple[int, str]:
        if self._images.lost > self._counts["lost_in_transport"]:
            remedy = f"export {PROFILE}={profile_path()}"
            self._trouble = f"frames are lost in transport; before starting the camera's driver: {remedy}", monotonic()
        if monotonic() - self._trouble[1] < RECENT_S:
            return WARN, self._trouble[0]
        if age_s > SILENCE_S:
            topics = [name for name, kinds in self.get_topic_names_and_types() if set(kinds) & set(IMAGE_TYPES)]
            topics = [name for name in topics if self.count_publishers(name) and not name.endswith("/overlay")]
            text = f"no frame on {self._images.topic} for {age_s:.0f} s; image topics: {', '.join(topics) or 'none'}"
            if self._images.topic in topics:
                text += f". If its driver is sending, start that with: export {PROFILE}={profile_path()}"
            return ERROR, text
        if self._view is None:
            return WARN, "waiting for the first frame"
        if self._view.health != "ok":
            return WARN, f"the camera is {self._view.health}"
        if self._view.skipped:
            return WARN, f"max_windows reached: {self._view.skipped} places unexamined"
        return (
            (WARN, "the stamps are zero or do not advance; using arrival times")
            if self._camera.unstamped
            else (OK, "ok")
        )

    def _diagnosis(self) -> tuple[int, str, dict[str, object]]:
        age_s = self._arrivals.age_s(monotonic())
        level, text = self._fault(age_s)
        if level == ERROR or PROFILE in text:
            self.get_logger().warning(text, throttle_duration_sec=30)
        self._counts["lost_in_transport"] = self._images.lost
        values = {
            "topic": self._images.topic,
            "rate_hz": self._arrivals.rate_hz(monotonic()),
            "age_s": age_s,
            "health": self._view.health if self._view and age_s < SILENCE_S else "missing",
            "backend": self._detector.backend,
            "dropped": max(self._arrivals.sent - self._counts["frames"] - self._counts["skipped"], 0),
        }
        return level, text, values | self._counts

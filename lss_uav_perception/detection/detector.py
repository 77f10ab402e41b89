"""The detector stage: one camera's frames in, one Observation per frame out."""

from functools import cached_property

import cv2
import numpy as np

from lss_uav_perception.detection import windows
from lss_uav_perception.detection.hints import HintBox
from lss_uav_perception.detection.maps import CLASS_LOGITS, DETECTOR_STRIDE, decode
from lss_uav_perception.detection.nms import density_aware_nms, wholes
from lss_uav_perception.detection.scout import Scout
from lss_uav_perception.detection.tracklets import Tracklets
from lss_uav_perception.motion.kalman import centres_of, in_view
from lss_uav_perception.records import (
    NS_PER_S,
    WINDOW_PX,
    Array,
    Detections,
    Frame,
    Observation,
    Sensor,
    Sightings,
    View,
)
from lss_uav_perception.runtime.network import WARM_UP_BATCH
from lss_uav_perception.runtime.weights import WeightSet
from lss_uav_perception.sensing.chips import cut_chips
from lss_uav_perception.sensing.graphics import drawn
from lss_uav_perception.sensing.health import HealthWatch
from lss_uav_perception.sensing.history import History
from lss_uav_perception.sensing.lens import lens_of
from lss_uav_perception.sensing.luma import LumaScaler
from lss_uav_perception.settings import CameraSettings, Settings
from lss_uav_perception.stopwatch import Stopwatch

DETECTIONS_PER_WINDOW = 4  # on average, at most: bounds the time that suppression takes


class Detector:
    """`first_id` starts the numbering of scenes and tracklets."""

    def __init__(self, sensor: Sensor, settings: Settings, first_id: int = 0) -> None:
        self.sensor, self.settings, self.stopwatch = sensor, settings, Stopwatch()
        self._weights, self._first_id = WeightSet.open(settings), first_id
        self._scout = Scout(self._weights.network("scout", settings.threads))
        self._network = self._weights.network(sensor, settings.threads)
        self.backend = self._weights.backend
        self._tracklets = Tracklets(first_id)
        self._history = History()
        self._stamp_ns = 0
        self._jumps = np.zeros(2)
        self.restart()

    @property
    def _settings(self) -> CameraSettings:
        return self.settings.camera(self.sensor)

    @cached_property
    def _nothing(self) -> Detections:
        return self._examine(np.zeros((1, WINDOW_PX, WINDOW_PX, 3), np.uint8))[0].take(np.zeros(0, int))

    @property
    def feature_width(self) -> int:
        return int(self._nothing.features.shape[1])

    def warm_up(self, size: tuple[int, int] | None = None) -> None:
        """Prepare the networks for any number of windows, and for frames of `size`, so that no live frame waits."""
        if size:
            self.process(Frame(self.sensor, 0, np.zeros(size[::-1], np.uint8), still=True))
        self._examine(np.zeros((WARM_UP_BATCH, WINDOW_PX, WINDOW_PX, 3), np.uint8))

    def restart(self) -> None:
        """The next frame has nothing to do with the last."""
        self._scaler, self._health, self.hints = LumaScaler(), HealthWatch(self.sensor), HintBox()
        self._restart = True

    def process(self, frame: Frame) -> Observation:
        self.stopwatch.start()
        history, scene, shift = self._history, self._history.scene, self._history.shift
        if frame.still:
            self.restart()
        luma = self._scaler(frame.image)
        luma = cv2.bitwise_not(luma) if self._settings.invert else luma
        size = luma.shape[::-1]
        history.push(luma, frame.stamp_ns, self._tracklets.strong_boxes(), self._restart)
        self._restart = frame.still
        health, brightness, contrast = self._health.check(history.thumbnail, frame.stamp_ns)
        stack = history.stack()
        if history.scene != scene:
            self._scout.clear()
            self._tracklets.clear()
            self._jumps = np.zeros(2)
        expected = self._tracklets.predict(max(frame.stamp_ns - self._stamp_ns, 0) / NS_PER_S, history.shift - shift)
        self._stamp_ns = frame.stamp_ns
        self.stopwatch.lap("prepare")

        if self._health.stale:
            found, skipped = self._nothing, 0
        elif self._settings.whole_frame:
            found, skipped = self._examine(stack[None])[0], 0
        else:
            candidates = self._scout.scan(stack, frame.stamp_ns, history.shift, self._settings.scout_threshold)
            self.stopwatch.lap("scout")
            hinted = self.hints.boxes(frame.stamp_ns, history.shift + self._jumps, self.settings.fusion.lag_s)
            places = np.concatenate([expected, hinted, candidates])
            found, skipped = self._look_closely(stack, places[self._watched(places, size)])
        found = self._distinct(found, size)
        found = found.take(~drawn(luma, history.oldest(), found.boxes))
        self.stopwatch.lap("detector")

        rows, jump = self._tracklets.link(found.boxes, found.confidences, max_jump_px=size[0] / 2)
        self._jumps = self._jumps + jump
        view = View(
            sensor=self.sensor,
            stamp_ns=frame.stamp_ns,
            size=size,
            lens=lens_of(self._settings, size, frame.lens),
            still=frame.still,
            scene=self._first_id + history.scene,
            shift=tuple((history.shift + self._jumps).tolist()),
            brightness=brightness,
            contrast=contrast,
            health=health,
            skipped=skipped,
            weights_version=self._weights.version,
        )
        chips = cut_chips(luma, centres_of(found.boxes), self._tracklets.spans_px(rows))
        ids, velocities, mobilities = self._tracklets.describe(rows)
        sightings = Sightings(
            **vars(found), tracklet_ids=ids, velocities=velocities, mobilities=mobilities, chips=chips
        )
        self.stopwatch.lap("tracklets")
        return Observation(view, sightings)

    def _watched(self, boxes: Array, size: tuple[int, ...]) -> Array:
        watched = in_view(boxes, size)
        if self._settings.masks:
            masks = np.reshape(self._settings.masks, (-1, 4))
            inside = centres_of(boxes)[:, None] - masks[:, :2]
            watched &= ~((inside >= 0) & (inside <= masks[:, 2:])).all(2).any(1)
        return watched

    def _examine(self, stacks: Array) -> tuple[Detections, Array]:
        """What the network finds, and in which of the stacks."""
        maps, features = self._network(stacks)
        cells, boxes, confidences = decode(maps, DETECTOR_STRIDE, self._settings.min_confidence)
        odds = np.exp(np.clip(maps[cells][:, CLASS_LOGITS], -30, 30))
        return Detections(boxes, confidences, odds / odds.sum(1, keepdims=True), features[cells]), cells[0]

    def _look_closely(self, stack: Array, places: Array) -> tuple[Detections, int]:
        chosen, skipped = windows.cover(places, self._settings.max_windows)
        if not chosen:
            return self._nothing, 0
        found, owners = self._examine(windows.cut(stack, chosen))
        found.boxes, trusted = windows.to_frame(found.boxes, np.array(chosen)[owners])
        return found.take(trusted), skipped

    def _distinct(self, found: Detections, size: tuple[int, ...]) -> Detections:
        rows = np.flatnonzero(self._watched(found.boxes, size))
        rows = rows[np.argsort(-found.confidences[rows])[: DETECTIONS_PER_WINDOW * self._settings.max_windows]]
        rows = rows[wholes(found.boxes[rows], found.confidences[rows])]
        kept, scores = density_aware_nms(found.boxes[rows], found.confidences[rows], self._settings.min_confidence)
        found = found.take(rows[kept])
        found.confidences = scores
        return found

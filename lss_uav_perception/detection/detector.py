"""The detector stage: one camera's frames in, one Observation per frame out."""

import cv2
import numpy as np

from lss_uav_perception.detection import windows
from lss_uav_perception.detection.maps import CLASS_LOGITS, DETECTOR_STRIDE, decode
from lss_uav_perception.detection.nms import density_aware_nms
from lss_uav_perception.detection.scout import Scout
from lss_uav_perception.detection.tracklets import Tracklets
from lss_uav_perception.motion.kalman import centres_of
from lss_uav_perception.records import CHIP_PX, CLASSES, NS_PER_S, Array, Detections, Frame, Observation, Sensor
from lss_uav_perception.runtime.weights import WeightSet
from lss_uav_perception.sensing.history import History
from lss_uav_perception.sensing.luma import LumaScaler
from lss_uav_perception.settings import Settings
from lss_uav_perception.stopwatch import Stopwatch

DETECTIONS_PER_WINDOW = 4  # on average, at most: bounds the time that suppression takes


class Detector:
    def __init__(self, sensor: Sensor, settings: Settings) -> None:
        self.sensor, self.stopwatch = sensor, Stopwatch()
        self._settings, self._weights = settings.detector(sensor), WeightSet.open(settings.models)
        self._scout = Scout(self._weights.network("scout", settings.threads), self._settings.scout_threshold)
        self._network = self._weights.network(sensor, settings.threads)
        self._scaler, self._history, self._tracklets = LumaScaler(), History(), Tracklets()
        self._stamp_ns = 0
        self._jumps = np.zeros(2)
        self._restart = False

    def restart(self) -> None:
        """The next frame has nothing to do with the last."""
        self._restart = True

    def process(self, frame: Frame) -> Observation:
        self.stopwatch.start()
        history, scene, shift = self._history, self._history.scene, self._history.shift
        if restart := self._restart or frame.still:
            self._scaler = LumaScaler()
        luma = self._scaler(frame.image)
        luma = cv2.bitwise_not(luma) if self._settings.invert else luma
        size = luma.shape[::-1]
        history.push(luma, frame.stamp_ns, self._tracklets.strong_boxes(), restart)
        self._restart = frame.still
        stack = history.stack()
        if history.scene != scene:
            self._scout.clear()
            self._tracklets.clear()
            self._jumps = np.zeros(2)
        expected = self._tracklets.predict(max(frame.stamp_ns - self._stamp_ns, 0) / NS_PER_S, history.shift - shift)
        self._stamp_ns = frame.stamp_ns
        self.stopwatch.lap("prepare")

        if self._settings.whole_frame:
            found, skipped = self._examine(stack[None])[0], 0
        else:
            candidates = self._scout.scan(stack, frame.stamp_ns, history.shift)
            self.stopwatch.lap("scout")
            places = np.concatenate([expected, candidates])
            found, skipped = self._look_closely(stack, places[_in_view(places, size)])
        found = self._distinct(found, size)
        self.stopwatch.lap("detector")

        ids, jump = self._tracklets.link(found.boxes, found.confidences, max_jump_px=size[0] / 3)
        self._jumps = self._jumps + jump
        mean, deviation = cv2.meanStdDev(history.thumbnail)
        observation = Observation(
            self.sensor,
            frame.stamp_ns,
            size,
            frame.still,
            history.scene,
            tuple((history.shift + self._jumps).tolist()),
            mean.item(),
            deviation.item(),
            skipped,
            self._weights.version,
            ids,
            found,
            _chips(luma, found.boxes),
        )
        self.stopwatch.lap("tracklets")
        return observation

    def _examine(self, stacks: Array) -> tuple[Detections, Array]:
        """What the network finds, and in which of the stacks."""
        maps, features = self._network(stacks)
        cells, boxes, confidences = decode(maps, DETECTOR_STRIDE, self._settings.min_confidence)
        odds = np.exp(np.clip(maps[cells][:, CLASS_LOGITS], -30, 30))
        return Detections(boxes, confidences, odds / odds.sum(1, keepdims=True), features[cells]), cells[0]

    def _look_closely(self, stack: Array, places: Array) -> tuple[Detections, int]:
        chosen, skipped = windows.cover(places, self._settings.max_windows)
        if not chosen:
            return Detections(np.zeros((0, 4)), np.zeros(0), np.zeros((0, len(CLASSES))), np.zeros((0, 0))), 0
        found, owners = self._examine(windows.cut(stack, chosen))
        found.boxes, trusted = windows.to_frame(found.boxes, np.array(chosen)[owners])
        return found.take(trusted), skipped

    def _distinct(self, found: Detections, size: tuple[int, ...]) -> Detections:
        rows = np.flatnonzero(_in_view(found.boxes, size))
        rows = rows[np.argsort(-found.confidences[rows])[: DETECTIONS_PER_WINDOW * self._settings.max_windows]]
        kept, scores = density_aware_nms(found.boxes[rows], found.confidences[rows], self._settings.min_confidence)
        found = found.take(rows[kept])
        # Single precision is what a message carries, so that separate nodes and one process agree.
        columns = found.boxes, scores, found.class_scores, found.features
        return Detections(*(column.astype(np.float32) for column in columns))


def _in_view(boxes: Array, size: tuple[int, ...]) -> Array:
    centres = centres_of(boxes)
    return np.asarray(((centres > -2) & (centres < np.add(size, 2))).all(1))


def _chips(luma: Array, boxes: Array) -> Array:
    chips = np.empty((len(boxes), CHIP_PX, CHIP_PX), np.uint8)
    for chip, (x, y, w, h) in zip(chips, boxes.tolist(), strict=True):
        side = CHIP_PX * max(1, round(max(w, h) * 1.6 / CHIP_PX))
        chip[:] = windows.square(luma, round(x + w / 2), round(y + h / 2), side, CHIP_PX)
    return chips

"""All the stages in one process."""

import math
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

from lss_uav_perception.detection.detector import Detector
from lss_uav_perception.environment.stage import Environment
from lss_uav_perception.fusion.evidence import Rule
from lss_uav_perception.fusion.stage import Fusion
from lss_uav_perception.recognition.classifier import Classifier
from lss_uav_perception.records import (
    NS_PER_S,
    SENSORS,
    Array,
    Assessment,
    Conditions,
    Frame,
    InputError,
    Observation,
    Sensor,
    Track,
    Tracking,
)
from lss_uav_perception.settings import Settings
from lss_uav_perception.stopwatch import Stopwatch
from lss_uav_perception.tracking.reports import tracks_of
from lss_uav_perception.tracking.tracker import Tracker


class Step(NamedTuple):
    """What the stages made of one frame."""

    observation: Observation
    conditions: Conditions | None  # if this frame renewed them
    assessment: Assessment
    tracking: Tracking
    tracks: list[Track]


class Pipeline:
    """Frames in, tracks out. Give it one rig's frames in order of time, from one thread at a time."""

    def __init__(self, settings: Settings | None = None, rule: Rule | None = None) -> None:
        self.settings = settings or Settings()
        self.environment, self.fusion = Environment(self.settings), Fusion(self.settings, rule)
        self._detectors: dict[Sensor, Detector] = {}
        self._tracker, self._classifier = Tracker(self.settings), Classifier(self.settings)
        self._stopwatch = Stopwatch()
        self._second_camera = ThreadPoolExecutor(1, "detector")

    def process(
        self, time_s: float, visible: Array | None = None, infrared: Array | None = None, still: bool = False
    ) -> list[Track]:
        """The tracks in either or both images, grey or BGR. `still` marks a photograph, not a frame of video."""
        if not math.isfinite(time_s):
            raise InputError(f"a frame's time must be a number of seconds, not {time_s}")
        images = zip(SENSORS, (visible, infrared), strict=True)
        frames = [
            Frame(sensor, round(time_s * NS_PER_S), image, still) for sensor, image in images if image is not None
        ]
        if not frames:
            raise InputError("no image was given: pass visible=, infrared= or both")
        return [track for step in self.step(frames) for track in step.tracks]

    def step(self, frames: Sequence[Frame]) -> list[Step]:
        """For at most one frame from each camera. The two detectors run at the same time."""
        first, *rest = frames
        if len({frame.sensor for frame in frames}) < len(frames):
            raise InputError("one step takes at most one frame from each camera")
        pending = [self._second_camera.submit(self._detector(frame.sensor).process, frame) for frame in rest]
        try:
            observations = [self._detector(first.sensor).process(first)]
        finally:  # also after an error: a detector must be idle before its next frame
            others = [future.result() for future in pending]
        return [self.follow(observation) for observation in observations + others]

    def follow(self, observation: Observation) -> Step:
        """The stages after the detectors."""
        self._stopwatch.start()
        if conditions := self.environment.process(observation.view):
            self.fusion.post(conditions)
        assessment, all_hints = self.fusion.process(observation)
        for hints in all_hints:
            if hints.sensor in self._detectors:
                self._detectors[hints.sensor].hints.post(hints)
        self._stopwatch.lap("fusion")
        tracking = self._tracker.process(assessment)
        self._stopwatch.lap("tracker")
        tracking = self._classifier.process(tracking)
        tracks = tracks_of(tracking, self.settings)
        self._stopwatch.lap("classifier")
        return Step(observation, conditions, assessment, tracking, tracks)

    def warm_up(self, sizes: Mapping[Sensor, tuple[int, int]] | None = None) -> None:
        """Load the networks, and prepare them for frames of these widths and heights, before the first one comes."""
        for sensor in sizes or SENSORS:
            self._detector(sensor).warm_up(sizes[sensor] if sizes else None)
        self.fusion.eadw.warm_up([detector.feature_width for detector in map(self._detector, SENSORS)])
        self._classifier.warm_up()

    def restart(self) -> None:
        """Begin on unrelated video, keeping the loaded networks. Track ids go on counting."""
        for detector in self._detectors.values():
            detector.restart()
        self.environment.restart()
        self.fusion.restart()

    def _detector(self, sensor: Sensor) -> Detector:
        if sensor not in self._detectors:
            self._detectors[sensor] = Detector(sensor, self.settings)
        return self._detectors[sensor]

    def seconds_by_stage(self) -> dict[str, float]:
        """Totals so far."""
        watches = {f"{sensor} ": detector.stopwatch for sensor, detector in self._detectors.items()}
        watches[""] = self._stopwatch
        return {prefix + step: total for prefix, watch in watches.items() for step, total in watch.seconds.items()}

"""What a run saw, gathered in bounded memory for each track: the content of summary.json."""

from collections import Counter
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from lss_uav_perception.io.playback import Result
from lss_uav_perception.motion.kalman import centres_of
from lss_uav_perception.records import NS_PER_S, Array, Sensor, Track

FORMAT = 1
PATH_POINTS = 64


@dataclass
class Story:
    """One track in one camera. `path` is thinned as it grows, so it always spans the whole track."""

    first_ns: int
    size: tuple[int, int]
    last: Track
    frames: int = 0
    path: list[tuple[float, float]] = field(default_factory=list)
    path_step: int = 1
    chip: Array | None = None  # its largest view
    chip_span_px: float = 0.0

    def add(self, track: Track, result: Result) -> None:
        x, y, w, h = track.box
        centre = (x + w / 2, y + h / 2)
        if self.frames % self.path_step == 0:
            self.path.append(centre)
            if len(self.path) > PATH_POINTS:
                self.path, self.path_step = self.path[::2], 2 * self.path_step
        if not track.coasting and max(w, h) > 1.1 * self.chip_span_px:
            nearest = np.abs(centres_of(result.observation.detections.boxes) - centre).sum(1).argmin()
            self.chip, self.chip_span_px = result.observation.chips[nearest].copy(), max(w, h)
        self.last, self.frames = track, self.frames + 1

    def describe(self) -> dict[str, Any]:
        return {
            "track_id": self.last.track_id,
            "sensor": self.last.sensor,
            "label": self.last.label,
            "score": round(self.last.score, 3),
            "first_time": self.first_ns / NS_PER_S,
            "last_time": self.last.stamp_ns / NS_PER_S,
            "frames": self.frames,
        }


class Summary:
    def __init__(self) -> None:
        self.stories: dict[tuple[int, Sensor], Story] = {}
        self.cameras: dict[Sensor, dict[str, Any]] = {}
        self.weights_version = 0

    def add(self, results: list[Result]) -> None:
        for result in results:
            seen = result.observation
            self.weights_version = seen.weights_version
            camera = self.cameras.setdefault(seen.sensor, {"places_skipped": 0})
            camera["places_skipped"] += seen.skipped
            camera.update(frames=result.picture.index + 1, last_time=seen.stamp_ns / NS_PER_S, size=seen.size)
            camera.update(stills=seen.still, scenes=seen.scene + 1)
            for track in result.tracks:
                key = (track.track_id, track.sensor)
                if key not in self.stories:
                    self.stories[key] = Story(track.stamp_ns, seen.size, track)
                self.stories[key].add(track, result)

    def content(self) -> dict[str, Any]:
        return {
            "format": FORMAT,
            "weights_version": f"{self.weights_version:08x}",
            "cameras": self.cameras,
            "counts": dict(Counter(story.last.label for story in self.stories.values())),
            "tracks": [story.describe() for story in self.stories.values()],
        }

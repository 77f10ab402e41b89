"""What a run saw, gathered in bounded memory for each track: the content of summary.json."""

from collections import Counter
from dataclasses import dataclass, field
from typing import Any

from lss_uav_perception.io.playback import Result
from lss_uav_perception.records import NS_PER_S, Array, Conditions, Rapport, Sensor, Track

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

    def add(self, track: Track, chip: Array) -> None:
        x, y, w, h = track.box
        centre = (x + w / 2, y + h / 2)
        if self.frames % self.path_step == 0:
            self.path.append(centre)
            if len(self.path) > PATH_POINTS:
                self.path, self.path_step = self.path[::2], 2 * self.path_step
        if not track.coasting and max(w, h) > 1.1 * self.chip_span_px:
            self.chip, self.chip_span_px = chip.copy(), max(w, h)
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
        self.conditions: Conditions | None = None
        self.rapport = Rapport()
        self.fused_from_s: float | None = None

    def add(self, results: list[Result]) -> None:
        for result in results:
            seen = result.view
            self.weights_version = seen.weights_version
            camera = self.cameras.setdefault(seen.sensor, {"places_skipped": 0, "frames_by_health": Counter()})
            camera["frames_by_health"][seen.health] += 1
            camera["places_skipped"] += seen.skipped
            camera.update(frames=result.picture.index + 1, last_time=seen.stamp_ns / NS_PER_S, size=seen.size)
            camera.update(stills=seen.still, scenes=seen.scene + 1)
            if result.step.conditions:
                self.conditions = result.step.conditions
            if result.step.tracking.rapport.registration == "trusted" and self.fused_from_s is None:
                self.fused_from_s = seen.time_s
            self.rapport = result.step.tracking.rapport
            for track, chip in zip(result.tracks, result.step.tracking.followed.chips, strict=True):
                key = (track.track_id, track.sensor)
                if key not in self.stories:
                    self.stories[key] = Story(track.stamp_ns, seen.size, track)
                self.stories[key].add(track, chip)

    def content(self) -> dict[str, Any]:
        labels = {s.last.track_id: s.last.label for s in sorted(self.stories.values(), key=lambda s: s.last.stamp_ns)}
        return {
            "format": FORMAT,
            "weights_version": f"{self.weights_version:08x}",
            "cameras": self.cameras,
            "fusion": {"registration": self.rapport.registration, "started_time": self.fused_from_s},
            "environment": self.conditions and self.conditions.by_name(),
            "counts": dict(Counter(labels.values())),
            "tracks": [story.describe() for story in self.stories.values()],
        }

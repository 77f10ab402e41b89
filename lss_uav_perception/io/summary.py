"""What a run saw: the content of summary.json."""

from collections import Counter
from typing import Any

from lss_uav_perception.io.chronicle import Chronicle, Glance
from lss_uav_perception.io.playback import Result
from lss_uav_perception.records import Conditions, Rapport, Sensor

FORMAT = 1


class Summary:
    def __init__(self) -> None:
        self.chronicle = Chronicle()
        self.cameras: dict[Sensor, dict[str, Any]] = {}
        self.weights_version = 0
        self.conditions: Conditions | None = None
        self.rapport = Rapport()
        self.fused_from_s: float | None = None

    def add(self, results: list[Result]) -> None:
        for result in results:
            seen, self.rapport = result.view, result.step.tracking.rapport
            self.weights_version = seen.weights_version
            camera = self.cameras.setdefault(seen.sensor, {"places_skipped": 0, "frames_by_health": Counter()})
            camera["frames_by_health"][seen.health] += 1
            camera["places_skipped"] += seen.skipped
            camera.update(frames=result.picture.index + 1, last_time=seen.time_s, size=seen.size)
            camera.update(stills=seen.still, scenes=seen.scene + 1)
            self.conditions = result.step.conditions or self.conditions
            if self.rapport.registration == "trusted" and self.fused_from_s is None:
                self.fused_from_s = seen.time_s
            self.chronicle.add_frame(seen.sensor, result.recorded_s, seen.size, seen.health)
            for track, chip in zip(result.tracks, result.step.tracking.followed.chips, strict=True):
                if (story := self.chronicle.add_glance(Glance.of(track, result.recorded_s))) and not track.coasting:
                    story.add_chip(chip.copy())

    def content(self) -> dict[str, Any]:
        return {
            "format": FORMAT,
            "weights_version": f"{self.weights_version:08x}",
            "cameras": self.cameras,
            "fusion": {
                "registration": self.rapport.registration,
                "started_time": self.fused_from_s,
                "clock_skew_s": self.rapport.skew_s,
            },
            "environment": self.conditions and self.conditions.by_name(),
            "counts": dict(Counter(glance.label for glance in self.chronicle.targets())),
            "tracks": [
                {
                    "track_id": story.last.track_id,
                    "sensor": story.last.sensor,
                    "label": story.last.label,
                    "score": round(story.last.score, 3),
                    "first_time": story.first.time_s,
                    "last_time": story.last.time_s,
                    "frames": story.frames,
                }
                for story in self.chronicle.stories.values()
            ],
        }

"""tracks.csv: a row for each reported track, frame and camera."""

import csv
from pathlib import Path

from lss_uav_perception.io.playback import Result
from lss_uav_perception.records import CLASSES, EVIDENCE, NS_PER_S

ANGLES = ("azimuth", "elevation", "true_azimuth", "true_elevation")
COLUMNS = (
    *("frame", "time", "sensor", "track_id", "x", "y", "w", "h", "label", "score"),
    *(f"p_{name}" for name in CLASSES),
    *("confidence", "confirmed", "coasting", "seen_by", "decision"),
    *EVIDENCE,
    *ANGLES,
    "file",
)


class TracksCsv:
    def __init__(self, path: Path) -> None:
        self._file = path.open("w", encoding="utf-8", errors="backslashreplace", newline="")
        self._writer = csv.writer(self._file, lineterminator="\n")
        self._writer.writerow(COLUMNS)

    def add(self, results: list[Result]) -> None:
        for result in results:
            picture = result.picture
            # A leading "./" keeps a spreadsheet from taking a name such as "=1.png" for a formula.
            file = picture.file and f"./{picture.file}"
            self._writer.writerows(
                (
                    *(picture.index, f"{picture.stamp_ns / NS_PER_S:.6f}", track.sensor, track.track_id),
                    *(f"{value:.2f}" for value in track.box),
                    track.label,
                    *(f"{value:.3f}" for value in (track.score, *track.class_scores, track.confidence)),
                    *(int(track.confirmed), int(track.coasting), "+".join(track.seen_by), track.decision),
                    *(f"{getattr(track, name):.3f}" for name in EVIDENCE),
                    *("" if (angle := getattr(track, f"{name}_deg")) is None else f"{angle:.3f}" for name in ANGLES),
                    file,
                )
                for track in result.tracks
            )
        self._file.flush()

    def close(self) -> None:
        self._file.close()

"""tracks.csv: a row for each reported track, frame and camera."""

import csv
import logging
from collections.abc import Iterator, Sequence
from pathlib import Path

from lss_uav_perception.io.chronicle import Glance
from lss_uav_perception.io.playback import Result
from lss_uav_perception.records import CLASSES, COLOURS, EVIDENCE, NS_PER_S, SENSORS, InputError, Track
from lss_uav_perception.text import decimal, read_table

ANGLES = ("azimuth", "elevation", "true_azimuth", "true_elevation")
REQUIRED = ("frame", "time", "sensor", "track_id", "x", "y", "w", "h", "label", "score")
COLUMNS = (
    *REQUIRED,
    *(f"p_{name}" for name in CLASSES),
    *("confidence", "confirmed", "coasting", "seen_by", "decision"),
    *EVIDENCE,
    *ANGLES,
    "recorded",
    "file",
)

logger = logging.getLogger(__name__)


def drop_unfinished_line(path: Path) -> None:
    """What a crash left of the last line, so that the file can be added to."""
    if path.exists():
        with path.open("r+b") as file:
            start = file.seek(max(file.seek(0, 2) - 65536, 0))
            file.truncate(start + file.read().rfind(b"\n") + 1)


class TracksCsv:
    """Adds to the file if it exists."""

    def __init__(self, path: Path) -> None:
        drop_unfinished_line(path)
        self._file = path.open("a", encoding="utf-8", errors="backslashreplace", newline="")
        self._writer = csv.writer(self._file, lineterminator="\n")
        if not self._file.tell():
            self._writer.writerow(COLUMNS)

    def write(self, index: int, tracks: Sequence[Track], recorded_s: float, file: str = "") -> None:
        self._writer.writerows(
            (
                *(index, f"{track.stamp_ns / NS_PER_S:.6f}", track.sensor, track.track_id),
                *(f"{value:.2f}" for value in track.box),
                track.label,
                *(f"{value:.3f}" for value in (track.score, *track.class_scores, track.confidence)),
                *(int(track.confirmed), int(track.coasting), "+".join(track.seen_by), track.decision),
                *(f"{getattr(track, name):.3f}" for name in EVIDENCE),
                *("" if (angle := getattr(track, f"{name}_deg")) is None else f"{angle:.3f}" for name in ANGLES),
                f"{recorded_s:.3f}",
                file and f"./{file}",  # keeps a spreadsheet from taking a name such as "=1.png" for a formula
            )
            for track in tracks
        )
        self._file.flush()

    def add(self, results: list[Result]) -> None:
        for result in results:
            self.write(result.picture.index, result.tracks, result.recorded_s, result.picture.file)

    def close(self) -> None:
        self._file.close()


def read_tracks(path: Path) -> Iterator[tuple[int, Glance]]:
    """Each row's frame, and the rest of it. A last line that a crash cut short is left out."""
    for row, where in read_table(path, REQUIRED, growing=True):
        sensor = next((sensor for sensor in SENSORS if sensor == row["sensor"].lower()), None)
        if sensor is None or (label := row["label"].lower()) not in COLOURS:
            raise InputError(f"{where}: the sensor is one of {', '.join(SENSORS)}; the label, {', '.join(COLOURS)}")
        cells = *(row[name] for name in ("frame", "track_id", *"xywh", "score")), row.get("recorded") or row["time"]
        frame, identity, *box, score, time_s = (decimal(cell, where) for cell in cells)
        visible, infrared = (decimal(row.get(name) or "0", where) for name in EVIDENCE[-2:])
        weight = visible if visible and infrared else None
        yield int(frame), Glance(time_s, sensor, int(identity), tuple(box), label, score, weight)

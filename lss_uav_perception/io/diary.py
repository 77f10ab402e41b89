"""The recorder's daily files, and a Chronicle read back from them or from a run's folder.

Each day's folder has tracks.csv, and journal.jsonl with the cameras' health and the targets' chips.
"""

import base64
import json
from contextlib import ExitStack, closing, suppress
from datetime import date
from pathlib import Path

import numpy as np

from lss_uav_perception.io.chronicle import SILENCE_S, Chronicle, Glance, Story
from lss_uav_perception.io.quota import claim
from lss_uav_perception.io.report import png_text
from lss_uav_perception.io.tracks_csv import TracksCsv, drop_unfinished_line, read_tracks
from lss_uav_perception.records import SENSORS, InputError, Sensor, Track, Tracking
from lss_uav_perception.sensing.encodings import decode_file

JOURNAL = "journal.jsonl"
HEARTBEAT_S = SILENCE_S * 2 / 3


class Diary:
    def __init__(self, folder: Path) -> None:
        self._folder, self._files = folder, ExitStack()
        self.today: Path | None = None
        self._frames = dict.fromkeys(SENSORS, 0)
        self._noted: dict[Sensor, tuple[float, str]] = {}
        self._stories: dict[tuple[int, Sensor], Story] = {}

    def _turn_to(self, day: Path) -> None:
        self.close()
        claim(day)
        drop_unfinished_line(day / JOURNAL)
        self._csv = self._files.enter_context(closing(TracksCsv(day / "tracks.csv")))
        self._journal = self._files.enter_context((day / JOURNAL).open("a", buffering=1, encoding="utf-8"))
        self.today = day

    def add(self, tracking: Tracking, tracks: list[Track], now_s: float) -> None:
        """`now_s` is the time of day by this computer's clock."""
        if (day := self._folder / date.fromtimestamp(now_s).isoformat()) != self.today:
            self._turn_to(day)
        view, where = tracking.view, {"time": round(now_s, 3), "sensor": tracking.view.sensor}
        self._csv.write(self._frames[view.sensor], tracks, now_s)
        self._frames[view.sensor] += 1
        noted_s, health = self._noted.get(view.sensor, (0.0, ""))
        if health != view.health or abs(now_s - noted_s) > HEARTBEAT_S:
            self._noted[view.sensor] = now_s, view.health
            print(json.dumps(where | {"size": view.size, "health": view.health}), file=self._journal)
            self._stories = {key: s for key, s in self._stories.items() if abs(now_s - s.last.time_s) < SILENCE_S}
        for track, chip in zip(tracks, tracking.followed.chips, strict=True):
            glance = Glance.of(track, now_s)
            story = self._stories.setdefault((track.track_id, track.sensor), Story(glance, glance))
            if story.add(glance) and not track.coasting:
                print(json.dumps(where | {"track_id": track.track_id, "chip": png_text(chip)}), file=self._journal)

    def close(self) -> None:
        self.today = None
        self._files.close()


def _read_journal(path: Path, chronicle: Chronicle) -> None:
    with path.open("rb") as lines:
        for line in lines:
            with suppress(ValueError, KeyError, TypeError):  # a line that a crash cut short
                note = json.loads(line)
                if "health" in note:
                    width, height = map(int, note["size"])
                    chronicle.add_frame(note["sensor"], float(note["time"]), (width, height), note["health"])
                else:
                    chip = decode_file(np.frombuffer(base64.b64decode(note["chip"]), np.uint8))
                    chronicle.stories[note["track_id"], note["sensor"]].add_chip(chip)


def read_chronicle(folder: Path) -> Chronicle:
    """Of one run or day, or of every day in the recorder's folder."""
    files = [*folder.glob("tracks.csv")] or sorted(folder.glob("????-??-??/tracks.csv"))
    if not files:
        raise InputError(f"{folder}: holds no tracks.csv, nor a recorder's daily folders")
    chronicle = Chronicle()
    for file in files:
        for _, glance in read_tracks(file) if file.stat().st_size else ():
            chronicle.add_glance(glance)
            x, y, w, h = glance.box  # the frames are at least this large
            width, height = chronicle.sizes.get(glance.sensor, (1, 1))
            chronicle.sizes[glance.sensor] = max(width, int(x + w)), max(height, int(y + h))
        if file.with_name(JOURNAL).exists():
            _read_journal(file.with_name(JOURNAL), chronicle)
    return chronicle

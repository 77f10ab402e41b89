"""Clips decoded once into grey arrays on disk, with camera motion and tight labels, for random access."""

import hashlib
import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
from rich.progress import Progress

from lss_uav_perception.datasets.clips import Clip, Labels
from lss_uav_perception.detection.detector import Detector
from lss_uav_perception.evaluation.runner import labelled_frames
from lss_uav_perception.evaluation.workers import in_parallel
from lss_uav_perception.files import whole
from lss_uav_perception.records import NS_PER_S, Array, Frame, Sensor, Table, TableT
from lss_uav_perception.sensing.history import LAGS_S, History, aligned
from lss_uav_perception.sensing.luma import LumaScaler
from lss_uav_perception.settings import Settings
from lss_uav_perception.training.tighten import tighten

STEP_S = LAGS_S[0]  # only frames this far apart are kept
LONG_LAG_STEPS = round(LAGS_S[1] / STEP_S)
MAX_CLIP_PIXELS, STRETCH_FRAMES = 3e9, 60
LABELLED, TIGHTENED, LOOSE = range(3)  # how far a box can be trusted

LabelledFrame = tuple[Frame, Labels]


@dataclass
class Reel:
    """One cached clip."""

    group: str
    sensor: Sensor
    complete: bool
    frames: Array  # (n, H, W)
    shifts: Array  # (n, 2) of the scenery
    scenes: Array  # (n,)
    targets: Array  # (m, 7): frame, x, y, w, h, class, trust

    def targets_at(self, frame: int) -> Array:
        first, last = np.searchsorted(self.targets[:, 0], (frame, frame + 1))
        return self.targets[first:last]

    def neighbour(self, frame: int, steps: int) -> int:
        """The frame `steps` earlier, or as near to it as the scene reaches."""
        other = min(max(frame - steps, 0), len(self.frames) - 1)
        while self.scenes[other] != self.scenes[frame]:
            other += 1 if steps > 0 else -1
        return other

    def stack(self, frame: int) -> Array:
        """What the detector would see at this frame."""
        now = self.frames[frame]
        earlier = [self.neighbour(frame, steps) for steps in (1, LONG_LAG_STEPS)]
        return np.dstack([now, *(aligned(self.frames[i], now, self.shifts[frame] - self.shifts[i]) for i in earlier)])


class Footage(NamedTuple):
    """What a Reel is recorded from."""

    key: str
    group: str
    sensor: Sensor
    complete: bool
    source: Callable[[], Iterable[LabelledFrame]]
    loose: bool = False


def _save(path: Path, arrays: Mapping[str, Any]) -> None:
    with whole(path) as unfinished, unfinished.open("wb") as file:
        np.savez(file, **arrays)


def _record(path: Path, footage: Footage) -> None:
    history, scaler, loose = History(), LumaScaler(), footage.loose
    frames: list[Array] = []
    shifts, scenes, targets, due_ns = [], [], [], -np.inf
    for frame, labels in footage.source():
        luma, stamp_ns = scaler(frame.image), frame.stamp_ns
        history.push(luma, stamp_ns, labels.boxes)
        if stamp_ns < due_ns or (frames and luma.shape != frames[0].shape):
            continue
        due_ns = stamp_ns + 0.9 * STEP_S * NS_PER_S
        for box, label in zip(labels.boxes, labels.classes, strict=True):
            outline = tighten(luma, box) if loose else None
            trust = TIGHTENED if outline else LOOSE if loose else LABELLED
            targets.append((len(frames), *(outline.box if outline else box), label, trust))
        frames.append(luma)
        shifts.append(history.shift)
        scenes.append(history.scene)
    np.save(path.with_suffix(".npy"), frames)
    _save(path, {"shifts": shifts, "scenes": scenes, "targets": np.reshape(targets, (-1, 7))})


def _filled(
    folder: Path, store: Callable[[Path, Any], None], recipes: Mapping[str, Any], progress: Progress, doing: str
) -> list[Path]:
    """A file for each key. Those that the folder lacks are stored, on as many cores as torch may use."""
    folder.mkdir(parents=True, exist_ok=True)
    paths = {folder / f"{hashlib.sha256(key.encode()).hexdigest()[:24]}.npz": one for key, one in recipes.items()}
    missing = [(path, one) for path, one in paths.items() if not path.exists()]
    for _ in progress.track(in_parallel(store, missing, torch.get_num_threads()), len(missing), description=doing):
        pass
    return list(paths)


def on_cpu(models: Path) -> Settings:
    """For work with a process to each core, which would fill a GPU's memory."""
    return Settings(models=str(models), backend="cpu")


detector_for = cache(Detector)  # one for each process, since loading it takes longer than a clip does


def _store(path: Path, make: Callable[[], Table | None]) -> None:
    table = make()
    _save(path, vars(table) if table else {})


def cached_tables(
    folder: Path, makers: Mapping[str, Callable[[], TableT | None]], kind: type[TableT], progress: Progress, doing: str
) -> Iterator[TableT | None]:
    """What each maker gives, unless the folder already has its key."""
    for path in _filled(folder, _store, makers, progress, doing):
        with np.load(path) as saved:
            yield kind(**saved) if saved.files else None


def cached_reels(folder: Path, footage: Sequence[Footage], progress: Progress) -> Iterator[Reel]:
    by_key = {one.key: one for one in footage}
    for one, path in zip(by_key.values(), _filled(folder, _record, by_key, progress, "Reading clips"), strict=True):
        with np.load(path) as saved:
            shifts, scenes, targets = saved["shifts"], saved["scenes"], saved["targets"]
        # Every mapping holds a file open, and sets of stills have thousands.
        frames = np.load(path.with_suffix(".npy"), mmap_mode="r" if len(scenes) > 30 else None)
        yield Reel(one.group, one.sensor, one.complete, np.asarray(frames), shifts, scenes, targets)


def clip_key(clip: Clip) -> str:
    labels = clip.read_labels()
    content = hashlib.sha256(np.column_stack([labels.frames, labels.boxes, labels.classes]).tobytes()).hexdigest()
    return f"{clip.path} {clip.path.stat().st_mtime_ns} {content}"


def excerpts(clip: Clip) -> Iterator[LabelledFrame]:
    """All of a short clip. Of a long one, evenly spread stretches, each a scene of its own."""
    count = clip.open().count or 0
    for index, (frame, labels) in enumerate(labelled_frames(clip)):
        pixels = frame.image.shape[0] * frame.image.shape[1]
        stretch, every = index // STRETCH_FRAMES, math.ceil(max(count, index + 1) * pixels / MAX_CLIP_PIXELS)
        if stretch % every == 0:
            yield replace(frame, stamp_ns=frame.stamp_ns + (every > 1) * stretch * 10 * NS_PER_S), labels


def footage_of(clip: Clip) -> Footage:
    return Footage(clip_key(clip), clip.group, clip.sensor, clip.complete, partial(excerpts, clip), clip.loose)

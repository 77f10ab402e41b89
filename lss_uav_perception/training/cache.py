"""Clips decoded once into grey arrays on disk, with camera motion and tight labels, for random access."""

import hashlib
import math
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import Any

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


def _save(path: Path, arrays: Mapping[str, Any]) -> None:
    with whole(path) as partial, partial.open("wb") as file:
        np.savez(file, **arrays)


def _record(stem: Path, source: Iterable[LabelledFrame], loose: bool) -> None:
    history, scaler = History(), LumaScaler()
    frames: list[Array] = []
    shifts, scenes, targets, due_ns = [], [], [], -np.inf
    for frame, labels in source:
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
    np.save(stem.with_suffix(".npy"), frames)
    _save(stem.with_suffix(".npz"), {"shifts": shifts, "scenes": scenes, "targets": np.reshape(targets, (-1, 7))})


def _stem(folder: Path, key: str) -> Path:
    folder.mkdir(parents=True, exist_ok=True)
    return folder / hashlib.sha256(key.encode()).hexdigest()[:24]


detector_for = cache(Detector)  # one for each process, since loading it takes longer than a clip does


def _store(path: Path, make: Callable[[], Table | None]) -> None:
    table = make()
    _save(path, vars(table) if table else {})


def cached_tables(
    folder: Path, makers: Mapping[str, Callable[[], TableT | None]], kind: type[TableT], progress: Progress, doing: str
) -> Iterator[TableT | None]:
    """What each maker gives, unless the folder already has its key. They run on as many cores as torch may use."""
    paths = {_stem(folder, key).with_suffix(".npz"): make for key, make in makers.items()}
    missing = [(path, make) for path, make in paths.items() if not path.exists()]
    for _ in progress.track(in_parallel(_store, missing, torch.get_num_threads()), len(missing), description=doing):
        pass
    for path in paths:
        with np.load(path) as saved:
            yield kind(**saved) if saved.files else None


def cached(
    folder: Path, key: str, source: Callable[[], Iterable[LabelledFrame]], loose: bool = False
) -> tuple[Array, Array, Array, Array]:
    """The arrays of a Reel, recorded from `source` unless the folder already has this `key`."""
    stem = _stem(folder, key)
    if not stem.with_suffix(".npz").exists():
        _record(stem, source(), loose)
    with np.load(stem.with_suffix(".npz")) as saved:
        shifts, scenes, targets = saved["shifts"], saved["scenes"], saved["targets"]
    # Every mapping holds a file open, and sets of stills have thousands.
    frames = np.load(stem.with_suffix(".npy"), mmap_mode="r" if len(scenes) > 30 else None)
    return np.asarray(frames), shifts, scenes, targets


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


def reel_of(clip: Clip, folder: Path) -> Reel:
    return Reel(
        clip.group,
        clip.sensor,
        clip.complete,
        *cached(folder, clip_key(clip), lambda: excerpts(clip), clip.loose),
    )

"""What CSAFF learns from: the tracks that the product itself makes of real clips and simulated scenes."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np
from rich.progress import Progress

from lss_uav_perception.datasets.clips import Clip, Labels
from lss_uav_perception.detection.detector import Detector
from lss_uav_perception.evaluation.hits import hit_rows
from lss_uav_perception.fusion.stage import Fusion
from lss_uav_perception.motion.kalman import centres_of
from lss_uav_perception.records import CLUTTER, SENSORS, Array, Condition, Frame, Sensor, Table
from lss_uav_perception.runtime.weights import WeightSet
from lss_uav_perception.sensing.chips import cut_chips
from lss_uav_perception.sensing.luma import LumaScaler
from lss_uav_perception.settings import Settings
from lss_uav_perception.simulation.actors import Cast
from lss_uav_perception.simulation.scene import Scene, Script
from lss_uav_perception.tracking.tracker import Tracker
from lss_uav_perception.training.cache import cached_tables, clip_key, detector_for, excerpts, on_cpu

UNLABELLED = -1  # in place of a class
CREDULITY = 15.0  # on the detector's odds. It knows its own training clips too well to track their clutter unaided.
MIN_ROWS = 4
_CONDITIONS: tuple[Condition, ...] = ("day", "day", "dusk", "day", "rain", "day", "day")


@dataclass
class Glimpses(Table):
    """One row for each track and frame in which it was seen, in order of track and then of time."""

    tracks: Array
    times_s: Array
    centres: Array  # against the scenery
    sizes: Array
    chips: Array
    besides: Array  # a chip of the background next to the target, which moves along with it
    classes: Array  # index into CLASSES, CLUTTER or UNLABELLED
    actors: Array  # the id of the label that it hits


@dataclass
class Film:
    group: str  # a set of real clips, or a simulated band
    simulated: bool
    glimpses: Glimpses

    def tracks(self) -> list[slice]:
        edges = np.flatnonzero(np.diff(self.glimpses.tracks, prepend=-1, append=-1)).tolist()
        return [rows for rows in map(slice, edges, edges[1:]) if rows.stop - rows.start >= MIN_ROWS]


def harvest(
    detector: Detector, frames: Iterable[tuple[Frame, Labels]], simulated: bool, drone_free: bool = False
) -> Glimpses | None:
    fusion, tracker, scaler, parts = Fusion(detector.settings), Tracker(detector.settings), LumaScaler(), []
    detector.restart()
    for frame, truth in frames:
        luma = scaler(frame.image)
        observation = detector.process(replace(frame, image=luma))
        odds = CREDULITY * observation.sightings.confidences
        observation.sightings.confidences = odds / (odds + 1 - observation.sightings.confidences)
        followed = tracker.process(fusion.process(observation)[0]).followed
        seen = followed.take(followed.seen.any(1))
        centres, spans = centres_of(seen.boxes), seen.boxes[:, 2:].max(1)
        classes, actors = np.full((2, len(seen)), UNLABELLED)
        labels, hits = hit_rows(truth.boxes, seen.boxes)
        classes[hits], actors[hits] = truth.classes[labels], truth.ids[labels]
        if drone_free:  # whichever of the other classes the detector favours
            classes = 1 + seen.class_scores[:, 1:].argmax(1)
        aside = np.outer(1.5 * spans + 10, (1, 0)) * np.where(centres[:, :1] < luma.shape[1] / 2, 1, -1)
        where = np.full(len(seen), observation.view.time_s), centres - observation.view.shift, seen.boxes[:, 2:]
        parts.append(
            Glimpses(seen.track_ids, *where, seen.chips, cut_chips(luma, centres + aside, spans), classes, actors)
        )
    glimpses = Glimpses.concatenate(parts)
    glimpses = glimpses.take(np.argsort(glimpses.tracks, kind="stable"))
    for rows in Film("", simulated, glimpses).tracks():
        # Real sets leave birds and insects unlabelled, so only what also stays put is known to be clutter.
        fixed = np.ptp(glimpses.centres[rows], axis=0).max() < 4 + 0.5 * glimpses.sizes[rows].mean()
        if (drone_free or (glimpses.classes[rows] == UNLABELLED).all()) and (
            simulated or (fixed and rows.stop - rows.start > 10)
        ):
            glimpses.classes[rows] = CLUTTER
    return glimpses if len(glimpses) else None


def _of_clip(settings: Settings, clip: Clip) -> Glimpses | None:
    return harvest(detector_for(clip.sensor, settings), excerpts(clip), False, clip.drone_free)


def of_script(settings: Settings, script: Script, sensor: Sensor) -> Glimpses | None:
    return harvest(detector_for(sensor, settings), Scene(script).film(sensor), True)


def training_script(index: int) -> Script:
    cast = Cast(5, 4, 4, 3, (3.5, 40), passing_birds=3, flocks=2)
    size, fps = (560, 448), (30, 25, 15)[index % 3]
    return Script(
        300_000 + index, 4.0, _CONDITIONS[index % len(_CONDITIONS)], cast, index % 5 == 0, size, size, fps, fps
    )


def gather_films(
    models: Path, clips: Sequence[Clip], scripts: Sequence[Script], cache: Path, progress: Progress
) -> list[Film]:
    """The scripts are filmed in each band by turns."""
    settings, clips = on_cpu(models), [clip for clip in clips if clip.is_video]
    key, bands = f"glimpses {WeightSet.open(settings).detectors_version}", [SENSORS[s.seed % 2] for s in scripts]
    makers = {f"{key} {clip_key(clip)}": partial(_of_clip, settings, clip) for clip in clips}
    makers |= {f"{key} {s}": partial(of_script, settings, s, band) for s, band in zip(scripts, bands, strict=True)}
    sources = [(clip.group, False) for clip in clips] + [(f"simulated {band}", True) for band in bands]
    tables = cached_tables(cache, makers, Glimpses, progress, "Tracking, to collect tracks")
    return [Film(*source, table) for source, table in zip(sources, tables, strict=True) if table]

"""What EADW learns from: the detectors' real outputs for targets and for clutter, in every condition."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import islice
from pathlib import Path

import numpy as np
from numpy.random import Generator
from rich.progress import Progress

from lss_uav_perception.datasets.clips import Clip, Labels
from lss_uav_perception.detection.detector import Detector
from lss_uav_perception.environment.stage import estimate
from lss_uav_perception.evaluation.hits import can_hit
from lss_uav_perception.fusion.eadw import Looks, context
from lss_uav_perception.fusion.evidence import calibrated
from lss_uav_perception.fusion.stage import picked
from lss_uav_perception.pipeline import Pipeline
from lss_uav_perception.records import (
    CLASSES,
    CLUTTER,
    SENSORS,
    Array,
    Condition,
    Conditions,
    Frame,
    Observation,
    Sensor,
)
from lss_uav_perception.runtime.weights import WeightSet
from lss_uav_perception.sensing.luma import LumaScaler
from lss_uav_perception.settings import Settings
from lss_uav_perception.simulation.actors import Cast
from lss_uav_perception.simulation.degrading import Degrader
from lss_uav_perception.simulation.scene import Scene, Script
from lss_uav_perception.simulation.scenery import WEATHER, instrument_readings
from lss_uav_perception.training.cache import cached_tables, detector_for, on_cpu

EXCERPT_FRAMES = 45
PSEUDO_PAIRS = 600  # from each pair of excerpts


@dataclass
class Examples(Looks):
    classes: Array  # (n,) or CLUTTER
    votes: Array  # (n, 2, 3) each camera's, zero where it is unknown
    conditions: Array  # (n,) index into WEATHER


def classes_of(boxes: Array, truth: Labels) -> Array:
    """The class of the target that each box hits, or CLUTTER."""
    hits = np.vstack([can_hit(truth.boxes, boxes), np.ones(len(boxes), bool)])
    return np.append(truth.classes, CLUTTER)[hits.argmax(0)]


def training_script(index: int) -> Script:
    conditions, cast = list(WEATHER), Cast(3, 0, 3, 1, (4, 50))
    return Script(
        200_000 + index, 2.0, conditions[index % len(conditions)], cast, index % 5 == 0, (800, 512), (480, 384), 15, 15
    )


def _simulated(settings: Settings, index: int) -> Examples | None:
    scene = Scene(training_script(index))
    pipeline, parts = (
        Pipeline(settings.changed(scene.rig(instruments=index % 12 < 6) | {"classifier.enabled": False})),
        [],
    )
    for frame, truth in scene.moments():
        pipeline.step([frame])
        if pipeline.fusion.newest is not None:
            looks, boxes, both_votes = pipeline.fusion.newest
            condition = np.full(len(looks), list(WEATHER).index(scene.script.condition))
            parts.append(
                Examples(**vars(looks), classes=classes_of(boxes, truth), votes=both_votes, conditions=condition)
            )
    return Examples.concatenate(parts) if parts else None


def _excerpt(
    rng: Generator, detector: Detector, clip: Clip, condition: Condition
) -> Iterator[tuple[Observation, Labels]]:
    labels, degrade, scaler = clip.read_labels(), Degrader(rng, condition, clip.sensor), LumaScaler()
    source = clip.open()
    first = int(rng.integers(max(min(source.count or 0, 200) - EXCERPT_FRAMES, 1)))
    detector.restart()
    for picture in islice(source.read(), first, first + EXCERPT_FRAMES):
        frame = Frame(clip.sensor, picture.stamp_ns, degrade(scaler(picture.image)))
        yield detector.process(frame), labels.take(labels.frames == picture.index)


def _side(rng: Generator, frames: list[tuple[Observation, Labels]], flying: Array, absent: Array) -> tuple[Array, ...]:
    """One camera's half of each pseudo-pair: a target, seen or missed, or else clutter or nothing."""
    seen = type(frames[0][0].sightings).concatenate([observation.sightings for observation, _ in frames])
    classes = np.concatenate([classes_of(observation.sightings.boxes, truth) for observation, truth in frames])
    misses = max(sum(len(truth) for _, truth in frames) - (classes != CLUTTER).sum(), 0)
    targets, clutter = (
        np.append(np.flatnonzero(classes != CLUTTER), [-1] * (misses + 1)),
        np.flatnonzero(classes == CLUTTER),
    )
    rows = np.where(flying, rng.choice(targets, len(flying)), rng.choice(np.append(clutter, -1), len(flying)))
    rows[absent] = -1
    return picked(calibrated(seen, frames[0][0].view), rows), rows >= 0, picked(seen.features, rows)


def _degraded(settings: Settings, clips: dict[Sensor, list[Clip]], index: int) -> Examples | None:
    """Real pairs are scarce, so two unrelated clips stand in for one: targets are paired with targets at random."""
    rng, condition = np.random.default_rng([1, index]), list(WEATHER)[index % len(WEATHER)]
    films = [
        list(_excerpt(rng, detector_for(s, settings), clips[s][rng.integers(len(clips[s]))], condition))
        for s in SENSORS
    ]
    flying, lone = rng.random(PSEUDO_PAIRS) < 0.5, rng.choice(3, PSEUDO_PAIRS, p=(0.45, 0.45, 0.1))
    sides = [_side(rng, film, flying, ~flying & (lone == camera)) for camera, film in enumerate(films)]
    visible, infrared = (film[-1][0].view for film in films)
    values = instrument_readings(rng, condition) if index % 12 < 6 else estimate(visible, None)
    healthy = [view.health == "ok" for view in (visible, infrared)]
    examples = Examples(
        np.column_stack([side[0] for side in sides]),
        np.column_stack([side[1] for side in sides]),
        np.tile(healthy, (PSEUDO_PAIRS, 1)),
        sides[0][2],
        sides[1][2],
        np.tile(context(Conditions(0, **values, estimated=()), visible, infrared), (PSEUDO_PAIRS, 1)),
        np.where(flying, 0, CLUTTER),
        np.zeros((PSEUDO_PAIRS, 2, len(CLASSES))),
        np.full(PSEUDO_PAIRS, index % len(WEATHER)),
    )
    return examples.take(examples.seen.any(1))


def gather_examples(models: Path, clips: Sequence[Clip], scenes: int, cache: Path, progress: Progress) -> Examples:
    """From `scenes` simulated pairs, and as many of degraded real clips if there are some of each band."""
    settings = on_cpu(models)
    key = f"eadw {WeightSet.open(settings).detectors_version}"
    makers = {f"{key} {training_script(index)}": partial(_simulated, settings, index) for index in range(scenes)}
    usable = [clip for clip in clips if clip.complete and clip.is_video]
    by_band = {sensor: [clip for clip in usable if clip.sensor == sensor] for sensor in SENSORS}
    if all(by_band.values()):
        names = [clip.name for clip in usable]
        makers |= {f"{key} {names} {index}": partial(_degraded, settings, by_band, index) for index in range(scenes)}
    parts = cached_tables(cache, makers, Examples, progress, "Running the detectors on pairs")
    return Examples.concatenate([part for part in parts if part])

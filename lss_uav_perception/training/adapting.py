"""Fine-tunes a set of weights for one site, from that site's own video and the simulator."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import torch

from lss_uav_perception.datasets.clips import Clip
from lss_uav_perception.evaluation.measures import Tally, tally
from lss_uav_perception.evaluation.runner import pipeline_for, track_clips
from lss_uav_perception.evaluation.scenes import track_frames
from lss_uav_perception.evaluation.workers import in_parallel
from lss_uav_perception.networks import zoo
from lss_uav_perception.networks.csaff import Csaff
from lss_uav_perception.records import NETWORKS, SENSORS, InputError, NetworkName, Sensor
from lss_uav_perception.settings import Settings
from lss_uav_perception.simulation.actors import Cast
from lss_uav_perception.simulation.scene import Scene, Script
from lss_uav_perception.training.cache import on_cpu
from lss_uav_perception.training.course import Course
from lss_uav_perception.training.csaff import train_csaff
from lss_uav_perception.training.export import detectors_in, export_set, source_of
from lss_uav_perception.training.lessons import Lessons
from lss_uav_perception.training.trainer import Recipe

RATE, BATCH = 6e-4, 64
CSAFF_STEPS, CSAFF_RATE = 1 / 6, 2 / 3  # of a detector's
MAX_RECALL_LOSS = 0.03


def _blend(name: NetworkName, start: Path, tuned: Path, out: Path, strength: float) -> None:
    """What is left of the old weights keeps what other sites taught."""
    (old, _), (network, preset) = (zoo.load(name, source_of(name, folder)) for folder in (start, tuned))
    zoo.blend(network, old, strength)
    zoo.save(network, preset, out / f"{name}.safetensors")


def _mend_csaff(course: Course, recipe: Recipe, start: Path) -> None:
    network, preset = zoo.load("csaff", source_of("csaff", start))
    assert isinstance(network, Csaff)
    lessons = course.fed(Lessons(network, course.films()).batch, recipe)
    train_csaff(network, lessons, recipe, course.device, course.progress)
    zoo.save(network, preset, course.out / "csaff.safetensors")


def _trial(settings: Settings, sensor: Sensor, seed: int) -> Tally:
    scene = Scene(Script(400_000 + seed, 2.0, "day", Cast(8, 0, 2, 0, (8, 36)), False, (640, 512), (640, 512), 20, 20))
    return tally(track_frames(pipeline_for(settings), scene.film(sensor))[sensor])


def _recalls(models: Path, clips: Sequence[Clip], scenes: int) -> Iterator[tuple[str, float]]:
    """The share of drones that are found and called drones."""
    settings, jobs = on_cpu(models), torch.get_num_threads()
    trials = [(settings, sensor, seed) for sensor in SENSORS for seed in range(scenes)]
    labelled = [clip for clip in clips if not clip.drone_free]
    for name, tallies in (
        ("new simulated scenes", list(in_parallel(_trial, trials, jobs))),
        ("your labelled clips", list(map(tally, track_clips(settings, labelled, jobs)))),
    ):
        if drones := sum(one.counts["drone_labels"] for one in tallies):
            yield name, sum(one.counts["drone_hits"] for one in tallies) / drones


def adapt(
    course: Course, start: Path, out: Path, steps: int, rate: float, strength: float, tune_detectors: bool
) -> Iterator[str]:
    """`course.out` is for the work. Yields a line about each check; `out` gets the set only if all pass."""

    def recipe(name: NetworkName) -> Recipe:
        return Recipe(
            name, steps=steps, batch=BATCH, rate=rate, start=str(source_of(name, start)), frozen_statistics=True
        )

    sensors, blended = [s for s in SENSORS if any(clip.sensor == s for clip in course.clips)], course.out / "blended"
    sensors *= tune_detectors
    course.run([recipe(sensor) for sensor in sensors], start)
    replace(course, out=blended).borrow(start, NETWORKS)
    for sensor in sensors:
        _blend(sensor, start, course.out, blended, strength)
    if (eadw := blended / "eadw.safetensors").exists():  # the features move too little to need a new one
        zoo.save(*zoo.load("eadw", eadw), eadw, detectors=detectors_in(blended))
    detectors = replace(course, out=blended).detectors() if sensors else start
    brief = replace(recipe("csaff"), steps=math.ceil(CSAFF_STEPS * steps), rate=CSAFF_RATE * rate)
    _mend_csaff(replace(course, exported=detectors), brief, start)
    _blend("csaff", start, course.out, blended, strength)
    list(export_set(blended, course.out / "set", True, done=detectors))
    before, after = (
        dict(_recalls(folder, course.clips, course.scenes // 6 + 1)) for folder in (start, course.out / "set")
    )
    for name, recall in after.items():
        line = f"drone recall on {name}: {before[name]:.3f} before, {recall:.3f} after"
        if recall < before[name] - MAX_RECALL_LOSS:
            raise InputError(f"the new weights are refused: {line}. Is there an unlabelled drone in the video?")
        yield line
    for file in (course.out / "set").iterdir():
        file.replace(out / file.name)

"""The EADW paper's Tables 1-4, on simulated pairs that nothing was trained or tuned on."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import torch
from matplotlib.figure import Figure
from sklearn.calibration import calibration_curve
from torch.utils.flop_counter import FlopCounterMode

from lss_uav_perception.evaluation.measures import Tally, pooled, tally
from lss_uav_perception.evaluation.scenes import outcomes_of
from lss_uav_perception.evaluation.workers import in_parallel
from lss_uav_perception.experiments.rules import FULL, rules
from lss_uav_perception.experiments.tables import table
from lss_uav_perception.fusion.eadw import CONTEXT, Eadw
from lss_uav_perception.networks import zoo
from lss_uav_perception.networks.eadw import EadwNetwork
from lss_uav_perception.pipeline import Pipeline
from lss_uav_perception.records import CLUTTER, SENSORS, WINDOW_PX, Array, Condition, Preset
from lss_uav_perception.runtime.weights import WeightSet
from lss_uav_perception.settings import Settings
from lss_uav_perception.simulation.actors import Cast
from lss_uav_perception.simulation.scene import Scene, Script
from lss_uav_perception.simulation.scenery import WEATHER
from lss_uav_perception.training.course import Course
from lss_uav_perception.training.eadw import train_eadw, weigher
from lss_uav_perception.training.examples import classes_of

PRESETS: tuple[Preset, ...] = ("edge", "paper")


@dataclass
class Trial:
    """One scene, under every rule."""

    condition: Condition
    readings: dict[str, float]
    tallies: dict[str, list[Tally]] = field(default_factory=dict)
    verdicts: Array = field(default_factory=lambda: np.zeros((0, 6)))  # EVIDENCE, and whether a target is there


def trial(settings: Settings, average: EadwNetwork, seed: int, condition: Condition) -> Trial:
    """The other rules replay the detections of the shipped rule, so all of them have the benefit of its hints."""
    scene = Scene(
        Script(seed, 4.0, condition, Cast(3, 0, 3, 1, (6, 40)), seed % 4 == 0, (800, 512), (480, 384), 25, 20)
    )
    settings, result = settings.changed(scene.rig()), Trial(condition, scene.readings)
    frames, truths = zip(*scene.moments(), strict=True)
    pipeline, apart = Pipeline(settings), Pipeline(settings.changed({"fusion.enabled": False}))
    steps, verdicts = [], [result.verdicts]
    for frame, truth in zip(frames, truths, strict=True):
        steps += pipeline.step([frame])
        judged = steps[-1].assessment.verdicts
        verdicts.append(np.column_stack([judged.evidence, classes_of(judged.boxes, truth) != CLUTTER]))
    result.verdicts = np.concatenate(verdicts)
    for sensor, outcome in outcomes_of([apart.step([frame])[0] for frame in frames], truths).items():
        result.tallies[f"{sensor} alone"] = [tally(outcome)]
    for name, rule in rules(Eadw(WeightSet.open(settings)), weigher(average)).items():
        replay = Pipeline(settings, rule)
        replayed = steps if name == FULL else [replay.follow(step.observation) for step in steps]
        result.tallies[name] = list(map(tally, outcomes_of(replayed, truths).values()))
    return result


def _tables(trials: list[Trial]) -> Iterator[str]:
    scores: dict[str, dict[str, dict[str, float]]] = defaultdict(dict)
    for name in trials[0].tallies:
        for condition in (*WEATHER, "all"):
            scores[name][condition] = pooled(
                [t for x in trials if condition in (x.condition, "all") for t in x.tallies[name]]
            )
    for title, measure in (("Errors, 1 − drone F1", "drone_f1"), ("Errors, 1 − found F1", "found_f1")):
        rows = [(name, *(1.0 - (s[measure] or 0) for s in by.values())) for name, by in scores.items()]
        yield table(f"{title} (simulated)", ("", *WEATHER, "all"), rows)
    measures = ("precision", "recall", "accuracy")
    yield table(
        "All conditions (simulated)", ("", *measures), [(n, *map(by["all"].get, measures)) for n, by in scores.items()]
    )


def _cost() -> str:
    rows = []
    for preset in PRESETS:
        networks = {sensor: zoo.build(sensor, preset).eval() for sensor in SENSORS}
        window, widths = torch.zeros(1, WINDOW_PX, WINDOW_PX, 3), list[int]()
        for name, network in [*networks.items(), ("eadw", None)]:
            inputs = window if network else torch.zeros(1, CONTEXT + 4 + sum(widths))
            network = network or EadwNetwork(preset, tuple(widths))
            with torch.no_grad(), FlopCounterMode(display=False) as counter:
                widths.append(network(inputs)[-1].shape[-1])
            rows.append(
                (f"{name}, {preset}", sum(p.numel() for p in network.parameters()), counter.get_total_flops() / 1e6)
            )
    return table("Size and cost", ("", "weights", "MFLOP for one target"), rows)


def _plot(trials: list[Trial], out: Path) -> None:
    figure = Figure(figsize=(13, 4), layout="constrained")
    panels = figure.subplots(1, 3, sharey=True)
    for axes, name in zip(panels, ("illuminance_lux", "visibility_m", "temperature_c"), strict=True):
        for condition in WEATHER:
            own = [x for x in trials if x.condition == condition and x.verdicts[:, 5].any()]
            weights = [x.verdicts[x.verdicts[:, 5] > 0, 3].mean() for x in own]
            axes.scatter([x.readings[name] for x in own], weights, label=condition)
        axes.set(xlabel=name, xscale="linear" if name == "temperature_c" else "log", ylim=(-0.03, 1.03))
    panels[0].set(ylabel="visible weight, mean over targets")
    panels[0].legend(title="simulated")
    figure.savefig(out / "weights.png")
    figure, verdicts = Figure(figsize=(5, 5), layout="constrained"), np.concatenate([x.verdicts for x in trials])
    axes = figure.subplots()
    for column, name in enumerate(("belief", "plausibility")):
        axes.plot(*calibration_curve(verdicts[:, 5], verdicts[:, column].clip(0, 1), n_bins=10)[::-1], "o-", label=name)
    axes.plot((0, 1), (0, 1), "k:")
    axes.set(xlabel="stated", ylabel="share that are targets", title="Calibration (simulated)")
    axes.legend()
    figure.savefig(out / "calibration.png")


def run(course: Course, settings: Settings, scenes: int, first_seed: int) -> str:
    """`scenes` in each condition. Writes the plots, and returns the tables."""
    average = train_eadw(course.examples(), "edge", 0, adaptive=False)
    conditions = enumerate(list(WEATHER) * scenes, first_seed)
    work = [(settings, average, seed + seed // len(WEATHER), condition) for seed, condition in conditions]
    trials = list(
        course.progress.track(in_parallel(trial, work, torch.get_num_threads()), len(work), description="Scenes")
    )
    _plot(trials, course.out)
    return "".join([*_tables(trials), _cost()])

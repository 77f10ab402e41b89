"""Everything that training draws on: real reels, simulated backgrounds, and props to paste."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
from rich.progress import Progress

from lss_uav_perception.datasets.clips import Clip
from lss_uav_perception.records import SENSORS, Array, Sensor
from lss_uav_perception.simulation.actors import Cast
from lss_uav_perception.simulation.scene import Scene, Script
from lss_uav_perception.simulation.scenery import WEATHER
from lss_uav_perception.training import props
from lss_uav_perception.training.cache import STEP_S, Footage, LabelledFrame, Reel, cached_reels, footage_of

PROPS_PER_SCENE = 30


@dataclass
class Corpus:
    reels: list[Reel]
    models: list[props.Model]
    cutouts: list[props.Cutout]
    clutter: list[props.Clutter]


def balanced(groups: Sequence[object], sizes: Sequence[float], power: float) -> Array:
    """Weights within which a group's share grows only as its total size to the `power`."""
    totals: Counter[object] = Counter()
    for group, size in zip(groups, sizes, strict=True):
        totals[group] += size  # type: ignore[assignment]
    return np.array([size * totals[group] ** (power - 1) for group, size in zip(groups, sizes, strict=True)])


def labelled_rows(reels: Sequence[Reel]) -> tuple[Array, Array]:
    """(reel, row) of every labelled target, and weights that even out sets and classes."""
    rows = [(index, row) for index, reel in enumerate(reels) for row in range(len(reel.targets))]
    groups = [(reels[index].group, reels[index].targets[row, 5]) for index, row in rows]
    return np.array(rows, int).reshape(-1, 2), balanced(groups, [1] * len(rows), 0.35)


def _empty_scene(script: Script, sensor: Sensor) -> Iterator[LabelledFrame]:
    return Scene(script).film(sensor)


def gather_reels(clips: Sequence[Clip], scenes: int, cache: Path, progress: Progress) -> list[Reel]:
    """The clips, then simulated backgrounds."""
    footage = list(map(footage_of, clips))
    for index in range(scenes):
        condition = list(WEATHER)[index % len(WEATHER)] if index % 12 < 6 else "day"
        size, fps = (640, 512), 1 / STEP_S
        script = Script(100_000 + index, 0.55, condition, Cast(0, 0, 0, 0), index % 5 == 0, size, size, fps, fps)
        for sensor in SENSORS:
            source = partial(_empty_scene, script, sensor)
            footage.append(Footage(f"{script} {sensor}", f"simulated {sensor}", sensor, True, source))
    return list(cached_reels(cache, footage, progress))


def gather(clips: Sequence[Clip], scenes: int, cache: Path, seed: int, progress: Progress) -> Corpus:
    reels, rng = gather_reels(clips, scenes, cache, progress), np.random.default_rng(seed)
    rows, weights = labelled_rows(reels)
    chosen: Array = rng.choice(rows, 2 * scenes * PROPS_PER_SCENE, p=weights / weights.sum()) if len(rows) else rows
    cutouts = [cutout for index, row in chosen if (cutout := props.cut_out(reels[index], row))]
    models = props.render_models(rng, scenes * PROPS_PER_SCENE) + props.photographed_models(clips)
    return Corpus(reels, models, cutouts, props.draw_clutter(rng, scenes * PROPS_PER_SCENE))

"""Times a tracker on decoded frames."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import chain, cycle, islice
from time import perf_counter

import numpy as np

from lss_uav_perception.records import SENSORS, Array, Sensor
from lss_uav_perception.simulation.actors import Cast
from lss_uav_perception.simulation.scene import Scene, Script

FPS = 30.0
WARM_UP_FRAMES = 30
Images = Mapping[Sensor, Array]
Sizes = Mapping[Sensor, tuple[int, int]]


def simulated_scene(sizes: Sizes, targets: int, frames: int, seed: int) -> Scene:
    birds = targets // 3
    visible, infrared = (sizes.get(sensor, next(iter(sizes.values()))) for sensor in SENSORS)
    cast = Cast(targets - birds, 0, birds, 0, (6, 36))
    return Scene(Script(seed, frames / FPS, "day", cast, False, visible, infrared, FPS, FPS))


def simulated_frames(sizes: Sizes, targets: int, frames: int, seed: int) -> list[Images]:
    scene = simulated_scene(sizes, targets, frames, seed)
    films = zip(*(scene.film(sensor) for sensor in sizes), strict=True)
    return [{frame.sensor: frame.image for frame, _ in moment} for moment in films]


def back_and_forth(frames: Sequence[Images]) -> Iterator[tuple[float, Images]]:
    """An endless, timed video without cuts."""
    return ((index / FPS, images) for index, images in enumerate(cycle(chain(frames, frames[-2:0:-1]))))


def milliseconds(
    process: Callable[[float, Images], object], video: Iterator[tuple[float, Images]], count: int
) -> Array:
    """The time that each of the next `count` frames takes."""
    times = []
    for time_s, images in islice(video, count):
        started = perf_counter()
        process(time_s, images)
        times.append(perf_counter() - started)
    return np.array(times) * 1000

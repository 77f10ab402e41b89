"""The CSAFF paper's own data set, rebuilt: a picture and 100 heights for each bird or bionic drone."""

import numpy as np
from numpy.random import Generator

from lss_uav_perception.recognition.trail import POINTS, STACK_CHIPS, STEP_S, sequence
from lss_uav_perception.records import CHIP_PX, CLASSES, Array
from lss_uav_perception.simulation import flight, sprites
from lss_uav_perception.simulation.airframes import KINDS

FLOCK = 20
SAMPLES = {"bionic": (flight.BIONIC_DRONES, 4160), "bird": (flight.BIRDS, 5972)}
TRAINING_SHARE = 0.7


def _picture(rng: Generator, kind: str) -> Array:
    pose = sprites.view(rng.uniform(0, 2 * np.pi), *rng.normal(0, 0.2, 2), rng.uniform(0.1, 1.2))  # type: ignore[call-arg]
    cover = sprites.shrink(sprites.render(KINDS[kind].build(rng)(rng.uniform(0, 9)), pose), CHIP_PX - 2, 0.5)[..., 0]
    return np.clip(190 - rng.uniform(40, 160) * cover + rng.normal(0, 3, cover.shape), 0, 255).astype(np.uint8)


def flock_samples(share: float = 1.0) -> list[tuple[Array, Array, Array]]:
    """Chips, sequences and classes to train on, and to test on. No flock is in both."""
    rng, times_s = np.random.default_rng(0), np.arange(POINTS) * STEP_S
    splits: tuple[list[tuple[Array, Array, int]], ...] = [], []
    for kind, (flock, count) in SAMPLES.items():
        flocks = max(round(share * count / FLOCK), 4)
        for index in range(flocks):
            paths = flight.fly_flock(rng, flock, FLOCK, times_s[-1])
            for heights in paths[..., 2].T:
                centres = np.outer(np.interp(times_s, np.arange(len(paths)) * flight.PATH_STEP_S, heights), (0, -30))
                chips = np.stack([_picture(rng, kind)] * STACK_CHIPS)
                sample = chips, sequence(times_s, centres, np.full((POINTS, 2), 20.0)), CLASSES.index(KINDS[kind].label)
                splits[index >= TRAINING_SHARE * flocks].append(sample)
    return [(np.stack(c), np.stack(s), np.array(k)) for c, s, k in (zip(*split, strict=True) for split in splits)]

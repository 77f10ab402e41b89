"""How things fly. Paths are arrays (time, ..., 3) of right, depth and up."""

from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from lss_uav_perception.records import Array

PATH_STEP_S = 0.02
MAX_SPEED, FORCE_LIMIT, FORCE_GAIN = 10.0, 200.0, 0.1  # the CSAFF paper's v_max, mu and eta
FLOCK_TIME_PER_S = 0.25  # model time in one second; a flock then turns about once in two seconds


@dataclass(frozen=True)
class Flock:
    """Coefficients and radii of the CSAFF paper's Eq. 7."""

    k_coordination: float
    k_exclusion: float
    k_origin: float
    k_friction: float
    k_predator: float
    r_coordination: float
    r_exclusion: float
    r_predator: float


BIRDS = Flock(1, 0.5, 1, 1, 10, 2, 1, 2)  # Eq. 9
BIONIC_DRONES = Flock(0.5, 0.5, 2, 2, 2, 4, 2, 4)  # Eq. 10


def flock_force(flock: Flock, positions: Array, velocities: Array, predator: Array) -> Array:
    """Eqs. 1-8, with the flock's centre at the origin. Eq. 1 is the neighbours' mean velocity minus v_i."""
    apart = positions[:, None] - positions
    squared = np.maximum((apart**2).sum(-1), 1e-6)
    np.fill_diagonal(squared, np.inf)
    near = squared < flock.r_coordination**2
    neighbours = near.sum(1, keepdims=True)
    coordination = (near @ velocities - neighbours * velocities) / np.maximum(neighbours, 1)
    exclusion = (apart * ((squared < flock.r_exclusion**2) / squared)[..., None]).sum(1)
    friction = -velocities * (np.linalg.norm(velocities, axis=1, keepdims=True) - MAX_SPEED) / MAX_SPEED
    away = positions - predator
    distance = np.maximum(np.linalg.norm(away, axis=1, keepdims=True), 1e-3)
    flight = np.heaviside(flock.r_predator - distance, 0.5) * away / distance**2
    force = (
        flock.k_coordination * coordination
        + flock.k_exclusion * exclusion
        - flock.k_origin * positions
        + flock.k_friction * friction
        + flock.k_predator * flight
    )
    return FORCE_LIMIT * np.tanh(FORCE_GAIN * force)


def fly_flock(rng: Generator, flock: Flock, count: int, seconds: float, substeps: int = 2) -> Array:
    """Eq. 11 in small steps, (time, count, 3) in model units. A predator loops through the flock."""
    heading = rng.normal(size=3)
    heading *= 0.8 * MAX_SPEED / np.linalg.norm(heading)
    positions = rng.normal(0, 1, (count, 3)) + np.cross(heading, rng.normal(size=3)) * 0.15
    velocities = heading + rng.normal(0, 1, (count, 3))
    rates, phases = rng.uniform(1, 3, 3), rng.uniform(0, 2 * np.pi, 3)
    dt = PATH_STEP_S * FLOCK_TIME_PER_S / substeps
    path = []
    for step in range((int(seconds / PATH_STEP_S) + 2) * substeps):
        if step % substeps == 0:
            path.append(positions)
        predator = 2.5 * np.sin(rates * step * dt + phases)
        velocities = velocities + flock_force(flock, positions, velocities, predator) * dt
        positions = positions + velocities * dt
    return np.array(path)


def fly_multirotor(rng: Generator, seconds: float, reach: Array, top_speed: float) -> Array:
    """Hovers, dashes and climbs within `reach` of the origin, jostled by gusts."""
    position, velocity, gust = np.zeros(3), np.zeros(3), np.zeros(3)
    goal, speed, until_s, path = position, 0.0, 0.0, []
    for step in range(int(seconds / PATH_STEP_S) + 2):
        if step * PATH_STEP_S >= until_s:
            axes = [(0, 0, 0), (1, 1, 0.3), (1, 1, 1), (0, 0, 1)][rng.integers(4)]  # hover, dash, wander, climb
            goal = position + axes * (rng.uniform(-1, 1, 3) * reach - position)
            speed, until_s = rng.uniform(0.25, 1) * top_speed, until_s + rng.uniform(1.5, 4)
        wanted = goal - position
        wanted *= min(1.0, speed / max(float(np.linalg.norm(wanted)), 1e-9))
        gust += (rng.normal(0, 0.3 * top_speed, 3) - gust) * 2 * PATH_STEP_S
        velocity = velocity + (2 * (wanted - velocity) + gust) * PATH_STEP_S
        position = position + velocity * PATH_STEP_S
        path.append(position)
    return np.array(path)


def fly_past(rng: Generator, seconds: float, speed: float) -> Array:
    """A steady, gently turning pass that is at the origin half-way through."""
    times = np.arange(int(seconds / PATH_STEP_S) + 2) * PATH_STEP_S - seconds / 2
    heading = rng.uniform(0, 2 * np.pi) + rng.normal(0, 0.03) * times
    velocity = speed * np.stack([np.cos(heading), np.sin(heading), np.full_like(times, rng.normal(0, 0.1))], 1)
    path = np.cumsum(velocity, 0) * PATH_STEP_S
    return path - path[len(path) // 2]

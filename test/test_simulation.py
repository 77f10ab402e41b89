from dataclasses import replace

import numpy as np
import pytest

from lss_uav_perception.sensing.history import History
from lss_uav_perception.sensing.luma import LumaScaler
from lss_uav_perception.simulation import flight
from lss_uav_perception.simulation.actors import Cast
from lss_uav_perception.simulation.scene import Scene, Script

SMALL = Script(5, 0.1, cast=Cast(1, 1, 1, 1, (16, 24)), visible_size=(480, 360), infrared_size=(320, 256))


def first(script, sensor):
    frame, truth = next(Scene(script).film(sensor))
    return frame.image.astype(int), truth


def test_flock_forces_by_hand():
    positions, velocities = np.array([[0.0, 0, 0], [0.5, 0, 0]]), np.array([[0.0, 5, 0], [0, 0, 2]])
    force = flight.flock_force(flight.BIRDS, positions, velocities, predator=np.array([0.0, 0, 1]))
    coordination, exclusion, friction, predator = np.array([(0, -5, 2), (-2, 0, 0), (0, 2.5, 0), (0, 0, -1)])
    assert force[0] == pytest.approx(200 * np.tanh(0.1 * (coordination + 0.5 * exclusion + friction + 10 * predator)))


@pytest.mark.parametrize("flock", [flight.BIRDS, flight.BIONIC_DRONES])
def test_a_flock_stays_bounded_and_halving_the_step_changes_little(flock):
    coarse, fine = (flight.fly_flock(np.random.default_rng(0), flock, 8, 20, substeps) for substeps in (2, 4))
    speeds = [
        np.linalg.norm(np.diff(path, axis=0), axis=2) / flight.PATH_STEP_S / flight.FLOCK_TIME_PER_S
        for path in (coarse, fine)
    ]
    assert speeds[0].max() < 2 * flight.MAX_SPEED
    assert np.median(speeds[0]) == pytest.approx(np.median(speeds[1]), rel=0.05)
    assert np.median(np.abs(coarse - fine)[:50]) < 0.05


def test_a_multirotor_hovers_dashes_and_climbs():
    path = flight.fly_multirotor(np.random.default_rng(0), 120, np.full(3, 200), 100)
    velocity = np.abs(np.diff(path, axis=0)) / flight.PATH_STEP_S
    assert (velocity.max(1) < 5).mean() > 0.1
    assert velocity[:, 0].max() > 50
    assert ((velocity[:, 2] > 25) & (velocity[:, :2].max(1) < 8)).any()


def test_the_seed_decides_the_scene():
    assert np.array_equal(first(SMALL, "visible")[0], first(SMALL, "visible")[0])
    assert not np.array_equal(first(SMALL, "visible")[0], first(replace(SMALL, seed=6), "visible")[0])


def target_contrast(condition, sensor):
    """The median peak that a target adds to the empty scene, inside its true box; and the most added elsewhere."""
    script = replace(SMALL, condition=condition)
    (image, truth), (empty, _) = first(script, sensor), first(replace(script, cast=Cast(0, 0, 0, 0)), sensor)
    added, peaks = np.abs(image - empty), []
    for x, y, w, h in truth.boxes.round().astype(int):
        peaks.append(np.abs(image - empty)[y : y + h, x : x + w].max())
        added[max(y - 8, 0) : y + h + 8, max(x - 8, 0) : x + w + 8] = 0
    return np.median(peaks), added.max()


@pytest.mark.parametrize(("sensor", "bad"), [("visible", "haze"), ("infrared", "crossover")])
def test_truth_marks_the_targets_and_bad_conditions_hide_them(sensor, bad):
    inside, outside = target_contrast("day", sensor)
    assert inside > 50 > 2 * outside
    assert target_contrast(bad, sensor)[0] < inside / 3


def test_sensor_noise_does_not_look_like_a_moving_mount():
    for seed in range(3):
        script, history = Script(seed, 8, "night", Cast(0, 0, 0, 0), False, (320, 256), (320, 256), 9, 9), History()
        for frame, truth in Scene(script).film("visible"):
            history.push(LumaScaler()(frame.image), frame.stamp_ns, truth.boxes)
            assert np.abs(history.shift).max() < 2

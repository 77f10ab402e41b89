import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import linear_sum_assignment

from lss_uav_perception.motion.association import associate, cheapest_pairs, most_pairs
from lss_uav_perception.motion.kalman import Filters

ROW = np.array([0])


def box(x, y, side=6.0):
    return np.array([[x - side / 2, y - side / 2, side, side]])


@given(st.lists(st.tuples(st.floats(0, 1), st.floats(-50, 50)), min_size=1, max_size=20))
def test_filter_agrees_with_the_matrix_form(steps):
    filters = Filters.start(box(0, 0, 10))
    state, covariance, noise, density = np.zeros(2), np.diag([1.3**2, 280.0**2]), 1.3**2, 50.0**2
    for dt, x in steps:
        filters.predict(dt, np.zeros(2))
        filters.update(ROW, box(x, 0, 10))
        move = np.array([[1, dt], [0, 1]])
        state = move @ state
        covariance = move @ covariance @ move.T + density * np.array([[dt**3 / 3, dt**2 / 2], [dt**2 / 2, dt]])
        gain = covariance[:, 0] / (covariance[0, 0] + noise)
        state, covariance = state + gain * (x - state[0]), covariance - np.outer(gain, covariance[0])
    assert [filters.centres[0, 0], filters.velocities[0, 0]] == pytest.approx(state, rel=1e-6, abs=1e-6)
    assert filters.covariances[0] == pytest.approx(covariance[(0, 0, 1), (0, 1, 1)], rel=1e-6, abs=1e-6)


@pytest.mark.parametrize("fps", [8.7, 30, 120])
def test_velocity_is_per_second_and_leaves_out_the_camera(fps):
    filters = Filters.start(box(0, 0))
    for frame in range(1, int(fps)):
        filters.predict(1 / fps, np.array([7.0, 0]))
        filters.update(ROW, box(90 * frame / fps + 7 * frame, 0))
    assert filters.velocities[0] == pytest.approx((90, 0), abs=0.5)


def test_boxes_that_do_not_overlap_match_but_far_or_unlike_ones_do_not():
    filters = Filters.start(box(100, 100))
    filters.predict(1 / 30, np.zeros(2))
    boxes = np.vstack([box(300, 100), box(100, 100, 60), box(110, 100)])
    assert np.array_equal(associate(filters, boxes, np.ones(3), np.ones(len(filters))), [[0], [2]])
    assert not len(associate(filters, boxes[:2], np.ones(2), np.ones(len(filters)))[0])


@given(st.permutations(range(25)))
def test_association_in_a_grid_does_not_depend_on_order(order):
    grid = np.vstack([box(20 * (i % 5), 20 * (i // 5)) for i in range(25)])
    filters = Filters.start(grid)
    filters.predict(1 / 30, np.zeros(2))
    rows, columns = associate(filters, grid[order] + (8, 0, 0, 0), np.ones(25), np.ones(25))
    assert np.array(order)[columns].tolist() == rows.tolist() == list(range(25))


@given(st.integers(1, 12), st.integers(1, 12), st.sampled_from([0.0, 40.0]), st.integers(0, 2**32))
def test_an_assignment_is_as_cheap_as_scipys(height, width, barred, seed):
    rng = np.random.default_rng(seed)
    costs = np.where(rng.random((height, width)) < 0.4, rng.normal(0, 5, (height, width)), barred)
    rows, columns = cheapest_pairs(costs)
    assert len(set(rows)) == len(set(columns)) == min(height, width)
    assert np.isclose(costs[rows, columns].sum(), costs[linear_sum_assignment(costs)].sum())


@given(st.integers(0, 12), st.integers(0, 12), st.sampled_from([0, 1e-3, 1e4]), st.integers(0, 2**32))
def test_the_most_pairs_are_made_before_the_nearest(height, width, reach, seed):
    rng = np.random.default_rng(seed)
    distances, allowed = reach * rng.random((height, width)), rng.random((height, width)) < 0.3
    pairs, best = most_pairs(distances, allowed), linear_sum_assignment(np.where(allowed, distances, 1e6))
    assert allowed[pairs].all()
    assert len(set(pairs[0])) == len(set(pairs[1])) == allowed[best].sum()
    assert np.isclose(distances[pairs].sum(), distances[best][allowed[best]].sum())

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from lss_uav_perception.detection import windows
from lss_uav_perception.detection.nms import density_aware_nms, wholes
from lss_uav_perception.sensing.chips import square

BOXES = st.lists(st.tuples(*[st.floats(0, 200)] * 2, *[st.floats(1, 120)] * 2), min_size=1, max_size=30).map(np.array)


def test_a_half_hidden_box_goes_when_alone_and_stays_in_a_swarm():
    pair = [(100, 100, 20, 20), (110, 100, 20, 20)]
    swarm = [(100, 140, 20, 20), (140, 140, 20, 20), (60, 60, 20, 20)]
    assert density_aware_nms(np.array(pair, float), np.array([0.95, 0.9]), 0.1)[0].tolist() == [0]
    kept, scores = density_aware_nms(np.array(pair + swarm, float), np.array([0.95, 0.9, 1, 1, 1]), 0.1)
    assert dict(zip(kept, scores, strict=True))[1] == pytest.approx(0.9 * (3 / 4) * (0.25 / 0.3))


def test_a_rotor_is_part_of_its_drone_but_two_neighbours_are_not_part_of_their_pair():
    boxes = np.array([(100, 100, 40, 20), (96, 100, 8, 8), (300, 100, 20, 10), (300, 100, 10, 10), (310, 100, 10, 10)])
    assert wholes(boxes.astype(float), np.array([0.9, 0.99, 0.9, 0.99, 0.99])).tolist() == [
        True,
        False,
        True,
        True,
        True,
    ]


@given(BOXES, st.integers(0, 99))
def test_suppression_keeps_the_best_never_raises_a_score_and_removes_copies(boxes, seed):
    scores = np.random.default_rng(seed).uniform(0.2, 1, len(boxes))
    kept, after = density_aware_nms(np.vstack([boxes, boxes]), np.append(scores, scores * 0.99), 0.1)
    assert scores.argmax() in kept
    assert (after <= scores[kept % len(boxes)]).all()
    assert len(set(kept % len(boxes))) == len(kept)


@given(BOXES)
def test_every_place_is_trusted_in_some_window(places):
    chosen, skipped = windows.cover(places, 100)
    assert not skipped
    for place in places:
        grid = np.array(chosen)
        local = np.hstack([(place[:2] - grid[:, :2]) / grid[:, 2:] + 32, place[2:] / grid[:, 2:]])
        boxes, trusted = windows.to_frame(local, grid)
        assert trusted.any()
        assert boxes == pytest.approx(np.tile(place, (len(grid), 1)))


def test_places_beyond_the_cap_are_counted():
    chosen, skipped = windows.cover(np.array([(100.0 * i, 0, 5, 5) for i in range(10)]), 4)
    assert (len(chosen), skipped) == (4, 6)


@given(st.integers(-5, 55), st.integers(-5, 45))
def test_a_window_repeats_the_edge_of_the_frame(x, y):
    image = np.random.default_rng(0).integers(0, 255, (40, 50, 3), np.uint8)
    wanted = np.pad(image, ((40, 40), (40, 40), (0, 0)), "edge")[y + 32 : y + 48, x + 32 : x + 48]
    assert np.array_equal(square(image, x, y, 16, 16), wanted)

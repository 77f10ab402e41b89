"""Dempster-Shafer and EADW."""

from dataclasses import replace
from itertools import permutations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scripted import WIDTHS, Camera

from lss_uav_perception import Settings
from lss_uav_perception.fusion import evidence
from lss_uav_perception.fusion.eadw import Eadw, Looks, Weighing, context
from lss_uav_perception.fusion.masses import CURVES, KAPPA, Mass, camera_mass, combine, discount, fused_mass, resolve
from lss_uav_perception.records import Conditions
from lss_uav_perception.runtime.weights import WeightSet
from lss_uav_perception.tracking.reports import decide

UNIT = st.floats(0, 1).map(np.float64)
MASSES = st.tuples(UNIT, UNIT).map(lambda shares: Mass(shares[0] * shares[1], shares[0] * (1 - shares[1])))
FLAGS = st.tuples(st.booleans(), st.booleans())
NOTHING = Mass(np.float64(0), np.float64(0))
NOON, MIDNIGHT = (Conditions(0, lux, 0, 10_000, 60, 15, hour, ()) for lux, hour in ((30_000, 12), (0.2, 0)))
EADW = Eadw(WeightSet.open(Settings()))


def valid(mass):
    return min(*mass, mass.ignorance) >= -1e-3


def looks(probabilities, watched=(True, True), conditions=NOON, brightness=120):
    view = Camera("visible").observe(0, []).view
    terms = context(conditions, replace(view, brightness=brightness, contrast=brightness / 4), view)
    features = (np.zeros((1, width), np.float32) for width in WIDTHS.values())
    return Looks(
        np.array([probabilities]), np.array([probabilities]) > 0, np.array([watched]), *features, np.array([terms])
    )


def decision(looks):
    belief, plausibility, *_ = evidence.judge(looks, evidence.dempster_shafer(EADW))[0]
    return decide(belief, plausibility, Settings().fusion)


def test_worked_values():
    mass, conflict = combine(Mass(*np.array([0.6, 0.1])), Mass(*np.array([0.5, 0.3])))
    assert (conflict, *mass) == pytest.approx((0.23, 0.57 / 0.77, 0.14 / 0.77))
    assert camera_mass(0.5, CURVES[0]) == pytest.approx([KAPPA * 0.85 / 2] * 2)
    assert fused_mass(np.float64(0.7)) == pytest.approx((0.72, 0))
    assert discount(Mass(0.8, 0.1), 0.5) == pytest.approx((0.4, 0.05))
    view = Camera("visible").observe(0, []).view
    terms = context(Conditions(0, 999, 10, 2500, 80, 15, 6, ()), view, view)
    assert terms[:5] == pytest.approx([(3 - np.log10(1.1)) / (np.log10(100_001) - np.log10(1.1)), 0.2, 0.25, 0.8, 1])


@given(UNIT, UNIT, UNIT, st.floats(0.001, 0.999))
def test_masses_are_valid_for_all_inputs(visible, infrared, fused, weight):
    sources = camera_mass(visible, CURVES[0]), camera_mass(infrared, CURVES[1]), fused_mass(fused)
    mass, conflict = resolve(*sources, (weight, 1 - weight), CURVES)
    assert all(valid(source) and 1 - source.ignorance <= KAPPA + 1e-9 for source in sources)
    assert valid(mass)
    assert 0 <= conflict <= 1


@given(MASSES, MASSES, MASSES)
def test_combination_is_commutative_and_ignorance_is_neutral(a, b, c):
    mass, conflict = combine(a, b, c)
    assert valid(mass)
    for order in permutations((a, b, c, NOTHING)) if conflict < 0.999 else ():
        assert combine(*order)[0] == pytest.approx(mass, abs=1e-9)
    assert combine(a, NOTHING)[0] == pytest.approx(a, abs=1e-9)


def test_total_conflict_gives_ignorance():
    mass, conflict = combine(Mass(*np.array([1.0, 0])), Mass(*np.array([0, 1.0])))
    assert (*mass, conflict) == pytest.approx((0, 0, 1))


def test_under_conflict_the_better_camera_prevails():
    sources = camera_mass(np.float64(0.95), CURVES[0]), camera_mass(np.float64(0.05), CURVES[1]), NOTHING
    beliefs = [resolve(*sources, (weight, 1 - weight), CURVES)[0].present for weight in (0.9, 0.1)]
    assert beliefs[0] > 0.5 > 0.1 > beliefs[1]


@given(st.floats(0, 0.5), st.floats(0, 0.5), FLAGS, st.floats(0, 0.5), st.floats(0.001, 0.999))
def test_no_evidence_never_gives_present(visible, infrared, watched, fused, weight):
    rule = evidence.dempster_shafer(lambda _: Weighing(np.array([[weight, 1 - weight]]), np.array([fused])))
    assert evidence.judge(looks((visible, infrared), watched), rule)[0, 0] < Settings().fusion.present_belief
    assert decision(looks((0, 0), watched)) != "present"


def test_a_blind_camera_is_no_evidence_and_a_clear_sighting_has_no_veto():
    assert decision(looks((0, 0), (False, False))) == "uncertain"
    assert decision(looks((0, 0.95), (False, True))) == "present"
    assert decision(looks((0, 0.99))) == decision(looks((0.99, 0))) == "present"


def test_darkness_lowers_the_visible_weight_at_equal_confidence():
    day, night = (
        EADW(looks((0.7, 0.7), conditions=c, brightness=b)).weights[0] for c, b in ((NOON, 140), (MIDNIGHT, 28))
    )
    assert day.sum() == pytest.approx(1)
    assert night[0] < day[0] - 0.1

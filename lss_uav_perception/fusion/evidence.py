"""From what each camera makes of a target to belief, plausibility and conflict."""

from collections.abc import Callable

import numpy as np

from lss_uav_perception.fusion.eadw import Looks, Weighing
from lss_uav_perception.fusion.masses import CURVES, Mass, camera_mass, fused_mass, resolve
from lss_uav_perception.records import EVIDENCE, Array, Sightings, View

MOVING_DOUBT = -0.4  # log-odds taken from the detector's confidence in a target that has flown
FIXED_DOUBT = 1.1  # and in one that has not: clutter stays fixed to the scenery
DOT_DOUBT, DOT_PX = 1.6, (4, 10)  # more, for what is too small to have a shape
EDGE_DOUBT, EDGE_PX = 5.0, 4  # more, for what has not flown and may be the tip of something outside the frame
MISS_PROBABILITY = 0.3  # that a target is there although a healthy camera sees none
CLEAR_PROBABILITY = 0.97

Rule = Callable[[Looks], tuple[Mass, Array, Array]]  # for two usable cameras: the mass, the conflict and the weights


def calibrated(sightings: Sightings, view: View) -> Array:
    """The probability that each is a flying object. A hovering drone is seen clearly, or has flown to where it is."""
    confidences = np.clip(sightings.confidences, 0.001, 0.9999, dtype=float)
    if view.still:
        return confidences
    dots = np.interp(sightings.boxes[:, 2:].max(1), DOT_PX, (DOT_DOUBT, 0))
    lows, highs = sightings.boxes[:, :2], sightings.boxes[:, :2] + sightings.boxes[:, 2:]
    fixed = FIXED_DOUBT + EDGE_DOUBT * (np.minimum(lows, view.size - highs).min(1) < EDGE_PX)
    doubts = np.exp(fixed + (MOVING_DOUBT - fixed) * sightings.mobilities + dots)
    return confidences / (confidences + (1 - confidences) * doubts)


def sources(looks: Looks, weighing: Weighing) -> tuple[Mass, Mass, Mass]:
    """Visible, infrared and fused. A faint sighting says no more against a target than none does."""
    visible, infrared = map(camera_mass, np.maximum(looks.probabilities, MISS_PROBABILITY).T, weighing.curves)
    nothing = np.zeros(len(looks))
    return (
        visible,
        infrared,
        Mass(nothing, nothing) if weighing.probabilities is None else fused_mass(weighing.probabilities),
    )


def dempster_shafer(weigh: Callable[[Looks], Weighing]) -> Rule:
    """The paper's whole rule, and one more: what a healthy camera sees clearly, the others cannot veto."""

    def rule(looks: Looks) -> tuple[Mass, Array, Array]:
        weighing = weigh(looks)
        visible, infrared, fused = sources(looks, weighing)
        mass, conflict = resolve(
            visible, infrared, fused, (weighing.weights[:, 0], weighing.weights[:, 1]), weighing.curves
        )
        for camera, clear in enumerate((looks.watched & (looks.probabilities >= CLEAR_PROBABILITY)).T):
            alone = camera_mass(looks.probabilities[:, camera], CURVES[camera])
            mass = Mass(*np.where(clear & (alone.present > mass.present), alone, mass))
        return mass, conflict, weighing.weights

    return rule


def alone(probabilities: Array, camera: int) -> Array:
    """Rows of EVIDENCE from one camera. The fused source would only repeat it, and is dropped."""
    mass, evidence = camera_mass(probabilities, CURVES[camera]), np.zeros((len(probabilities), len(EVIDENCE)))
    evidence[:, 0], evidence[:, 1], evidence[:, 3 + camera] = mass.present, mass.plausibility, 1
    return evidence


def usable(looks: Looks) -> Array:
    """(n, 2). A camera that cannot see a place says nothing against a target there, but may still speak for one."""
    speaking = looks.watched | (looks.probabilities > 0.5)
    return np.where(speaking.any(1, keepdims=True), speaking, looks.seen)


def judge(looks: Looks, rule: Rule) -> Array:
    """Rows of EVIDENCE. Where no camera is usable, there is only ignorance."""
    cameras, evidence = usable(looks), np.zeros((len(looks), len(EVIDENCE)))
    both, evidence[:, 1] = cameras[:, 0] & cameras[:, 1], 1
    if both.any():
        mass, conflict, weights = rule(looks if both.all() else looks.take(both))
        evidence[both] = np.column_stack([mass.present, mass.plausibility, conflict, weights])
    for camera, rows in enumerate((cameras & ~both[:, None]).T):
        if rows.any():
            evidence[rows] = alone(looks.probabilities[rows, camera], camera)
    return evidence

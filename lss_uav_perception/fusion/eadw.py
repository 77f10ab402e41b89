"""Runs the EADW network: a weight for each camera, and the probability that the fused features give."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from lss_uav_perception.fusion.masses import CURVES, Curve
from lss_uav_perception.records import Array, Conditions, Table, View
from lss_uav_perception.runtime.network import Network
from lss_uav_perception.runtime.weights import WeightSet

MIN_LUX, MAX_LUX = 0.1, 100_000.0
CONTEXT = 11  # values from `context`, with which the network's input begins
WEATHER_TERMS = slice(1, 4)
UNSTATED = Conditions(0, 1000.0, 0.0, 10_000.0, 60.0, 15.0, 12.0, (True,) * 6)  # until the environment has spoken
ROWS = 8  # the network runs on multiples of this, so that it is compiled once


@dataclass
class Looks(Table):
    """What the two cameras make of each target. The second axis is in the order of SENSORS."""

    probabilities: Array  # (n, 2) calibrated; 0 where the camera sees nothing
    seen: Array  # (n, 2)
    watched: Array  # (n, 2) whether the camera is healthy and has the place in view
    visible_features: Array  # zero where unseen
    infrared_features: Array
    contexts: Array  # (n, CONTEXT)


class Weighing(NamedTuple):
    weights: Array  # (n, 2)
    probabilities: Array | None  # of the fused source, if there is one
    curves: tuple[Curve, ...] = CURVES


def context(conditions: Conditions | None, visible: View, infrared: View) -> list[float]:
    """Eq. 11, the three inputs of Eq. 12, and Eq. 13.

    Then what else tells conditions apart: noon from midnight, water in the air, and the images themselves.
    """
    conditions = conditions or UNSTATED
    low, level, high = (math.log10(lux + 1) for lux in (MIN_LUX, conditions.illuminance_lux, MAX_LUX))
    phase = 2 * math.pi * conditions.hour / 24
    saturation = math.exp(17.62 * conditions.temperature_c / (243.12 + conditions.temperature_c))  # Magnus
    return [
        min(max((level - low) / (high - low), 0), 1),
        min(conditions.rain_mm_h / 50, 1),
        min(conditions.visibility_m / 10_000, 1),
        conditions.humidity_percent / 100,
        (math.sin(phase) + 1) / 2,
        (math.cos(phase) + 1) / 2,
        min(saturation * conditions.humidity_percent / 700, 1),
        *(value for view in (visible, infrared) for value in (view.brightness / 255, view.contrast / 64)),
    ]


def network_input(looks: Looks) -> Array:
    """One row for each target: context, both logits, both flags of being seen, both feature vectors."""
    probabilities = np.clip(looks.probabilities, 0.003, 0.997)
    logits = np.log(probabilities / (1 - probabilities)) * looks.seen
    columns = looks.contexts, logits, looks.seen, looks.visible_features, looks.infrared_features
    return np.concatenate(columns, 1, dtype=np.float32)


def weighing_of(output: Any) -> Weighing:
    """From the network's rows: two weights, the fused probability, and each camera's curve."""
    return Weighing(output[:, :2], output[:, 2], (Curve(*output[0, 3:6]), Curve(*output[0, 6:])))


class Eadw:
    """Retrained detectors lack an EADW until it is retrained. The cameras then weigh alike, with no fused source."""

    def __init__(self, weights: WeightSet) -> None:
        self._weights = weights

    @cached_property
    def _network(self) -> Network | None:
        return self._weights.network("eadw", 1) if self._weights.has("eadw") else None

    def warm_up(self, feature_widths: list[int]) -> None:
        if self._network:
            self._network(np.zeros((ROWS, CONTEXT + 4 + sum(feature_widths)), np.float32))

    def __call__(self, looks: Looks) -> Weighing:
        if self._network is None:
            return Weighing(np.full((len(looks), 2), 0.5), None)
        rows = network_input(looks)
        padding = np.zeros((-len(rows) % ROWS, rows.shape[1]), np.float32)
        return weighing_of(self._network(np.concatenate([rows, padding]))[0][: len(rows)].astype(float))

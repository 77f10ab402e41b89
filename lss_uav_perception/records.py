"""The records that pass between stages.

A box is always (x, y, w, h): top-left corner and size in the camera's own pixels, from 0.
Pixel i spans i to i + 1.
"""

from dataclasses import dataclass, fields
from typing import Any, Literal, TypeVar

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Sensor = Literal["visible", "infrared"]
Preset = Literal["edge", "paper"]
NetworkName = Literal["scout", "visible", "infrared"]
Condition = Literal["day", "dusk", "night", "haze", "rain", "crossover"]

SENSORS: tuple[Sensor, ...] = ("visible", "infrared")
NETWORKS: tuple[NetworkName, ...] = ("scout", "visible", "infrared")
CLASSES = ("drone", "bird", "aircraft")
UNKNOWN = "unknown"
NS_PER_S = 1_000_000_000
CHIP_PX = 32


class InputError(ValueError):
    """Something the user gave cannot be used. The message is one line that names the cause."""


@dataclass(frozen=True)
class Frame:
    """One image: grey or BGR, of 8 bits, 16 bits or floats."""

    sensor: Sensor
    stamp_ns: int
    image: Array
    still: bool = False  # a photograph: nothing comes before or after it


TableT = TypeVar("TableT", bound="Table")


@dataclass
class Table:
    """Equally long arrays, one row per target, so that a swarm costs no Python loop."""

    def _columns(self) -> list[Array]:
        return [getattr(self, field.name) for field in fields(self)]

    def __len__(self) -> int:
        return len(getattr(self, fields(self)[0].name))

    def take(self: TableT, rows: Array) -> TableT:
        return type(self)(*(column[rows] for column in self._columns()))

    def join(self: TableT, other: TableT) -> TableT:
        return type(self)(*map(np.concatenate, zip(self._columns(), other._columns(), strict=True)))


@dataclass
class Detections(Table):
    """What a detector's network says about each target in one frame."""

    boxes: Array  # (n, 4)
    confidences: Array  # (n,) that something flies here
    class_scores: Array  # (n, 3) probabilities, in the order of CLASSES
    features: Array  # (n, d) the network's feature vector at the target


@dataclass(frozen=True)
class Observation:
    """All that a detector knows after one frame. There is one for every frame, even with no target."""

    sensor: Sensor
    stamp_ns: int
    size: tuple[int, int]  # width, height
    still: bool  # a single image: nothing comes before or after it
    scene: int  # changes when the picture stops following from the last: a cut, a new size, a clock jump
    shift: tuple[float, float]  # how far the scenery has moved in the image since the scene began
    brightness: float  # mean grey level, 0 to 255
    contrast: float  # standard deviation of the grey levels
    skipped: int  # places left unexamined because the cap on windows was reached
    weights_version: int
    tracklet_ids: Array  # (n,) the detector's own short-lived ids
    detections: Detections
    chips: Array  # (n, CHIP_PX, CHIP_PX) grey bytes around each target


@dataclass(frozen=True)
class Track:
    """One target as reported for one frame."""

    track_id: int
    sensor: Sensor
    stamp_ns: int
    box: tuple[float, float, float, float]
    label: str  # one of CLASSES, or UNKNOWN
    score: float  # the probability of the likeliest class
    class_scores: tuple[float, ...]  # in the order of CLASSES
    confidence: float  # that this is a flying object at all
    age_s: float
    confirmed: bool  # false for a detection in a single image
    coasting: bool  # true when the box is predicted, not seen

"""The records that pass between stages.

A box is always (x, y, w, h): top-left corner and size in the camera's own pixels, from 0.
Pixel i spans i to i + 1.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal, TypeVar

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Sensor = Literal["visible", "infrared"]
Preset = Literal["edge", "paper"]
NetworkName = Literal["scout", "visible", "infrared", "eadw", "csaff"]
Condition = Literal["day", "dusk", "night", "haze", "rain", "crossover"]
Health = Literal["ok", "dark", "saturated", "fogged", "frozen", "missing"]
Decision = Literal["present", "absent", "uncertain"]

SENSORS: tuple[Sensor, ...] = ("visible", "infrared")
DETECTION_NETWORKS: tuple[NetworkName, ...] = ("scout", "visible", "infrared")
NETWORKS: tuple[NetworkName, ...] = (*DETECTION_NETWORKS, "eadw", "csaff")
CLASSES = ("drone", "bird", "aircraft")
DRONE = CLASSES.index("drone")
CLUTTER = len(CLASSES)  # in place of an index into them
UNKNOWN = "unknown"
COLOURS = {"drone": "#ff3b30", "bird": "#2ecc55", "aircraft": "#ffc400", UNKNOWN: "#b0b0b0"}
NS_PER_S = 1_000_000_000
CHIP_PX = 32
WINDOW_PX = 64
STRIDES = {"scout": 8, "visible": 4, "infrared": 4}  # input pixels to a cell of each network's maps
RIG_FRAME = "rig"
MAX_SKEW_S = 1.5  # between two cameras' clocks, beyond which their offset is not looked for
NO_TRACKLET = -1
EVIDENCE = ("belief", "plausibility", "conflict", "weight_visible", "weight_infrared")
BELIEF, PLAUSIBILITY = 0, 1
READINGS = {  # and the range outside which each is absurd
    "illuminance_lux": (0, 200_000),
    "rain_mm_h": (0, 500),
    "visibility_m": (0, 500_000),
    "humidity_percent": (0, 100),
    "temperature_c": (-90, 70),
}


class InputError(ValueError):
    """Something the user gave cannot be used. The message is one line that names the cause."""


def other_than(sensor: Sensor) -> Sensor:
    return "infrared" if sensor == "visible" else "visible"


@dataclass(frozen=True)
class Lens:
    """A camera's optics, as OpenCV and CameraInfo state them, and where it points on the rig."""

    matrix: tuple[float, ...]  # fx, fy, cx, cy
    distortion: tuple[float, ...] = (0.0,) * 8  # k1, k2, p1, p2, k3, k4, k5, k6; of a fisheye, k1 to k4
    fisheye: bool = False
    rotation_deg: tuple[float, ...] = (0.0, 0.0, 0.0)  # pan to the right, tilt upwards, roll clockwise
    known: bool = True  # false for a field of view that is only assumed
    mounted: bool = False  # whether the rotation was given


@dataclass(frozen=True)
class Frame:
    """One image: grey or BGR, of 8 bits, 16 bits or floats."""

    sensor: Sensor
    stamp_ns: int
    image: Array
    still: bool = False  # a photograph: nothing comes before or after it
    lens: Lens | None = None  # as the camera states it; the settings go first


TableT = TypeVar("TableT", bound="Table")


@dataclass
class Table:
    """Equally long arrays, one row per target, so that a swarm costs no Python loop."""

    def _columns(self) -> list[Array]:
        return list(vars(self).values())

    def __len__(self) -> int:
        return len(next(iter(vars(self).values())))

    def take(self: TableT, rows: Any) -> TableT:
        return type(self)(*(column[rows] for column in self._columns()))

    def join(self: TableT, other: TableT) -> TableT:
        return self.concatenate([self, other])

    @classmethod
    def concatenate(cls: type[TableT], tables: Sequence[TableT]) -> TableT:
        return cls(*map(np.concatenate, zip(*(table._columns() for table in tables), strict=True)))


@dataclass
class Detections(Table):
    """What a detector's network says about each target in one frame."""

    boxes: Array  # (n, 4)
    confidences: Array  # (n,) that something flies here
    class_scores: Array  # (n, 3) probabilities, in the order of CLASSES
    features: Array  # (n, d) the network's feature vector at the target


@dataclass
class Sightings(Detections):
    """Detections, and what their tracklets add."""

    tracklet_ids: Array  # (n,) the detector's own short-lived ids
    velocities: Array  # (n, 2) px/s against the scenery
    mobilities: Array  # (n,) from 0, fixed to the scenery, to 1, has clearly flown
    chips: Array  # (n, CHIP_PX, CHIP_PX) grey bytes around each target


@dataclass(frozen=True)
class View:
    """What is known of one frame as a whole. It travels through every stage."""

    sensor: Sensor
    stamp_ns: int
    size: tuple[int, int]  # width, height
    lens: Lens
    still: bool  # a single image: nothing comes before or after it
    scene: int  # changes when the picture stops following from the last: a cut, a new size, a clock jump
    shift: tuple[float, float]  # how far the scenery has moved in the image since the scene began
    brightness: float  # mean grey level, 0 to 255
    contrast: float  # standard deviation of the grey levels
    health: Health
    skipped: int  # places left unexamined because the cap on windows was reached
    weights_version: int

    @property
    def time_s(self) -> float:
        return self.stamp_ns / NS_PER_S


@dataclass(frozen=True)
class Observation:
    """All that a detector knows after one frame. There is one for every frame, even with no target."""

    view: View
    sightings: Sightings


@dataclass(frozen=True)
class Conditions:
    """Light and weather at the rig."""

    stamp_ns: int
    illuminance_lux: float
    rain_mm_h: float
    visibility_m: float
    humidity_percent: float
    temperature_c: float
    hour: float  # local time of day
    estimated: tuple[bool, ...]  # for each of the six: guessed from the images and the clock, not measured

    def by_name(self) -> dict[str, dict[str, float]]:
        marked = zip((*READINGS, "hour"), self.estimated, strict=True)
        return {name: {"value": round(getattr(self, name), 2), "estimated": guessed} for name, guessed in marked}


@dataclass
class Places(Table):
    boxes: Array  # (n, 4)
    velocities: Array  # (n, 2) px/s against the scenery


@dataclass(frozen=True)
class Hints:
    """Where a detector should look: the other camera sees a target there, or fusion is uncertain of one."""

    sensor: Sensor  # the camera that should look; the times and the boxes are its own
    source: Sensor  # the camera whose frame gave rise to them
    stamp_ns: int  # of that frame
    moment_ns: int  # at which the boxes hold
    places: Places


@dataclass
class Verdicts(Table):
    """For each target in a camera's view, whichever camera saw it, what the evidence comes to."""

    boxes: Array  # (n, 4)
    tracklet_ids: Array  # (n,) NO_TRACKLET where only the other camera sees it
    partner_ids: Array  # (n,) the other camera's tracklet, or NO_TRACKLET
    steady: Array  # (n,) whether the two have agreed long enough to be one target
    class_votes: Array  # (n, 3) class probabilities, times how much this look is worth
    evidence: Array  # (n, 5) in the order of EVIDENCE
    chips: Array  # (n, CHIP_PX, CHIP_PX) from this camera


@dataclass(frozen=True)
class Rapport:
    """How the two cameras stand to each other, seen from one of them."""

    registration: Literal["none", "trusted", "doubted"] = "none"
    other_health: Health = "missing"
    skew_s: float = 0.0  # by which the other camera's newest stamp is ahead of this frame's
    offset_s: float = 0.0  # a thermal stamp plus this is the visible stamp of the same moment
    residual_px: float = 0.0  # of the registration, in visible pixels


@dataclass(frozen=True)
class Assessment:
    """Fusion's answer to one Observation."""

    view: View
    rapport: Rapport
    verdicts: Verdicts


@dataclass
class Followed(Table):
    """The confirmed tracks in one frame."""

    track_ids: Array
    boxes: Array
    class_scores: Array  # (n, 3)
    confidences: Array
    ages_s: Array
    seen: Array  # (n, 2) whether each of SENSORS sees it now
    evidence: Array  # (n, 5) in the order of EVIDENCE
    chips: Array  # blank where this camera does not see it


@dataclass(frozen=True)
class Tracking:
    """The tracker's answer to one Assessment."""

    view: View
    rapport: Rapport
    followed: Followed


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
    confidence: float  # that this is a flying object at all, gathered along the track
    age_s: float
    confirmed: bool  # false for a detection in a single image
    seen_by: tuple[Sensor, ...]  # the cameras that see it now
    decision: Decision  # of this frame alone
    belief: float
    plausibility: float
    conflict: float
    weight_visible: float
    weight_infrared: float
    azimuth_deg: float | None  # to the right of the rig's axis; None unless the lens is known
    elevation_deg: float | None
    true_azimuth_deg: float | None  # clockwise from true north; None unless the rig's heading is known too
    true_elevation_deg: float | None  # above the horizon; None unless the rig's tilt or heading is known too

    @property
    def coasting(self) -> bool:
        """Whether the box is predicted, or placed by the other camera, and not seen by this one."""
        return self.sensor not in self.seen_by

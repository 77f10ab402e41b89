"""Every setting, declared once. The rig file, the ROS parameters and docs/settings.md all come from here."""

from collections.abc import Iterator, Mapping
from difflib import get_close_matches
from pathlib import Path
from typing import Any, Literal
from zoneinfo import available_timezones

import numpy as np
from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    PositiveFloat,
    PositiveInt,
    ValidationError,
    field_validator,
    model_validator,
)
from pydantic.fields import FieldInfo

from lss_uav_perception.records import READINGS, InputError, Sensor
from lss_uav_perception.rig_file import read_rig_file
from lss_uav_perception.text import moment

Backend = Literal["auto", "cpu", "tensorrt", "torch"]
PATHS = ("models", "environment.log", "recorder.folder")
# The ends of the names of the settings that may change while a node runs.
LIVE = (
    *("scout_threshold", "min_confidence", "max_windows", "masks", "heading_deg", "tilt_deg"),
    *("present_belief", "absent_plausibility", "confirm_evidence", "coast_s", "max_gap_s"),
    *("reject_clutter", "min_label_score"),
)


class _Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


class CameraSettings(_Section):
    invert: bool = Field(default=False, description="Invert the image first: for black-hot thermal video.")
    scout_threshold: float = Field(
        default=0.1, gt=0, lt=1, description="Scout confidence from which a place gets a closer look."
    )
    min_confidence: float = Field(
        default=0.1, gt=0, lt=1, description="Detector confidence from which a target is followed."
    )
    max_windows: int = Field(
        default=256, ge=1, le=4096, description="Most windows examined per frame. Places beyond it are counted."
    )
    whole_frame: bool = Field(
        default=False, description="Run the detector on whole frames, as the paper does, in place of scout and windows."
    )
    masks: tuple[float, ...] | None = Field(
        default=None, max_length=400, description="Boxes in which nothing is reported: [[x, y, w, h], ...] in pixels."
    )
    fov_deg: float | None = Field(
        default=None, gt=0, lt=170, description="Horizontal field of view. With it, tracks get azimuth and elevation."
    )
    camera_matrix: tuple[PositiveFloat, PositiveFloat, float, float] | None = Field(
        default=None, description="[fx, fy, cx, cy] in pixels of the frames as they arrive, in place of fov_deg."
    )
    distortion: tuple[float, ...] | None = Field(
        default=None, min_length=4, max_length=8, description="OpenCV's [k1, k2, p1, p2, k3, k4, k5, k6], or the first."
    )
    fisheye: bool = Field(default=False, description="`distortion` is [k1, k2, k3, k4] of the equidistant model.")
    rotation_deg: tuple[float, float, float] | None = Field(
        default=None,
        description="[pan right, tilt up, roll clockwise] on the rig. With both lenses, it registers the cameras.",
    )

    @field_validator("masks", mode="before")
    @classmethod
    def _boxes(cls, masks: Any) -> tuple[float, ...] | None:
        """A ROS parameter cannot be a list of lists, so the numbers may also simply follow each other."""
        try:
            boxes = np.array(() if masks is None else masks, float)
        except (TypeError, ValueError):
            boxes = np.zeros(1)
        if boxes.size % 4 or boxes.shape[1:] not in ((), (4,)) or not (boxes.reshape(-1, 4)[:, 2:] > 0).all():
            raise ValueError("each mask is [x, y, w, h], with a width and a height above 0")
        return tuple(boxes.ravel().tolist()) or None

    @model_validator(mode="after")
    def _one_lens(self) -> "CameraSettings":
        if self.fov_deg and self.camera_matrix:
            raise ValueError("give fov_deg or camera_matrix, not both")
        if self.distortion and not (self.fov_deg or self.camera_matrix):
            raise ValueError("distortion needs camera_matrix or fov_deg")
        return self


class RigSettings(_Section):
    frame: str = Field(default="", description="The rig's TF frame. Empty: `rig`, under the nodes' namespace.")
    heading_deg: float | None = Field(
        default=None, ge=-360, le=360, description="Where the rig points, clockwise from true north."
    )
    tilt_deg: float | None = Field(
        default=None, ge=-90, le=90, description="How far the rig points above the horizon. With a heading, 0 if unset."
    )
    latitude_deg: float | None = Field(default=None, ge=-90, le=90, description="For Open-Meteo.")
    longitude_deg: float | None = Field(default=None, ge=-180, le=180, description="For Open-Meteo.")
    timezone: str = Field(default="", description="Such as Europe/Stockholm. Empty: this computer's.")
    start_time: str = Field(
        default="", description="When a recording whose times start at 0 began, such as 2026-05-01 21:30."
    )

    @field_validator("timezone")
    @classmethod
    def _known_zone(cls, name: str) -> str:
        if name and name not in available_timezones():
            raise ValueError("not a time zone such as Europe/Stockholm")
        return name

    @field_validator("start_time", mode="before")
    @classmethod
    def _iso_time(cls, value: object) -> str:
        return moment(str(value)).isoformat() if value else ""


def _reading(name: str, meaning: str) -> Any:
    low, high = READINGS[name]
    return Field(default=None, ge=low, le=high, description=f"A fixed {meaning}, for when nothing measures it.")


class EnvironmentSettings(_Section):
    illuminance_lux: float | None = _reading("illuminance_lux", "illuminance")
    rain_mm_h: float | None = _reading("rain_mm_h", "rainfall")
    visibility_m: float | None = _reading("visibility_m", "visibility")
    humidity_percent: float | None = _reading("humidity_percent", "relative humidity")
    temperature_c: float | None = _reading("temperature_c", "air temperature")
    log: str = Field(default="", description="CSV file of readings over time.")
    max_age_s: float = Field(default=900, gt=0, description="Seconds after which a reading is stale.")
    open_meteo: bool = Field(
        default=False, description="Ask Open-Meteo for the weather. This sends it the rig's latitude and longitude."
    )
    open_meteo_url: str = Field(
        default="https://api.open-meteo.com/v1/forecast", pattern="^https?://", description="Its forecast endpoint."
    )


class RegistrationSettings(_Section):
    matrix: tuple[float, ...] | None = Field(
        default=None, description="Thermal to visible pixels: the 6 or 9 numbers of a matrix, row by row."
    )
    sizes: tuple[PositiveInt, PositiveInt, PositiveInt, PositiveInt] | None = Field(
        default=None, description="Visible width and height, then thermal, that `matrix` is for. Unset: any."
    )
    offset_s: float = Field(
        default=0.0, ge=-60, le=60, description="Added to a thermal stamp, gives the visible stamp of the same moment."
    )
    learn: bool = Field(default=True, description="Learn and refine the registration while running.")

    @field_validator("matrix")
    @classmethod
    def _invertible(cls, matrix: tuple[float, ...] | None) -> tuple[float, ...] | None:
        if matrix is None:
            return None
        matrix = (*matrix, 0.0, 0.0, 1.0) if len(matrix) == 6 else matrix
        if len(matrix) != 9 or abs(np.linalg.det(np.reshape(matrix, (3, 3)))) < 1e-9:
            raise ValueError("needs the 6 or 9 numbers of a matrix that can be inverted")
        return matrix


class FusionSettings(_Section):
    enabled: bool = Field(default=True, description="Fuse the cameras. Off: each reports its own targets.")
    lag_s: float = Field(
        default=0.03, ge=0.001, le=1, description="A frame uses what the other stages knew this long before it."
    )
    present_belief: float = Field(default=0.85, gt=0.5, lt=1, description="Belief above which a target is present.")
    absent_plausibility: float = Field(
        default=0.35, gt=0, le=0.5, description="Plausibility below which it is absent. Between, it is looked at again."
    )


class TrackerSettings(_Section):
    confirm_evidence: float = Field(
        default=4.0, gt=0, le=10, description="Log-odds that a track gathers before it is reported."
    )
    coast_s: float = Field(
        default=0.1, ge=0, le=10, description="Seconds for which an unseen track is reported where it is predicted."
    )
    max_gap_s: float = Field(
        default=2.0, gt=0, le=60, description="Seconds for which an unseen track keeps its id for the target's return."
    )


class ClassifierSettings(_Section):
    enabled: bool = Field(default=True, description="Run CSAFF. Off: the class is the detector's, averaged.")
    reject_clutter: bool = Field(default=True, description="Withhold the tracks that CSAFF takes for clutter.")
    min_label_score: float = Field(
        default=0.55, ge=0, le=1, description="Probability below which the label is `unknown`."
    )


class RecorderSettings(_Section):
    folder: str = Field(default="", description="Where the recorder writes. Empty: lss_uav/recordings in ROS_HOME.")
    quota_gb: float = Field(default=20, gt=0, description="Above this, its oldest recordings are removed.")
    before_s: float = Field(default=3, ge=0, le=60, description="Seconds of frames kept from before a drone event.")
    after_s: float = Field(default=10, gt=0, le=600, description="Seconds of frames kept from after it.")


class Settings(_Section):
    models: str = Field(default="", description="Folder of exported weights. Empty: the shipped ones.")
    backend: Backend = Field(default="auto", description="What runs the networks.")
    threads: int = Field(default=1, ge=1, le=256, description="CPU threads for each camera's networks.")
    visible: CameraSettings = CameraSettings()
    infrared: CameraSettings = CameraSettings()
    rig: RigSettings = RigSettings()
    environment: EnvironmentSettings = EnvironmentSettings()
    registration: RegistrationSettings = RegistrationSettings()
    fusion: FusionSettings = FusionSettings()
    tracker: TrackerSettings = TrackerSettings()
    classifier: ClassifierSettings = ClassifierSettings()
    recorder: RecorderSettings = RecorderSettings()

    @model_validator(mode="after")
    def _place_for_weather(self) -> "Settings":
        if self.environment.open_meteo and None in (self.rig.latitude_deg, self.rig.longitude_deg):
            raise ValueError("environment.open_meteo needs rig.latitude_deg and rig.longitude_deg")
        return self

    def camera(self, sensor: Sensor) -> CameraSettings:
        return self.visible if sensor == "visible" else self.infrared

    @classmethod
    def load(cls, path: str | Path) -> "Settings":
        """Read a rig file. A relative path in it is found from the file's own folder."""
        settings = cls().changed(dict(_flatten(read_rig_file(Path(path)))), str(path))
        values = settings.values()
        return settings.changed({k: str(Path(path).parent / Path(values[k]).expanduser()) for k in PATHS if values[k]})

    def values(self) -> dict[str, Any]:
        """By dotted name, such as `tracker.coast_s`."""
        return dict(_flatten(self.model_dump()))

    def changed(self, changes: Mapping[str, Any], where: str = "settings") -> "Settings":
        """A copy with new values, by dotted name. None leaves a value as it is."""
        content, known = self.model_dump(), self.values()
        for name, value in changes.items():
            if name not in known and (value is not None or name not in content):
                nearest = get_close_matches(name, known, 1, cutoff=0)[0]
                raise InputError(f"{where}: unknown key {name!r}; did you mean {nearest!r}?")
            if value is not None:
                section, _, key = name.rpartition(".")
                (content[section] if section else content)[key] = value
        try:
            return Settings.model_validate(content)
        except ValidationError as error:
            first = error.errors()[0]
            name = ".".join(map(str, first["loc"]))
            subject = name if isinstance(first["input"], dict) else f"{name} is {first['input']!r}"
            reason = first["msg"].removeprefix("Value error, ").replace("Input should", "it should")
            raise InputError(": ".join(filter(None, (where, subject, reason)))) from None


def declared(section: type[BaseModel] = Settings, prefix: str = "") -> Iterator[tuple[str, FieldInfo]]:
    """Each setting's dotted name and declaration."""
    for name, field in section.model_fields.items():
        if isinstance(field.default, BaseModel):
            yield from declared(type(field.default), f"{prefix}{name}.")
        else:
            yield prefix + name, field


def bounds(field: FieldInfo) -> dict[str, Any]:
    """The lower, then the upper, by pydantic's names for them."""
    return {
        key: getattr(rule, key) for key in ("gt", "ge", "lt", "le") for rule in field.metadata if hasattr(rule, key)
    }


def _flatten(content: Mapping[Any, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in content.items():
        if isinstance(value, Mapping) and not prefix:
            yield from _flatten(value, f"{key}.")
        else:
            yield f"{prefix}{key}", value

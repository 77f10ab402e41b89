"""Every setting, declared once. The rig file, the ROS parameters and docs/settings.md all come from here."""

from collections.abc import Iterator, Mapping
from difflib import get_close_matches
from pathlib import Path
from typing import Any, Literal

import yaml
from pydantic import BaseModel, ConfigDict, Field, ValidationError
from pydantic.fields import FieldInfo

from lss_uav_perception.records import InputError, Sensor

Backend = Literal["auto", "cpu"]


class _Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


class DetectorSettings(_Section):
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
    min_label_score: float = Field(
        default=0.4, ge=0, le=1, description="Probability below which the label is `unknown`."
    )


class Settings(_Section):
    models: str = Field(default="", description="Folder of exported weights. Empty: the shipped ones.")
    backend: Backend = Field(default="auto", description="What runs the networks.")
    threads: int = Field(default=1, ge=1, le=256, description="CPU threads for each camera's networks.")
    visible: DetectorSettings = DetectorSettings()
    infrared: DetectorSettings = DetectorSettings()
    tracker: TrackerSettings = TrackerSettings()

    def detector(self, sensor: Sensor) -> DetectorSettings:
        return self.visible if sensor == "visible" else self.infrared

    @classmethod
    def load(cls, path: str | Path) -> "Settings":
        """Read a rig file. A relative `models` folder is found from the file's own."""
        try:
            content = yaml.load(Path(path).read_bytes(), _UniqueKeyLoader) or {}  # noqa: S506 (a SafeLoader)
        except OSError as error:
            raise InputError(f"{path}: {error.strerror}") from None
        except yaml.YAMLError as error:
            raise InputError(f"{path}: not valid YAML: {' '.join(str(error).split())}") from None
        if not isinstance(content, dict):
            raise InputError(f"{path}: a rig file is a set of 'key: value' lines")
        settings = cls().changed(dict(_flatten(content)), str(path))
        folder = Path(path).parent / Path(settings.models).expanduser()
        return settings.changed({"models": str(folder)}) if settings.models else settings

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
            raise InputError(f"{where}: {name} is {first['input']!r}: {first['msg'].lower()}") from None


def declared(section: type[BaseModel] = Settings, prefix: str = "") -> Iterator[tuple[str, FieldInfo]]:
    """Each setting's dotted name and declaration."""
    for name, field in section.model_fields.items():
        if isinstance(field.default, BaseModel):
            yield from declared(type(field.default), f"{prefix}{name}.")
        else:
            yield prefix + name, field


def _flatten(content: Mapping[Any, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in content.items():
        if isinstance(value, Mapping) and not prefix:
            yield from _flatten(value, f"{key}.")
        else:
            yield f"{prefix}{key}", value


class _UniqueKeyLoader(yaml.SafeLoader):
    """PyYAML would let a repeated key silently replace the first."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> Any:
        keys = [key.value for key, _ in node.value]
        for index, (key, _) in enumerate(node.value):
            if key.value in keys[:index]:
                raise yaml.YAMLError(f"line {key.start_mark.line + 1} repeats the key {key.value!r}")
        return super().construct_mapping(node, deep)

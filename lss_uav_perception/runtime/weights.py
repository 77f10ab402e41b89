"""A set of exported weights: a folder with one ONNX file per network and a manifest."""

import json
import zlib
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from lss_uav_perception.installed import installed_folder
from lss_uav_perception.records import DETECTION_NETWORKS, InputError, NetworkName
from lss_uav_perception.runtime.cpu import CpuNetwork
from lss_uav_perception.runtime.network import Network
from lss_uav_perception.settings import Settings

FORMAT = 1
MANIFEST = "manifest.json"


def shipped_folder() -> Path:
    return installed_folder("models")


def checksum(paths: Iterable[Path]) -> str:
    return f"{zlib.crc32(b''.join(path.read_bytes() for path in paths)):08x}"


@dataclass(frozen=True)
class WeightSet:
    folder: Path
    version: int  # a checksum of the networks

    @classmethod
    def open(cls, settings: Settings) -> "WeightSet":
        manifest = (Path(settings.models) if settings.models else shipped_folder()) / MANIFEST
        try:
            content = json.loads(manifest.read_bytes())
            written, version = int(content["format"]), int(content["version"], 16)
        except (OSError, ValueError, KeyError, TypeError):
            raise InputError(f"{manifest}: missing or damaged; `lss-uav export` makes a set of weights") from None
        if written > FORMAT:
            raise InputError(f"{manifest}: written by a newer release (format {written}); upgrade the package")
        return cls(manifest.parent, version)

    @property
    def detectors_version(self) -> str:
        """A checksum of the scout and the detectors alone."""
        return checksum(self.folder / f"{name}.onnx" for name in DETECTION_NETWORKS)

    def has(self, name: NetworkName) -> bool:
        return (self.folder / f"{name}.onnx").exists()

    def network(self, name: NetworkName, threads: int) -> Network:
        quantised = self.folder / f"{name}.int8.onnx"
        return CpuNetwork(
            quantised if quantised.exists() else self.folder / f"{name}.onnx", threads, exact=name in ("eadw", "csaff")
        )

"""A set of exported weights: a folder with one ONNX file per network and a manifest."""

import json
import logging
import zlib
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial
from importlib import import_module
from pathlib import Path

from lss_uav_perception.installed import installed_folder
from lss_uav_perception.records import DETECTION_NETWORKS, Array, InputError, NetworkName
from lss_uav_perception.runtime.backends import choose
from lss_uav_perception.runtime.cpu import CpuNetwork
from lss_uav_perception.runtime.gpu import GpuNetwork
from lss_uav_perception.runtime.network import Network
from lss_uav_perception.settings import Backend, Settings

FORMAT = 1
MANIFEST = "manifest.json"

logger = logging.getLogger(__name__)


def shipped_folder() -> Path:
    return installed_folder("models")


def checksum(paths: Iterable[Path]) -> str:
    return f"{zlib.crc32(b''.join(path.read_bytes() for path in paths)):08x}"


@dataclass(frozen=True)
class WeightSet:
    folder: Path
    version: int  # a checksum of the networks
    asked: Backend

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
        return cls(manifest.parent, version, settings.backend)

    @property
    def detectors_version(self) -> str:
        """A checksum of the scout and the detectors alone."""
        return checksum(self.folder / f"{name}.onnx" for name in DETECTION_NETWORKS)

    def has(self, name: NetworkName) -> bool:
        return (self.folder / f"{name}.onnx").exists()

    def verify(self) -> None:
        if int(checksum(sorted(self.folder.glob("*.onnx"))), 16) != self.version:
            raise InputError(
                f"{self.folder}: a network is missing or damaged; reinstall, or run `lss-uav export` again"
            )

    @property
    def backend(self) -> Backend:
        return choose(self.asked).name

    def network(self, name: NetworkName, threads: int) -> Network:
        if self.backend == "torch":
            network: Network = import_module("lss_uav_perception.networks.backend").torch_network(self.folder, name)
            return network
        if self.backend == "cpu":
            return self._on_cpu(name, threads)
        from lss_uav_perception.runtime.tensorrt import compile_graph

        network = GpuNetwork(self.folder, name, compile_graph)
        return _WithFallback(network, partial(self._on_cpu, name, threads)) if self.asked == "auto" else network

    def _on_cpu(self, name: NetworkName, threads: int) -> Network:
        quantised = self.folder / f"{name}.int8.onnx"
        path = quantised if quantised.exists() else self.folder / f"{name}.onnx"
        return CpuNetwork(path, threads, exact=name not in DETECTION_NETWORKS)


@dataclass
class _WithFallback:
    network: Network
    fallback: Callable[[], Network] | None

    def __call__(self, *inputs: Array) -> list[Array]:
        try:
            return self.network(*inputs)
        except InputError as error:
            if self.fallback is None:
                raise
            logger.warning("%s. This network now runs on the CPU.", error)
            self.network, self.fallback = self.fallback(), None
            return self.network(*inputs)

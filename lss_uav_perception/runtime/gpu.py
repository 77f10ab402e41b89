"""Fits any input to the graphs and the ranges of shapes that a GPU's engines are built for."""

from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np

from lss_uav_perception.records import DETECTION_NETWORKS, STRIDES, WINDOW_PX, Array, InputError, NetworkName
from lss_uav_perception.runtime.cpu import CpuNetwork
from lss_uav_perception.runtime.network import Network, in_batches

PEAKS = 2048  # the cells of a frame's map that come back
NO_PEAK = -1e4  # the logit of the others
MAX_BATCH = 128
TOLERANCE = 0.05  # on each output, relative to its largest value
# The height and width that an engine is tuned for, and the longest side that it takes.
FRAME_SIZES = ((512, 640, 768), (1088, 1920, 2048), (2160, 3840, 4096), (4320, 7680, 8192))

Shapes = tuple[tuple[int, ...], ...]  # one for each input


class Profile(NamedTuple):
    least: Shapes
    usual: Shapes
    most: Shapes


# From a graph, its profile, and a check that raises if a new engine is wrong.
Compiler = Callable[[Path, Profile, Callable[[Network], None]], Network]


def check_scene(shape: tuple[int, ...]) -> Array:
    """A noisy sky with warm and dark crosses that fly across it."""
    rng, (count, height, width, _) = np.random.default_rng(0), shape
    planes = np.linspace(70, 150, height)[:, None] + rng.normal(0, 1.5, (count, 3, height, width))
    for stack in planes:
        for x, y in rng.uniform(0.25, 0.75, (1 + height // 100, 2)) * (width, height):
            grey = rng.choice((20.0, 240.0))
            for plane, behind in zip(stack, (0, 2, 9), strict=True):
                cv2.drawMarker(plane, (round(x) - behind, round(y)), (grey,), cv2.MARKER_CROSS, 9, 2)
    return np.ascontiguousarray(planes.transpose(0, 2, 3, 1), np.uint8)


def disagreement(wanted: list[Array], got: list[Array]) -> float:
    """Of maps, only the surest cells count. NaN if either has one."""
    if wanted[0].ndim == 4:
        cells = np.argsort(-wanted[0][..., 0], None)[:32]
        wanted, got = ([maps.reshape(-1, maps.shape[-1])[cells] for maps in side] for side in (wanted, got))
    return float(np.max([np.abs(a - b).max() / max(np.abs(a).max(), 1) for a, b in zip(wanted, got, strict=True)]))


class Scattered:
    """Puts the peaks that a frame's graph returns back in their maps."""

    def __init__(self, peaks: Network, stride: int) -> None:
        self._peaks, self._stride = peaks, stride
        self._maps: dict[tuple[int, ...], list[Array]] = {}

    def __call__(self, *inputs: Array) -> list[Array]:
        cells, *rows = self._peaks(*inputs)
        shape = (1, *(side // self._stride for side in inputs[0].shape[1:3]))
        if shape not in self._maps:
            self._maps = dict(list(self._maps.items())[-3:])
            self._maps[shape] = [np.zeros((*shape, values.shape[1]), np.float32) for values in rows]
        self._maps[shape][0][..., 0], real = NO_PEAK, cells < shape[1] * shape[2]
        for maps, values in zip(self._maps[shape], rows, strict=True):
            maps.reshape(-1, values.shape[1])[cells[real]] = values[real]
        return self._maps[shape]


class GpuNetwork:
    def __init__(self, folder: Path, name: NetworkName, compile_graph: Compiler) -> None:
        self._folder, self._name, self._compile = folder, name, compile_graph
        self._engines: dict[object, Network] = {}

    def _engine(
        self, suffix: str, profile: Profile, like: tuple[Array, ...], wrap: Callable[[Network], Network]
    ) -> Network:
        def check(engine: Network) -> None:
            rng = np.random.default_rng(0)
            inputs = [
                (rng.random(s) * (255 if a.dtype == np.uint8 else 1)).astype(a.dtype)
                for a, s in zip(like, profile.usual, strict=True)
            ]
            if self._name in DETECTION_NETWORKS:
                inputs = [check_scene(profile.usual[0])]
            wanted = CpuNetwork(self._folder / f"{self._name}.onnx", cv2.getNumberOfCPUs(), exact=True)(*inputs)
            if not (error := disagreement(wanted, wrap(engine)(*inputs))) <= TOLERANCE:
                raise InputError(
                    f"the GPU's {self._name} network differs from the CPU's by {error:.2g}; use --backend cpu"
                )

        if profile not in self._engines:
            if not (graph := self._folder / f"{self._name}{suffix}").exists():
                raise InputError(f"{graph}: missing; `lss-uav export` makes it")
            self._engines[profile] = wrap(self._compile(graph, profile, check))
        return self._engines[profile]

    def __call__(self, *inputs: Array) -> list[Array]:
        shape = inputs[0].shape
        if self._name == "scout" or (self._name in DETECTION_NETWORKS and shape[1:3] != (WINDOW_PX, WINDOW_PX)):
            height, width, side = next(size for size in FRAME_SIZES if size[2] >= max(shape))
            profile, most = Profile(((1, 16, 16, 3),), ((1, height, width, 3),), ((1, side, side, 3),)), 1
            engine = self._engine(".peaks.onnx", profile, inputs, lambda peaks: Scattered(peaks, STRIDES[self._name]))
        else:
            most = MAX_BATCH
            profile = Profile(*(tuple((batch, *part.shape[1:]) for part in inputs) for batch in (1, 8, most)))
            engine = self._engine(".onnx" if self._name == "eadw" else ".half.onnx", profile, inputs, lambda same: same)
        return in_batches(engine, inputs, lambda left: min(left, most))

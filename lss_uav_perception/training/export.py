"""Exports trained networks as one versioned set of ONNX files, each checked against torch."""

import json
import logging
import shutil
import tempfile
import warnings
from collections.abc import Iterator, Sequence
from functools import cache
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import onnx
import torch
from torch import nn

from lss_uav_perception.detection import windows
from lss_uav_perception.detection.maps import CONFIDENCE
from lss_uav_perception.files import write_whole
from lss_uav_perception.fusion.eadw import CONTEXT
from lss_uav_perception.networks import zoo
from lss_uav_perception.networks.eadw import EadwNetwork
from lss_uav_perception.recognition.trail import FEATURES, POINTS, STACK_CHIPS
from lss_uav_perception.records import CHIP_PX, NETWORKS, SENSORS, Array, InputError, NetworkName
from lss_uav_perception.runtime.cpu import CpuNetwork
from lss_uav_perception.runtime.weights import FORMAT, MANIFEST, checksum, shipped_folder
from lss_uav_perception.sensing.history import SIZE_MULTIPLE, History
from lss_uav_perception.sensing.luma import LumaScaler
from lss_uav_perception.simulation.actors import Cast
from lss_uav_perception.simulation.scene import Scene, Script
from lss_uav_perception.training.gpu_graphs import in_half, with_peaks
from lss_uav_perception.training.quantise import quantise_scout

FLOAT_TOLERANCE = 2e-3  # on every output, relative to its largest value
INT8_TOLERANCE = 0.05  # on the mean confidence of the cells that fire


@cache
def _samples() -> tuple[Array, Array]:
    """Whole simulated stacks of both bands, and windows around their targets."""
    stacks, cuts = [], []
    for seed, sensor in enumerate(SENSORS * 2):
        script = Script(seed, 0.4, cast=Cast(4, 0, 4, 2), visible_size=(384, 320), infrared_size=(384, 320))
        history = History()
        for frame, truth in Scene(script).film(sensor):
            history.push(LumaScaler()(frame.image), frame.stamp_ns, truth.boxes)
        stacks.append(history.stack())
        cuts.append(windows.cut(stacks[-1], windows.cover(truth.boxes, 2)[0]))
    return np.stack(stacks), np.concatenate(cuts)


def to_onnx(network: nn.Module, path: Path, examples: Sequence[Array]) -> None:
    """With any batch, and for an image any height and width that are multiples of 16."""
    shape: dict[int, Any] = {0: torch.export.Dim("batch", min=1, max=4096)}
    if examples[0].shape[3:] == (3,):
        examples = [np.zeros((2, 4 * SIZE_MULTIPLE, 6 * SIZE_MULTIPLE, 3), np.uint8)]
        shape |= {
            axis: SIZE_MULTIPLE * torch.export.Dim(name, min=1, max=512) for axis, name in ((1, "rows"), (2, "columns"))
        }
    inputs = tuple(map(torch.from_numpy, examples))
    names = [f"output{index}" for index in range(len(network(*inputs)))]
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        program = torch.onnx.export(
            network,
            inputs,
            input_names=[f"input{index}" for index in range(len(inputs))],
            output_names=names,
            dynamic_shapes=(shape,) * len(inputs),
            opset_version=18,
            verbose=False,
        )
    assert program is not None
    model = program.model_proto
    # The exporter notes the source file and line of every node.
    graph = model.graph
    for item in (model, graph, *graph.node, *graph.input, *graph.output, *graph.initializer, *graph.value_info):
        item.ClearField("metadata_props")  # type: ignore[attr-defined]
    onnx.save(model, path)


def _float_error(network: nn.Module, path: Path, inputs: Sequence[Array]) -> float:
    with torch.no_grad():
        wanted = [output.numpy() for output in network(*map(torch.from_numpy, inputs))]
    got = CpuNetwork(path, cv2.getNumberOfCPUs(), exact=True)(*inputs)
    return float(np.max([np.abs(a - b).max() / max(np.abs(a).max(), 1) for a, b in zip(wanted, got, strict=True)]))


def _int8_error(exact: Path, quantised: Path, stacks: Array) -> float:
    logits = np.array([CpuNetwork(path, 1, exact=True)(stacks)[0][..., CONFIDENCE] for path in (exact, quantised)])
    confidences = 1 / (1 + np.exp(-logits))
    firing = confidences.max(0) >= min(0.1, confidences.max())
    return float(np.abs(confidences[0] - confidences[1])[firing].mean())


def _export(name: NetworkName, weights: Path, folder: Path) -> str:
    network, preset = zoo.load(name, weights)
    path = folder / f"{name}.onnx"
    rng = np.random.default_rng(0)
    checks: list[list[Array]]
    if isinstance(network, EadwNetwork):
        checks = [[rng.random((8, CONTEXT + 4 + sum(network.widths)), np.float32)]]
    elif name == "csaff":
        chips = rng.integers(256, size=(4, STACK_CHIPS, CHIP_PX, CHIP_PX), dtype=np.uint8)
        checks = [[chips, rng.random((4, POINTS, FEATURES), np.float32)]]
    else:
        frames, cuts = _samples()
        checks = [[frames[:1]], [cuts]]
    to_onnx(network, path, checks[0])
    error = np.max([_float_error(network, path, inputs) for inputs in checks])
    if not error <= FLOAT_TOLERANCE:
        raise InputError(f"{weights}: the exported network differs from torch by {error:.2g}; nothing was written")
    line = f"{name} ({preset}): differs from torch by {error:.1e}"
    if name != "eadw":
        half = in_half(path)
        if name != "scout":
            onnx.save(half, folder / f"{name}.half.onnx")
        if name != "csaff":
            widths = [maps.shape[-1] for maps in network(torch.from_numpy(checks[1][0]))]
            onnx.save(with_peaks(half, widths), folder / f"{name}.peaks.onnx")
    if name == "scout":
        quantised = folder / "scout.int8.onnx"
        quantise_scout(path, quantised, frames)
        error = _int8_error(path, quantised, frames)
        if not error <= INT8_TOLERANCE:
            quantised.unlink()
        line += f"; in 8 bits its confidence moves by {error:.3f}" + (
            "" if quantised.exists() else ", so it stays float"
        )
    return line


def source_of(name: NetworkName, weights: Path) -> Path:
    """The network as trained in the folder `weights`, or else the shipped one."""
    path = weights / f"{name}.safetensors"
    return path if path.exists() else shipped_folder() / path.name


def detectors_in(weights: Path) -> str:
    """What EADW notes of the detectors whose features it learnt."""
    return checksum(source_of(sensor, weights) for sensor in SENSORS)


def _stage(name: NetworkName, weights: Path, staging: Path, done: Path | None) -> str:
    source = source_of(name, weights)
    if not source.exists() or (name == "eadw" and zoo.notes(source).get("detectors") != detectors_in(weights)):
        return f"{name}: left out, as there is none for these detectors; `lss-uav train --network {name}` makes it"
    shutil.copy(source, staging)
    for folder in filter(None, (shipped_folder(), done)):
        if (folder / source.name).exists() and checksum([folder / source.name]) == checksum([source]):
            for path in folder.glob(f"{name}*.onnx"):
                shutil.copy(path, staging)
            return f"{name}: unchanged"
    return _export(name, source, staging)


def export_set(
    weights: Path, out: Path, overwrite: bool, names: Sequence[NetworkName] = NETWORKS, done: Path | None = None
) -> Iterator[str]:
    """Yields a line about each network. `out` is untouched unless all of them pass.

    A network that is unchanged from the shipped set, or from the set `done`, is copied from there.
    """
    foreign = out.resolve() != weights.resolve() and any(out.glob("*.safetensors"))
    if (foreign or any(out.glob("*.onnx"))) and not overwrite:
        raise InputError(f"{out}: already holds weights; choose another folder or pass --overwrite")
    with tempfile.TemporaryDirectory() as folder:
        staging = Path(folder)
        for name in names:
            yield _stage(name, weights, staging, done)
        version = checksum(sorted(staging.glob("*.onnx")))
        out.mkdir(parents=True, exist_ok=True)
        for path in [out / MANIFEST, *(path for name in NETWORKS for path in out.glob(f"{name}*.onnx"))]:
            path.unlink(missing_ok=True)
        for path in staging.iterdir():
            # In the folder of a training run, a borrowed network would later pass for a trained one.
            if path.suffix == ".onnx" or out.resolve() != weights.resolve():
                shutil.copyfile(path, out / path.name)
        write_whole(out / MANIFEST, json.dumps({"format": FORMAT, "version": version}) + "\n")

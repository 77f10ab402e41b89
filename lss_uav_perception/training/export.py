"""Exports trained networks as one versioned set of ONNX files, each checked against torch."""

import json
import logging
import shutil
import tempfile
import warnings
import zlib
from collections.abc import Iterator
from pathlib import Path

import cv2
import numpy as np
import onnx
import torch
from torch import nn

from lss_uav_perception.detection import windows
from lss_uav_perception.detection.maps import CONFIDENCE
from lss_uav_perception.networks import zoo
from lss_uav_perception.records import NETWORKS, SENSORS, Array, InputError, NetworkName
from lss_uav_perception.runtime.cpu import CpuNetwork
from lss_uav_perception.runtime.weights import FORMAT, MANIFEST, shipped_folder
from lss_uav_perception.sensing.history import SIZE_MULTIPLE, History
from lss_uav_perception.sensing.luma import LumaScaler
from lss_uav_perception.simulation.actors import Cast
from lss_uav_perception.simulation.scene import Scene, Script
from lss_uav_perception.training.quantise import quantise_scout

FLOAT_TOLERANCE = 2e-3  # on every output, relative to its largest value
INT8_TOLERANCE = 0.05  # on the mean confidence of the cells that fire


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


def to_onnx(network: nn.Module, path: Path) -> None:
    """With any batch, and any height and width that are multiples of 16."""
    example = torch.zeros((2, 4 * SIZE_MULTIPLE, 6 * SIZE_MULTIPLE, 3), dtype=torch.uint8)
    rows, columns = (SIZE_MULTIPLE * torch.export.Dim(name, min=1, max=512) for name in ("rows", "columns"))
    shapes = ({0: torch.export.Dim("batch", min=1, max=4096), 1: rows, 2: columns},)
    names = ["map", "features"][: len(network(example))]
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        program = torch.onnx.export(
            network,
            (example,),
            input_names=["stack"],
            output_names=names,
            dynamic_shapes=shapes,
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


def _float_error(network: nn.Module, path: Path, stacks: Array) -> float:
    with torch.no_grad():
        wanted = [output.numpy() for output in network(torch.from_numpy(stacks))]
    got = CpuNetwork(path, cv2.getNumberOfCPUs(), exact=True)(stacks)
    return float(np.max([np.abs(a - b).max() / max(np.abs(a).max(), 1) for a, b in zip(wanted, got, strict=True)]))


def _int8_error(exact: Path, quantised: Path, stacks: Array) -> float:
    logits = np.array([CpuNetwork(path, 1, exact=True)(stacks)[0][..., CONFIDENCE] for path in (exact, quantised)])
    confidences = 1 / (1 + np.exp(-logits))
    firing = confidences.max(0) >= min(0.1, confidences.max())
    return float(np.abs(confidences[0] - confidences[1])[firing].mean())


def _export(name: NetworkName, weights: Path, folder: Path, frames: Array, cuts: Array) -> str:
    network, preset = zoo.load(name, weights)
    path = folder / f"{name}.onnx"
    shutil.copy(weights, folder)
    to_onnx(network, path)
    error = np.max([_float_error(network, path, stacks) for stacks in (frames[:1], cuts)])
    if not error <= FLOAT_TOLERANCE:
        raise InputError(f"{weights}: the exported network differs from torch by {error:.2g}; nothing was written")
    line = f"{name} ({preset}): differs from torch by {error:.1e}"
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


def export_set(weights: Path, out: Path, overwrite: bool) -> Iterator[str]:
    """Yields a line about each network. `out` is untouched unless all of them pass."""
    trained = [name for name in NETWORKS if (weights / f"{name}.safetensors").exists()]
    if not trained:
        raise InputError(f"{weights}: holds none of {', '.join(f'{name}.safetensors' for name in NETWORKS)}")
    foreign = out.resolve() != weights.resolve() and any(out.glob("*.safetensors"))
    if (foreign or any(out.glob("*.onnx"))) and not overwrite:
        raise InputError(f"{out}: already holds weights; choose another folder or pass --overwrite")
    frames, cuts = _samples()
    with tempfile.TemporaryDirectory() as name:
        staging = Path(name)
        for network in NETWORKS:
            if network in trained:
                yield _export(network, weights / f"{network}.safetensors", staging, frames, cuts)
            else:
                for path in shipped_folder().glob(f"{network}*.onnx"):
                    shutil.copy(path, staging)
                yield f"{network}: taken from the shipped set"
        version = zlib.crc32(b"".join(path.read_bytes() for path in sorted(staging.glob("*.onnx"))))
        (staging / MANIFEST).write_text(json.dumps({"format": FORMAT, "version": f"{version:08x}"}) + "\n")
        (out / "scout.int8.onnx").unlink(missing_ok=True)
        out.mkdir(parents=True, exist_ok=True)
        for path in staging.iterdir():
            shutil.copyfile(path, out / path.name)

"""The scout in 8 bits, as an ONNX graph with QuantizeLinear and DequantizeLinear nodes."""

from pathlib import Path

import numpy as np
import onnx
from onnx import helper, numpy_helper

from lss_uav_perception.records import Array
from lss_uav_perception.runtime.cpu import CpuNetwork

# It rounds each byte to itself, as 1 would. OpenVINO drops a step of 1, and then runs the first layer in float.
PIXEL_STEP = 1.001


def round_keeping_sums(weights: Array) -> Array:
    """Round each filter (out, in, k, k) so that its sum, and each input plane's, is rounded just once.

    The first layer cancels the background by sums of zero. Rounding each weight alone would let the
    brightness of the sky leak through, more strongly than a faint target does.
    """
    planes = weights.reshape(*weights.shape[:2], -1)
    sums = np.diff(np.round(planes.sum(2).cumsum(1)), axis=1, prepend=0)
    floors = np.floor(planes)
    ranks = np.argsort(np.argsort(floors - planes, 2), 2)
    return (floors + (ranks < (sums - floors.sum(2))[..., None])).reshape(weights.shape)


def _largest_values(model: onnx.ModelProto, names: list[str], scratch: Path, stacks: Array) -> dict[str, float]:
    probe = onnx.ModelProto()
    probe.CopyFrom(model)
    del probe.graph.output[:]
    probe.graph.output.extend(helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, None) for name in names)
    onnx.save(probe, scratch)
    outputs = CpuNetwork(scratch, 1, exact=True)(stacks)
    return {name: max(float(output.max()), 1e-3) for name, output in zip(names, outputs, strict=True)}


def quantise_scout(source: Path, target: Path, stacks: Array) -> None:
    """Every convolution reads bytes: the image, or rectified features scaled by their range on `stacks`."""
    model = onnx.load(source)
    graph = model.graph
    constants = {tensor.name: numpy_helper.to_array(tensor) for tensor in graph.initializer}
    first = next(node for node in graph.node if node.op_type == "Conv")
    rectified = [node.output[0] for node in graph.node if node.op_type in ("Relu", "Clip")]
    ranges = _largest_values(model, rectified, target, stacks) | {first.input[0]: 255.0}
    # Features that are concatenated share one range, so that they are joined as bytes.
    makers = {node.output[0]: node for node in graph.node}
    for node in graph.node:
        sources = [
            makers[name].input[0] if name in makers and makers[name].op_type == "Resize" else name
            for name in node.input
        ]
        if node.op_type == "Concat" and all(name in ranges for name in sources):
            ranges |= dict.fromkeys(sources, max(ranges[name] for name in sources))

    def constant(name: str, value: Array) -> str:
        graph.initializer.append(numpy_helper.from_array(value, name))
        return name

    nodes = []
    for node in graph.node:
        node.input[:] = [f"{name}_dequantised" if name in ranges else name for name in node.input]
        if node.op_type == "Conv":
            name = node.input[1]
            scales = np.maximum(np.abs(constants[name]).max((1, 2, 3)), 1e-9) / 126
            steps = constants[name] / scales[:, None, None, None]
            steps = round_keeping_sums(steps) if node.name == first.name else np.round(steps)
            inputs = [constant(f"{name}_int8", steps.astype(np.int8)), constant(f"{name}_scale", scales)]
            inputs.append(constant(f"{name}_zero", np.zeros(len(scales), np.int8)))
            node.input[1] = f"{name}_dequantised"
            nodes.append(helper.make_node("DequantizeLinear", inputs, [node.input[1]], axis=0))
        nodes.append(node)
        if (name := node.output[0]) in ranges:
            scale = constant(f"{name}_scale", np.array(ranges[name] / 255, np.float32))
            zero = constant(f"{name}_zero", np.array(0, np.uint8))
            step = constant(f"{name}_step", np.array(PIXEL_STEP, np.float32)) if name == first.input[0] else scale
            nodes.append(helper.make_node("QuantizeLinear", [name, step, zero], [f"{name}_uint8"]))
            nodes.append(helper.make_node("DequantizeLinear", [f"{name}_uint8", scale, zero], [f"{name}_dequantised"]))
    used = {name for node in nodes for name in node.input}
    kept = [tensor for tensor in graph.initializer if tensor.name in used]
    graph = helper.make_graph(nodes, graph.name, graph.input, graph.output, kept)
    onnx.save(helper.make_model(graph, opset_imports=model.opset_import, ir_version=model.ir_version), target)

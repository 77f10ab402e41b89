"""An exported graph as TensorRT takes it: FP16 written into the graph, and for frames only the peaks as outputs."""

from pathlib import Path

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

from lss_uav_perception.records import Array
from lss_uav_perception.runtime.gpu import NO_PEAK, PEAKS

_HEAVY = ("Conv", "Gemm", "MatMul")
# Sums of many terms, squares and exponentials leave the range of FP16.
_EXACT = ("Cast", "Softmax", "LogSoftmax", "ReduceSum", "ReduceMean", "Pow", "Sqrt", "Exp", "LayerNormalization")


def _rebuilt(model: onnx.ModelProto, nodes: list[onnx.NodeProto], extra: dict[str, Array]) -> onnx.ModelProto:
    graph, used = model.graph, {name for node in nodes for name in node.input}
    constants = [*graph.initializer, *(numpy_helper.from_array(value, name) for name, value in extra.items())]
    graph = helper.make_graph(nodes, graph.name, graph.input, graph.output, [c for c in constants if c.name in used])
    return helper.make_model(graph, opset_imports=model.opset_import, ir_version=model.ir_version)


def in_half(source: Path) -> onnx.ModelProto:
    """A layer that reads the pixels stays FP32: it has to cancel a bright sky to leave a faint target."""
    model = onnx.shape_inference.infer_shapes(onnx.load(source))
    graph, nodes, extra = model.graph, [], dict[str, Array]()
    constants = {tensor.name: numpy_helper.to_array(tensor) for tensor in graph.initializer}
    types = {value.name: value.type.tensor_type.elem_type for value in (*graph.input, *graph.value_info, *graph.output)}
    types |= {tensor.name: tensor.data_type for tensor in graph.initializer}
    copies: dict[tuple[str, int], str] = {}
    learnt: set[str] = set()  # what has been through a layer

    def as_type(name: str, wanted: int) -> str:
        if (name, wanted) not in copies and types.get(name) != wanted:
            copies[name, wanted] = copy = f"{name}_as{wanted}"
            if name in constants:
                extra[copy] = constants[name].clip(-6e4, 6e4).astype(np.float16)
            else:
                nodes.append(helper.make_node("Cast", [name], [copy], to=wanted))
        return copies.get((name, wanted), name)

    for node in graph.node:
        deep = bool(learnt & set(node.input))
        if deep or node.op_type in _HEAVY:
            learnt.update(node.output)
        halved = node.op_type in _HEAVY or any(types.get(name) == TensorProto.FLOAT16 for name in node.input)
        wanted = TensorProto.FLOAT16 if deep and halved and node.op_type not in _EXACT else TensorProto.FLOAT
        for index, name in enumerate(node.input[: 1 if node.op_type in ("Resize", "Shape") else None]):
            # TensorRT can do nothing with bytes but cast them.
            if types.get(name) in (TensorProto.FLOAT, TensorProto.FLOAT16, TensorProto.UINT8):
                node.input[index] = as_type(name, wanted)
        nodes.append(node)
        for index, name in enumerate(node.output):
            if types.get(name) in (TensorProto.FLOAT, TensorProto.UINT8):
                types[name] = wanted
                if wanted == TensorProto.FLOAT16 and any(output.name == name for output in graph.output):
                    node.output[index] = copies[name, wanted] = f"{name}_half"
                    nodes.append(helper.make_node("Cast", [node.output[index]], [name], to=TensorProto.FLOAT))
                    types[name] = TensorProto.FLOAT
    return _rebuilt(model, nodes, extra)


def with_peaks(half: onnx.ModelProto, widths: list[int]) -> onnx.ModelProto:
    """For one frame: the indices of its surest cells, then those cells' rows of each map, of these `widths`."""
    model = onnx.ModelProto()
    model.CopyFrom(half)
    nodes, names = list(model.graph.node), [output.name for output in model.graph.output]
    extra = {"peaks": np.array([PEAKS]), "first": np.array(0), "padding": np.array([0, 0, PEAKS, 0])}
    extra["no_peak"] = np.array(NO_PEAK, np.float32)
    for name, width in zip(names, widths, strict=True):
        extra[f"{name}_shape"] = np.array([-1, width])
        nodes.append(helper.make_node("Reshape", [name, f"{name}_shape"], [f"{name}_rows"]))
        # A small frame has fewer cells than are asked for.
        nodes.append(helper.make_node("Pad", [f"{name}_rows", "padding", "no_peak"], [f"{name}_padded"]))
    nodes += [
        helper.make_node("Gather", [f"{names[0]}_padded", "first"], ["logits"], axis=1),
        helper.make_node("TopK", ["logits", "peaks"], ["surest", "indices"], axis=0),
        helper.make_node("Cast", ["indices"], ["cells"], to=TensorProto.INT32),
        *(helper.make_node("Gather", [f"{name}_padded", "cells"], [f"{name}_peaks"], axis=0) for name in names),
    ]
    del model.graph.output[:]
    model.graph.output.append(helper.make_tensor_value_info("cells", TensorProto.INT32, [PEAKS]))
    for name, width in zip(names, widths, strict=True):
        model.graph.output.append(helper.make_tensor_value_info(f"{name}_peaks", TensorProto.FLOAT, [PEAKS, width]))
    return _rebuilt(model, nodes, extra)

"""Runs exported networks on the CPU, through OpenVINO."""

import sys
from functools import cache, lru_cache
from pathlib import Path
from typing import Any

import numpy as np

from lss_uav_perception.records import Array, InputError
from lss_uav_perception.runtime.network import in_batches

BATCHES = (1, 3, 8)  # fixed shapes run about twice as fast as a dynamic one, and each holds 10 MB


@cache
def load_openvino() -> Any:
    # Importing OpenVINO imports its model converter, which reports usage over the network.
    converter = "openvino.tools.ovc"
    blocked = sys.modules.setdefault(converter, None) is None  # type: ignore[arg-type]
    try:
        import openvino
    finally:
        if blocked:
            del sys.modules[converter]
    return openvino


@cache
def _core() -> Any:
    return load_openvino().Core()


def has_bfloat16() -> bool:
    return "BF16" in _core().get_property("CPU", "OPTIMIZATION_CAPABILITIES")


class CpuNetwork:
    """Compiles for each input shape on first use. Float layers run in bfloat16 where the CPU has it."""

    def __init__(self, path: Path, threads: int, exact: bool = False) -> None:
        try:
            self._model = _core().read_model(path)
        except RuntimeError:
            raise InputError(f"{path}: not a readable ONNX network; run `lss-uav export` again") from None
        self._config = {
            "INFERENCE_NUM_THREADS": threads,
            "INFERENCE_PRECISION_HINT": "bf16" if not exact and has_bfloat16() else "f32",
            "NUM_STREAMS": 1,
            "ENABLE_CPU_PINNING": False,  # two cameras' networks would be pinned to the same core
        }
        self._request = lru_cache(maxsize=8)(self._compile)

    def _compile(self, *shapes: tuple[int, ...]) -> Any:
        self._model.reshape({index: list(shape) for index, shape in enumerate(shapes)})
        return _core().compile_model(self._model, "CPU", self._config).create_infer_request()

    def _run(self, *inputs: Array) -> list[Array]:
        inputs = tuple(np.require(batch, None, ("C", "W")) for batch in inputs)
        request = self._request(*(batch.shape for batch in inputs))
        for index, batch in enumerate(inputs):  # handing them to `infer` would add a fifth to a window's time
            request.set_input_tensor(index, load_openvino().Tensor(batch, shared_memory=True))
        return list(request.infer(share_outputs=True).to_tuple())

    def __call__(self, *inputs: Array) -> list[Array]:
        return in_batches(self._run, inputs, lambda left: max(batch for batch in BATCHES if batch <= left))

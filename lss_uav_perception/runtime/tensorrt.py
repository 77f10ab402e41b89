"""Builds and runs TensorRT engines, with the calls that versions 10.3 to 11 share."""

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from threading import Lock
from time import monotonic
from typing import Any

import numpy as np
import pycuda.driver as cuda
import tensorrt as trt

from lss_uav_perception.records import Array, InputError
from lss_uav_perception.runtime.engine_cache import cached
from lss_uav_perception.runtime.gpu import Profile
from lss_uav_perception.runtime.network import Network

PROGRESS_PERIOD_S = 5.0
_TYPES = {trt.DataType.FLOAT: np.float32, trt.DataType.INT32: np.int32, trt.DataType.UINT8: np.uint8}
_TRT_LOGGER = trt.Logger(trt.Logger.ERROR)

logger = logging.getLogger(__name__)


@cache
def _device() -> tuple[Any, Any]:
    cuda.init()
    device = cuda.Device(0)
    return device, device.retain_primary_context()


@contextmanager
def _current() -> Iterator[None]:
    """A context belongs to a thread, and a ROS callback may come on any."""
    _device()[1].push()
    try:
        yield
    finally:
        cuda.Context.pop()


class _Progress(trt.IProgressMonitor):
    def __init__(self, name: str) -> None:
        super().__init__()
        self._name, self._steps, self._told_s = name, dict[str, int](), monotonic()

    def phase_start(self, phase_name: str, parent_phase: str | None, num_steps: int) -> None:
        self._steps[phase_name] = num_steps

    def step_complete(self, phase_name: str, step: int) -> bool:
        if monotonic() - self._told_s > PROGRESS_PERIOD_S:
            self._told_s = monotonic()
            logger.info("%s: %s, step %d of %d", self._name, phase_name, step + 1, self._steps.get(phase_name, 0))
        return True

    def phase_finish(self, phase_name: str) -> None:
        self._steps.pop(phase_name, None)


def _build(graph: Path, profile: Profile) -> bytes:
    """The graph itself says which layers are FP16."""
    logger.info("building a TensorRT engine for %s; this happens once, and can take minutes", graph.name)
    builder = trt.Builder(_TRT_LOGGER)
    network = builder.create_network(1 << int(trt.NetworkDefinitionCreationFlag.STRONGLY_TYPED))
    parser = trt.OnnxParser(network, _TRT_LOGGER)
    if not parser.parse(graph.read_bytes()):
        raise InputError(f"{graph}: TensorRT {trt.__version__} cannot read it: {parser.get_error(0).desc()}")
    config, shapes, progress = (
        builder.create_builder_config(),
        builder.create_optimization_profile(),
        _Progress(graph.name),
    )
    for index, (least, usual, most) in enumerate(zip(*profile, strict=True)):
        shapes.set_shape(network.get_input(index).name, least, usual, most)
    config.add_optimization_profile(shapes)
    config.progress_monitor = progress
    if (plan := builder.build_serialized_network(network, config)) is None:
        raise InputError(f"{graph}: TensorRT {trt.__version__} could not build an engine; its reason is above")
    return bytes(plan)


class _Engine:
    """Has one stream, and pinned and device buffers for the largest shapes of its profile."""

    def __init__(self, runtime: Any, engine: Any, profile: Profile) -> None:
        self._owners, self._lock = (engine, runtime), Lock()  # they must outlive the context
        self._context, self._stream = engine.create_execution_context(), cuda.Stream()
        if self._context is None:
            raise InputError("the GPU has too little free memory for the networks")
        names = [engine.get_tensor_name(index) for index in range(engine.num_io_tensors)]
        self._inputs = sorted(name for name in names if engine.get_tensor_mode(name) == trt.TensorIOMode.INPUT)
        self._outputs = sorted(set(names) - set(self._inputs))
        for name, shape in zip(self._inputs, profile.most, strict=True):
            self._context.set_input_shape(name, shape)
        self._host, self._memory = {}, {}
        for name in names:
            size = int(np.prod(tuple(self._context.get_tensor_shape(name))))
            self._host[name] = cuda.pagelocked_empty(size, _TYPES[engine.get_tensor_dtype(name)])
            self._memory[name] = cuda.mem_alloc(self._host[name].nbytes)
            self._context.set_tensor_address(name, int(self._memory[name]))

    def _pinned(self, name: str, shape: tuple[int, ...]) -> Array:
        return np.asarray(self._host[name][: int(np.prod(shape))].reshape(shape))

    def __call__(self, *inputs: Array) -> list[Array]:
        with self._lock, _current():
            for name, batch in zip(self._inputs, inputs, strict=True):
                if not self._context.set_input_shape(name, batch.shape):
                    raise InputError(f"TensorRT refuses an input of shape {batch.shape}")
                pinned = self._pinned(name, batch.shape)
                np.copyto(pinned, batch)
                cuda.memcpy_htod_async(self._memory[name], pinned, self._stream)
            if not self._context.execute_async_v3(self._stream.handle):
                raise RuntimeError("TensorRT failed to run an engine; its reason is above")
            outputs = [self._pinned(name, tuple(self._context.get_tensor_shape(name))) for name in self._outputs]
            for name, pinned in zip(self._outputs, outputs, strict=True):
                cuda.memcpy_dtoh_async(pinned, self._memory[name], self._stream)
            self._stream.synchronize()
        return outputs


def compile_graph(graph: Path, profile: Profile, check: Callable[[Network], None]) -> Network:
    def load(plan: bytes) -> Network | None:
        runtime = trt.Runtime(_TRT_LOGGER)
        engine = runtime.deserialize_cuda_engine(plan)
        return None if engine is None else _Engine(runtime, engine, profile)

    try:
        device = _device()[0]
        key = graph.read_bytes() + repr((profile, trt.__version__, device.name(), device.compute_capability())).encode()
        with _current():
            return cached(key, lambda: _build(graph, profile), load, check)
    except cuda.Error as error:
        raise InputError(f"CUDA cannot run {graph.name}: {error}") from None

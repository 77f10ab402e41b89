"""The torch back end: the trained networks as they are, on a GPU if there is one."""

from collections.abc import Callable, Sequence
from functools import lru_cache, partial
from pathlib import Path
from threading import Lock

import torch
from torch import Tensor

from lss_uav_perception.networks import zoo
from lss_uav_perception.records import SENSORS, STRIDES, WINDOW_PX, Array, NetworkName
from lss_uav_perception.runtime.gpu import MAX_BATCH, PEAKS, Scattered
from lss_uav_perception.runtime.network import Network, in_batches

BATCHES = (1, 16, MAX_BATCH)  # a GPU takes about as long over a few inputs as over one
_RECORDING = Lock()

Work = Callable[..., Sequence[Tensor]]
Layout = tuple[tuple[int, ...], torch.dtype]


class _Replay:
    """Work on inputs of one shape, recorded as a CUDA graph. Launching its kernels one by one would take far longer."""

    def __init__(self, work: Work, *layouts: Layout) -> None:
        self._graph, self._stream = torch.cuda.CUDAGraph(), torch.cuda.Stream()
        aside = torch.cuda.Stream(priority=-1)  # torch reuses its streams, and none of this priority replays
        with _RECORDING, torch.cuda.stream(aside):
            self._inputs = [torch.zeros(shape, dtype=dtype, device="cuda") for shape, dtype in layouts]
            work(*self._inputs)  # cuDNN chooses its kernels
            with torch.cuda.graph(self._graph, stream=aside, capture_error_mode="thread_local"):
                self._outputs = [output.contiguous() for output in work(*self._inputs)]
            self._up, self._down = (
                [torch.empty(tensor.shape, dtype=tensor.dtype, pin_memory=True) for tensor in side]
                for side in (self._inputs, self._outputs)
            )

    def __call__(self, *inputs: Array) -> list[Array]:
        with torch.cuda.stream(self._stream):
            for batch, pinned, tensor in zip(inputs, self._up, self._inputs, strict=True):
                pinned.numpy()[: len(batch)] = batch
                tensor.copy_(pinned, non_blocking=True)
            self._graph.replay()
            for pinned, tensor in zip(self._down, self._outputs, strict=True):
                pinned.copy_(tensor, non_blocking=True)
        self._stream.synchronize()
        return [pinned.numpy() for pinned in self._down]


def _replayed(work: Work) -> Network:
    """The outputs are for a batch that is padded to one of BATCHES."""
    replay = lru_cache(maxsize=8)(partial(_Replay, work))

    @torch.inference_mode()
    def run(*inputs: Array) -> list[Array]:
        size = next(size for size in BATCHES if size >= len(inputs[0]))
        return replay(*(((size, *part.shape[1:]), getattr(torch, part.dtype.name)) for part in inputs))(*inputs)

    return run


def _on_gpu(network: Work, name: NetworkName, half: bool) -> Network:
    def forward(*inputs: Tensor) -> Sequence[Tensor]:
        with torch.autocast("cuda", torch.float16, enabled=half, cache_enabled=False):
            return network(*inputs)

    def peaks(stack: Tensor) -> list[Tensor]:
        rows = [maps.flatten(0, 2) for maps in forward(stack)]
        cells = rows[0][:, 0].topk(min(PEAKS, len(rows[0])), sorted=False).indices
        return [cells, *(values[cells].float() for values in rows)]

    padded = _replayed(lambda *inputs: [output.float() for output in forward(*inputs)])
    frames = Scattered(_replayed(peaks), STRIDES[name]) if name in SENSORS else None

    def unpadded(*inputs: Array) -> list[Array]:
        return [output[: len(inputs[0])] for output in padded(*inputs)]

    def run(*inputs: Array) -> list[Array]:
        if frames and inputs[0].shape[1:3] != (WINDOW_PX, WINDOW_PX):
            return in_batches(frames, inputs, lambda _: 1)
        return in_batches(unpadded, inputs, lambda left: min(left, MAX_BATCH))

    return run


def torch_network(folder: Path, name: NetworkName) -> Network:
    network, preset = zoo.load(name, folder / f"{name}.safetensors")
    if torch.cuda.is_available():
        with _RECORDING:
            network.to("cuda", memory_format=torch.channels_last)  # type: ignore[call-overload]
        # The casts to FP16 would cost a small network more than they save.
        return _on_gpu(network, name, half=preset == "paper" and name not in ("scout", "eadw"))

    @torch.inference_mode()
    def run(*inputs: Array) -> list[Array]:
        return [output.contiguous().numpy() for output in network(*map(torch.tensor, inputs))]

    return run

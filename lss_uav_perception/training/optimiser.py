"""Muon for the convolutions and AdamW for the rest. Muon gets much further in the few steps a CPU affords."""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor, nn
from torch.overrides import TorchFunctionMode

MAX_MUON_WEIGHTS = 70_000  # orthogonalising the large filters of a `paper` network would take longer than its step
EAGER_STEPS = 3  # before a GPU's step is recorded: they choose its kernels and make the optimisers' state

Terms = dict[str, Tensor]


def _as_matrix(weights: Tensor) -> Tensor:
    return weights.permute(0, 2, 3, 1).reshape(len(weights), -1)


def _suits_muon(weights: Tensor) -> bool:
    """Heads, gates and depthwise filters are too thin to orthogonalise."""
    thick = weights.ndim == 4 and min(len(weights), weights[0].numel()) >= 16 and weights.shape[1] >= 3
    return thick and weights.numel() <= MAX_MUON_WEIGHTS


class _InFloat32(TorchFunctionMode):
    """torch's Muon works in bfloat16, which most CPUs only emulate, at a tenth of the speed."""

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        casts = func is Tensor.bfloat16 or (func is Tensor.to and kwargs.get("dtype") is torch.bfloat16)
        return args[0].clone() if casts and args[0].is_cpu else func(*args, **kwargs)


class Optimiser:
    """Lowers the sum of `loss`'s terms. The network must be channels-last: Muon takes matrices, which are its views.

    A GPU's step is recorded as a CUDA graph, so `loss` must not wait for a result, and batches must have one shape.
    """

    def __init__(self, network: nn.Module, loss: Callable[..., Terms]) -> None:
        self._network, self._loss, self._device = network, loss, next(network.parameters()).device
        self._filters = list(filter(_suits_muon, network.parameters()))
        self._matrices = [_as_matrix(p.detach()) for p in self._filters]
        assert all(m.data_ptr() == p.data_ptr() for m, p in zip(self._matrices, self._filters, strict=True))
        # A graph would freeze Muon's rate. So it takes a whole step on copies, and the filters go part of the way.
        self._ahead = [matrix.clone() for matrix in self._matrices]
        self._rate, gpu = torch.zeros((), device=self._device), self._device.type == "cuda"
        others = [p for p in network.parameters() if all(p is not f for f in self._filters)]
        self.parts = (
            torch.optim.Muon(self._ahead, 1.0, weight_decay=0.05, adjust_lr_fn="match_rms_adamw"),
            torch.optim.AdamW(others, betas=(0.9, 0.99), weight_decay=0, fused=True, capturable=gpu),
        )
        self._steps = 0
        if gpu:
            self._graph, self._stream = torch.cuda.CUDAGraph(), torch.cuda.Stream()

    def _descend(self, batch: Sequence[Tensor]) -> Terms:
        self._network.zero_grad()
        terms = self._loss(*batch)
        torch.stack(list(terms.values())).sum().backward()
        nn.utils.clip_grad_norm_(self._network.parameters(), 5.0, foreach=True)
        for ahead, matrix, weights in zip(self._ahead, self._matrices, self._filters, strict=True):
            ahead.copy_(matrix).grad = None if weights.grad is None else _as_matrix(weights.grad)
        self.parts[1].param_groups[0]["lr"] = self._rate
        with _InFloat32():
            for part in self.parts:
                part.step()
        for ahead, matrix in zip(self._ahead, self._matrices, strict=True):
            matrix.lerp_(ahead, self._rate)
        return {name: term.detach() for name, term in terms.items()}

    def step(self, batch: Sequence[Tensor], rate: float) -> Terms:
        self._rate.fill_(rate)
        if self._device.type == "cpu":
            return self._descend(batch)
        self._steps += 1
        if self._steps == 1:
            self._inputs = [part.to(self._device) for part in batch]
        for held, part in zip(self._inputs, batch, strict=True):
            held.copy_(part, non_blocking=True)
        if self._steps <= EAGER_STEPS:
            torch.cuda.synchronize()
            with torch.cuda.stream(self._stream):
                self._terms = self._descend(self._inputs)
            torch.cuda.synchronize()
        else:
            if self._steps == EAGER_STEPS + 1:
                with torch.cuda.graph(self._graph, stream=self._stream, capture_error_mode="thread_local"):
                    self._terms = self._descend(self._inputs)
            self._graph.replay()
        return {name: term.clone() for name, term in self._terms.items()}

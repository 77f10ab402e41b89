"""Muon for the convolutions and AdamW for the rest. Muon gets much further in the few steps a CPU affords."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.overrides import TorchFunctionMode

MAX_MUON_WEIGHTS = 70_000  # orthogonalising the large filters of a `paper` network would take longer than its step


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
    """The network must be channels-last: Muon takes matrices, and updates views of the filters in place."""

    def __init__(self, network: nn.Module) -> None:
        self._network = network
        self._filters = list(filter(_suits_muon, network.parameters()))
        self._matrices = [_as_matrix(p.detach()) for p in self._filters]
        assert all(m.data_ptr() == p.data_ptr() for m, p in zip(self._matrices, self._filters, strict=True))
        others = [p for p in network.parameters() if all(p is not f for f in self._filters)]
        self.parts = (
            torch.optim.Muon(self._matrices, weight_decay=0.05, adjust_lr_fn="match_rms_adamw"),
            torch.optim.AdamW(others, betas=(0.9, 0.99), weight_decay=0, fused=True),
        )

    def step(self, loss: Tensor, rate: float) -> None:
        self._network.zero_grad()
        loss.backward()
        nn.utils.clip_grad_norm_(self._network.parameters(), 5.0, foreach=True)
        for matrix, weights in zip(self._matrices, self._filters, strict=True):
            matrix.grad = None if weights.grad is None else _as_matrix(weights.grad)
        for part in self.parts:
            part.param_groups[0]["lr"] = rate
            with _InFloat32():
                part.step()

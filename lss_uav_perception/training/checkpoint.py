"""The state of a training run in one safetensors file, written atomically."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import torch
from safetensors import safe_open
from safetensors.torch import load_file, save_file
from torch import Tensor, nn

from lss_uav_perception.files import whole


def _below(tensors: dict[str, Tensor], prefix: str) -> dict[str, Tensor]:
    return {key.removeprefix(prefix): value for key, value in tensors.items() if key.startswith(prefix)}


def save(
    path: Path, network: nn.Module, optimisers: Sequence[torch.optim.Optimizer], mistakes: Tensor, notes: dict[str, Any]
) -> None:
    tensors = {"mistakes": mistakes} | {f"network/{key}": value for key, value in network.state_dict().items()}
    for number, optimiser in enumerate(optimisers):
        for index, state in optimiser.state_dict()["state"].items():
            tensors |= {f"optimiser{number}/{index}/{key}": value for key, value in state.items()}
    with whole(path) as partial:
        save_file(
            {key: value.cpu().contiguous() for key, value in tensors.items()}, partial, {"notes": json.dumps(notes)}
        )


def notes(path: Path) -> dict[str, Any]:
    with safe_open(path, "pt") as file:
        return dict(json.loads(file.metadata()["notes"]))


def restore(path: Path, network: nn.Module, optimisers: Sequence[torch.optim.Optimizer]) -> Tensor:
    """Returns the mined mistakes."""
    tensors = load_file(path)
    network.load_state_dict(_below(tensors, "network/"))
    for number, optimiser in enumerate(optimisers):
        state: dict[int, dict[str, Tensor]] = {}
        for name, value in _below(tensors, f"optimiser{number}/").items():
            index, key = name.split("/")
            state.setdefault(int(index), {})[key] = value
        optimiser.load_state_dict({"state": state, "param_groups": optimiser.state_dict()["param_groups"]})
    return tensors["mistakes"]

"""The torch back end: the trained networks as they are, on a GPU if there is one."""

from pathlib import Path

import torch

from lss_uav_perception.networks import zoo
from lss_uav_perception.records import Array, NetworkName


class TorchNetwork:
    def __init__(self, folder: Path, name: NetworkName) -> None:
        self._device = "cuda" if torch.cuda.is_available() else "cpu"
        self._network = zoo.load(name, folder / f"{name}.safetensors")[0].to(self._device)

    def __call__(self, *inputs: Array) -> list[Array]:
        with torch.inference_mode():
            outputs = self._network(*(torch.tensor(batch, device=self._device) for batch in inputs))
            return [output.contiguous().cpu().numpy() for output in outputs]

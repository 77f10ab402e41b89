"""The networks by name, and their weights on disk."""

from pathlib import Path

from safetensors import SafetensorError, safe_open
from safetensors.torch import load_file, save_file
from torch import nn

from lss_uav_perception.networks.infrared import InfraredDetector
from lss_uav_perception.networks.scout import Scout
from lss_uav_perception.networks.visible import VisibleDetector
from lss_uav_perception.records import InputError, NetworkName, Preset


def build(name: NetworkName, preset: Preset, pretrained: bool = False) -> nn.Module:
    """`pretrained` downloads the ImageNet backbone of a `paper` detector. The scout has one size."""
    if name == "scout":
        return Scout()
    return (VisibleDetector if name == "visible" else InfraredDetector)(preset, pretrained)


def save(network: nn.Module, preset: Preset, path: Path) -> None:
    partial = path.with_suffix(".partial")
    save_file({k: v.cpu().contiguous() for k, v in network.state_dict().items()}, partial, {"preset": preset})
    partial.replace(path)


def load(name: NetworkName, path: Path) -> tuple[nn.Module, Preset]:
    try:
        with safe_open(path, "pt") as file:
            preset: Preset = "paper" if (file.metadata() or {}).get("preset") == "paper" else "edge"
        network = build(name, preset)
        network.load_state_dict(load_file(path))
    except (OSError, SafetensorError, RuntimeError) as error:
        raise InputError(f"{path}: not weights of the {name} network ({str(error).splitlines()[0]})") from None
    return network.eval(), preset

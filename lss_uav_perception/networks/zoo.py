"""The networks by name, and their weights on disk."""

from pathlib import Path

from safetensors import SafetensorError, safe_open
from safetensors.torch import load_file
from safetensors.torch import save as serialised
from torch import nn

from lss_uav_perception.files import whole
from lss_uav_perception.networks.csaff import Csaff
from lss_uav_perception.networks.eadw import EadwNetwork
from lss_uav_perception.networks.infrared import InfraredDetector
from lss_uav_perception.networks.scout import Scout
from lss_uav_perception.networks.visible import VisibleDetector
from lss_uav_perception.records import InputError, NetworkName, Preset


def build(name: NetworkName, preset: Preset, pretrained: bool = False) -> nn.Module:
    """`pretrained` downloads the ImageNet backbone of a `paper` network. The scout has one size."""
    if name == "scout":
        return Scout()
    if name == "csaff":
        return Csaff(preset, pretrained)
    return (VisibleDetector if name == "visible" else InfraredDetector)(preset, pretrained)


def blend(tuned: nn.Module, old: nn.Module, strength: float) -> None:
    """Leaves `tuned` `strength` of the way from the old weights to its own."""
    for new, kept in zip(tuned.state_dict().values(), old.state_dict().values(), strict=True):
        if new.is_floating_point():
            new.lerp_(kept, 1 - strength)


def save(network: nn.Module, preset: Preset, path: Path, **notes: str) -> None:
    tensors = {key: value.cpu().contiguous() for key, value in network.state_dict().items()}
    with whole(path) as partial:  # `save_file` would leave it unreadable to a rig's other users
        partial.write_bytes(serialised(tensors, {"preset": preset, **notes}))


def notes(path: Path) -> dict[str, str]:
    try:
        with safe_open(path, "pt") as file:
            return dict(file.metadata() or {})
    except (OSError, SafetensorError) as error:
        raise InputError(f"{path}: not a readable file of weights ({error})") from None


def load(name: NetworkName, path: Path) -> tuple[nn.Module, Preset]:
    preset: Preset = "paper" if notes(path).get("preset") == "paper" else "edge"
    try:
        tensors = load_file(path)
        if name == "eadw":
            network: nn.Module = EadwNetwork(
                preset, tuple(tensors[f"projections.{m}.weight"].shape[1] - 2 for m in (0, 1))
            )
        else:
            network = build(name, preset)
        network.load_state_dict(tensors)
    except (KeyError, RuntimeError) as error:
        raise InputError(f"{path}: not weights of the {name} network ({str(error).splitlines()[0]})") from None
    return network.eval(), preset

"""Trains EADW on cached features."""

from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from lss_uav_perception.fusion.eadw import CONTEXT, Looks, Weighing, network_input, weighing_of
from lss_uav_perception.fusion.evidence import MISS_PROBABILITY
from lss_uav_perception.fusion.masses import camera_mass, fused_mass, resolve
from lss_uav_perception.networks.eadw import EadwNetwork
from lss_uav_perception.records import CLUTTER, Preset
from lss_uav_perception.training.examples import Examples

STEPS, BATCH, RATE = 2500, 512, 5e-3
CONTEXT_NOISE = 0.07  # a scene has one context, by which it could otherwise be recognised


def fusion_loss(output: Tensor, probabilities: Tensor, flying: Tensor) -> Tensor:
    """The fused probability and the whole rule should be right, and so should the camera that weighs more."""
    weighing, probabilities = weighing_of(output), probabilities.clamp(MISS_PROBABILITY, 0.997)
    fused = output[:, 2]
    visible, infrared = map(camera_mass, probabilities.T, weighing.curves)
    mass, _ = resolve(visible, infrared, fused_mass(fused), tuple(weighing.weights.T), weighing.curves)
    weighted = (torch.as_tensor(weighing.weights) * probabilities).sum(1)
    guesses = fused, (mass.present + mass.plausibility) / 2, weighted
    return torch.stack([F.binary_cross_entropy(guess.clamp(1e-5, 1 - 1e-5), flying) for guess in guesses]).sum()


def train_eadw(examples: Examples, preset: Preset, seed: int, adaptive: bool = True, steps: int = STEPS) -> EadwNetwork:
    """The masses' curves stay as they are; only joint fine-tuning moves them."""
    torch.manual_seed(seed)
    network = EadwNetwork(preset, (examples.visible_features.shape[1], examples.infrared_features.shape[1]), adaptive)
    network.curves.requires_grad_(False)
    rows, probabilities = torch.from_numpy(network_input(examples)), torch.from_numpy(examples.probabilities).float()
    classes, votes = torch.from_numpy(examples.classes), torch.from_numpy(examples.votes).float()
    optimiser = torch.optim.AdamW(network.parameters(), RATE, weight_decay=0.05)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, RATE, total_steps=steps)
    for _ in range(steps):
        batch = torch.randint(len(rows), (BATCH,))
        inputs = rows[batch]
        inputs[:, :CONTEXT] += CONTEXT_NOISE * torch.randn(BATCH, CONTEXT)
        inputs[:, CONTEXT + 4 :] = F.dropout(inputs[:, CONTEXT + 4 :], 0.2)
        (output,) = network(inputs)
        flying = classes[batch] != CLUTTER
        mixed = (output[:, :2, None] * votes[batch]).sum(1) + 1e-3  # the weights also share out the say on the class
        naming = F.nll_loss(
            (mixed / mixed.sum(1, keepdim=True)).log(), classes[batch], ignore_index=CLUTTER, reduction="sum"
        )
        optimiser.zero_grad()
        (fusion_loss(output, probabilities[batch], flying.float()) + 0.3 * naming / BATCH).backward()
        optimiser.step()
        schedule.step()
    return network.eval()


def weigher(network: EadwNetwork) -> Callable[[Looks], Weighing]:
    """A network that has not been exported, in the form that the fusion rules take."""

    def weigh(looks: Looks) -> Weighing:
        with torch.no_grad():
            return weighing_of(network(torch.from_numpy(network_input(looks)))[0].numpy().astype(np.float64))

    return weigh

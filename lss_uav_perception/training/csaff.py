"""Trains CSAFF. It takes minutes, so an interrupted run starts again from the cached tracks."""

from collections.abc import Callable

import numpy as np
import torch
from numpy.random import Generator
from rich.progress import Progress

from lss_uav_perception.networks.csaff import Csaff
from lss_uav_perception.records import Array
from lss_uav_perception.training.optimiser import Optimiser
from lss_uav_perception.training.trainer import LOG_STEPS, Recipe

Batches = Callable[[Generator, int], tuple[Array, Array, Array]]  # chips, sequences and wanted probabilities


def train_csaff(
    network: Csaff, batches: Batches, recipe: Recipe, device: str, progress: Progress
) -> list[dict[str, float]]:
    """Leaves the network on the CPU, and returns its learning curve."""
    network.to(device, memory_format=torch.channels_last).train(not recipe.frozen_statistics)  # type: ignore[call-overload]
    optimiser, losses = Optimiser(network), []
    task = progress.add_task("Training csaff", total=recipe.steps)
    for step in range(recipe.steps):
        batch = batches(np.random.default_rng([recipe.seed, step]), recipe.batch)
        loss = network.loss(*(torch.from_numpy(part).float().to(device) for part in batch))
        optimiser.step(loss, recipe.rate_at(step))
        losses.append(loss.item())
        progress.advance(task)
    progress.remove_task(task)
    network.cpu().eval()
    starts = range(0, recipe.steps, LOG_STEPS)
    return [{"step": start, "total": float(np.mean(losses[start : start + LOG_STEPS]))} for start in starts]


def predict(network: Csaff, chips: Array, sequences: Array) -> tuple[Array, Array]:
    """Class probabilities, and the fused embeddings that they are read from."""
    with torch.no_grad():
        batches = zip(*(torch.from_numpy(part).float().split(256) for part in (chips, sequences)), strict=True)
        fused = torch.cat([network.fuse(network.embed(*batch)) for batch in batches])
        return network.fused_head(fused).softmax(1).numpy(), fused.numpy()

"""Trains CSAFF. It takes minutes, so an interrupted run starts again from the cached tracks."""

from collections.abc import Iterable, Sequence

import torch
from rich.progress import Progress
from torch import Tensor

from lss_uav_perception.networks.csaff import Csaff
from lss_uav_perception.records import Array
from lss_uav_perception.training.optimiser import Optimiser
from lss_uav_perception.training.trainer import LOG_STEPS, Recipe


def train_csaff(
    network: Csaff, batches: Iterable[Sequence[Tensor]], recipe: Recipe, device: str, progress: Progress
) -> list[dict[str, float]]:
    """From a batch of chips, sequences and wanted probabilities for each step.

    Leaves the network on the CPU, and returns its learning curve.
    """
    network.to(device, memory_format=torch.channels_last).train(not recipe.frozen_statistics)  # type: ignore[call-overload]
    optimiser, losses = Optimiser(network), torch.zeros(recipe.steps, device=device)
    task = progress.add_task("Training csaff", total=recipe.steps)
    for step, batch in enumerate(batches):
        loss = network.loss(*(part.to(device, non_blocking=True).float() for part in batch))
        optimiser.step(loss, recipe.rate_at(step))
        losses[step] = loss.detach()
        progress.advance(task)
    progress.remove_task(task)
    network.cpu().eval()
    return [{"step": i * LOG_STEPS, "total": part.mean().item()} for i, part in enumerate(losses.split(LOG_STEPS))]


def predict(network: Csaff, chips: Array, sequences: Array) -> tuple[Array, Array]:
    """Class probabilities, and the fused embeddings that they are read from."""
    with torch.no_grad():
        batches = zip(*(torch.from_numpy(part).float().split(256) for part in (chips, sequences)), strict=True)
        fused = torch.cat([network.fuse(network.embed(*batch)) for batch in batches])
        return network.fused_head(fused).softmax(1).numpy(), fused.numpy()

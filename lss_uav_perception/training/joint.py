"""The EADW paper's second stage: both detectors, EADW and the masses' curves, fine-tuned together."""

from functools import partial
from pathlib import Path

import cv2
import numpy as np
import torch
from numpy.random import Generator
from rich.progress import Progress
from torch import Tensor, nn

from lss_uav_perception.detection.maps import CONFIDENCE, DETECTOR_STRIDE
from lss_uav_perception.fusion.evidence import FIXED_DOUBT, MOVING_DOUBT
from lss_uav_perception.networks import zoo
from lss_uav_perception.records import SENSORS, WINDOW_PX, Array, Condition, NetworkName, Sensor
from lss_uav_perception.simulation.degrading import Degrader
from lss_uav_perception.simulation.scenery import WEATHER
from lss_uav_perception.training.corpus import Corpus
from lss_uav_perception.training.crops import CropMaker
from lss_uav_perception.training.eadw import fusion_loss
from lss_uav_perception.training.examples import Examples
from lss_uav_perception.training.export import detectors_in, source_of
from lss_uav_perception.training.loss import NEGATIVE, POSITIVE, losses, wanted_map
from lss_uav_perception.training.trainer import Recipe

RATE = 2e-4
SEEN_LOGIT = -2.2  # the default `min_confidence`


def _crops(
    rng: Generator, maker: CropMaker, sensor: Sensor, flying: Array, conditions: list[Condition]
) -> list[Tensor]:
    """One camera's half of each pair: the crops as they are, in each one's weather, and the wanted maps."""
    pools: tuple[list[tuple[Array, Array]], ...] = [], []
    chosen = []
    for wants_target, condition in zip(flying.tolist(), conditions, strict=True):
        while not pools[wants_target]:
            crop = maker(rng)
            wanted = wanted_map(crop.targets, WINDOW_PX, DETECTOR_STRIDE, maker.max_target_px)
            pools[bool(wanted[..., POSITIVE].any())].append((crop.stack, wanted))
        stack, wanted = pools[wants_target].pop()
        chosen.append((stack, cv2.merge(list(map(Degrader(rng, condition, sensor), cv2.split(stack)))), wanted))
    return [torch.from_numpy(np.stack(column)) for column in zip(*chosen, strict=True)]


def _look(detector: nn.Module, stacks: Tensor, wanted: Tensor, flying: Tensor) -> tuple[Tensor, Tensor]:
    """The logit and features of the surest cell on the target or, where there is none, on clutter."""
    maps, features = detector(stacks)
    logits = maps[..., CONFIDENCE].flatten(1)
    allowed = torch.where(flying[:, None], wanted[..., POSITIVE].flatten(1), wanted[..., NEGATIVE].flatten(1)) > 0
    cells = torch.arange(len(maps)), logits.detach().masked_fill(~allowed, -1e4).argmax(1)
    return logits[cells], features.flatten(1, 2)[cells]


def fine_tune(
    start: Path, out: Path, corpus: Corpus, examples: Examples, recipe: Recipe, device: str, progress: Progress
) -> None:
    """Unrelated crops of the two bands stand in for pairs. `examples` lend each condition its environment vectors."""
    names: tuple[NetworkName, ...] = *SENSORS, "eadw"
    loaded = {name: zoo.load(name, source_of(name, start)) for name in names}
    networks = {name: network.to(device) for name, (network, _) in loaded.items()}
    makers = {sensor: CropMaker(corpus, sensor, WINDOW_PX, 44) for sensor in SENSORS}
    optimiser = torch.optim.AdamW([p for network in networks.values() for p in network.parameters()], weight_decay=0)
    floats = partial(torch.tensor, dtype=torch.float32, device=device)
    for step in progress.track(range(recipe.steps), description="Fine-tuning jointly"):
        rng = np.random.default_rng([recipe.seed, step])
        flying, rows = rng.random(recipe.batch) < 0.5, rng.integers(len(examples), size=recipe.batch)
        conditions, loss, looks = [list(WEATHER)[index] for index in examples.conditions[rows]], torch.zeros(()), []
        for sensor in SENSORS:
            clear, degraded, wanted = _crops(rng, makers[sensor], sensor, flying, conditions)
            loss = loss + sum(losses(networks[sensor](clear.to(device))[0], wanted, 2.0).values())
            looks.append(_look(networks[sensor], degraded.to(device), wanted.to(device), floats(flying) > 0))
        raw = torch.stack([logits for logits, _ in looks], 1)
        seen = raw > SEEN_LOGIT
        logits = (raw - floats(rng.uniform(MOVING_DOUBT, FIXED_DOUBT, (recipe.batch, 1)))).clamp(-5.8, 5.8)
        features = [own * seen[:, camera, None] for camera, (_, own) in enumerate(looks)]
        (output,) = networks["eadw"](torch.cat([floats(examples.contexts[rows]), logits * seen, seen, *features], 1))
        optimiser.zero_grad()
        (loss + fusion_loss(output, torch.sigmoid(logits) * seen, floats(flying))).backward()
        optimiser.param_groups[0]["lr"] = (recipe.rate or RATE) * min((step + 1) / 20, 1 - step / recipe.steps)
        optimiser.step()
    for name, (network, preset) in loaded.items():
        zoo.save(
            network, preset, out / f"{name}.safetensors", **{"detectors": detectors_in(out)} if name == "eadw" else {}
        )

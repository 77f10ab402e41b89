"""Trains one network in rounds: mine its mistakes, learn, save. A run resumes at its last round."""

from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
from matplotlib.figure import Figure
from numpy.random import Generator
from rich.progress import Progress
from torch import Tensor, nn

from lss_uav_perception.detection.maps import DETECTOR_STRIDE, SCOUT_STRIDE
from lss_uav_perception.networks import zoo
from lss_uav_perception.records import WINDOW_PX, Array, InputError, NetworkName, Preset
from lss_uav_perception.training import checkpoint
from lss_uav_perception.training.corpus import Corpus
from lss_uav_perception.training.crops import CropMaker
from lss_uav_perception.training.feeding import Feed
from lss_uav_perception.training.loss import losses, wanted_map
from lss_uav_perception.training.mining import mine
from lss_uav_perception.training.optimiser import Optimiser

ROUND_STEPS = 500
MINED_FRAMES_PER_STEP = 0.6
MISTAKES_KEPT = 8000
LOG_STEPS = 50


@dataclass(frozen=True)
class Recipe:
    network: NetworkName
    preset: Preset = "edge"
    steps: int = 10_000
    batch: int = 96
    rate: float | None = None
    seed: int = 0
    start: str | None = None  # weights to start from
    frozen_statistics: bool = False  # of the batch norms, which one site's video would pull towards that site

    def rate_at(self, step: int) -> float:
        """A short warm-up, a plateau, then a long straight descent."""
        peak = self.rate or (5e-3 if self.preset == "edge" or self.network == "scout" else 3e-4)
        return peak * min((step + 1) / min(100, self.steps / 10), 1, (self.steps - step) / (0.7 * self.steps))


class Trainer:
    def __init__(self, recipe: Recipe, corpus: Corpus, out: Path, device: str) -> None:
        self._recipe, self._out, self._device = recipe, out, torch.device(device)
        torch.manual_seed(recipe.seed)
        self.network: nn.Module
        if recipe.start:
            self.network, self._preset = zoo.load(recipe.network, Path(recipe.start))
        else:
            self.network, self._preset = zoo.build(recipe.network, recipe.preset, pretrained=True), recipe.preset
        self.network.to(self._device, memory_format=torch.channels_last)  # type: ignore[call-overload]
        self._optimiser = Optimiser(self.network)
        if recipe.network == "scout":
            # A miss by the scout is final, and a false alarm only costs a window.
            self._maker, self._stride, self._positive_weight = CropMaker(corpus, None, 96, 64), SCOUT_STRIDE, 4.0
        else:
            maker = CropMaker(corpus, "visible" if recipe.network == "visible" else "infrared", WINDOW_PX, 44)
            self._maker, self._stride, self._positive_weight = maker, DETECTOR_STRIDE, 2.0
        # Without the instructions for it, bfloat16 is far slower than float32.
        self._mixed = (
            torch.cuda.is_bf16_supported() if self._device.type == "cuda" else torch.cpu._is_avx512_bf16_supported()
        )

    def _batch(self, rng: Generator, count: int) -> tuple[Array, Array]:
        maker = self._maker
        crops = [maker(rng) for _ in range(count)]
        wanted = [wanted_map(crop.targets, maker.side, self._stride, maker.max_target_px) for crop in crops]
        return np.stack([crop.stack for crop in crops]), np.stack(wanted)

    def _forward(self, stacks: Tensor) -> Tensor:
        with torch.autocast(self._device.type, torch.bfloat16, enabled=self._mixed):
            maps: Tensor = self.network(stacks.to(self._device, non_blocking=True))[0]
        return maps.float()

    def learn(self, stacks: Tensor, wanted: Tensor, step: int) -> dict[str, Tensor]:
        self.network.train(not self._recipe.frozen_statistics)
        terms = losses(self._forward(stacks), wanted, self._positive_weight)
        self._optimiser.step(torch.stack(list(terms.values())).sum(), self._recipe.rate_at(step))
        return {name: term.detach() for name, term in terms.items()}

    def _mine(self, step: int, steps: int) -> Array:
        self.network.eval()
        rng = np.random.default_rng([self._recipe.seed, step, 1])
        with torch.no_grad():
            frames = int(MINED_FRAMES_PER_STEP * steps)
            return mine(rng, self._maker, frames, lambda tiles: self._forward(torch.from_numpy(tiles)).cpu().numpy())

    def run(self, progress: Progress, data: str) -> None:
        """`data` identifies the training clips, so that a run is never resumed on others."""
        recipe, name = self._recipe, self._recipe.network
        state = self._out / f"{name}.checkpoint"
        notes: dict[str, Any] = {"recipe": asdict(recipe), "data": data, "step": 0, "curve": []}
        mistakes = np.zeros((0, 5))
        if state.exists():
            saved = checkpoint.notes(state)
            if (saved["recipe"], saved["data"]) != (notes["recipe"], data):
                raise InputError(f"{state}: belongs to a run with other data or options; choose another folder")
            notes, mistakes = saved, checkpoint.restore(state, self.network, self._optimiser.parts).numpy()
        task = progress.add_task(f"Training {name}", total=recipe.steps, completed=notes["step"])
        feed = Feed(self._batch, recipe.seed, recipe.batch)
        while (first := notes["step"]) < recipe.steps:
            steps = range(first, min(first + ROUND_STEPS, recipe.steps))
            if first or recipe.start:
                mistakes = np.concatenate([mistakes * (1, 1, 1, 1, 0.8), self._mine(first, len(steps))])[
                    -MISTAKES_KEPT:
                ]
            self._maker.set_mistakes(mistakes)
            recent = []
            for step, (stacks, wanted) in zip(steps, feed.over(steps, self._device.type), strict=True):
                recent.append(self.learn(stacks, wanted, step))
                progress.update(task, advance=1)
                if len(recent) == LOG_STEPS or step == steps[-1]:
                    means = {key: torch.stack([terms[key] for terms in recent]).mean().item() for key in recent[0]}
                    notes["curve"].append({"step": step + 1, **means})
                    progress.update(task, description=f"Training {name}, loss {sum(means.values()):.3f}")
                    recent.clear()
            notes["step"] = steps.stop
            checkpoint.save(state, self.network, self._optimiser.parts, torch.from_numpy(mistakes), notes)
            self._publish(notes["curve"])
        self._publish(notes["curve"])  # a run may have been stopped just after its last checkpoint

    def _publish(self, curve: list[dict[str, float]]) -> None:
        zoo.save(self.network, self._preset, self._out / f"{self._recipe.network}.safetensors")
        plot_curve(curve, self._out / f"{self._recipe.network}.png")


def plot_curve(curve: list[dict[str, float]], path: Path) -> None:
    figure = Figure(figsize=(7, 4), layout="constrained")
    axes = figure.subplots()
    for term in sorted(curve[0].keys() - {"step"}):
        axes.plot([point["step"] for point in curve], [point[term] for point in curve], label=term)
    axes.set(xlabel="step", ylabel="loss", yscale="log", title=path.stem)
    axes.legend()
    figure.savefig(path)

"""The one recipe that trains a whole set of weights."""

import hashlib
import shutil
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import cv2
import torch
from rich.progress import Progress
from torch import Tensor, nn

from lss_uav_perception.datasets.clips import Clip
from lss_uav_perception.memory import keep_freed_memory
from lss_uav_perception.networks import zoo
from lss_uav_perception.networks.csaff import Csaff
from lss_uav_perception.records import DETECTION_NETWORKS, NETWORKS, InputError, NetworkName, Preset
from lss_uav_perception.runtime.weights import MANIFEST, checksum
from lss_uav_perception.training import csaff, eadw
from lss_uav_perception.training.corpus import gather, gather_reels
from lss_uav_perception.training.decoys import find_decoys
from lss_uav_perception.training.examples import Examples, gather_examples
from lss_uav_perception.training.export import detectors_in, export_set, source_of
from lss_uav_perception.training.feeding import Batches, Feed
from lss_uav_perception.training.glimpses import Film, gather_films, training_script
from lss_uav_perception.training.joint import fine_tune
from lss_uav_perception.training.samples import Sampler
from lss_uav_perception.training.trainer import Recipe, Trainer, plot_curve

USUAL_BATCH = {"cpu": Recipe.batch, "cuda": 2 * Recipe.batch}  # a GPU takes about as long over either


def usual_steps(network: NetworkName) -> int:
    return eadw.STEPS if network == "eadw" else Recipe.steps


def choose_device(asked: str, threads: int | None) -> str:
    if asked == "cuda" and not torch.cuda.is_available():
        raise InputError("--device cuda: torch finds no GPU")
    keep_freed_memory()
    cv2.setNumThreads(1)  # crops are too small to share out
    torch.set_num_threads(threads or torch.get_num_threads())
    torch.set_flush_denormal(True)
    return "cuda" if asked != "cpu" and torch.cuda.is_available() else "cpu"


@dataclass(frozen=True)
class Course:
    """Each network is built on those before it. Running it again resumes, and rebuilds only what is stale."""

    clips: Sequence[Clip]
    scenes: int
    out: Path
    cache: Path
    device: str
    progress: Progress
    exported: Path | None = None  # a set whose detectors to build on, in place of those in `out`
    strength: float = 1.0  # how far a continued CSAFF lies from its start to its end

    def run(self, recipes: Sequence[Recipe], start: Path | None) -> None:
        out, detection = self.out, [recipe for recipe in recipes if recipe.network in DETECTION_NETWORKS]
        for recipe in detection:  # before the minutes that reading the clips takes
            held = out / f"{recipe.network}.safetensors"
            borrowed = recipe.start and held.exists() and checksum([held]) == checksum([Path(recipe.start)])
            if held.exists() and not borrowed and not held.with_suffix(".checkpoint").exists():
                raise InputError(f"{out}: already holds {recipe.network} weights; choose another folder")
            if recipe.start:
                zoo.load(recipe.network, Path(recipe.start))
        self.borrow(start, set(NETWORKS) - {recipe.network for recipe in recipes})
        if detection:
            corpus = gather(self.clips, self.scenes, self.cache, recipes[0].seed, self.progress)
            for recipe in detection:
                Trainer(recipe, corpus, out, self.device).run(self.progress, self._data())
        for recipe in recipes[len(detection) :]:
            path = out / f"{recipe.network}.safetensors"
            made_from = {
                "detectors": detectors_in(out),
                "data": self._data(),
                "recipe": f"{replace(recipe, start=None)} {self.strength}",
            }
            if not (path.exists() and made_from.items() <= zoo.notes(path).items()):
                network, preset = self._eadw(recipe) if recipe.network == "eadw" else self._csaff(recipe)
                zoo.save(network, preset, path, **made_from)

    def jointly(self, recipe: Recipe, start: Path) -> None:
        if any(self.out.glob("*.safetensors")):
            raise InputError(f"{self.out}: already holds weights; choose another folder")
        self.borrow(start, NETWORKS)
        corpus = gather(self.clips, self.scenes, self.cache, recipe.seed, self.progress)
        fine_tune(start, self.out, corpus, self.examples(), recipe, self.device, self.progress)

    def borrow(self, start: Path | None, names: Iterable[str]) -> None:
        self.out.mkdir(parents=True, exist_ok=True)
        for file in (f"{name}.safetensors" for name in names):
            if start and (start / file).exists() and not (self.out / file).exists():
                shutil.copy(start / file, self.out)

    def _data(self) -> str:
        return hashlib.sha256(repr([self.scenes, *((c.name, c.sensor) for c in self.clips)]).encode()).hexdigest()

    def detectors(self) -> Path:
        """The scout and the detectors as they now are, exported."""
        if self.exported:
            return self.exported
        folder = self.cache / f"detectors-{checksum(source_of(name, self.out) for name in DETECTION_NETWORKS)}"
        if not (folder / MANIFEST).exists():
            list(export_set(self.out, folder, True, DETECTION_NETWORKS))
        return folder

    def examples(self) -> Examples:
        return gather_examples(self.detectors(), self.clips, self.scenes, self.cache, self.progress)

    def films(self) -> list[Film]:
        scripts = list(map(training_script, range(self.scenes)))
        return gather_films(self.detectors(), self.clips, scripts, self.cache, self.progress)

    def fed(self, batches: Batches, recipe: Recipe) -> Iterable[Sequence[Tensor]]:
        return Feed(batches, recipe.seed, recipe.batch).over(range(recipe.steps), self.device)

    def _eadw(self, recipe: Recipe) -> tuple[nn.Module, Preset]:
        return eadw.train_eadw(self.examples(), recipe.preset, recipe.seed, steps=recipe.steps), recipe.preset

    def _csaff(self, recipe: Recipe) -> tuple[nn.Module, Preset]:
        torch.manual_seed(recipe.seed)
        network, preset = (
            zoo.load("csaff", Path(recipe.start)) if recipe.start else (Csaff(recipe.preset, True), recipe.preset)
        )
        assert isinstance(network, Csaff)
        videos = [clip for clip in self.clips if clip.is_video]
        sampler = Sampler(self.films(), find_decoys(gather_reels(videos, self.scenes, self.cache, self.progress)))
        curve = csaff.train_csaff(network, self.fed(sampler.batch, recipe), recipe, self.device, self.progress)
        plot_curve(curve, self.out / "csaff.png")
        if recipe.start:
            zoo.blend(network, zoo.load("csaff", Path(recipe.start))[0], self.strength)
        return network, preset

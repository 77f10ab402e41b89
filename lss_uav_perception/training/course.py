"""The one recipe that trains a whole set of weights."""

import hashlib
import shutil
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import cv2
import torch
from rich.progress import Progress

from lss_uav_perception.datasets.clips import Clip
from lss_uav_perception.networks import zoo
from lss_uav_perception.records import DETECTION_NETWORKS, NETWORKS, InputError
from lss_uav_perception.runtime.weights import MANIFEST
from lss_uav_perception.training.corpus import gather
from lss_uav_perception.training.eadw import STEPS as EADW_STEPS
from lss_uav_perception.training.eadw import train_eadw
from lss_uav_perception.training.examples import gather_examples
from lss_uav_perception.training.export import checksum, detectors_in, export_set, source_of
from lss_uav_perception.training.trainer import Recipe, Trainer


def choose_device(asked: str, threads: int | None) -> str:
    if asked == "cuda" and not torch.cuda.is_available():
        raise InputError("--device cuda: torch finds no GPU")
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

    def run(self, recipes: Sequence[Recipe], start: Path | None) -> None:
        out, detection = self.out, [recipe for recipe in recipes if recipe.network in DETECTION_NETWORKS]
        for recipe in detection:  # before the minutes that reading the clips takes
            if (out / f"{recipe.network}.safetensors").exists() and not (out / f"{recipe.network}.checkpoint").exists():
                raise InputError(f"{out}: already holds {recipe.network} weights; choose another folder")
            if recipe.start:
                zoo.load(recipe.network, Path(recipe.start))
        out.mkdir(parents=True, exist_ok=True)
        for name in set(NETWORKS) - {recipe.network for recipe in recipes}:
            file = f"{name}.safetensors"
            if start and (start / file).exists() and not (out / file).exists():
                shutil.copy(start / file, out)
        if detection:
            corpus = gather(self.clips, self.scenes, self.cache, recipes[0].seed, self.progress)
            for recipe in detection:
                Trainer(recipe, corpus, out, self.device).run(self.progress, self._data())
        for recipe in recipes:
            if recipe.network == "eadw":
                self._eadw(recipe)

    def _data(self) -> str:
        return hashlib.sha256(repr([self.scenes, *((c.name, c.sensor) for c in self.clips)]).encode()).hexdigest()

    def detectors(self) -> Path:
        """The scout and the detectors as they now are, exported."""
        folder = self.cache / f"detectors-{checksum(source_of(name, self.out) for name in DETECTION_NETWORKS)}"
        if not (folder / MANIFEST).exists():
            list(export_set(self.out, folder, True, DETECTION_NETWORKS))
        return folder

    def _is_current(self, path: Path, made_from: dict[str, str]) -> bool:
        return path.exists() and made_from.items() <= zoo.notes(path).items()

    def _eadw(self, recipe: Recipe) -> None:
        path = self.out / "eadw.safetensors"
        made_from = {
            "detectors": detectors_in(self.out),
            "data": self._data(),
            "recipe": repr(replace(recipe, start=None)),
        }
        if not self._is_current(path, made_from):
            examples = gather_examples(self.detectors(), self.clips, self.scenes, self.cache, self.progress)
            network = train_eadw(examples, recipe.preset, recipe.seed, steps=min(recipe.steps, EADW_STEPS))
            zoo.save(network, recipe.preset, path, **made_from)

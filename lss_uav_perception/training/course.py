"""Trains several networks, one after another, on one corpus."""

import hashlib
from collections.abc import Sequence
from pathlib import Path

import cv2
import torch
from rich.progress import Progress

from lss_uav_perception.datasets.clips import Clip
from lss_uav_perception.networks import zoo
from lss_uav_perception.records import InputError
from lss_uav_perception.training.corpus import gather
from lss_uav_perception.training.trainer import Recipe, Trainer


def choose_device(asked: str, threads: int | None) -> str:
    if asked == "cuda" and not torch.cuda.is_available():
        raise InputError("--device cuda: torch finds no GPU")
    cv2.setNumThreads(1)  # crops are too small to share out
    torch.set_num_threads(threads or torch.get_num_threads())
    torch.set_flush_denormal(True)
    return "cuda" if asked != "cpu" and torch.cuda.is_available() else "cpu"


def train_all(
    recipes: Sequence[Recipe],
    clips: Sequence[Clip],
    scenes: int,
    out: Path,
    cache: Path,
    device: str,
    progress: Progress,
) -> None:
    for recipe in recipes:  # before the minutes that reading the clips takes
        if (out / f"{recipe.network}.safetensors").exists() and not (out / f"{recipe.network}.checkpoint").exists():
            raise InputError(f"{out}: already holds {recipe.network} weights; choose another folder")
        if recipe.start:
            zoo.load(recipe.network, Path(recipe.start))
    data = hashlib.sha256(repr([scenes, *((clip.name, clip.sensor) for clip in clips)]).encode()).hexdigest()
    out.mkdir(parents=True, exist_ok=True)
    corpus = gather(clips, scenes, cache, recipes[0].seed, progress)
    for recipe in recipes:
        Trainer(recipe, corpus, out, device).run(progress, data)

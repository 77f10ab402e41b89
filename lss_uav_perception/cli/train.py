"""`lss-uav train` and `lss-uav export`."""

import hashlib
from pathlib import Path
from typing import Annotated, Literal, cast

from typer import Argument, Option

from lss_uav_perception.cli.terminal import DataOption, Overwrite, SensorOption, console, progress_bar
from lss_uav_perception.records import NETWORKS, InputError, NetworkName, Preset


def train(
    data: DataOption,
    out: Annotated[Path, Option(help="Folder for weights and curves. An interrupted run in it resumes.")],
    network: Annotated[Literal["all", "scout", "visible", "infrared"], Option(help="What to train.")] = "all",
    preset: Annotated[Preset, Option(help="The detectors' size. 'paper' downloads ImageNet backbones.")] = "edge",
    split: Annotated[list[str] | None, Option(help="Split from splits.csv; repeatable. Default: train.")] = None,
    sensor: SensorOption = None,
    start: Annotated[Path | None, Option(help="Folder of weights to start from.")] = None,
    steps: Annotated[int, Option(min=1)] = 20_000,
    batch: Annotated[int, Option(min=2)] = 96,
    rate: Annotated[float | None, Option(min=0, help="Peak learning rate.")] = None,
    scenes: Annotated[int, Option(min=1, help="Simulated scenes to add; each brings 30 new airframes.")] = 100,
    seed: Annotated[int, Option(min=0)] = 0,
    device: Annotated[Literal["auto", "cpu", "cuda"], Option()] = "auto",
    threads: Annotated[int | None, Option(min=1, help="CPU threads. Default: one per core.")] = None,
    cache: Annotated[Path | None, Option(help="Folder for decoded frames. Default: OUT/cache.")] = None,
) -> None:
    """Train the scout and the detectors on labelled clips and simulated targets."""
    import cv2
    import torch

    from lss_uav_perception.datasets.catalogue import find_clips
    from lss_uav_perception.training.corpus import gather
    from lss_uav_perception.training.trainer import Recipe, Trainer

    if device == "cuda" and not torch.cuda.is_available():
        raise InputError("--device cuda: torch finds no GPU")
    names = NETWORKS if network == "all" else (cast(NetworkName, network),)
    for name in names:
        if (out / f"{name}.safetensors").exists() and not (out / f"{name}.checkpoint").exists():
            raise InputError(f"{out}: already holds {name} weights; choose another folder")
    cv2.setNumThreads(1)  # crops are too small to share out
    torch.set_num_threads(threads or torch.get_num_threads())
    torch.set_flush_denormal(True)
    clips = find_clips(data, split or (["train"] if (data / "splits.csv").exists() else []), sensor)
    fingerprint = hashlib.sha256(repr([scenes, *((clip.name, clip.sensor) for clip in clips)]).encode()).hexdigest()
    out.mkdir(parents=True, exist_ok=True)
    with progress_bar() as progress:
        corpus = gather(clips, scenes, cache or out / "cache", seed, progress)
        for name in names:
            weights = str(start / f"{name}.safetensors") if start else None
            recipe = Recipe(name, preset, steps, batch, rate, seed, weights)
            chosen = "cuda" if device != "cpu" and torch.cuda.is_available() else "cpu"
            Trainer(recipe, corpus, out, chosen).run(progress, fingerprint)
    console.print(f"Weights and curves are in {out}. Next: lss-uav export {out}")


def export(
    weights: Annotated[Path, Argument(help="Folder that `train` wrote.")],
    out: Annotated[Path | None, Option(help="Folder for the set that `run --models` reads. Default: WEIGHTS.")] = None,
    overwrite: Overwrite = False,
) -> None:
    """Export trained networks to ONNX and check them against torch. Untrained ones come from the shipped set."""
    from lss_uav_perception.training.export import export_set

    for line in export_set(weights, out or weights, overwrite):
        console.print(line)

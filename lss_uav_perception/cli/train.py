"""`lss-uav train` and `lss-uav export`."""

from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option

from lss_uav_perception.cli.terminal import (
    DataOption,
    Overwrite,
    SensorOption,
    console,
    parse_size,
    progress_bar,
    settings_from,
)
from lss_uav_perception.records import NETWORKS, SENSORS, InputError, Preset

ThreadsOption = Annotated[int | None, Option(min=1, help="CPU threads. Default: one per core.")]
CacheOption = Annotated[Path | None, Option(help="Folder for decoded frames and tracks. Default: OUT/cache.")]


def train(
    data: DataOption,
    out: Annotated[Path, Option(help="Folder for weights and curves. An interrupted run in it resumes.")],
    network: Annotated[
        list[str] | None, Option(help=f"One of {', '.join(NETWORKS)}; repeatable. Default: all.")
    ] = None,
    preset: Annotated[Preset, Option(help="The detectors' size. 'paper' downloads ImageNet backbones.")] = "edge",
    split: Annotated[list[str] | None, Option(help="Split from splits.csv; repeatable. Default: train.")] = None,
    sensor: SensorOption = None,
    start: Annotated[Path | None, Option(help="Folder of weights to start from.")] = None,
    steps: Annotated[int | None, Option(min=1, help="For each network. Default: what suits it.")] = None,
    batch: Annotated[int | None, Option(min=2, help="Default: 96 on a CPU, 192 on a GPU.")] = None,
    rate: Annotated[float | None, Option(min=0, help="Peak learning rate.")] = None,
    strength: Annotated[
        float, Option(min=0, max=1, help="How far the new CSAFF lies from that of --start to the trained one.")
    ] = 1.0,
    scenes: Annotated[int, Option(min=1, help="Simulated scenes to add; each brings 30 new airframes.")] = 100,
    seed: Annotated[int, Option(min=0)] = 0,
    device: Annotated[Literal["auto", "cpu", "cuda"], Option()] = "auto",
    threads: ThreadsOption = None,
    cache: CacheOption = None,
    joint: Annotated[bool, Option("--joint", help="Fine-tune the detectors and EADW of --start together.")] = False,
) -> None:
    """Train a set of weights on labelled clips and simulated targets."""
    from lss_uav_perception.datasets.catalogue import find_clips
    from lss_uav_perception.training.course import USUAL_BATCH, Course, choose_device, usual_steps
    from lss_uav_perception.training.trainer import Recipe

    if unknown := set(network or ()) - set(NETWORKS):
        raise InputError(f"--network {unknown.pop()}: is none of {', '.join(NETWORKS)}")
    if joint and not start:
        raise InputError("--joint needs --start: the weights to fine-tune")
    if strength < 1 and not start:
        raise InputError("--strength needs --start: the weights to stay near")
    chosen = choose_device(device, threads)
    recipes = [
        Recipe(
            name,
            preset,
            steps or usual_steps(name),
            batch or USUAL_BATCH[chosen],
            rate,
            seed,
            str(start / f"{name}.safetensors") if start else None,
        )
        for name in NETWORKS
        if name in (network or NETWORKS)
    ]
    clips = find_clips(data, split or (["train"] if (data / "splits.csv").exists() else []), sensor)
    with progress_bar() as progress:
        course = Course(clips, scenes, out, cache or out / "cache", chosen, progress, strength=strength)
        if joint and start:
            course.jointly(recipes[0], start)
        else:
            course.run(recipes, start)
    console.print(f"Weights and curves are in {out}. Next: lss-uav export {out}")


def export(
    weights: Annotated[Path | None, Argument(help="Folder that `train` wrote. Default: the shipped set.")] = None,
    out: Annotated[Path | None, Option(help="Folder for the set that `run --models` reads. Default: WEIGHTS.")] = None,
    engines: Annotated[bool, Option("--engines", help="Build TensorRT's engines for an exported set.")] = False,
    visible_size: Annotated[str, Option(help="That the engines are for.")] = "1920x1080",
    infrared_size: Annotated[str, Option(help="That the engines are for.")] = "640x512",
    overwrite: Overwrite = False,
) -> None:
    """Export trained networks to ONNX and check them against torch. Untrained ones come from the shipped set."""
    if engines:
        from lss_uav_perception.pipeline import Pipeline

        sizes = dict(zip(SENSORS, map(parse_size, (visible_size, infrared_size)), strict=True))
        Pipeline(settings_from(None, weights, "tensorrt")).warm_up(sizes)
        console.print("The engines are built and checked.")
        return
    if not weights or not any(weights.glob("*.safetensors")):
        raise InputError(f"{weights or 'WEIGHTS'}: should be a folder of trained networks (*.safetensors)")
    from lss_uav_perception.training.export import export_set

    for line in export_set(weights, out or weights, overwrite):
        console.print(line)

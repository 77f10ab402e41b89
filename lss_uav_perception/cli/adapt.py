"""`lss-uav adapt`."""

from pathlib import Path
from typing import Annotated

from typer import Option

from lss_uav_perception.cli.terminal import ModelsOption, SensorOption, console, progress_bar, settings_from
from lss_uav_perception.cli.train import ThreadsOption
from lss_uav_perception.records import InputError


def adapt(
    out: Annotated[Path, Option(help="Folder for the new weights. An interrupted run in it resumes.")],
    data: Annotated[Path | None, Option(help="Folder of labelled clips from the site.")] = None,
    no_drones: Annotated[list[Path] | None, Option(help="A video or bag that holds no drone; repeatable.")] = None,
    sensor: SensorOption = None,
    models: ModelsOption = None,
    detectors: Annotated[
        bool, Option("--detectors", help="Tune the detectors too: for targets that are missed.")
    ] = False,
    strength: Annotated[float, Option(min=0, max=1, help="More mends more, and forgets more of other sites.")] = 0.22,
    steps: Annotated[int, Option(min=1, help="For each detector. CSAFF takes a sixth as many.")] = 900,
    scenes: Annotated[int, Option(min=1, help="Simulated scenes to add.")] = 24,
    rate: Annotated[float | None, Option(min=0, help="Peak learning rate.")] = None,
    threads: ThreadsOption = None,
) -> None:
    """Fine-tune the weights for your site. New weights that find fewer drones are refused."""
    from lss_uav_perception.datasets.catalogue import drone_free_clips, find_clips
    from lss_uav_perception.runtime.weights import MANIFEST, WeightSet
    from lss_uav_perception.training import adapting
    from lss_uav_perception.training.course import Course, choose_device

    if (out / MANIFEST).exists() or any(out.glob("*.safetensors")):
        raise InputError(f"{out}: already holds weights; choose another folder")
    clips = find_clips(data, (), sensor) if data else []
    clips += [clip for path in no_drones or () for clip in drone_free_clips(path, sensor)]
    if not clips:
        raise InputError("nothing to learn from: pass --data, --no-drones or both")
    start = WeightSet.open(settings_from(None, models)).folder
    with progress_bar() as progress:
        course = Course(clips, scenes, out / "work", out / "work/cache", choose_device("auto", threads), progress)
        for line in adapting.adapt(course, start, out, steps, rate or adapting.RATE, strength, detectors):
            console.print(line)
    console.print(f"Use them with --models {out}, or `models:` in the rig file. {out / 'work'} can be deleted.")

"""`lss-uav simulate`."""

from functools import partial
from pathlib import Path
from typing import Annotated

from typer import Option

from lss_uav_perception.cli.terminal import Overwrite, console, parse_size, progress_bar
from lss_uav_perception.records import SENSORS, Condition, InputError

Count = Annotated[int, Option(min=0, max=500)]
Rate = Annotated[float, Option(min=1, max=240)]
Span = Annotated[float, Option(min=1.5, max=600, help="Target size in visible pixels.")]


def simulate(
    out: Annotated[Path, Option(help="Folder for the two videos and their labels.")],
    seed: Annotated[int, Option(min=0)] = 0,
    seconds: Annotated[float, Option(min=0.01, max=3600)] = 10,
    condition: Condition = "day",
    multirotors: Count = 2,
    bionic_drones: Count = 0,
    birds: Count = 3,
    aircraft: Count = 1,
    min_span: Span = 3,
    max_span: Span = 60,
    moving_mount: Annotated[bool, Option(help="Sweep, shake and jerk the cameras.")] = False,
    visible_size: str = "1280x720",
    infrared_size: str = "640x512",
    visible_fps: Rate = 30,
    infrared_fps: Rate = 25,
    bag: Annotated[bool, Option("--bag", help="Also write the raw frames and the weather as OUT/bag.")] = False,
    overwrite: Overwrite = False,
) -> None:
    """Render a seeded scene through two unaligned cameras, with its truth as MOT labels."""
    from lss_uav_perception.io.results import check_free, clear
    from lss_uav_perception.simulation.actors import Cast
    from lss_uav_perception.simulation.recording import FILES, record
    from lss_uav_perception.simulation.scene import Scene, Script

    if min_span > max_span:
        raise InputError(f"--min-span {min_span:g} is above --max-span {max_span:g}")
    check_free(out, [*FILES, "bag"], overwrite)
    cast = Cast(multirotors, bionic_drones, birds, aircraft, (min_span, max_span))
    sizes = parse_size(visible_size), parse_size(infrared_size)
    scene = Scene(Script(seed, seconds, condition, cast, moving_mount, *sizes, visible_fps, infrared_fps))
    with progress_bar() as progress:
        task = progress.add_task("Simulating", total=sum(map(scene.count, SENSORS)))
        clear(out, ["bag"])
        record(scene, out, bag, partial(progress.advance, task))
    console.print(f"Simulated {seconds:g} s with {len(scene.actors)} targets in {out}")

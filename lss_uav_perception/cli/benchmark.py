"""`lss-uav benchmark`."""

from typing import Annotated

from rich.table import Table
from typer import Option

from lss_uav_perception.cli.terminal import (
    BackendOption,
    ConfigOption,
    ModelsOption,
    console,
    parse_size,
    settings_from,
)
from lss_uav_perception.records import SENSORS, InputError

Size = Annotated[str, Option(help="WIDTHxHEIGHT, or 'none' to leave this camera out.")]


def benchmark(
    visible_size: Size = "1920x1080",
    infrared_size: Size = "640x512",
    targets: Annotated[int, Option(min=0, max=500)] = 5,
    frames: Annotated[int, Option(min=1)] = 300,
    seed: Annotated[int, Option(min=0)] = 0,
    config: ConfigOption = None,
    models: ModelsOption = None,
    backend: BackendOption = None,
) -> None:
    """Time each stage on this machine, from decoded simulated frames to tracks."""
    import numpy as np

    from lss_uav_perception.evaluation import speed
    from lss_uav_perception.pipeline import Pipeline

    asked = zip(SENSORS, (visible_size, infrared_size), strict=True)
    sizes = {sensor: parse_size(size) for sensor, size in asked if size != "none"}
    if not sizes:
        raise InputError("both cameras are 'none': there is nothing to time")
    pipeline = Pipeline(settings_from(config, models, backend))
    video = speed.back_and_forth(speed.simulated_frames(sizes, targets, min(frames, 45), seed))

    def process(time_s: float, images: speed.Images) -> None:
        pipeline.process(time_s, images.get("visible"), images.get("infrared"))

    speed.milliseconds(process, video, speed.WARM_UP_FRAMES)
    before = pipeline.seconds_by_stage()
    times = speed.milliseconds(process, video, frames)
    table = Table("stage", "ms per frame", box=None)
    for stage, seconds in pipeline.seconds_by_stage().items():
        table.add_row(stage, f"{(seconds - before[stage]) / frames * 1000:.2f}")
    console.print(table)
    overlap = " (the two cameras overlap)" if len(sizes) > 1 else ""
    console.print(
        f"Whole pipeline{overlap}: mean {times.mean():.2f} ms, 95th percentile {np.percentile(times, 95):.2f} ms, "
        f"{1000 / times.mean():.0f} a second, with {targets} simulated targets"
    )

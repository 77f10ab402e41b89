"""`lss-uav run` and `lss-uav demo`."""

from functools import partial
from pathlib import Path
from typing import Annotated

from typer import Option

from lss_uav_perception.cli.simulate import simulate
from lss_uav_perception.cli.terminal import (
    ConfigOption,
    ModelsOption,
    Overwrite,
    console,
    errors,
    progress_bar,
    settings_from,
)
from lss_uav_perception.records import SENSORS, InputError
from lss_uav_perception.settings import Backend

Source = Annotated[Path | None, Option(metavar="SRC", help="Video, image or folder of images.")]


def run(
    out: Annotated[Path, Option(help="Folder for tracks.csv, summary.json, report.html and annotated.mp4.")],
    visible: Source = None,
    infrared: Source = None,
    config: ConfigOption = None,
    models: ModelsOption = None,
    backend: Annotated[Backend | None, Option(help="What runs the networks.")] = None,
    fps: Annotated[float | None, Option(min=0.5, max=1000, help="A folder's images are frames at this rate.")] = None,
    video: Annotated[bool, Option(help="Write annotated.mp4.")] = True,
    overwrite: Overwrite = False,
) -> None:
    """Find and track drones, birds and aircraft in one camera's recording, or in two."""
    from lss_uav_perception.io.results import run_to_folder
    from lss_uav_perception.io.sources import open_source
    from lss_uav_perception.pipeline import Pipeline

    sources = {
        sensor: open_source(path, fps) for sensor, path in zip(SENSORS, (visible, infrared), strict=True) if path
    }
    if not sources:
        raise InputError("nothing to watch: pass --visible, --infrared or both")
    pipeline = Pipeline(settings_from(config, models).changed({"backend": backend}))
    counts = [source.count or 0 for source in sources.values()]
    with progress_bar() as progress:
        task = progress.add_task("Tracking", total=sum(counts) if all(counts) else None)
        summary = run_to_folder(pipeline, sources, out, video, overwrite, partial(progress.advance, task))
    for sensor, camera in summary["cameras"].items():
        if camera["stills"] and camera["frames"] > 1:
            errors.print(
                f"note: the {sensor} images look unrelated, so each was examined alone; --fps makes them a video"
            )
        if camera["places_skipped"]:
            errors.print(f"warning: {camera['places_skipped']} places went unexamined; raise {sensor}.max_windows")
    frames = sum(camera["frames"] for camera in summary["cameras"].values())
    found = ", ".join(f"{count} {label}" for label, count in sorted(summary["counts"].items())) or "none"
    console.print(f"Tracks: {found}. {frames} frames in {summary['processing_s']:.1f} s. Open {out / 'report.html'}")


def demo(
    out: Annotated[Path, Option(help="Folder for the scene and the results.")] = Path("lss-uav-demo"),
    overwrite: Overwrite = False,
) -> None:
    """Simulate a two-camera rig and track what flies past it. Downloads nothing."""
    from lss_uav_perception.io.results import OUTPUTS, check_free

    check_free(out, OUTPUTS, overwrite)
    scene = out / "scene"
    simulate(scene, seed=3, seconds=6, birds=3, min_span=14, max_span=48, overwrite=overwrite)
    run(out, scene / "visible.mp4", scene / "infrared.mp4", overwrite=overwrite)

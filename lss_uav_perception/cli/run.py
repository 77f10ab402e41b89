"""`lss-uav run`, `lss-uav demo` and `lss-uav report`."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from functools import partial
from itertools import compress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from lss_uav_perception.cli.simulate import simulate
from lss_uav_perception.cli.terminal import (
    BackendOption,
    ConfigOption,
    ModelsOption,
    Overwrite,
    console,
    errors,
    progress_bar,
    settings_from,
)
from lss_uav_perception.records import RIG_FRAME, SENSORS, InputError, Sensor
from lss_uav_perception.settings import Settings

if TYPE_CHECKING:
    from lss_uav_perception.io.playback import Moment
    from lss_uav_perception.io.sources import Source

SourceOption = Annotated[
    str | None, Option(metavar="SRC", help="Video, image, folder of images, /dev/videoN or URL. With --bag, a topic.")
]
BagOption = Annotated[Path | None, Option(help="A ROS 2 or ROS 1 bag, or a bare .mcap or .db3 file.")]
FpsOption = Annotated[float | None, Option(min=0.5, max=1000, help="A folder's images are frames at this rate.")]
SecondsOption = Annotated[float | None, Option(min=0, help="Stop live cameras after this long.")]


@contextmanager
def cameras(
    settings: Settings,
    visible: str | None,
    infrared: str | None,
    bag: Path | None,
    fps: float | None = None,
    seconds: float | None = None,
) -> Iterator[tuple[dict[Sensor, "Source"], Iterator["Moment"]]]:
    from lss_uav_perception.io.playback import recorded_moments
    from lss_uav_perception.io.sources import open_source
    from lss_uav_perception.io.streams import Live, is_stream

    asked, live = {sensor: name for sensor, name in zip(SENSORS, (visible, infrared), strict=True) if name}, None
    if any(map(is_stream, asked.values())):
        if bag:
            raise InputError("--bag takes topics, not cameras or streams")
        live = Live(asked, seconds)
        sources = live.sources
    elif seconds is not None:
        raise InputError("--seconds is for live cameras; a recording is played to its end")
    elif bag:
        from lss_uav_perception.io.bag import Bag
        from lss_uav_perception.io.bag_sources import open_bag

        sources = open_bag(Bag(bag), asked, settings.rig.frame or RIG_FRAME)
    elif not (sources := {sensor: open_source(Path(name), fps) for sensor, name in asked.items()}):
        raise InputError("nothing to watch: pass --visible, --infrared or both, or --bag")
    with closing(live.moments() if live else recorded_moments(sources, settings.fusion.lag_s)) as moments:
        yield sources, moments


def run(
    out: Annotated[Path, Option(help="Folder for tracks.csv, summary.json, report.html and annotated.mp4.")],
    visible: SourceOption = None,
    infrared: SourceOption = None,
    bag: BagOption = None,
    config: ConfigOption = None,
    models: ModelsOption = None,
    backend: BackendOption = None,
    fps: FpsOption = None,
    seconds: SecondsOption = None,
    video: Annotated[bool, Option(help="Write annotated.mp4.")] = True,
    write_bag: Annotated[bool, Option("--write-bag", help="Write the output topics as results_bag.")] = False,
    write_labels: Annotated[bool, Option("--write-labels", help="Write frames and tracks for CVAT.")] = False,
    overwrite: Overwrite = False,
) -> None:
    """Find and track drones, birds and aircraft in one camera's video, or in two."""
    from lss_uav_perception.io.results import BAG, LABELS, VIDEO, run_to_folder, warnings_of
    from lss_uav_perception.pipeline import Pipeline

    settings = settings_from(config, models, backend)
    pipeline, extras = Pipeline(settings), list(compress((VIDEO, BAG, LABELS), (video, write_bag, write_labels)))
    with cameras(settings, visible, infrared, bag, fps, seconds) as (sources, moments), progress_bar() as progress:
        counts = [source.count or 0 for source in sources.values()]
        advance = partial(progress.advance, progress.add_task("Tracking", total=sum(counts) if all(counts) else None))
        summary = run_to_folder(pipeline, sources, out, moments, extras, overwrite, advance)
    for warning in warnings_of(summary):
        errors.print(f"warning: {warning}")
    frames = sum(sum(camera["frames_by_health"].values()) for camera in summary["cameras"].values())
    found = ", ".join(f"{count} {label}" for label, count in sorted(summary["counts"].items())) or "none"
    console.print(
        f"{frames} frames in {summary['processing_s']:.1f} s, on {' because '.join(summary['backend'].values())}."
    )
    console.print(f"Tracks: {found}. Open {out / 'report.html'}")


def demo(
    out: Annotated[Path, Option(help="Folder for the scene and the results.")] = Path("lss-uav-demo"),
    overwrite: Overwrite = False,
) -> None:
    """Simulate a two-camera rig and track what flies past it. Downloads nothing."""
    from lss_uav_perception.io.results import OUTPUTS, check_free

    check_free(out, OUTPUTS, overwrite)
    scene = out / "scene"
    simulate(scene, seed=3, seconds=6, birds=3, min_span=14, max_span=48, overwrite=overwrite)
    run(out, str(scene / "visible.mp4"), str(scene / "infrared.mp4"), overwrite=overwrite)


def report(
    folder: Annotated[Path, Argument(metavar="DIR", help="The recorder's folder, one of its days, or a run's.")],
    overwrite: Overwrite = False,
) -> None:
    """Build report.html from the track files in a folder, even after a crash."""
    from lss_uav_perception.io.diary import read_chronicle
    from lss_uav_perception.io.report import write_report
    from lss_uav_perception.io.results import check_free

    check_free(folder, ["report.html"], overwrite)
    write_report(folder / "report.html", read_chronicle(folder), {}, [])
    console.print(f"Open {folder / 'report.html'}")

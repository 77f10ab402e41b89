"""`lss-uav experiment`."""

from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option

from lss_uav_perception.cli.terminal import DataOption, ModelsOption, Overwrite, console, progress_bar, settings_from
from lss_uav_perception.cli.train import CacheOption, ThreadsOption

Paper = Literal["fusion", "classifier", "invariance"]


def experiment(
    name: Annotated[
        Paper, Argument(help="The EADW paper's, the CSAFF paper's, or the checks that the class is the target's.")
    ],
    data: DataOption,
    out: Annotated[Path, Option(help="Folder for NAME.md and the plots.")],
    scenes: Annotated[int, Option(min=1, help="Simulated scenes for each condition or case.")] = 6,
    seed: Annotated[int, Option(min=0, help="Of the first of those scenes.")] = 900_000,
    steps: Annotated[int, Option(min=2, help="Training steps of each CSAFF variant.")] = 300,
    training_scenes: Annotated[int, Option(min=1, help="As `train --scenes`.")] = 100,
    models: ModelsOption = None,
    threads: ThreadsOption = None,
    cache: CacheOption = None,
    overwrite: Overwrite = False,
) -> None:
    """Run a paper's experiments: trained on `train` and the simulator, scored on held-out clips and scenes."""
    from lss_uav_perception.datasets.catalogue import find_clips
    from lss_uav_perception.experiments import ablations, fusion, invariance
    from lss_uav_perception.io.results import check_free
    from lss_uav_perception.runtime.weights import WeightSet
    from lss_uav_perception.training.course import Course, choose_device
    from lss_uav_perception.training.glimpses import gather_films

    check_free(out, [f"{name}.md"], overwrite)
    settings, device = settings_from(None, models), choose_device("auto", threads)
    weights, clips = WeightSet.open(settings).folder, find_clips(data, ["train"])
    out.mkdir(parents=True, exist_ok=True)
    with progress_bar() as progress:
        course = Course(clips, training_scenes, out, cache or out / "cache", device, progress, weights)
        if name == "fusion":
            page = fusion.run(course, settings, scenes, seed)
        else:
            held_out = find_clips(data, ["val" if name == "classifier" else "test"])
            films = gather_films(weights, held_out, [], course.cache, progress)
            if name == "classifier":
                page = ablations.on_flocks(course, steps, training_scenes / 100) + ablations.on_tracks(
                    course, films, steps
                )
            else:
                page = invariance.of_site(settings, films) + invariance.of_camera(settings, held_out[::5])
                page += invariance.of_airframe(settings, scenes, seed)
    (out / f"{name}.md").write_text(page, "utf-8")
    console.print(page)

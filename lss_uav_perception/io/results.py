"""A run from sources to an output folder."""

import json
from collections.abc import Callable, Iterable, Mapping
from contextlib import ExitStack, closing
from itertools import chain
from pathlib import Path
from time import perf_counter
from typing import Any

from lss_uav_perception.io.playback import play
from lss_uav_perception.io.report import write_report
from lss_uav_perception.io.sources import Source
from lss_uav_perception.io.summary import Summary
from lss_uav_perception.io.tracks_csv import TracksCsv
from lss_uav_perception.io.video import AnnotatedVideo
from lss_uav_perception.pipeline import Pipeline
from lss_uav_perception.records import InputError, Sensor

OUTPUTS = ("tracks.csv", "summary.json", "report.html", "annotated.mp4")


def check_free(out: Path, names: Iterable[str], overwrite: bool) -> None:
    if out.exists() and not out.is_dir():
        raise InputError(f"{out}: is a file, not a folder for results")
    if not overwrite and (taken := [name for name in names if (out / name).exists()]):
        raise InputError(f"{out}: already holds {taken[0]}; choose another folder or pass --overwrite")


def run_to_folder(
    pipeline: Pipeline,
    sources: Mapping[Sensor, Source],
    out: Path,
    video: bool = True,
    overwrite: bool = False,
    advance: Callable[[int], None] = lambda frames: None,
) -> dict[str, Any]:
    """Write the outputs and return the summary. Whatever stops the run, what it found so far is written."""
    check_free(out, OUTPUTS, overwrite)
    for source in sources.values():
        if source.path.resolve() in [(out / name).resolve() for name in OUTPUTS]:
            raise InputError(f"{source.path}: the results would replace this input; choose another folder")
    started, steps = perf_counter(), play(pipeline, sources)
    first = next(steps)  # earlier results stay until the inputs and weights have proved readable
    out.mkdir(parents=True, exist_ok=True)
    for name in OUTPUTS:
        (out / name).unlink(missing_ok=True)
    summary, problem = Summary(), None
    try:
        with ExitStack() as stack:
            sinks = [summary.add, stack.enter_context(closing(TracksCsv(out / "tracks.csv"))).add]
            if video:
                sinks.append(stack.enter_context(closing(AnnotatedVideo(out / "annotated.mp4", sources, first))).add)
            for results in chain([first], steps):
                for sink in sinks:
                    sink(results)
                advance(len(results))
    except BaseException as error:
        problem = str(error) or "interrupted"
        raise
    finally:
        content = summary.content() | {
            "sources": {sensor: str(source.path) for sensor, source in sources.items()},
            "settings": pipeline.settings.model_dump(),
            "processing_s": round(perf_counter() - started, 3),
            "error": problem,
        }
        if registration := pipeline.fusion.registrar.registration:
            content["fusion"] |= registration.settings() | {"residual_px": round(registration.residual_px, 2)}
        (out / "summary.json").write_text(json.dumps(content, indent=1) + "\n")
        write_report(out / "report.html", content, summary.stories.values())
    return content

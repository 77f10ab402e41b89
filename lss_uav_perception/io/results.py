"""A run from sources to an output folder."""

import json
import shutil
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from contextlib import ExitStack, closing
from itertools import chain
from pathlib import Path
from time import perf_counter
from typing import Any

from lss_uav_perception.files import write_whole
from lss_uav_perception.io.labels import LabelFolder
from lss_uav_perception.io.playback import Moment, play
from lss_uav_perception.io.report import write_report
from lss_uav_perception.io.sources import Source
from lss_uav_perception.io.summary import Summary
from lss_uav_perception.io.tracks_csv import TracksCsv
from lss_uav_perception.io.video import AnnotatedVideo
from lss_uav_perception.pipeline import Pipeline
from lss_uav_perception.records import MAX_SKEW_S, RIG_FRAME, InputError, Sensor
from lss_uav_perception.runtime.backends import choose

VIDEO, BAG, LABELS = "annotated.mp4", "results_bag", "labels"
OUTPUTS = ("tracks.csv", "summary.json", "report.html", VIDEO, BAG)


def check_free(out: Path, names: Iterable[str], overwrite: bool) -> None:
    if out.exists() and not out.is_dir():
        raise InputError(f"{out}: is a file, not a folder for results")
    if not overwrite and (taken := [name for name in names if (out / name).exists()]):
        raise InputError(f"{out}: already holds {taken[0]}; choose another folder or pass --overwrite")


def clear(out: Path, names: Iterable[str]) -> None:
    out.mkdir(parents=True, exist_ok=True)
    for path in (out / name for name in names):
        if path.is_dir() and not path.is_symlink():
            shutil.rmtree(path)
        path.unlink(missing_ok=True)


def warnings_of(summary: dict[str, Any]) -> Iterator[str]:
    for sensor, camera in summary["cameras"].items():
        if camera["stills"] and camera["frames"] > 1:
            yield f"the {sensor} images look unrelated, so each was examined alone; --fps makes them a video"
        if camera["places_skipped"]:
            yield f"{camera['places_skipped']} places went unexamined; raise {sensor}.max_windows"
    for sensor, causes in summary["frames_skipped"].items():
        yield from (f"{count} {sensor} frames were skipped: {cause}" for cause, count in list(causes.items())[:10])
    if abs(skew_s := summary["fusion"]["clock_skew_s"]) > MAX_SKEW_S and summary["fusion"]["started_time"] is None:
        yield f"the cameras' clocks differ by {abs(skew_s):.1f} s, so they were not fused"


def run_to_folder(
    pipeline: Pipeline,
    sources: Mapping[Sensor, Source],
    out: Path,
    moments: Iterable[Moment] | None = None,
    extras: Collection[str] = (),
    overwrite: bool = False,
    advance: Callable[[int], None] = lambda frames: None,
) -> dict[str, Any]:
    """Write the outputs and return the summary. Whatever stops the run, what it found so far is written."""
    check_free(out, OUTPUTS, overwrite)
    if LABELS in extras and (out / LABELS).exists():  # even with --overwrite
        raise InputError(f"{out / LABELS}: may hold your corrections; move it, or choose another folder")
    for source in sources.values():
        if source.path and any(source.path.resolve().is_relative_to((out / name).resolve()) for name in OUTPUTS):
            raise InputError(f"{source.path}: the results would replace this input; choose another folder")
    started, steps = perf_counter(), play(pipeline, sources, moments)
    first = next(steps)  # earlier results stay until the inputs and weights have proved readable
    clear(out, OUTPUTS)
    summary, problem = Summary(), None
    try:
        with ExitStack() as stack:
            sinks = [summary.add, stack.enter_context(closing(TracksCsv(out / "tracks.csv"))).add]
            if LABELS in extras:
                sinks.append(stack.enter_context(closing(LabelFolder(out / LABELS, sources))).add)
            if VIDEO in extras:
                sinks.append(stack.enter_context(closing(AnnotatedVideo(out / VIDEO, sources, first))).add)
            if BAG in extras:
                from lss_uav_perception.io.result_bag import ResultBag

                frame = pipeline.settings.rig.frame or RIG_FRAME
                sinks.append(stack.enter_context(closing(ResultBag(out / BAG, list(sources), frame))).add)
            for results in chain([first], steps):
                for sink in sinks:
                    sink(results)
                advance(len(results))
    except BaseException as error:
        problem = str(error) or "interrupted"
        raise
    finally:
        names = {sensor: source.name for sensor, source in sources.items()}
        content: dict[str, Any] = summary.content() | {
            "sources": names,
            "frames_skipped": {sensor: dict(source.skipped) for sensor, source in sources.items()},
            "settings": pipeline.settings.model_dump(exclude={"environment": {"open_meteo_url"}}),  # it may hold a key
            "backend": choose(pipeline.settings.backend)._asdict(),
            "processing_s": round(perf_counter() - started, 3),
            "error": problem,
        }
        if registration := pipeline.fusion.registrar.registration:
            content["fusion"] |= registration.settings() | {"residual_px": round(registration.residual_px, 2)}
        write_whole(out / "summary.json", json.dumps(content, indent=1) + "\n")
        problems = [f"This run is incomplete: {problem}"] * bool(problem) + list(warnings_of(content))
        write_report(out / "report.html", summary.chronicle, names, problems)
    return content

"""`lss-uav evaluate`."""

import json
import os
from collections import defaultdict
from pathlib import Path
from typing import Annotated, Any

from rich.table import Column, Table
from typer import Argument, Option

from lss_uav_perception.cli.terminal import (
    BackendOption,
    ConfigOption,
    ModelsOption,
    Overwrite,
    SensorOption,
    console,
    progress_bar,
    settings_from,
)
from lss_uav_perception.experiments.tables import cell
from lss_uav_perception.files import write_whole
from lss_uav_perception.records import InputError


def _table(groups: dict[str, dict[str, Any]]) -> Table:
    table = Table(
        Column("measure", min_width=33), *(Column(g.replace(" ", "\n"), overflow="fold") for g in groups), box=None
    )
    for name in dict.fromkeys(
        name for scores in groups.values() for name in scores if name not in ("by_size", "by_age", "clips")
    ):
        table.add_row(name, *(cell(scores.get(name)) for scores in groups.values()))
    return table


def _compare(baseline: Path, run: Path, tolerance_px: float) -> None:
    from lss_uav_perception.evaluation.baseline import differences

    found = list(differences(baseline, run, tolerance_px))
    for line in found[:20]:
        console.print(line)
    if found:
        raise InputError(f"{run}: differs from {baseline} in {len(found)} places")
    console.print(f"The two runs agree within {tolerance_px:g} px.")


def evaluate(
    run: Annotated[Path | None, Argument(metavar="[RUN]", help="With --baseline: the run to compare.")] = None,
    data: Annotated[Path | None, Option(envvar="LSS_UAV_DATA", help="Folder of labelled clips.")] = None,
    baseline: Annotated[Path | None, Option(help="An earlier run's folder. A difference is an error.")] = None,
    tolerance: Annotated[float, Option(min=0, help="Pixels by which a box may differ from the baseline's.")] = 0.5,
    split: Annotated[list[str] | None, Option(help="Split from splits.csv; repeatable. Default: all clips.")] = None,
    only: Annotated[str, Option(help="Only clips whose path contains this text.")] = "",
    sensor: SensorOption = None,
    config: ConfigOption = None,
    models: ModelsOption = None,
    backend: BackendOption = None,
    out: Annotated[Path | None, Option(help="Folder for evaluation.json: all measures, by size and by clip.")] = None,
    jobs: Annotated[int, Option(min=1, help="Clips at a time.")] = min(os.cpu_count() or 1, 8),
    overwrite: Overwrite = False,
) -> None:
    """Track labelled clips (Halmstad, Anti-UAV, MOT, YOLO or COCO) and score the result, or compare two runs."""
    if baseline and run:
        _compare(baseline, run, tolerance)
        return
    if baseline or run or not data:
        raise InputError("pass --data DIR to score labelled clips, or RUN --baseline DIR to compare two runs")
    from lss_uav_perception.datasets.catalogue import find_clips
    from lss_uav_perception.evaluation.runner import score, track_clips
    from lss_uav_perception.io.results import check_free

    if out:
        check_free(out, ["evaluation.json"], overwrite)
    clips = [clip for clip in find_clips(data, split or [], sensor) if only in clip.name]
    if not clips:
        raise InputError(f"{data}: no clip's path contains {only!r}")
    outcomes = defaultdict(list)
    with progress_bar() as progress:
        tracked = track_clips(settings_from(config, models, backend), clips, jobs)
        for clip, outcome in zip(clips, progress.track(tracked, len(clips), description="Tracking"), strict=True):
            outcomes[clip.group].append(outcome)
    groups = {group: score(members) for group, members in outcomes.items()}
    if out:
        out.mkdir(parents=True, exist_ok=True)
        write_whole(out / "evaluation.json", json.dumps({"format": 1, "groups": groups}, indent=1) + "\n")
    console.print(_table(groups))

"""Options and output that several commands share."""

import re
from pathlib import Path
from typing import Annotated

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeRemainingColumn
from typer import Option

from lss_uav_perception.records import InputError, Sensor
from lss_uav_perception.settings import Backend, Settings

# File names are printed as they are, never read as markup.
console = Console(markup=False, highlight=False, emoji=False, soft_wrap=True)
errors = Console(markup=False, highlight=False, emoji=False, soft_wrap=True, stderr=True)

Overwrite = Annotated[bool, Option("--overwrite", help="Replace results that are already there.")]
SensorOption = Annotated[Sensor | None, Option(help="The clips' band. Default: as their paths say, else visible.")]
DataOption = Annotated[Path, Option(envvar="LSS_UAV_DATA", help="Folder of labelled clips.")]
ConfigOption = Annotated[Path | None, Option(help="Rig file (YAML).")]
ModelsOption = Annotated[Path | None, Option(help="Folder of exported weights. Default: the shipped ones.")]
BackendOption = Annotated[Backend | None, Option(help="What runs the networks. Default: the fastest that works.")]


def progress_bar() -> Progress:
    columns = TextColumn("{task.description}", markup=False), BarColumn(), MofNCompleteColumn(), TimeRemainingColumn()
    return Progress(*columns, console=errors, transient=True, disable=not errors.is_terminal)


def settings_from(config: Path | None, models: Path | None, backend: Backend | None = None) -> Settings:
    settings = Settings.load(config) if config else Settings()
    return settings.changed({"models": str(models) if models else None, "backend": backend})


def parse_size(text: str) -> tuple[int, int]:
    """The size of a simulated camera."""
    match = re.fullmatch(r"(\d{3,4})[x\N{MULTIPLICATION SIGN}](\d{3,4})", text.lower())
    if not match or any(int(side) % 2 or not 120 <= int(side) <= 4096 for side in match.groups()):
        raise InputError(f"size {text!r}: expected WIDTHxHEIGHT such as 640x512, with even sides from 120 to 4096")
    return int(match[1]), int(match[2])

"""report.html: one offline page of what flew by, and when."""

import base64
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import cv2
from jinja2 import Environment, PackageLoader, StrictUndefined

from lss_uav_perception.io.overlay import COLOURS
from lss_uav_perception.io.summary import Story
from lss_uav_perception.records import Array

MAX_CARDS = 300


def _data_url(chip: Array) -> str:
    return "data:image/png;base64," + base64.b64encode(cv2.imencode(".png", chip)[1].tobytes()).decode()


def _clock(seconds: float) -> str:
    minutes, tenths = divmod(round(seconds * 10), 600)
    return f"{minutes}:{tenths / 10:04.1f}"


def write_report(path: Path, summary: dict[str, Any], stories: Iterable[Story]) -> None:
    """Of more than MAX_CARDS tracks, the drones and then the longest are shown."""
    shown = sorted(stories, key=lambda story: (story.last.label != "drone", -story.frames))[:MAX_CARDS]
    environment = Environment(loader=PackageLoader(__package__, "."), autoescape=True, undefined=StrictUndefined)
    environment.filters.update(data_url=_data_url, clock=_clock)
    page = environment.get_template("report.html").render(
        summary=summary,
        cards=[(story, story.describe()) for story in sorted(shown, key=lambda story: story.first_ns)],
        duration=max(0.001, *(camera["last_time"] for camera in summary["cameras"].values())),
        colours=COLOURS,
    )
    path.write_text(page, "utf-8", "backslashreplace")

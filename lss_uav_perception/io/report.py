"""report.html: one offline page of what flew by, and when."""

import base64
from collections import Counter
from collections.abc import Mapping, Sequence
from datetime import datetime
from pathlib import Path

import cv2
import numpy as np
from jinja2 import Environment, PackageLoader, StrictUndefined

from lss_uav_perception.environment.readings import CALENDAR_S
from lss_uav_perception.files import write_whole
from lss_uav_perception.io.chronicle import MOST_SHOWN, Chronicle, Spell
from lss_uav_perception.records import COLOURS, Array, Sensor

BINS = 240
MAX_SPELLS = 2000


def png_text(chip: Array) -> str:
    return base64.b64encode(cv2.imencode(".png", chip)[1].tobytes()).decode()


def _clock(seconds: float, dated: bool = False) -> str:
    if CALENDAR_S < seconds < 100 * CALENDAR_S:
        return f"{datetime.fromtimestamp(seconds):{'%Y-%m-%d ' * dated}%H:%M:%S}"
    minutes, tenths = divmod(round(seconds * 10), 600)
    return f"{minutes}:{tenths / 10:04.1f}"


def _drawn(spells: list[Spell]) -> list[Spell]:
    """The longest, faults on top."""
    return sorted(sorted(spells, key=lambda s: s.first_s - s.last_s)[:MAX_SPELLS], key=lambda s: s.health != "ok")


def write_report(path: Path, chronicle: Chronicle, sources: Mapping[Sensor, str], problems: Sequence[str]) -> None:
    stories, targets = chronicle.ranked(), chronicle.targets()
    times = [time_s for spells in chronicle.spells.values() for s in spells for time_s in (s.first_s, s.last_s)]
    times += [glance.time_s for story in stories for glance in (story.first, story.last)]
    start_s = min(times, default=0.0)
    seconds = max(max(times, default=0.0) - start_s, 0.001)

    def place(time_s: float) -> float:
        return round((time_s - start_s) / seconds * (BINS - 1), 2)

    present = {label: np.zeros(BINS, bool) for label in COLOURS}
    sums = np.zeros((2, BINS))
    for story in stories:
        present[story.last.label][int(place(story.first.time_s)) : int(place(story.last.time_s)) + 1] = True
        for glance in story.samples:
            if glance.weight_visible is not None:
                sums[:, int(place(glance.time_s))] += glance.weight_visible, 1
    environment = Environment(loader=PackageLoader(__package__, "."), autoescape=True, undefined=StrictUndefined)
    environment.filters.update(png=png_text, clock=_clock, place=place)
    page = environment.get_template("report.html").render(
        problems=problems,
        sources=sources,
        sizes=chronicle.sizes,
        spells={sensor: _drawn(spells) for sensor, spells in chronicle.spells.items()},
        counts=Counter(glance.label for glance in targets),
        present={label: np.flatnonzero(bins).tolist() for label, bins in present.items() if bins.any()},
        weights=[(index, round(sums[0, index] / sums[1, index], 2)) for index in np.flatnonzero(sums[1]).tolist()],
        stories=sorted(stories[:MOST_SHOWN], key=lambda story: story.first.time_s),
        hidden=len(stories[MOST_SHOWN:]),
        ticks=np.linspace(start_s, start_s + seconds, 5).tolist(),
        bins=BINS,
        colours=COLOURS,
    )
    write_whole(path, page)

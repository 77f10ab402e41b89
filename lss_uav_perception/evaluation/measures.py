"""The project's own measures, all built on hits. docs/benchmarks.md defines them."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from scipy.special import gammaincinv

from lss_uav_perception.evaluation.hits import Outcome, match
from lss_uav_perception.records import CLASSES, DRONE, Array
from lss_uav_perception.tracking.watch import EVENT_AFTER_S

BIRD = CLASSES.index("bird")
MATURE_FRAMES = 30
SIZE_BANDS_PX = (0, 12, 20, 32, 64, np.inf)
AGE_BANDS_S = (0, 0.25, 0.5, 1, 2, 4, np.inf)


@dataclass
class Tally:
    counts: Counter[str] = field(default_factory=Counter)
    first_report_s: list[float] = field(default_factory=list)
    drone_label_s: list[float] = field(default_factory=list)
    drone_free_s: float = 0.0


def _delays_s(outcome: Outcome, hit: Array) -> list[float]:
    """For each object, the time from its first label to its first hit; infinite if it has none."""
    labels, delays = outcome.labels, []
    for identity in np.unique(labels.ids):
        found = labels.frames[hit[labels.ids[hit] == identity]]
        delays.append(
            (found.min() - labels.frames[labels.ids == identity].min()) / outcome.fps if len(found) else np.inf
        )
    return delays


def tally(outcome: Outcome) -> Tally:
    labels, reports = outcome.labels, outcome.reports
    hit, hitting = match(outcome)
    drones = replace(
        outcome, labels=labels.take(labels.classes == DRONE), reports=reports.take(reports.classes == DRONE)
    )
    drone_hit, _ = match(drones)
    with_drone = np.unique(drones.labels.frames)
    counts = Counter(labels=len(labels), reports=len(reports), hits=len(hit), frames=outcome.frames)
    counts.update(drone_labels=len(drones.labels), drone_reports=len(drones.reports), drone_hits=len(drone_hit))
    counts["frames_without"] = outcome.frames - len(with_drone)
    counts["frames_right"] = len(np.unique(drones.labels.frames[drone_hit]))
    counts["false_alarms"] = len(np.setdiff1d(drones.reports.frames, with_drone))

    _, first_rows, owners = np.unique(reports.ids, return_index=True, return_inverse=True)
    ages = (reports.frames - reports.frames[first_rows][owners])[hitting]
    mature, age_bands = ages >= MATURE_FRAMES, np.digitize(ages / outcome.fps, AGE_BANDS_S) - 1
    right = labels.classes[hit] == reports.classes[hitting]
    for index in (DRONE, BIRD):
        of_class = labels.classes[hit] == index
        counts[f"hits {index}"], counts[f"mature {index}"] = int(of_class.sum()), int((of_class & mature).sum())
        counts[f"mature right {index}"] = int((of_class & mature & right).sum())
    bands = np.digitize(labels.boxes[:, 2:].max(1), SIZE_BANDS_PX) - 1
    by_size = ("band", bands), ("band hits", bands[hit]), ("band right", bands[hit][right])
    for name, rows in (*by_size, ("age", age_bands), ("age right", age_bands[right])):
        counts.update(f"{name} {band}" for band in rows)

    if outcome.frames == 1:
        return Tally(counts)
    false_s = np.unique(drones.reports.ids, return_counts=True)[1] / outcome.fps * (not len(with_drone))
    counts["false_tracks"], counts["false_events"] = int((false_s > 0).sum()), int((false_s > EVENT_AFTER_S).sum())
    drone_free_s = 0 if len(with_drone) else outcome.frames / outcome.fps
    return Tally(counts, _delays_s(outcome, hit), _delays_s(drones, drone_hit), drone_free_s)


def _ratio(top: float, bottom: float) -> float | None:
    return top / bottom if bottom else None


def _median(values: list[float]) -> float | None:
    return float(median) if values and np.isfinite(median := np.median(values)) else None


def pooled(tallies: Sequence[Tally]) -> dict[str, Any]:
    """None marks a measure that these clips cannot give."""
    n: Counter[str] = sum((t.counts for t in tallies), Counter())
    recalls = [_ratio(n[f"mature right {i}"], max(n[f"mature {i}"], n[f"hits {i}"] / 2)) for i in (DRONE, BIRD)]
    hours = sum(t.drone_free_s for t in tallies) / 3600
    return {
        "frames": n["frames"],
        "found_f1": _ratio(2 * n["hits"], n["labels"] + n["reports"]),
        "precision": _ratio(n["hits"], n["reports"]),
        "recall": _ratio(n["hits"], n["labels"]),
        "drone_f1": _ratio(2 * n["drone_hits"], n["drone_labels"] + n["drone_reports"]),
        "accuracy": _ratio(n["frames_right"] + n["frames_without"] - n["false_alarms"], n["frames"]),
        "false_alarm_rate": _ratio(n["false_alarms"], n["frames_without"]),
        "drone_vs_bird": None if None in recalls else sum(r or 0 for r in recalls) / 2,
        "drone_free_hours": hours,
        "false_drone_tracks_per_hour": _ratio(n["false_tracks"], hours),
        "false_drone_events_per_hour": _ratio(n["false_events"], hours),
        # The one-sided 95% bound on the rate of a Poisson process.
        "false_drone_events_per_hour_bound": _ratio(float(gammaincinv(n["false_events"] + 1, 0.95)), hours),
        "time_to_first_report_s": _median([delay for t in tallies for delay in t.first_report_s]),
        "time_to_drone_label_s": _median([delay for t in tallies for delay in t.drone_label_s]),
        "by_size": {
            f"{low} to {SIZE_BANDS_PX[band + 1]} px": {
                "labels": n[f"band {band}"],
                "recall": _ratio(n[f"band hits {band}"], n[f"band {band}"]),
                "label_right": _ratio(n[f"band right {band}"], n[f"band hits {band}"]),
            }
            for band, low in enumerate(SIZE_BANDS_PX[:-1])
            if n[f"band {band}"]
        },
        "by_age": {
            f"{low} to {AGE_BANDS_S[band + 1]} s": {
                "hits": n[f"age {band}"],
                "label_right": n[f"age right {band}"] / n[f"age {band}"],
            }
            for band, low in enumerate(AGE_BANDS_S[:-1])
            if n[f"age {band}"]
        },
    }

"""Runs the pipeline over frames whose truth is known, such as a simulated scene's."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

from lss_uav_perception.datasets.clips import Labels
from lss_uav_perception.evaluation.hits import Outcome, Reports
from lss_uav_perception.pipeline import Pipeline, Step
from lss_uav_perception.records import Frame, Sensor


def outcomes_of(steps: Sequence[Step], truths: Sequence[Labels]) -> dict[Sensor, Outcome]:
    """For each camera. Frames are numbered as they come, so some may have been left out."""
    moments = defaultdict(list)
    for step, truth in zip(steps, truths, strict=True):
        moments[step.tracking.view.sensor].append((step, truth))
    outcomes = {}
    for sensor, own in moments.items():
        labels = [Labels(t.frames * 0 + index, t.boxes, t.classes, t.ids) for index, (_, t) in enumerate(own)]
        reports = Reports.from_tracks((index, track) for index, (step, _) in enumerate(own) for track in step.tracks)
        fps = (len(own) - 1) / max(own[-1][0].tracking.view.time_s - own[0][0].tracking.view.time_s, 1e-9)
        outcomes[sensor] = Outcome(sensor, len(own), fps, Labels.concatenate(labels), reports)
    return outcomes


def track_frames(pipeline: Pipeline, frames: Iterable[tuple[Frame, Labels]]) -> dict[Sensor, Outcome]:
    steps, truths = zip(*((pipeline.step([frame])[0], truth) for frame, truth in frames), strict=True)
    return outcomes_of(steps, truths)

"""Runs the pipeline over labelled clips and scores it."""

from collections.abc import Iterator, Sequence
from functools import cache
from typing import Any

from lss_uav_perception.datasets.clips import Clip, Labels
from lss_uav_perception.evaluation import measures, standard
from lss_uav_perception.evaluation.hits import Outcome, Reports, with_identities
from lss_uav_perception.evaluation.workers import in_parallel
from lss_uav_perception.io.playback import play
from lss_uav_perception.pipeline import Pipeline
from lss_uav_perception.records import Frame, InputError, Track
from lss_uav_perception.settings import Settings

SPARE_LABELLED_FRAMES = 5  # published label files often run a frame or two past their video

_pipeline = cache(Pipeline)


def pipeline_for(settings: Settings) -> Pipeline:
    """As good as new. Each process keeps its own, since loading one takes longer than a clip does."""
    _pipeline(settings).restart()
    return _pipeline(settings)


def labelled_frames(clip: Clip) -> Iterator[tuple[Frame, Labels]]:
    labels = clip.read_labels()
    for picture in clip.open().read():
        yield Frame(clip.sensor, picture.elapsed_ns, picture.image), labels.take(labels.frames == picture.index)


def track_clip(settings: Settings, clip: Clip) -> Outcome:
    labels, source, pipeline = clip.read_labels(), clip.open(), pipeline_for(settings)
    tracks: list[tuple[int, Track]] = []
    frames = 0
    for frames, (result,) in enumerate(play(pipeline, {clip.sensor: source}), 1):
        tracks += [(frames - 1, track) for track in result.tracks]
    if len(labels) and labels.frames.max() >= frames + SPARE_LABELLED_FRAMES:
        raise InputError(f"{clip.path}: has {frames} frames, but its labels run to frame {labels.frames.max() + 1}")
    labels = with_identities(labels.take(labels.frames < frames))
    return Outcome(clip.name, frames, source.fps, labels, Reports.from_tracks(tracks))


def track_clips(settings: Settings, clips: Sequence[Clip], jobs: int) -> Iterator[Outcome]:
    return in_parallel(track_clip, [(settings, clip) for clip in clips], jobs)


def score(outcomes: Sequence[Outcome]) -> dict[str, Any]:
    """Every measure pooled over the clips, and each clip's errors, worst first."""
    tallies = [measures.tally(outcome) for outcome in outcomes]
    videos = [outcome for outcome in outcomes if outcome.frames > 1]
    clips: list[dict[str, Any]] = [
        {"name": outcome.name, "missed": n["labels"] - n["hits"], "false": n["reports"] - n["hits"], "hits": n["hits"]}
        for outcome, n in zip(outcomes, (tally.counts for tally in tallies), strict=True)
    ]
    return {
        **measures.pooled(tallies),
        **(standard.tracking_measures(videos) if videos else {}),
        "ap50": standard.ap50(outcomes),
        "clips": sorted(clips, key=lambda clip: -clip["missed"] - clip["false"]),
    }

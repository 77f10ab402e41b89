"""The trained peer's tracks of labelled clips. Its detections are kept, so that each threshold needs only ByteTrack."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import yaml
from peer import TRACKER, Peer, Stage, home, tracker_settings
from ultralytics.engine.results import Boxes
from ultralytics.trackers.byte_tracker import BYTETracker

from lss_uav_perception.datasets.clips import Clip
from lss_uav_perception.evaluation.hits import Outcome, Reports, with_identities
from lss_uav_perception.evaluation.measures import pooled, tally
from lss_uav_perception.files import whole
from lss_uav_perception.records import CLASSES, Array, Sensor

THRESHOLDS = (0.15, 0.25, 0.35, 0.45, 0.55, 0.65)
CALIBRATION_CLIPS = 48


def calibrated_peer(sensor: Sensor, training: Sequence[Clip], precision: str, stage: Stage) -> Peer:
    clips = training[:: max(len(training) // CALIBRATION_CLIPS, 1)]
    return Peer(sensor, [next(clip.open().read()).colour() for clip in clips], precision, stage)


def detections(peer: Peer, clip: Clip) -> list[Array]:
    """For each frame."""
    path = peer.folder / f"{Path(clip.name).stem}.npz"
    if not path.exists():
        lowest = float(tracker_settings(min(THRESHOLDS))["track_low_thresh"])
        found = [peer.detect(picture.colour(), lowest) for picture in clip.open().read()]
        with whole(path) as partial, partial.open("wb") as file:
            np.savez(file, rows=np.concatenate(found), ends=np.cumsum([len(rows) for rows in found]))
    with np.load(path) as saved:
        return np.split(saved["rows"], saved["ends"][:-1])


def outcome(peer: Peer, clip: Clip, threshold: float) -> Outcome:
    """A track's class is the mean of its detections' classes so far, weighted by their confidence."""
    tracker, frames = BYTETracker(SimpleNamespace(**tracker_settings(threshold))), detections(peer, clip)
    votes: dict[int, Array] = defaultdict(lambda: np.zeros(len(CLASSES)))
    rows = []
    for frame, found in enumerate(frames):
        for left, top, right, bottom, identity, confidence, label, _ in tracker.update(Boxes(found, (1, 1))):
            votes[identity][int(label)] += confidence
            rows.append((frame, left, top, right - left, bottom - top, votes[identity].argmax(), identity, confidence))
    labels = clip.read_labels()
    labels = with_identities(labels.take(labels.frames < len(frames)))
    return Outcome(clip.name, len(frames), clip.open().fps, labels, Reports.from_table(rows))


def choose_threshold(peer: Peer, clips: Sequence[Clip]) -> float:
    """The one with the best drone F1 on these clips. The timed peer then uses it too."""
    if not (path := home(clips[0].sensor, "unseen") / TRACKER).exists():
        best = max(THRESHOLDS, key=lambda t: pooled([tally(outcome(peer, clip, t)) for clip in clips])["drone_f1"])
        path.write_text(yaml.safe_dump(tracker_settings(best)))
    return float(yaml.safe_load(path.read_text())["new_track_thresh"])

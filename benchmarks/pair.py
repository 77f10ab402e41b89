"""Scores a labelled pair of videos, visible.mp4 and infrared.mp4, run together with no calibration."""

import sys
from pathlib import Path

from lss_uav_perception import Pipeline
from lss_uav_perception.datasets.catalogue import find_clips
from lss_uav_perception.evaluation.hits import Outcome, Reports, with_identities
from lss_uav_perception.evaluation.measures import pooled, tally
from lss_uav_perception.io.playback import play

clips = {clip.sensor: clip for clip in find_clips(Path(sys.argv[1]))}
sources = {sensor: clip.open() for sensor, clip in clips.items()}
results = [result for moment in play(Pipeline(), sources) for result in moment]
fused = [result.view.time_s for result in results if result.step.tracking.rapport.registration == "trusted"]
print(f"fusion starts at {fused[0]:.2f} s" if fused else "never fused")
for sensor, clip in clips.items():
    own = [result for result in results if result.view.sensor == sensor]
    reports = Reports.from_tracks((result.picture.index, track) for result in own for track in result.tracks)
    scores = pooled(
        [tally(Outcome(sensor, len(own), sources[sensor].fps, with_identities(clip.read_labels()), reports))]
    )
    print(f"{sensor} view: found F1 {scores['found_f1']:.3f}, drone F1 {scores['drone_f1']:.3f}")

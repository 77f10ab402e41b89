"""Tracks as users get them: with a label, a decision, and a direction where the lens is known."""

import numpy as np

from lss_uav_perception.motion.kalman import centres_of
from lss_uav_perception.records import CLASSES, SENSORS, UNKNOWN, Decision, Track, Tracking
from lss_uav_perception.sensing.lens import angles_deg, bearings, rotation
from lss_uav_perception.settings import FusionSettings, RigSettings, Settings

# The settings that turn a Tracking into tracks.
REPORTING = (
    *("classifier.min_label_score", "fusion.present_belief", "fusion.absent_plausibility"),
    *("rig.heading_deg", "rig.tilt_deg"),
)


def decide(belief: float, plausibility: float, settings: FusionSettings) -> Decision:
    """The EADW paper's Eq. 25."""
    if belief > settings.present_belief:
        return "present"
    return "absent" if plausibility < settings.absent_plausibility else "uncertain"


def _directions(tracking: Tracking, rig: RigSettings) -> list[list[float | None]]:
    """For each track: azimuth and elevation in the rig's frame, then from true north and the horizon."""
    angles = np.full((len(tracking.followed), 4), None)
    if tracking.view.lens.known and len(angles):
        directions = bearings(tracking.view.lens, centres_of(tracking.followed.boxes))
        angles[:, :2] = angles_deg(directions)
        if rig.heading_deg is not None or rig.tilt_deg is not None:
            true = angles_deg(directions @ rotation(rig.heading_deg or 0.0, rig.tilt_deg or 0.0, 0.0).T)
            angles[:, 2], angles[:, 3] = None if rig.heading_deg is None else true[:, 0] % 360, true[:, 1]
    return list(angles.tolist())


def tracks_of(tracking: Tracking, settings: Settings) -> list[Track]:
    view, rows, tracks = tracking.view, tracking.followed, []
    columns = rows.track_ids, rows.boxes, rows.class_scores, rows.confidences, rows.ages_s, rows.seen, rows.evidence
    for identity, box, scores, confidence, age_s, seen, evidence, directions in zip(
        *(column.tolist() for column in columns), _directions(tracking, settings.rig), strict=True
    ):
        score = max(scores)
        label = CLASSES[scores.index(score)] if score >= settings.classifier.min_label_score else UNKNOWN
        seen_by = tuple(sensor for sensor, sees in zip(SENSORS, seen, strict=True) if sees)
        decision = decide(evidence[0], evidence[1], settings.fusion)
        what = label, score, tuple(scores), confidence, age_s, not view.still, seen_by, decision
        tracks.append(Track(identity, view.sensor, view.stamp_ns, tuple(box), *what, *evidence, *directions))
    return tracks

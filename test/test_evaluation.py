import numpy as np
import pytest

from lss_uav_perception.datasets.clips import NO_ID, Labels
from lss_uav_perception.evaluation.hits import Outcome, Reports, can_hit, with_identities
from lss_uav_perception.evaluation.runner import score

DRONE, BIRD, UNKNOWN = 0, 1, 3


def rows(frames, label, identity, x=100):
    return [(frame, x, 100, 20, 20, label, identity) for frame in frames]


def outcome(labels, reports, frames=100):
    said = Labels.from_rows(reports)
    reports = Reports(said.frames, said.boxes, said.classes, said.ids, np.ones(len(said)))
    return Outcome("clip", frames, 25, Labels.from_rows(labels), reports)


def test_the_hit_test():
    dot = np.array([[99.0, 99, 2, 2]])
    reports = np.array([[104, 98, 4, 4], [104.1, 98, 4, 4], [82, 82, 36, 36], [81, 82, 38, 36], [100, 100, 0, 1]])
    assert can_hit(dot, reports)[0].tolist() == [True, False, True, False, False]


def test_a_perfect_tracker_scores_one():
    truth = rows(range(100), DRONE, 1) + rows(range(100), BIRD, 2, x=200)
    scores = score([outcome(truth, truth)])
    names = ("found_f1", "drone_f1", "accuracy", "drone_vs_bird", "idf1", "hota", "mota", "ap50")
    assert [scores[name] for name in names] == pytest.approx([1] * len(names))


def test_measures_by_hand():
    # A drone is found late and changes id; a bird is called a drone for its first 40 frames.
    drone = outcome(rows(range(100), DRONE, 1), rows(range(10, 60), DRONE, 1) + rows(range(60, 100), DRONE, 2))
    bird = outcome(rows(range(100), BIRD, 1), rows(range(40), DRONE, 1) + rows(range(40, 100), BIRD, 1))
    scores = score([drone, bird])
    wanted = {
        "found_f1": 2 * 190 / 390,
        "drone_f1": 2 * 90 / 230,
        "accuracy": (90 + 60) / 200,
        "false_alarm_rate": 0.4,
        "drone_vs_bird": (30 / 45 + 60 / 70) / 2,
        "idf1": 2 * 150 / 390,
        "mota": 1 - 11 / 200,
        "false_drone_tracks_per_hour": 900,
        "time_to_first_report_s": 0.2,
        "time_to_drone_label_s": 0.4,
    }
    assert {name: scores[name] for name in wanted} == pytest.approx(wanted)
    assert scores["false_drone_events_per_hour_bound"] == pytest.approx(900 * 4.744, rel=1e-3)


def test_hits_are_one_to_one_and_unknown_is_found_but_no_drone():
    scores = score([outcome(rows(range(100), DRONE, 1), rows(range(100), UNKNOWN, 1) + rows(range(100), UNKNOWN, 2))])
    assert (scores["recall"], scores["precision"], scores["drone_f1"]) == (1, 0.5, 0)


def test_no_reports_score_zero():
    scores = score([outcome(rows(range(100), DRONE, 1), [])])
    assert (scores["found_f1"], scores["idf1"], scores["ap50"], scores["time_to_first_report_s"]) == (0, 0, 0, None)


def test_labels_without_ids_are_linked():
    labels = with_identities(Labels.from_rows(rows(range(9), BIRD, NO_ID) + rows(range(9), BIRD, NO_ID, x=130)))
    assert len(set(labels.ids)) == len(set(zip(labels.ids, labels.boxes[:, 0], strict=True))) == 2

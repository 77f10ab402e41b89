"""Tracklets and the tracker together, on scripted detections."""

import pytest
from scripted import Camera

from lss_uav_perception import Pipeline, Settings

FPS = 30


def follow(frames, places, confidence=0.99, scores=lambda i: (0.8, 0.1, 0.1), pan=lambda i: 0.0, scene=lambda i: 0):
    pipeline, camera = Pipeline(Settings().changed({"classifier.enabled": False})), Camera("visible")
    return [
        pipeline.follow(camera.observe(i / FPS, places(i), confidence, scores(i), pan(i), scene(i))).tracks
        for i in range(frames)
    ]


def ids(frames):
    return {track.track_id for tracks in frames for track in tracks}


def test_a_6_px_target_moving_10_px_a_frame_is_one_track():
    frames = follow(90, lambda i: [(20 + 10 * i, 300)])
    assert ids(frames) == {1}
    assert all(frames[3:])


def test_a_flicker_is_never_reported():
    assert not ids(follow(60, lambda i: [(500, 300)] * (i == 20), confidence=0.8))


def test_a_track_coasts_briefly_and_keeps_its_id_over_a_long_gap():
    frames = follow(120, lambda i: [] if 40 <= i < 75 else [(20 + 4 * i, 300)])
    assert frames[41][0].coasting
    assert frames[41][0].box[0] + 3 == pytest.approx(20 + 4 * 41, abs=0.5)
    assert not any(frames[50:75])
    assert all(frames[80:])
    assert ids(frames) == {1}


def test_crossing_targets_keep_their_ids():
    frames = follow(80, lambda i: [(100 + 5 * i, 300 + i), (500 - 5 * i, 300 + i)])
    assert ids(frames) == {1, 2}
    assert [min(frames[i], key=lambda track: track.box[0]).track_id for i in (10, 79)] == [1, 2]


def test_a_jerk_of_the_mount_keeps_the_id():
    assert ids(follow(60, lambda i: [(100 + i, 300)], pan=lambda i: 200.0 * (i > 30))) == {1}


def test_a_doubtful_detection_counts_if_it_flies_but_not_if_it_is_fixed_to_the_scenery():
    assert follow(90, lambda i: [(100 + 2 * i, 300)], confidence=0.93)[-1]
    assert not ids(follow(90, lambda i: [(100, 300)], confidence=0.93, pan=lambda i: 2.0 * i))


def test_a_clear_target_that_hovers_from_the_start_is_kept_for_a_minute():
    frames = follow(60 * FPS, lambda i: [(100, 300)])
    assert all(frames[5:])
    assert ids(frames) == {1}


def test_the_label_is_the_average_along_the_track():
    frames = follow(60, lambda i: [(100 + i, 300)], scores=lambda i: (0.1, 0.8, 0.1) if i % 5 == 4 else (0.8, 0.1, 0.1))
    assert {track.label for tracks in frames for track in tracks} == {"drone"}
    assert frames[-1][0].score == pytest.approx(0.66, abs=0.01)
    assert follow(20, lambda i: [(100 + i, 300)], scores=lambda i: (0.34, 0.33, 0.33))[-1][0].label == "unknown"


def test_ids_are_not_reused_after_a_cut():
    frames = follow(40, lambda i: [(100 + i, 300)], scene=lambda i: i // 20)
    assert (ids(frames[:20]), ids(frames[20:])) == ({1}, {2})


def test_200_targets_have_one_id_each():
    frames = follow(30, lambda i: [(30 + 25 * (n % 20) + 6 * i, 30 + 25 * (n // 20)) for n in range(200)])
    assert len(ids(frames)) == len(frames[-1]) == 200

"""The shipped weights, through the Python interface."""

from dataclasses import replace

import cv2
import numpy as np
import pytest

from lss_uav_perception import Pipeline, Settings
from lss_uav_perception.datasets.catalogue import find_clips
from lss_uav_perception.evaluation.hits import Outcome, Reports, can_hit
from lss_uav_perception.evaluation.runner import score, track_clips
from lss_uav_perception.records import SENSORS
from lss_uav_perception.simulation.actors import Cast
from lss_uav_perception.simulation.scene import Scene


def scores(script, sensor, change=lambda image: image, settings=None):
    pipeline, tracks, truths = Pipeline(settings), [], []
    for index, (frame, truth) in enumerate(Scene(script).film(sensor)):
        tracks += [(index, track) for track in pipeline.process(frame.stamp_ns / 1e9, **{sensor: change(frame.image)})]
        truths.append(truth if not truths else truths.pop().join(truth))
    return score([Outcome("scene", index + 1, 30, truths[0], Reports.from_tracks(tracks))])


@pytest.mark.parametrize("sensor", SENSORS)
@pytest.mark.parametrize("moving_mount", [False, True])
def test_drones_are_found_named_and_keep_their_ids(two_drones, sensor, moving_mount):
    result = scores(replace(two_drones, moving_mount=moving_mount), sensor)
    assert min(result["found_f1"], result["idf1"]) > 0.9
    # In visible light alone, one of the two airframes is taken for a helicopter.
    assert result["drone_f1"] > (0.9 if sensor == "infrared" else 0.6)


@pytest.mark.parametrize("sensor", SENSORS)
def test_an_empty_scene_has_no_tracks(two_drones, sensor):
    assert scores(replace(two_drones, cast=Cast(0, 0, 0, 0), moving_mount=True), sensor)["clips"][0]["false"] == 0


def test_a_swarm_has_one_id_for_each_drone(two_drones):
    swarm = replace(
        two_drones, seconds=3, cast=Cast(25, 0, 0, 0, (10, 18)), visible_size=(1280, 1024), infrared_size=(1280, 1024)
    )
    assert scores(swarm, "infrared")["idf1"] > 0.8


def test_raw_and_black_hot_thermal(two_drones):
    assert scores(two_drones, "infrared", lambda image: (7800 + 1.5 * image).astype(np.uint16))["drone_f1"] > 0.9
    inverting = Settings().changed({"infrared.invert": True})
    assert scores(two_drones, "infrared", np.invert, inverting) == scores(two_drones, "infrared")


@pytest.mark.parametrize("zoom", [1, 2.37, 6])
def test_a_single_image_of_any_size_gives_unconfirmed_boxes_in_its_own_pixels(two_drones, zoom):
    frame, truth = next(Scene(two_drones).film("visible"))
    tracks = Pipeline().process(0, visible=cv2.resize(frame.image, None, fx=zoom, fy=zoom), still=True)
    assert can_hit(truth.boxes * zoom, np.array([track.box for track in tracks])).any(1).all()
    assert not any(track.confirmed for track in tracks)


def test_two_cameras_at_once_give_what_each_gives_alone(two_drones):
    scene, alone = Scene(two_drones), {sensor: Pipeline() for sensor in SENSORS}
    both = Pipeline(Settings().changed({"fusion.enabled": False}))
    for index, ((visible, _), (infrared, _)) in enumerate(zip(*map(scene.film, SENSORS), strict=False)):
        images = {"visible": visible.image, "infrared": infrared.image}
        together = both.process(index / 30, **images)
        apart = [track for sensor in SENSORS for track in alone[sensor].process(index / 30, **{sensor: images[sensor]})]
        assert [track.box for track in together] == [track.box for track in apart]
    assert len({track.track_id for track in together}) == 4


def test_real_clips(real_data):
    clips = [clip for clip in find_clips(real_data, ["val"]) if "DRONE_00" in clip.name][::4]
    assert {clip.sensor for clip in clips} == set(SENSORS)
    assert score(list(track_clips(Settings(), clips, 1)))["found_f1"] > 0.85

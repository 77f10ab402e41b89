"""Two cameras, one list of targets."""

from dataclasses import replace
from itertools import product

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scripted import Camera, flight

from lss_uav_perception import Pipeline, Settings
from lss_uav_perception.datasets.catalogue import find_clips
from lss_uav_perception.detection.detector import Detector
from lss_uav_perception.evaluation.measures import pooled, tally
from lss_uav_perception.evaluation.runner import labelled_frames
from lss_uav_perception.evaluation.scenes import track_frames
from lss_uav_perception.fusion.registrar import Registrar
from lss_uav_perception.fusion.registration import transform
from lss_uav_perception.records import SENSORS, Lens
from lss_uav_perception.sensing.lens import angles_deg, bearings, distorted
from lss_uav_perception.simulation.actors import Cast
from lss_uav_perception.simulation.scene import Scene

PLAIN = Settings().changed({"classifier.enabled": False})
GIVEN = PLAIN.changed({"registration.matrix": [2, 0, 100, 0, 2, -20]})


def watch(settings, seconds, thermal, visible=None, rates=(30, 25), error_s=0.0):
    """Yields each step. `error_s` is added to the thermal stamps."""
    pipeline = Pipeline(settings)
    cameras = {"visible": Camera("visible", settings=settings), "infrared": Camera("infrared", (640, 512), settings)}
    visible = visible or (lambda time_s: 2 * thermal(time_s) + (100, -20))
    times = [
        (t, sensor) for sensor, rate in zip(SENSORS, rates, strict=True) for t in np.arange(1, seconds + 1, 1 / rate)
    ]
    for time_s, sensor in sorted(times):
        place, stamp_s = (visible(time_s), time_s) if sensor == "visible" else (thermal(time_s), time_s + error_s)
        yield pipeline.follow(cameras[sensor].observe(stamp_s, [place], 0.999)), pipeline.fusion.registrar


def ids(steps):
    return {track.track_id for step, _ in steps for track in step.tracks}


@pytest.mark.parametrize(("rates", "error_s"), [((30, 25), 0.07), ((30, 8.7), 0), ((30, 30), -0.9), ((30, 30), 0.9)])
def test_the_registration_and_its_offset_are_learnt(rates, error_s):
    steps = list(watch(PLAIN, 12, flight(1), rates=rates, error_s=error_s))
    registration = steps[-1][1].registration
    assert registration.offset_s == pytest.approx(-error_s, abs=0.015)
    assert transform(registration.matrix, np.array([320, 256])) == pytest.approx((740, 492), abs=2)
    assert len(ids(steps[-60:])) == 1
    assert all(step.tracks[0].seen_by == SENSORS for step, _ in steps[-60:])


def test_unrelated_flights_are_never_fused():
    for seed in range(50):
        other = flight(1000 + seed)
        steps = watch(PLAIN, 8, flight(seed), lambda time_s, other=other: 2 * other(time_s), rates=(10, 10))
        assert {step.tracking.rapport.registration for step, _ in steps} == {"none"}


def test_a_small_target_with_parallax_is_one_target():
    steps = list(watch(GIVEN, 3, flight(2), lambda time_s: 2 * flight(2)(time_s) + (112, -20)))
    assert len(ids(steps)) == 1
    assert {len(step.tracks) for step, _ in steps[20:]} == {1}


def test_a_bumped_camera_is_noticed_and_learnt_again():
    steps = list(watch(GIVEN, 16, flight(3), lambda time_s: 2 * flight(3)(time_s) + (100 + 150 * (time_s > 4), -20)))
    assert "doubted" in {step.tracking.rapport.registration for step, _ in steps}
    assert transform(steps[-1][1].registration.matrix, np.array([320, 256])) == pytest.approx((890, 492), abs=2)
    assert len(ids(steps[-60:])) == 1


@pytest.fixture(scope="module")
def long_scene(two_drones):
    scene = Scene(replace(two_drones, seconds=5.5, visible_fps=15, infrared_fps=15, cast=Cast(1, 0, 0, 0, (20, 30))))
    return Settings().changed(scene.rig()), list(scene.moments())


@pytest.mark.parametrize("sensor", SENSORS)
@pytest.mark.parametrize("fault", ["dark", "frozen", "missing"])
def test_a_camera_that_fails_for_3_s_loses_neither_the_track_nor_its_id(long_scene, sensor, fault):
    pipeline, steps, last = Pipeline(long_scene[0]), [], None
    for frame, _ in long_scene[1]:
        failing = frame.sensor == sensor and 1.2e9 < frame.stamp_ns < 4.2e9
        last = frame.image if frame.sensor == sensor and not failing else last
        if not (failing and fault == "missing"):
            steps += pipeline.step([replace(frame, image=last * (fault == "frozen")) if failing else frame])
    assert {track.track_id for step in steps for track in step.tracks} == {1}
    other = [step for step in steps if step.tracking.view.sensor != sensor]
    assert all(step.tracks for step in other[10:])
    assert other[50].tracking.rapport.other_health == fault
    assert steps[-1].tracks[0].seen_by == SENSORS


def test_at_night_the_thermal_camera_carries_the_visible_view(two_drones):
    scene = Scene(replace(two_drones, condition="night"))
    outcome = track_frames(Pipeline(Settings().changed(scene.rig())), scene.moments())["visible"]
    assert pooled([tally(outcome)])["drone_f1"] > 0.8


def test_calibrate_writes_a_rig_file_or_says_why_not(lss_uav, two_drones, recording, tmp_path):
    from lss_uav_perception.simulation.recording import record

    scene = Scene(replace(two_drones, seconds=4, cast=Cast(6, 0, 0, 0, (16, 26)), visible_fps=20, infrared_fps=20))
    record(scene, tmp_path)
    lss_uav(
        "calibrate", "--visible", tmp_path / "visible.mp4", "--infrared", tmp_path / "infrared.mp4", "--out", tmp_path
    )
    learnt, true = (
        Settings.load(tmp_path / "registration.yaml").registration,
        Settings().changed(scene.rig()).registration,
    )
    places = [transform(np.reshape(one.matrix, (3, 3)), np.array([240, 150])) for one in (learnt, true)]
    assert places[0] == pytest.approx(places[1], abs=8)  # the targets have parallax; the truth is of the scenery
    assert cv2.imread(str(tmp_path / "overlay.png")).shape == (480, 640, 3)
    unrelated = (
        "--visible",
        tmp_path / "visible.mp4",
        "--infrared",
        recording / "infrared.mp4",
        "--out",
        tmp_path / "no",
    )
    assert "no registration" in lss_uav("calibrate", *unrelated, fails=True).stderr


def test_a_field_of_view_and_a_heading_give_true_directions():
    settings = PLAIN.changed({"visible.fov_deg": 90, "rig.heading_deg": 350, "rig.tilt_deg": 0})
    (track,) = [
        s for s, _ in watch(settings, 1, flight(0), lambda _: (1440, 540)) if s.tracking.view.sensor == "visible"
    ][-1].tracks
    right = np.degrees(np.arctan(0.5))
    assert (track.azimuth_deg, track.elevation_deg, track.true_azimuth_deg) == pytest.approx((right, 0, right - 10))


@given(st.floats(-0.5, 0.5), st.floats(-0.35, 0.35), st.floats(-0.25, 0.1), st.booleans())
def test_distortion_is_undone(right, down, k1, fisheye):
    lens = Lens((800, 800, 639.5, 359.5), (k1, 0.02, 0.001, 0, 0, 0, 0, 0), fisheye)
    pixel = distorted(lens, np.array([[640 + 800 * right, 360 + 800 * down]]))
    wanted = np.degrees([np.arctan(right), np.arctan(-down / np.hypot(1, right))])
    assert angles_deg(bearings(lens, pixel))[0] == pytest.approx(wanted, abs=0.01)


def test_unrelated_real_clips_are_never_fused(real_data):
    clips, films = find_clips(real_data, ["val"]), {}
    for sensor in SENSORS:
        detector, films[sensor] = Detector(sensor, Settings()), []
        for clip in [clip for clip in clips if clip.sensor == sensor][::3][:12]:
            detector.restart()
            films[sensor].append([detector.process(frame) for frame, _ in labelled_frames(clip)])
    for visible, infrared in product(*films.values()):
        registrar = Registrar(Settings().registration)
        for observation in sorted(visible + infrared, key=lambda observation: observation.view.stamp_ns):
            registrar.observe(observation, Settings().fusion.lag_s)
        assert registrar.registration is None

"""CSAFF's inputs, and the labels that come of it."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from lss_uav_perception import Pipeline
from lss_uav_perception.evaluation.measures import pooled, tally
from lss_uav_perception.evaluation.scenes import track_frames
from lss_uav_perception.recognition.opinion import Opinion
from lss_uav_perception.recognition.trail import sequence
from lss_uav_perception.records import SENSORS
from lss_uav_perception.simulation.actors import Cast
from lss_uav_perception.simulation.scene import Scene
from lss_uav_perception.tracking.watch import Watch


@given(st.floats(-500, 500), st.floats(1, 4), st.sampled_from([25, 50, 60]))
def test_a_sequence_knows_nothing_of_place_range_or_frame_rate(offset, zoom, fps):
    def of(offset, zoom, fps):
        times_s = np.linspace(0, 2, 2 * fps + 1)
        path = np.column_stack([40 * times_s, 10 * np.sin(2 * times_s)])
        return sequence(times_s, path * zoom + offset, np.full((len(times_s), 2), 12 * zoom - 2))

    assert of(offset, zoom, fps) == pytest.approx(of(0, 1, 30), abs=0.03)
    assert of(offset, zoom, fps)[:, -1].tolist() == [0] * 39 + [1] * 61


def test_an_opinion_is_steady_and_can_still_change():
    opinion, labels = Opinion(), []
    for index, look in enumerate([0] * 9 + [1] + [0] * 5 + [1] * 15):
        opinion.add(np.log(np.eye(4)[look] * 0.96 + 0.01), 20, 0.4 * index, 0.4)
        opinion.settle(None, 0)
        labels.append(opinion.logits.argmax())
    assert (set(labels[:16]), labels[-1]) == ({0}, 1)


@pytest.mark.parametrize("sensor", SENSORS)
def test_a_drone_that_hovers_from_the_start_is_a_drone(two_drones, sensor):
    scene = Scene(replace(two_drones, seconds=3, visible_fps=20, infrared_fps=20))
    for actor in scene.actors:
        actor.path[:] = actor.path[len(actor.path) // 2]
    scores = pooled([tally(track_frames(Pipeline(), scene.film(sensor))[sensor])])
    assert min(scores["found_f1"], scores["drone_f1"]) > 0.9


@pytest.mark.parametrize("sensor", SENSORS)
def test_a_flock_that_crosses_a_drone_gives_no_second_drone_and_leaves_its_id(two_drones, sensor):
    scene = Scene(replace(two_drones, seconds=4, cast=Cast(1, 0, 5, 0, (18, 24))))
    drone = next(actor for actor in scene.actors if actor.label == "drone")
    birds = [actor for actor in scene.actors if actor is not drone]
    middle = len(drone.path) // 2
    for index, bird in enumerate(birds):
        flown = (np.arange(len(bird.path)) - middle) / len(bird.path)
        bird.path = drone.path[middle] + np.outer(flown, (320, 0, 30)) + np.array([22, 0, 11]) * (index - 2) * (1, 1, 2)
    reports = track_frames(Pipeline(), scene.film(sensor))[sensor].reports
    drones = reports.take(reports.classes == 0)
    identities, frames = np.unique(drones.ids, return_counts=True)
    assert (frames > scene.count(sensor) / 4).sum() == 1  # a second one would be an event
    own = drones.frames[drones.ids == identities[frames.argmax()]]
    assert (own.min() < 20, own.max()) == (True, scene.count(sensor) - 1)


def test_status_and_events(two_drones):
    pipeline, watch, story = Pipeline(), Watch(SENSORS), []
    for frame, _ in Scene(replace(two_drones, cast=Cast(1, 0, 0, 0, (20, 30)))).film("visible"):
        (step,) = pipeline.step([frame])
    for tick in range(120):
        now_s, events = tick / 10, []
        for sensor in SENSORS[: 2 if tick < 70 else tick < 100]:
            events += watch.add(replace(step.tracking.view, sensor=sensor), step.tracks * (20 < tick < 40), now_s)
        story += [event.kind for event in events + watch.expire(now_s)]
        story += [] if watch.status(now_s) in story[-2:] else [watch.status(now_s)]
    assert story == ["blind", "clear", "drone", "confirmed", "lost", "clear", "degraded", "blind"]

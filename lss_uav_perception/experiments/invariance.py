"""Whether the class comes from the target, and not from its site or its camera."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import cv2
import numpy as np
import torch
from sklearn.metrics import balanced_accuracy_score

from lss_uav_perception.datasets.clips import Clip, Labels
from lss_uav_perception.evaluation.hits import match
from lss_uav_perception.evaluation.measures import Tally, pooled, tally
from lss_uav_perception.evaluation.runner import labelled_frames, pipeline_for
from lss_uav_perception.evaluation.scenes import track_frames
from lss_uav_perception.evaluation.workers import in_parallel
from lss_uav_perception.experiments.tables import table
from lss_uav_perception.recognition.classifier import Classifier
from lss_uav_perception.records import CLUTTER, SENSORS, Array, Frame, Sensor
from lss_uav_perception.settings import Settings
from lss_uav_perception.simulation.actors import Cast
from lss_uav_perception.simulation.scene import Scene, Script
from lss_uav_perception.training.glimpses import Film
from lss_uav_perception.training.samples import moments_of, on_background, painted_out

CAMERAS = {
    "as recorded": (1.0, 1),
    "1.5 times the resolution": (1.5, 1),
    "0.75 times": (0.75, 1),
    "half the frame rate": (1.0, 2),
}
CASTS = {
    "bionic drones among birds": Cast(0, 4, 4, 0, (10, 40), flocks=2),
    "five rotors, which no training airframe has": Cast(4, 0, 3, 0, (10, 40), rotors=5),
}


def of_site(settings: Settings, films: Sequence[Film]) -> str:
    network, moments = Classifier(settings).network, moments_of(films)
    classes, stacks = np.array([m.label for m in moments]), [m.stacks() for m in moments]
    sequences = np.stack([m.inputs()[1] for m in moments])

    def said(chips: Sequence[Array], motion: bool) -> Array:
        pixels = np.stack(chips).transpose(0, 3, 1, 2).clip(0, 255).round().astype(np.uint8, order="C")
        return np.asarray(network(pixels, sequences * np.float32(motion))[0][:, :CLUTTER].argmax(1))

    rng, plain = np.random.default_rng(0), [chips for chips, _ in stacks]
    painted = [painted_out(*stack, m.span_px) for stack, m in zip(stacks, moments, strict=True)]
    # Each class was filmed at sites of its own.
    elsewhere = [stacks[rng.choice(np.flatnonzero(classes != m.label))][1] for m in moments]
    moved = [
        on_background(chips, there, m.span_px, 0.5) + 128
        for chips, there, m in zip(plain, elsewhere, moments, strict=True)
    ]
    before = said(plain, True)
    cases = {
        "as tracked": before,
        "image alone": said(plain, False),
        "image alone, target painted out": said(painted, False),
        "on another site's background": said(moved, True),
    }
    rows = [
        (name, balanced_accuracy_score(classes, labels), (labels == before).mean()) for name, labels in cases.items()
    ]
    return table(
        f"Single looks; chance is {1 / len(set(classes)):.2f}", ("", "mean recall of the classes", "same label"), rows
    )


def _refilmed(clip: Clip, zoom: float, stride: int) -> Iterator[tuple[Frame, Labels]]:
    for index, (frame, truth) in enumerate(labelled_frames(clip)):
        if index % stride == 0:
            image = cv2.resize(
                frame.image, None, fx=zoom, fy=zoom, interpolation=cv2.INTER_AREA if zoom < 1 else cv2.INTER_CUBIC
            )
            yield replace(frame, image=image), replace(truth, boxes=truth.boxes * zoom)


def _usual_label(settings: Settings, clip: Clip, zoom: float, stride: int) -> int:
    outcome = track_frames(pipeline_for(settings), _refilmed(clip, zoom, stride))[clip.sensor]
    labels = outcome.reports.classes[match(outcome)[1]]
    return int(np.bincount(labels).argmax()) if len(labels) else -1


def of_camera(settings: Settings, clips: Sequence[Clip]) -> str:
    work = [(settings, clip, *camera) for clip in clips for camera in CAMERAS.values()]
    labels = np.reshape(list(in_parallel(_usual_label, work, torch.get_num_threads())), (len(clips), -1))
    both = (labels >= 0) & (labels[:, :1] >= 0)
    rows = zip(CAMERAS, both.sum(0), (both & (labels == labels[:, :1])).sum(0), strict=True)
    return table("The commonest label of a clip's target", ("", "clips in which it is found", "same label"), rows)


def _simulated(settings: Settings, cast: Cast, seed: int, sensor: Sensor) -> Tally:
    scene = Scene(Script(seed, 6.0, "day", cast, False, (640, 512), (640, 512)))
    return tally(track_frames(pipeline_for(settings), scene.film(sensor))[sensor])


def of_airframe(settings: Settings, scenes: int, first_seed: int) -> str:
    rows = []
    for name, cast in CASTS.items():
        for sensor in SENSORS:
            work = [(settings, cast, first_seed + index, sensor) for index in range(scenes)]
            scores = pooled(list(in_parallel(_simulated, work, torch.get_num_threads())))
            rows.append((name, sensor, scores["drone_vs_bird"], scores["drone_f1"]))
    return table("Whole tracks (simulated)", ("", "band", "drone vs bird", "drone F1"), rows)

"""Trains the peer for one band, from random weights, on the clips and the simulator that our detectors learn from."""

import json
import shutil
import time
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

import cv2
import numpy as np
from peer import CACHE, TRAINING, describe_images, untrained

from lss_uav_perception.datasets.catalogue import find_clips
from lss_uav_perception.datasets.clips import Labels
from lss_uav_perception.evaluation.runner import labelled_frames
from lss_uav_perception.motion.kalman import centres_of
from lss_uav_perception.records import Array, Frame, Sensor
from lss_uav_perception.simulation.scene import Scene, Script
from lss_uav_perception.simulation.scenery import WEATHER

CROP_PX = 320  # cut at native scale, so that small targets stay as the peer will meet them
FRAME_STEP = 15
SCENES = 60
MINUTES = 56  # the scout and the slower of our detectors took as long, on the same core


def moments(data: Path, sensor: Sensor) -> Iterator[tuple[Frame, Labels]]:
    for clip in find_clips(data, ["train"]):
        if clip.sensor == sensor:
            yield from islice(labelled_frames(clip), 0, None, FRAME_STEP)
    for seed in range(SCENES):
        size, condition = (640, 512), list(WEATHER)[seed % len(WEATHER)]
        script = Script(seed, 2, condition, visible_size=size, infrared_size=size, visible_fps=2, infrared_fps=2)
        yield from Scene(script).film(sensor)


def cropped(rng: np.random.Generator, image: Array, labels: Labels) -> tuple[Array, Array]:
    """A part of the image, usually with a target, and its YOLO rows. A close-up is kept whole."""
    size = np.array(image.shape[1::-1])
    centres = centres_of(labels.boxes)
    side = size if (labels.boxes[:, 2:] > CROP_PX / 2).any() else np.minimum(size, CROP_PX)
    around = rng.choice(centres) if len(labels) and rng.random() < 0.85 else rng.uniform(0, size)
    x, y = corner = np.clip(around - rng.uniform(0.1, 0.9, 2) * side, 0, size - side).astype(int)
    rows = np.column_stack([labels.classes, (centres - corner) / side, np.minimum(labels.boxes[:, 2:] / side, 1)])
    return image[y : y + side[1], x : x + side[0]], rows[((rows[:, 1:3] > 0) & (rows[:, 1:3] < 1)).all(1)]


def train(data: Path, sensor: Sensor, minutes: float) -> None:
    folder, rng = CACHE / sensor, np.random.default_rng(0)
    shutil.rmtree(folder, ignore_errors=True)
    images = describe_images(folder, (cropped(rng, frame.image, labels) for frame, labels in moments(data, sensor)))
    model, batches, began = untrained(folder), [], time.process_time()
    model.add_callback("on_train_batch_end", batches.append)
    cv2.setNumThreads(1)
    model.train(
        data=images, imgsz=CROP_PX, time=minutes / 60, batch=16, nbs=16, device="cpu", workers=0, cache="ram",
        optimizer="AdamW", lr0=0.002, warmup_bias_lr=0.0, warmup_epochs=0.5, close_mosaic=1, val=False, plots=False,
        project=folder, name="run",
    )  # fmt: skip
    record = {
        "images": len(model.trainer.train_loader.dataset),
        "steps": len(batches),
        "core_minutes": round((time.process_time() - began) / 60, 1),
    }
    (folder / TRAINING).write_text(json.dumps(record))

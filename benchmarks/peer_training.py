"""Trains the peer for one band as ours were: from random weights on `train` and the simulator, then on `val` too."""

import json
import shutil
import time
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
import torch
import ultralytics
from peer import TRAINING, WEIGHTS, Stage, describe_images, home, untrained
from ultralytics.engine.trainer import BaseTrainer

from lss_uav_perception.datasets.catalogue import find_clips
from lss_uav_perception.datasets.clips import Labels
from lss_uav_perception.motion.kalman import centres_of
from lss_uav_perception.records import Array, Sensor
from lss_uav_perception.simulation.scene import Scene, Script
from lss_uav_perception.simulation.scenery import WEATHER

SCENES = 60


class Crops(NamedTuple):
    """Cut at native scale, so that small targets stay as the peer will meet them."""

    side_px: int
    batch: int
    frame_step: int


class Lesson(NamedTuple):
    splits: list[str]
    minutes: float
    rate: float


CROPS = {"visible": Crops(192, 24, 6), "infrared": Crops(320, 16, 15)}  # a thermal frame fits whole
# On the same core, the scout and the slower of our detectors took 56 minutes, and CSAFF's pass over `val` took 7.
LESSONS = {"unseen": Lesson(["train"], 56, 0.002), "final": Lesson(["train", "val"], 15, 0.001)}
GPU_SHARE = 0.25  # of those minutes, on a GPU


def moments(data: Path, sensor: Sensor, splits: list[str]) -> Iterator[tuple[Array, Labels]]:
    """In colour, as the peer is given its frames."""
    for clip in find_clips(data, splits):
        if clip.sensor == sensor:
            labels = clip.read_labels()
            for picture in islice(clip.open().read(), 0, None, CROPS[sensor].frame_step):
                yield picture.colour(), labels.take(labels.frames == picture.index)
    for seed in range(SCENES):
        size, condition = (640, 512), list(WEATHER)[seed % len(WEATHER)]
        script = Script(seed, 2, condition, visible_size=size, infrared_size=size, visible_fps=2, infrared_fps=2)
        yield from ((frame.image, labels) for frame, labels in Scene(script).film(sensor))


def cropped(rng: np.random.Generator, image: Array, labels: Labels, side_px: int) -> tuple[Array, Array]:
    """A part of the image, usually with a target, and its YOLO rows. It is larger for a close-up."""
    size = np.array(image.shape[1::-1])
    centres = centres_of(labels.boxes)
    side = np.minimum(size, max(side_px, int(1.5 * labels.boxes[:, 2:].max(initial=0))))
    around = rng.choice(centres) if len(labels) and rng.random() < 0.85 else rng.uniform(0, size)
    x, y = corner = np.clip(around - rng.uniform(0.1, 0.9, 2) * side, 0, size - side).astype(int)
    rows = np.column_stack([labels.classes, (centres - corner) / side, np.minimum(labels.boxes[:, 2:] / side, 1)])
    return image[y : y + side[1], x : x + side[0]], rows[((rows[:, 1:3] > 0) & (rows[:, 1:3] < 1)).all(1)]


def _give_one_core(model: ultralytics.YOLO, minutes: float) -> None:
    """For all of those minutes. Ultralytics would take every core, and count the time that other work has them."""
    began_s = time.process_time()

    def start(_: BaseTrainer) -> None:
        nonlocal began_s
        torch.set_num_threads(1)  # or the two bands' threads spin for each other, and a step takes ten times as long
        began_s = time.process_time()

    def extend(trainer: BaseTrainer) -> None:
        lost_s = time.time() - trainer.train_time_start - (time.process_time() - began_s)
        trainer.args.time = (60 * minutes + max(lost_s, 0)) / 3600

    model.add_callback("on_train_start", start)
    model.add_callback("on_train_batch_end", extend)


def _learn(data: Path, sensor: Sensor, stage: Stage, longer: float) -> None:
    folder, rng, crops, lesson = home(sensor, stage), np.random.default_rng(0), CROPS[sensor], LESSONS[stage]
    shutil.rmtree(folder, ignore_errors=True)
    images = describe_images(
        folder, (cropped(rng, *one, crops.side_px) for one in moments(data, sensor, lesson.splits))
    )
    model = untrained(folder) if stage == "unseen" else ultralytics.YOLO(home(sensor, "unseen") / WEIGHTS)
    gpu = torch.cuda.is_available()
    clock = time.monotonic if gpu else time.process_time
    batches, began_s = [], clock()
    minutes = longer * lesson.minutes * (GPU_SHARE if gpu else 1)
    model.add_callback("on_train_batch_end", batches.append)
    if not gpu:
        _give_one_core(model, minutes)
    cv2.setNumThreads(1)
    model.train(
        data=images, imgsz=crops.side_px, time=minutes / 60, batch=crops.batch, nbs=crops.batch,
        device=0 if gpu else "cpu", workers=2 * gpu, amp=False, cache="ram", optimizer="AdamW", lr0=lesson.rate,
        warmup_bias_lr=0.0, warmup_epochs=0.5, close_mosaic=1, val=False, plots=False, project=folder, name="run",
    )  # fmt: skip
    record = {
        "images": len(model.trainer.train_loader.dataset),
        "steps": len(batches),
        "minutes": round((clock() - began_s) / 60, 1),
        "on": torch.cuda.get_device_name() if gpu else "one CPU core",
    }
    (folder / TRAINING).write_text(json.dumps(record))


def train(data: Path, sensor: Sensor, longer: float) -> None:
    """The stages that are not done yet."""
    for stage in LESSONS:
        if not (home(sensor, stage) / TRAINING).exists():
            _learn(data, sensor, stage, longer)

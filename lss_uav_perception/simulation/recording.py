"""Writes a simulated scene as videos with MOT labels, which `run`, `train` and `evaluate` read."""

import json
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import asdict
from pathlib import Path
from threading import Event

from lss_uav_perception.io.video import VideoFile
from lss_uav_perception.records import CLASSES, SENSORS, Sensor
from lss_uav_perception.simulation.scene import Scene

FILES = ("visible.mp4", "visible.txt", "infrared.mp4", "infrared.txt", "classes.txt", "scene.json")


def record(scene: Scene, out: Path, advance: Callable[[int], None] = lambda frames: None) -> None:
    out.mkdir(parents=True, exist_ok=True)
    (out / "classes.txt").write_text("".join(f"{name}\n" for name in CLASSES))
    truth = {
        "script": asdict(scene.script),
        "cameras": {s: asdict(m) | {"from_world": m.from_world.tolist()} for s, m in scene.mountings.items()},
        "kinds": {index + 1: actor.kind for index, actor in enumerate(scene.actors)},
    }
    (out / "scene.json").write_text(json.dumps(truth, indent=1) + "\n")
    stop = Event()

    def film(sensor: Sensor) -> None:
        mounting = scene.mountings[sensor]
        video = VideoFile(out / f"{sensor}.mp4", mounting.fps, mounting.size, quality=20)
        with closing(video), (out / f"{sensor}.txt").open("w") as labels:
            for index, (frame, seen) in enumerate(scene.film(sensor)):
                if stop.is_set():
                    break
                video.write(frame.image, index)
                for identity, (x, y, w, h), label in zip(seen.ids, seen.boxes, seen.classes, strict=True):
                    labels.write(f"{index + 1},{identity},{x:.2f},{y:.2f},{w:.2f},{h:.2f},1,{label + 1},1\n")
                advance(1)

    with ThreadPoolExecutor() as cameras:
        try:
            list(cameras.map(film, SENSORS))
        finally:
            stop.set()

"""Writes a simulated scene as videos with MOT labels, which `run`, `train` and `evaluate` read, and as a bag."""

import json
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing
from dataclasses import asdict
from pathlib import Path

from lss_uav_perception.datasets.clips import Labels
from lss_uav_perception.io.bag import write_bag
from lss_uav_perception.io.video import VideoFile
from lss_uav_perception.records import CLASSES, NS_PER_S, SENSORS, Frame
from lss_uav_perception.simulation.messages import entries_of
from lss_uav_perception.simulation.scene import Scene

FILES = ("visible.mp4", "visible.txt", "infrared.mp4", "infrared.txt", "classes.txt", "scene.json")


def record(scene: Scene, out: Path, bag: bool = False, advance: Callable[[int], None] = lambda frames: None) -> None:
    out.mkdir(parents=True, exist_ok=True)
    (out / "classes.txt").write_text("".join(f"{name}\n" for name in CLASSES))
    truth = {
        "script": asdict(scene.script),
        "cameras": {s: asdict(m) | {"from_world": m.from_world.tolist()} for s, m in scene.mountings.items()},
        "kinds": {index + 1: actor.kind for index, actor in enumerate(scene.actors)},
    }
    (out / "scene.json").write_text(json.dumps(truth, indent=1) + "\n")
    with ExitStack() as files:
        videos = {
            sensor: files.enter_context(closing(VideoFile(out / f"{sensor}.mp4", one.fps, one.size, quality=20)))
            for sensor, one in scene.mountings.items()
        }
        labels = {sensor: files.enter_context((out / f"{sensor}.txt").open("w")) for sensor in SENSORS}

        def written() -> Iterator[tuple[Frame, Labels]]:
            for frame, seen in scene.moments():
                index = round(frame.stamp_ns / NS_PER_S * scene.mountings[frame.sensor].fps)
                videos[frame.sensor].write(frame.image, index)
                labels[frame.sensor].writelines(
                    f"{index + 1},{identity},{x:.2f},{y:.2f},{w:.2f},{h:.2f},1,{label + 1},1\n"
                    for identity, (x, y, w, h), label in zip(seen.ids, seen.boxes, seen.classes, strict=True)
                )
                advance(1)
                yield frame, seen

        if bag:
            write_bag(out / "bag", entries_of(scene, written()))
        else:
            deque(written(), 0)

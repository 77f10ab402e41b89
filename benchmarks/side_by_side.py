"""Decoded frames to tracks, for this package and the peer, in turns within one process."""

import argparse
import os
from collections.abc import Callable, Iterator
from itertools import islice
from pathlib import Path

import cv2
import numpy as np
from peer import PRECISIONS, Peer

from lss_uav_perception import Pipeline
from lss_uav_perception.evaluation.speed import Images, back_and_forth, milliseconds, simulated_frames
from lss_uav_perception.io.sources import open_source
from lss_uav_perception.records import SENSORS

PAIR = {"visible": (1920, 1080), "infrared": (640, 512)}
CASES = {
    "1080p + 640×512, 5 targets": (PAIR, 5),
    "1080p + 640×512, 40 targets": (PAIR, 40),
    "640×512, 5 targets": ({"infrared": (640, 512)}, 5),
    "320×256, 5 targets": ({"infrared": (320, 256)}, 5),
}
SCENES, TURNS, FRAMES_PER_TURN = 2, 4, 30
PEER_FRAMES_PER_TURN = 6  # its time does not depend on the picture


def videos(seeds: int) -> Iterator[tuple[str, list[list[Images]]]]:
    for name, (sizes, targets) in CASES.items():
        yield f"{name} (simulated)", [simulated_frames(sizes, targets, 40, 500 + seed) for seed in range(seeds)]
    if data := os.environ.get("LSS_UAV_DATA"):
        films = [open_source(Path(data) / f"anti-uav/night_pair/{sensor}.mp4").read() for sensor in SENSORS]
        pairs = islice(zip(*films, strict=False), (1 + TURNS) * FRAMES_PER_TURN)
        yield (
            "1080p + 640×512, night pair (real)",
            [[{"visible": v.colour(), "infrared": i.colour()} for v, i in pairs]],
        )


def race(frames: list[Images]) -> tuple[float, float, float, str]:
    """Mean milliseconds of ours, of the peer at its fastest precision and of its networks alone; and that precision."""
    frames = [{s: i if i.ndim == 3 else cv2.cvtColor(i, cv2.COLOR_GRAY2BGR) for s, i in f.items()} for f in frames]
    pipeline = Pipeline()
    pipeline.warm_up()
    peers = {p: {sensor: Peer(sensor, [f[sensor] for f in frames[:4]], p) for sensor in frames[0]} for p in PRECISIONS}
    runners: dict[str, Callable[[float, Images], object]] = {
        precision: lambda _, images, cameras=cameras: [cameras[sensor].track(image) for sensor, image in images.items()]
        for precision, cameras in peers.items()
    }
    runners["ours"] = lambda time_s, images: pipeline.process(time_s, **images)
    playing, times = {name: back_and_forth(frames) for name in runners}, {name: [] for name in runners}
    for turn in range(1 + TURNS):
        for name, runner in runners.items():
            taken = milliseconds(runner, playing[name], FRAMES_PER_TURN if name == "ours" else PEER_FRAMES_PER_TURN)
            times[name] += list(taken) if turn else []
    fastest = min(PRECISIONS, key=lambda precision: np.mean(times[precision]))
    networks = sum(np.mean(camera.network_ms[PEER_FRAMES_PER_TURN:]) for camera in peers[fastest].values())
    return np.mean(times["ours"]), np.mean(times[fastest]), networks, fastest


def main(scenes: int) -> None:
    print("| Input | Ours, ms | Peer, ms | Ratio | Peer's networks alone, ms | Peer's precision |\n" + "|---" * 6 + "|")
    for name, clips in videos(scenes):
        results = [race(frames) for frames in clips]
        ours, peer, networks = np.mean([result[:3] for result in results], 0)
        precisions = "/".join(sorted({result[3] for result in results}))
        print(f"| {name} | {ours:.1f} | {peer:.1f} | {peer / ours:.1f}× | {networks:.1f} | {precisions} |", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scenes", type=int, default=SCENES, help="simulated scenes for each case")
    main(parser.parse_args().scenes)

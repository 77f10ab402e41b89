"""From files to a CSV, each in a process of its own: start-up, decoding and writing included."""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import closing
from itertools import islice
from pathlib import Path
from time import perf_counter

import cv2

from lss_uav_perception.evaluation.speed import FPS, back_and_forth, simulated_frames
from lss_uav_perception.io.bag import BagWriter, Entry
from lss_uav_perception.io.video import VideoFile
from lss_uav_perception.records import NS_PER_S
from lss_uav_perception.wire.messages import image_message
from lss_uav_perception.wire.types import IMAGE, header_at, to_bytes

PAIR = {"visible": (1920, 1080), "infrared": (640, 512)}
PEER = """
import csv, sys
from peer import Peer
import cv2
precision, out, *videos = sys.argv[1:]
with open(out, "w") as file:
    for sensor, video in zip(("visible", "infrared"), map(cv2.VideoCapture, videos)):
        peer = None
        while (image := video.read()[1]) is not None:
            peer = peer or Peer(sensor, [image], precision)
            csv.writer(file).writerows(peer.track(image))
"""
ONE_PIPELINE = """
import sys, cv2
from lss_uav_perception import Pipeline
pipeline = Pipeline()
frames = [[cv2.imread(f"{sys.argv[1]}/{s}{n}.png") for s in ("visible", "infrared")] for n in range(4)]
for index in range(150):
    pipeline.process(index / 30, *frames[abs(index % 6 - 3)])
"""
FIRST_RESULT = """
import sys, cv2
from lss_uav_perception import Pipeline
Pipeline().process(0, *(cv2.imread(f"{sys.argv[1]}/{s}0.png") for s in ("visible", "infrared")))
"""


def timed(*command: object) -> tuple[float, float]:
    """Seconds, and the most megabytes that it held."""
    # A process inherits its parent's high-water mark of memory, so a small one stands between.
    measure = "import os, sys; print(os.wait4(os.spawnv(os.P_NOWAIT, sys.argv[1], sys.argv[1:]), 0)[2].ru_maxrss)"
    started = perf_counter()
    arguments = [sys.executable, "-c", measure, sys.executable, *map(str, command)]
    done = subprocess.run(arguments, cwd=Path(__file__).parent, capture_output=True, text=True, check=True)
    assert "Traceback" not in done.stderr and "error:" not in done.stderr, done.stderr
    return perf_counter() - started, int(done.stdout.split()[-1]) / 1024


def write_inputs(folder: Path, count: int) -> None:
    videos = {sensor: VideoFile(folder / f"{sensor}.mp4", FPS, size, 20) for sensor, size in PAIR.items()}
    with closing(BagWriter(folder / "bag")) as bag:
        for index, (time_s, images) in enumerate(islice(back_and_forth(simulated_frames(PAIR, 5, 60, 600)), count)):
            for sensor, image in images.items():
                videos[sensor].write(image, index)
                if index < 4:
                    cv2.imwrite(str(folder / f"{sensor}{index}.png"), image)
                time_ns = round((1 + time_s) * NS_PER_S)
                bag.write(
                    Entry(f"/{sensor}/image", IMAGE, time_ns, to_bytes(image_message(image, header_at(time_ns, ""))))
                )
    for video in videos.values():
        video.close()


def rows(folder: Path, precision: str) -> Iterator[tuple[str, float, float]]:
    run, videos = (
        ("-m", "lss_uav_perception", "run", "--overwrite", "--out", folder),
        [folder / f"{s}.mp4" for s in PAIR],
    )
    yield "peer, videos", *timed("-c", PEER, precision, folder / "peer.csv", *videos)
    yield "videos", *timed(*run, "--no-video", "--visible", videos[0], "--infrared", videos[1])
    assert json.loads((folder / "summary.json").read_text())["tracks"]
    yield "videos, with annotated.mp4", *timed(*run, "--visible", videos[0], "--infrared", videos[1])
    yield "bag", *timed(*run, "--no-video", "--bag", folder / "bag")
    yield "Python, 150 decoded pairs", *timed("-c", ONE_PIPELINE, folder)
    yield "Python, start to first result", *timed("-c", FIRST_RESULT, folder)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__ + " Run side_by_side first: it exports the peer.")
    parser.add_argument("--frames", type=int, default=450)
    parser.add_argument("--precision", default="int8", help="the peer's fastest, as side_by_side found it")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        write_inputs(Path(folder), options.frames)
        os.sync()
        print("| Input | Seconds | Peak MB |\n|---|---|---|")
        for name, seconds, megabytes in rows(Path(folder), options.precision):
            print(f"| {name} | {seconds:.1f} | {megabytes:.0f} |", flush=True)


if __name__ == "__main__":
    main()

"""The time of the networks and their transfers alone, for a simulated 1080p and 640×512 pair with 5 targets.

The calls that a pipeline makes are noted, then made again one after another, so the cameras do not overlap.
The `paper` networks have random weights, and are given whole frames.
"""

import argparse
import shutil
import tempfile
from collections import Counter
from pathlib import Path
from time import perf_counter
from unittest.mock import patch

import numpy as np

from lss_uav_perception import Pipeline, Settings
from lss_uav_perception.evaluation.speed import FPS, Images, simulated_frames, simulated_scene
from lss_uav_perception.networks import zoo
from lss_uav_perception.networks.eadw import EadwNetwork
from lss_uav_perception.records import SENSORS, Array, NetworkName
from lss_uav_perception.runtime.network import Network
from lss_uav_perception.runtime.weights import WeightSet, shipped_folder
from lss_uav_perception.training.export import detectors_in, export_set

PAIRS = 30
SCENE = {"visible": (1920, 1080), "infrared": (640, 512)}, 5, PAIRS, 0
EDGE_WIDTHS, PAPER_WIDTHS = (32, 32), (256, 128)  # of the detectors' features
Call = tuple[NetworkName, list[Array]]


def calls_of(settings: Settings, frames: list[Images]) -> list[Call]:
    calls, load = [], WeightSet.network

    def noting(weights: WeightSet, name: NetworkName, threads: int) -> Network:
        network = load(weights, name, threads)
        return lambda *inputs: calls.append((name, [part.copy() for part in inputs])) or network(*inputs)

    with patch.object(WeightSet, "network", noting):
        pipeline = Pipeline(settings)
        pipeline.warm_up()
        calls.clear()
        for index, images in enumerate(frames):
            pipeline.process(index / FPS, **images)
    return calls


def write_paper_set(folder: Path, backend: str) -> None:
    for name in (*SENSORS, "csaff"):
        zoo.save(zoo.build(name, "paper"), "paper", folder / f"{name}.safetensors")
    zoo.save(EadwNetwork("paper", PAPER_WIDTHS), "paper", folder / "eadw.safetensors", detectors=detectors_in(folder))
    if backend == "torch":
        shutil.copy(shipped_folder() / "manifest.json", folder)
    else:
        list(export_set(folder, folder, overwrite=True))


def report(title: str, settings: Settings, calls: list[Call], rounds: int) -> None:
    networks = {name: WeightSet.open(settings).network(name, settings.threads) for name in dict(calls)}
    seconds = []
    for _ in range(1 + rounds):  # the first prepares each shape
        seconds.append(Counter())
        for name, inputs in calls:
            began = perf_counter()
            networks[name](*inputs)
            seconds[-1][name] += perf_counter() - began
    median = sorted(seconds[1:], key=Counter.total)[rounds // 2]
    parts = ", ".join(f"{name} {total / PAIRS * 1000:.2f} ms" for name, total in median.items())
    print(f"{title}: {PAIRS / median.total():.0f} pairs a second. For each pair: {parts}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--backend", choices=("tensorrt", "torch"), default="tensorrt")
    calibrated = simulated_scene(*SCENE).rig()  # so that EADW runs from the first frame
    settings, frames = Settings(backend=parser.parse_args().backend).changed(calibrated), simulated_frames(*SCENE)
    report("edge", settings, calls_of(settings, frames), 21)
    calls = calls_of(settings.changed({f"{sensor}.whole_frame": True for sensor in SENSORS}), frames)
    wider = ((0, 0), (0, sum(PAPER_WIDTHS) - sum(EDGE_WIDTHS)))
    calls = [(name, [np.pad(inputs[0], wider)] if name == "eadw" else inputs) for name, inputs in calls]
    with tempfile.TemporaryDirectory() as folder:
        write_paper_set(Path(folder), settings.backend)
        report("paper, on whole frames", settings.changed({"models": folder}), calls, 5)


if __name__ == "__main__":
    main()

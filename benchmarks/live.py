"""The launch file's nodes, fed at 30 Hz by a camera in a process of its own. Needs ROS 2.

With --faults it is a soak test: the cameras drop frames, freeze and jump their clocks, and nodes are killed.
"""

import argparse
import multiprocessing
import os
import random
import re
import signal
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from pathlib import Path

import cv2
import numpy as np
import rclpy
import yaml
from rclpy.qos import QoSProfile, ReliabilityPolicy

from lss_uav_perception.cli.terminal import parse_size
from lss_uav_perception.evaluation.speed import FPS, back_and_forth, simulated_frames
from lss_uav_perception.records import NS_PER_S, SENSORS
from lss_uav_perception.ros.node import ros_class
from lss_uav_perception.ros.plan import PLANS
from lss_uav_perception.ros.process import tune_transport
from lss_uav_perception.wire.messages import image_message
from lss_uav_perception.wire.types import DETECTIONS, DIAGNOSTICS, IMAGE, from_bytes, header_at, to_bytes

SETTLING_S, FAULT_PERIOD_S, FAULT_S, KILL_PERIOD_S = 10, 20, 3, 75


def camera(options: argparse.Namespace, ready: "multiprocessing.synchronize.Event") -> None:
    """The frame id carries each frame's number and true time, whatever its stamp says."""
    sizes = dict(zip(SENSORS, map(parse_size, (options.visible_size, options.infrared_size)), strict=True))
    frames = simulated_frames(sizes, options.targets, 45, 700)
    if options.grey:
        frames = [images | {"visible": cv2.cvtColor(images["visible"], cv2.COLOR_BGR2GRAY)} for images in frames]
    video, rng = back_and_forth(frames), random.Random(0)
    if not options.default_dds:
        tune_transport()
    rclpy.init()
    node, jumps_ns = rclpy.create_node("camera"), dict.fromkeys(SENSORS, 0)
    qos = QoSProfile(
        depth=2, reliability=ReliabilityPolicy.BEST_EFFORT if options.best_effort else ReliabilityPolicy.RELIABLE
    )
    publishers = {sensor: node.create_publisher(ros_class(IMAGE), f"{sensor}/image_raw", qos) for sensor in SENSORS}
    ready.set()
    started, fault, shown = time.monotonic(), ("", ""), {}
    for index, (_, images) in enumerate(video):
        time.sleep(max(started + index / options.fps - time.monotonic(), 0))
        if options.faults and index % (FAULT_PERIOD_S * options.fps) == 0:
            fault = rng.choice(SENSORS), rng.choice(("drop", "freeze", "flaky", "jump", "mend"))
            jumps_ns[fault[0]] += rng.choice((-3600, -5, 5, 3600)) * NS_PER_S * (fault[1] == "jump")
            jumps_ns = dict.fromkeys(SENSORS, 0) if fault[1] == "mend" else jumps_ns
        for sensor in SENSORS:
            kind = fault[1] if fault[0] == sensor and index / options.fps % FAULT_PERIOD_S < FAULT_S else ""
            shown[sensor] = shown.get(sensor, images[sensor]) if kind == "freeze" else images[sensor]
            if not (kind == "drop" or (kind == "flaky" and rng.random() < 0.5)):
                header = header_at(time.time_ns() + jumps_ns[sensor], f"{index}_{time.time_ns()}")
                publishers[sensor].publish(to_bytes(image_message(shown[sensor], header)))


def resident_mb(process: subprocess.Popen) -> float:
    """Its own memory, without the libraries and the shared segments that it maps."""
    found = re.search(r"RssAnon:\s*(\d+)", Path(f"/proc/{process.pid}/status").read_text())
    return int(found[1]) / 1024 if found else 0


def commands(folder: Path, options: argparse.Namespace) -> dict[str, list]:
    (folder / "rig.yaml").write_text("recorder: {quota_gb: 0.5}")
    given = {name: default for name, (default, _) in PLANS["perception"].arguments.items()}
    given |= {
        "record": str(options.faults),
        "single_process": str(options.single_process),
        "config": str(folder / "rig.yaml"),
    }
    starts = PLANS["perception"].starts(given)
    (folder / "parameters.yaml").write_text(yaml.safe_dump({"/**": {"ros__parameters": starts[0].parameters}}))
    parameters = "--ros-args", "--params-file", folder / "parameters.yaml"
    return {start.executable: [Path(sys.executable).with_name(start.executable), *parameters] for start in starts}


def watch(options: argparse.Namespace, nodes: dict[str, subprocess.Popen]) -> None:
    tune_transport()
    rclpy.init()
    node, heard, notes = rclpy.create_node("listener"), defaultdict(list), {}

    def on_tracks(sensor: str, data: bytes) -> None:
        now_ns = time.time_ns()
        index, sent_ns = map(int, from_bytes(DETECTIONS, data).header.frame_id.split("_"))
        heard[sensor].append((now_ns / NS_PER_S, index, (now_ns - sent_ns) / 1e6))

    for sensor in SENSORS:
        node.create_subscription(
            ros_class(DETECTIONS), f"{sensor}/tracks", lambda d, s=sensor: on_tracks(s, d), 100, raw=True
        )
    node.create_subscription(
        ros_class(DIAGNOSTICS), "/diagnostics", lambda m: notes.update({s.name: s.message for s in m.status}), 10
    )
    executor = rclpy.executors.SingleThreadedExecutor()
    executor.add_node(node)

    def spin(seconds: float) -> None:
        end_s = time.monotonic() + seconds
        while time.monotonic() < end_s:
            executor.spin_once(0.1)

    spin(SETTLING_S)
    victims = list(nodes)
    for period in range(max(round(options.seconds / KILL_PERIOD_S), 1) if options.faults else 1):
        heard.clear()
        # For the second half they are left alone, so that a leak has time to show.
        if killing := options.faults and period * KILL_PERIOD_S < options.seconds / 2:
            killed = nodes[name := victims[period % len(victims)]]
            killed.kill()
            killed.wait()
            nodes[name] = subprocess.Popen(killed.args)
        spin(KILL_PERIOD_S if options.faults else options.seconds)
        line = [f"killed {name}"] if killing else []
        for sensor, rows in sorted(heard.items()):
            times_s, indices, delays_ms = np.transpose(rows)
            silence_s = np.diff([time.time() - (KILL_PERIOD_S if options.faults else options.seconds), *times_s]).max()
            line.append(
                f"{sensor}: {len(rows) / (np.ptp(indices) + 1):.1%} of frames, "
                f"delay median {np.median(delays_ms):.1f} ms, "
                f"95th percentile {np.percentile(delays_ms, 95):.1f} ms, longest silence {silence_s:.1f} s"
            )
        print("; ".join([*line, f"memory {sum(map(resident_mb, nodes.values())):.0f} MB"]), flush=True)
    print(*(f"{name}: {text}" for name, text in sorted(notes.items())), sep="\n")
    executor.shutdown()
    node.destroy_node()  # while the camera lives: leaving can hang on a lock that a killed process holds
    rclpy.shutdown()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name, default in {
        "seconds": 60,
        "targets": 5,
        "fps": int(FPS),
        "visible-size": "1920x1080",
        "infrared-size": "640x512",
    }.items():
        parser.add_argument(f"--{name}", type=type(default), default=default)
    for name in ("faults", "grey", "single-process", "best-effort", "default-dds"):
        parser.add_argument(f"--{name}", action="store_true")
    options, context = parser.parse_args(), multiprocessing.get_context("spawn")
    with tempfile.TemporaryDirectory() as folder:
        os.environ["ROS_HOME"], ready = folder, context.Event()
        driver = context.Process(target=camera, args=(options, ready), daemon=True)
        driver.start()
        ready.wait()
        nodes = {name: subprocess.Popen(command) for name, command in commands(Path(folder), options).items()}
        try:
            watch(options, nodes)
        finally:
            driver.kill()
            for process in nodes.values():
                process.send_signal(signal.SIGINT)
            print("exit codes:", *(process.wait() for process in nodes.values()))


if __name__ == "__main__":
    main()

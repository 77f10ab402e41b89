"""A node of the tests' own, and the package's executables as processes, on loopback."""

import os
import signal
import subprocess
import sys
import time
from collections import defaultdict
from pathlib import Path

import pytest
import yaml

from lss_uav_perception.ros.plan import PLANS

if os.environ.get("CI"):  # where a skip would hide a broken set-up
    import rclpy
else:
    rclpy = pytest.importorskip("rclpy", reason="needs ROS 2; test/run installs it on x86-64 Linux")

from lss_uav_perception.ros.node import ros_class


def ids_in(messages):
    return {int(detection.id) for message in messages for detection in message.detections}


def diagnosis(rig, node):
    found = [status for array in rig.heard["/diagnostics"] for status in array.status if status.name == node]
    return {"": found[-1].message} | {pair.key: pair.value for pair in found[-1].values} if found else {"": ""}


class Rig:
    def __init__(self, folder, executables=Path(sys.executable).parent, environment=None):
        rclpy.init()
        self.node, self.folder, self.executables = rclpy.create_node("test"), folder, executables
        self.environment, self.processes, self.commands = environment, {}, {}
        self.heard = defaultdict(list)

    def start(self, executable, parameters=None, remappings=None, namespace=""):
        name = f"{namespace}.{executable}".lstrip(".")
        (self.folder / f"{name}.yaml").write_text(yaml.safe_dump({"/**": {"ros__parameters": parameters or {"a": 1}}}))
        rules = [f"{old}:={new}" for old, new in {**(remappings or {}), "__ns": f"/{namespace}"}.items()]
        self.commands[name] = [
            self.executables / executable,
            "--ros-args",
            "--params-file",
            self.folder / f"{name}.yaml",
        ]
        self.commands[name] += [word for rule in rules for word in ("-r", rule)]
        return self.respawn(name)

    def respawn(self, name):
        with (self.folder / f"{name}.txt").open("a") as log:
            self.processes[name] = subprocess.Popen(self.commands[name], stderr=log, env=self.environment)
        return self.processes[name]

    def launch(self, file, **arguments):
        """The nodes of a launch file, with its own parameters."""
        given = {name: default for name, (default, _) in PLANS[file].arguments.items()} | arguments
        for start in PLANS[file].starts(given):
            self.start(start.executable, start.parameters, start.remappings, given["namespace"])

    def log(self, name):
        return (self.folder / f"{name}.txt").read_text()

    def listen(self, topic, kind, qos=1000):
        """Through rclpy's own deserialiser, which the package does not use."""
        self.node.create_subscription(ros_class(kind), topic, self.heard[topic].append, qos)
        return self.heard[topic]

    def wait(self, condition, seconds=45):
        deadline = time.monotonic() + seconds
        while not condition():
            crashed = any(process.poll() == 1 for process in self.processes.values())
            assert time.monotonic() < deadline and not crashed, "".join(map(self.log, self.processes))
            rclpy.spin_once(self.node, timeout_sec=0.02)

    def pause(self, seconds):
        end = time.monotonic() + seconds
        self.wait(lambda: time.monotonic() > end, seconds + 9)

    def interrupt(self):
        for process in self.processes.values():
            process.send_signal(signal.SIGINT)
        assert {name: process.wait(30) for name, process in self.processes.items()} == dict.fromkeys(self.processes, 0)
        assert not [name for name in self.processes if "Traceback" in self.log(name)]

    def close(self):
        rclpy.shutdown()
        for process in self.processes.values():
            process.kill()
            process.wait()

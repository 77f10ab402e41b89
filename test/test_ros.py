"""The nodes as separate processes, on real DDS."""

import array
import os
import signal
import subprocess
import sys
import time
from dataclasses import asdict, replace
from pathlib import Path

import numpy as np
import pytest

from lss_uav_perception import Pipeline, Settings
from lss_uav_perception.detection.detector import Detector
from lss_uav_perception.evaluation.hits import can_hit
from lss_uav_perception.records import SENSORS, InputError
from lss_uav_perception.simulation.scene import Scene

if os.environ.get("CI"):  # where a skip would hide a broken set-up
    import rclpy
else:
    rclpy = pytest.importorskip("rclpy", reason="needs ROS 2; test/run installs it on x86-64 Linux")

import vision_msgs
from lss_uav_perception.ros.messages import observation_from, observation_message, stamp_ns
from rclpy.serialization import deserialize_message, serialize_message
from sensor_msgs.msg import Image, PointCloud2
from vision_msgs.msg import Detection2DArray

EXECUTABLES = Path(sys.executable).parent
EPOCH_NS = 1_800_000_000 * 10**9


@pytest.fixture
def rig(monkeypatch, tmp_path):
    """A node of the test's own, and a way to start the package's."""
    monkeypatch.setenv("FASTRTPS_DEFAULT_PROFILES_FILE", str(Path(__file__).with_name("loopback.xml")))
    monkeypatch.setenv("ROS_AUTOMATIC_DISCOVERY_RANGE", "SYSTEM_DEFAULT")  # leaves the profile in charge
    monkeypatch.setenv("ROS_DOMAIN_ID", str(20 + os.getpid() % 70))
    monkeypatch.setenv("ROS_LOG_DIR", str(tmp_path))
    processes = []

    def start(name, *arguments):
        with (tmp_path / f"{name}.txt").open("w") as log:
            processes.append(subprocess.Popen([EXECUTABLES / name, "--ros-args", *arguments], stderr=log))
        return processes[-1]

    rclpy.init()
    yield rclpy.create_node("camera"), start
    rclpy.shutdown()
    for process in processes:
        process.kill()
        process.wait()


def wait(node, condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        rclpy.spin_once(node, timeout_sec=0.02)


def image_message(frame):
    height, width = frame.image.shape[:2]
    message = Image(
        height=height, width=width, step=frame.image[0].size, encoding="bgr8" if frame.image.ndim == 3 else "mono8"
    )
    message.data, message.header.frame_id = array.array("B", frame.image.tobytes()), frame.sensor
    message.header.stamp.sec, message.header.stamp.nanosec = divmod(frame.stamp_ns, 10**9)
    return message


def test_the_vision_msgs_fixture_is_the_upstream_type():
    description = Path(vision_msgs.__file__).parents[4] / "share/vision_msgs/msg/Detection2DArray.json"
    assert "RIHS01_214274120007f4a683866481336b70310268cfa107aebe9d594a6acf75bda968" in description.read_text()


@pytest.mark.parametrize("targets", [0, 2])
def test_an_observation_survives_as_a_message(two_drones, targets):
    detector = Detector("infrared", Settings())
    for frame, _ in Scene(replace(two_drones, seconds=0.3, moving_mount=True)).film("infrared"):
        sent = detector.process(replace(frame, stamp_ns=frame.stamp_ns + EPOCH_NS, image=frame.image * bool(targets)))
    assert len(sent.detections) >= 2 if targets else not len(sent.detections)
    received = observation_from(
        deserialize_message(serialize_message(observation_message(sent, "camera")), PointCloud2)
    )
    np.testing.assert_equal(asdict(received), asdict(sent))


def test_another_point_cloud_is_refused():
    with pytest.raises(InputError, match="not an Observation"):
        observation_from(PointCloud2())


def test_frames_come_back_as_the_right_tracks(rig, two_drones, tmp_path):
    node, start = rig
    processes = [start(name) for name in ("visible_detector", "infrared_detector", "tracker")]
    scene, pipeline, received = Scene(two_drones), Pipeline(), []
    for sensor in SENSORS:
        camera = node.create_publisher(Image, f"{sensor}/image_raw", 5)
        node.create_subscription(Detection2DArray, f"{sensor}/tracks", received.append, 5)
        links = (
            (node.count_subscribers, "image_raw"),
            (node.count_subscribers, "observations"),
            (node.count_publishers, "tracks"),
        )
        wait(node, lambda sensor=sensor, links=links: all(count(f"{sensor}/{topic}") for count, topic in links))
        time.sleep(1)  # the other processes have to discover each other too
        camera.publish(Image(height=480, width=640, step=640, encoding="mono16"))
        wait(node, lambda sensor=sensor: "too short" in (tmp_path / f"{sensor}_detector.txt").read_text())
        ids = set()
        for frame, truth in scene.film(sensor):  # noqa: B007
            frame = replace(frame, stamp_ns=frame.stamp_ns + EPOCH_NS)
            camera.publish(image_message(frame))
            wait(node, lambda: received)
            message, ((_, wanted),) = received.pop(), pipeline.step([frame])
            assert (stamp_ns(message.header), message.header.frame_id) == (frame.stamp_ns, sensor)
            got = [(d.id, d.results[0].hypothesis.class_id) for d in message.detections]
            assert got == [(str(track.track_id), track.label) for track in wanted]
            shapes = [(d.bbox.center.position, d.bbox.size_x, d.bbox.size_y) for d in message.detections]
            boxes = np.array([(c.x - w / 2, c.y - h / 2, w, h) for c, w, h in shapes])
            assert boxes == pytest.approx(np.array([track.box for track in wanted]), abs=0.01)
            ids.update(got)
        assert can_hit(truth.boxes, boxes).any(1).all()
        assert len({identity for identity, _ in ids}) == 2
        assert [label for _, label in got] == ["drone", "drone"]
    for process in processes:
        process.send_signal(signal.SIGINT)
    assert [process.wait(20) for process in processes] == [0, 0, 0]


def test_a_silent_topic_and_a_bad_parameter_are_named(rig, tmp_path):
    node, start = rig
    node.create_publisher(Image, "flir/image", 1)
    start("infrared_detector")
    assert start("tracker", "-p", "tracker.coast_s:=-1").wait(60) == 1
    assert "tracker.coast_s is -1" in (tmp_path / "tracker.txt").read_text()
    wait(node, lambda: "image topics: /flir/image" in (tmp_path / "infrared_detector.txt").read_text())

"""The nodes as separate processes, on real DDS."""

import csv
import os
import subprocess
import sys
from dataclasses import asdict, replace
from itertools import cycle
from pathlib import Path

import numpy as np
import pytest
import yaml
from dds import diagnosis, ids_in, rclpy

from lss_uav_perception import Pipeline
from lss_uav_perception.datasets.plain import read_mot
from lss_uav_perception.evaluation.hits import can_hit
from lss_uav_perception.io.bag import Bag
from lss_uav_perception.records import SENSORS, InputError, Observation
from lss_uav_perception.ros.node import ALL_LATCHED, LATCHED, ros_class
from lss_uav_perception.ros.plan import PLANS
from lss_uav_perception.simulation.scene import Scene
from lss_uav_perception.wire import types
from lss_uav_perception.wire.messages import image_message, record_from, record_message
from lss_uav_perception.wire.outputs import TARGET
from lss_uav_perception.wire.types import CLOUD, DETECTIONS, DIAGNOSTICS, IMAGE, STATUS, header_at, stamp_ns, to_bytes

ROOT = Path(__file__).parents[1]
EPOCH_NS = 1_800_000_000 * 10**9


def boxes_in(message):
    shapes = [(d.bbox.center.position, d.bbox.size_x, d.bbox.size_y) for d in message.detections]
    return np.reshape([(c.x - w / 2, c.y - h / 2, w, h) for c, w, h in shapes], (-1, 4))


def test_our_vision_msgs_and_the_fixture_are_the_upstream_type():
    upstream = "RIHS01_214274120007f4a683866481336b70310268cfa107aebe9d594a6acf75bda968"
    assert upstream in Path(sys.prefix, "share/vision_msgs/msg/Detection2DArray.json").read_text()
    assert types.STORE.hash_rihs01(DETECTIONS) == upstream


@pytest.mark.parametrize("targets", [0, 2])
def test_every_record_survives_as_a_message(two_drones, targets):
    from rclpy.serialization import deserialize_message, serialize_message

    pipeline = Pipeline()
    for frame, _ in Scene(replace(two_drones, seconds=0.3, moving_mount=True)).film("infrared"):
        (step,) = pipeline.step([replace(frame, stamp_ns=frame.stamp_ns + EPOCH_NS, image=frame.image * bool(targets))])
    assert len(step.tracks) == targets
    for sent in (step.observation, step.assessment, step.tracking):
        data = serialize_message(
            deserialize_message(to_bytes(record_message(sent, header_at(1, "a"))), ros_class(CLOUD))
        )
        np.testing.assert_equal(asdict(record_from(type(sent), types.from_bytes(CLOUD, data))), asdict(sent))
    with pytest.raises(InputError, match="not Observation data"):
        record_from(Observation, record_message(step.tracking, header_at(1, "a")))


def test_a_colcon_build_replays_a_bag_to_the_same_tracks_as_the_command(rig, lss_uav, recording, tmp_path):
    places = ["--log-base", tmp_path / "log", "build", "--build-base", tmp_path / "build", "--install-base", tmp_path]
    subprocess.run(
        [sys.executable, "-m", "colcon", *places, "--paths", ROOT], check=True, cwd=tmp_path, stdout=subprocess.DEVNULL
    )
    installed = tmp_path / "lss_uav_perception"
    assert len(list(installed.glob("share/lss_uav_perception/launch/*.launch.py"))) == 3
    rig.executables = installed / "lib/lss_uav_perception"
    rig.environment = os.environ | {"PYTHONPATH": str(next(installed.glob("lib/python*/site-packages")))}
    tracks = {sensor: rig.listen(f"{sensor}/tracks", DETECTIONS) for sensor in SENSORS}
    plain, targets = rig.listen("infrared/detections", DETECTIONS), rig.listen("targets", CLOUD)
    rig.launch("replay", bag=str(recording / "bag"), config=str(recording / "rig.yaml"), rate="0.5", lockstep="true")
    rig.wait(lambda: "played to the end" in rig.log("player"), 150)
    rig.pause(1)
    rig.interrupt()

    lss_uav(
        "run", "--bag", recording / "bag", "--config", recording / "rig.yaml", "--no-video", "--out", tmp_path / "o"
    )
    rows = list(csv.DictReader((tmp_path / "o/tracks.csv").read_text().splitlines()))
    for sensor, messages in tracks.items():
        truth = read_mot(recording / f"{sensor}.txt")
        assert [message.header.frame_id for message in messages] == [f"{sensor}_optical"] * (truth.frames[-1] + 1)
        for frame, message in enumerate(messages):
            wanted = [row for row in rows if (row["sensor"], row["frame"]) == (sensor, str(frame))]
            assert [d.results[0].hypothesis.class_id for d in message.detections] == [row["label"] for row in wanted]
            assert boxes_in(message) == pytest.approx(
                np.reshape([[float(r[k]) for k in "xywh"] for r in wanted], (-1, 4)), abs=0.5
            )
        assert can_hit(truth.boxes[truth.frames == frame], boxes_in(message)).any(1).all()
        assert [row["label"] for row in wanted] == ["drone", "drone"]
        assert ids_in(messages) == {1, 2}
    assert can_hit(boxes_in(message), boxes_in(plain[-1])).any(1).all()
    points = np.frombuffer(targets[-1].data, TARGET)
    assert (points["id"].tolist(), points["sensors"].tolist(), points["assumed_lens"].any()) == ([1, 2], [3, 3], False)
    azimuths = sorted(float(row["azimuth"]) for row in rows if row["sensor"] == "visible" and row["frame"] == "59")
    assert sorted(np.degrees(np.arctan2(-points["y"], points["x"]))) == pytest.approx(azimuths, abs=0.01)


@pytest.mark.parametrize("plan", PLANS.values())
def test_a_missing_rviz_fails_the_launch_before_any_node_starts(plan):
    given = {name: default for name, (default, _) in plan.arguments.items()} | {"rviz": "true", "bag": "flight"}
    assert plan.starts(given)[0].package == "rviz2"


def test_the_demo_fills_the_rviz_layout_in_its_namespace_only(rig):
    layout = yaml.safe_load((ROOT / "config/rig.rviz").read_text())["Visualization Manager"]
    kinds = {"rviz_default_plugins/MarkerArray": types.MARKERS, "rviz_default_plugins/Image": IMAGE}
    shown = [
        rig.listen(f"north/{d['Topic']['Value']}", kinds[d["Class"]], 1) for d in layout["Displays"] if "Topic" in d
    ]
    transforms, elsewhere = rig.listen("/tf_static", types.TRANSFORMS, ALL_LATCHED), rig.listen("south/targets", CLOUD)
    idle = rig.listen("south/status", STATUS, LATCHED)
    rig.launch("demo", namespace="north", single_process="true")
    rig.launch("perception", namespace="south", single_process="true", visible="false")
    rig.wait(
        lambda: all(shown) and shown[0][-1].markers and idle and transforms and len(transforms[-1].transforms) == 2
    )
    fixed = f"north/{layout['Global Options']['Fixed Frame']}"
    assert {(m.header.frame_id, m.lifetime.nanosec > 0) for m in shown[0][-1].markers} == {(fixed, True)}
    links = {(link.header.frame_id, link.child_frame_id) for link in transforms[-1].transforms}
    assert links == {(fixed, images[-1].header.frame_id) for images in shown[1:]}
    assert (elsewhere, {status.message for status in idle}) == ([], {"blind"})
    rig.interrupt()


def test_a_rig_outlives_each_node_and_records_its_drones(rig, lss_uav, two_drones, tmp_path):
    (tmp_path / "rig.yaml").write_text("recorder: {folder: kept, before_s: 1, after_s: 1}")
    images = [frame.image for frame, _ in Scene(two_drones).film("infrared")]
    film, camera = cycle(images + images[-2:0:-1]), rig.node.create_publisher(ros_class(IMAGE), "flir/image", 1)
    clock = rig.node.get_clock()
    rig.node.create_timer(
        0.06, lambda: camera.publish(to_bytes(image_message(next(film), header_at(clock.now().nanoseconds, "flir"))))
    )
    tracks, events = rig.listen("infrared/tracks", DETECTIONS), rig.listen("events", STATUS)
    statuses = rig.listen("status", STATUS, LATCHED)
    rig.launch(
        "perception", visible="false", infrared_topic="flir/image", record="true", config=str(tmp_path / "rig.yaml")
    )
    rig.wait(lambda: len(events) == 2 and statuses[-1].message == "drone")
    assert [event.message for event in events] == ["confirmed"] * 2
    rig.processes["recorder"].kill()
    rig.processes["recorder"].wait()
    earlier = set(tmp_path.glob("kept/events/*/metadata.yaml"))
    rig.respawn("recorder")  # too late to hear those events
    rig.wait(lambda: set(tmp_path.glob("kept/events/*/metadata.yaml")) - earlier, 25)
    (metadata,) = set(tmp_path.glob("kept/events/*/metadata.yaml")) - earlier
    for name in ("infrared_detector", "fusion", "tracker", "classifier"):
        before = ids_in(tracks)
        rig.processes[name].kill()
        rig.pause(0.5)
        count = len(tracks)
        rig.respawn(name)
        rig.wait(lambda count=count: len(tracks) > count + 10 and len(tracks[-1].detections) == 2)
        if name in ("infrared_detector", "tracker"):
            assert min(ids_in(tracks[-1:])) > max(before)
    rig.interrupt()
    lss_uav("report", tmp_path / "kept")
    page = (tmp_path / "kept/report.html").read_text()
    assert all(f'id="infrared-{identity}"' in page for identity in ids_in(tracks[-1:]))
    assert "data:image/png" in page
    assert Bag(metadata.parent).counts["/infrared/image_raw"] > 15
    assert "2 drone" in lss_uav("run", "--bag", metadata.parent, "--no-video", "--out", tmp_path / "again").stdout


def test_a_detector_names_what_is_wrong_and_takes_new_thresholds(rig, two_drones):
    from rclpy.parameter import Parameter
    from rclpy.parameter_client import AsyncParameterClient
    from rclpy.qos import qos_profile_sensor_data

    rig.listen("/diagnostics", DIAGNOSTICS)
    found, other = (
        rig.listen("infrared/detections", DETECTIONS),
        rig.node.create_publisher(ros_class(IMAGE), "flir/a", 1),
    )
    rig.start("infrared_detector")
    assert rig.start("tracker", {"tracker.coast_s": -1}).wait(60) == 1
    assert "tracker.coast_s is -1" in rig.log("tracker")
    del rig.processes["tracker"]
    rig.wait(lambda: f"image topics: {other.topic_name}" in diagnosis(rig, "/infrared_detector")[""])

    camera = rig.node.create_publisher(ros_class(IMAGE), "infrared/image_raw", qos_profile_sensor_data)
    frame, truth = next(Scene(replace(two_drones, infrared_size=(240, 192))).film("infrared"))
    good = image_message(frame.image, header_at(0, "flir"))

    def send_until(message, condition):
        rig.wait(
            lambda: (
                camera.publish(to_bytes(replace(message, data=np.roll(message.data, len(found)))))
                or rig.pause(0.1)
                or condition()
            )
        )

    send_until(replace(good, encoding="mono16"), lambda: "too short" in diagnosis(rig, "/infrared_detector")[""])
    assert "/infrared/image_raw" in diagnosis(rig, "/infrared_detector")[""]
    send_until(good, lambda: found and len(found[-1].detections) == len(truth))
    assert stamp_ns(found[-1].header) == 0

    def change(name, value):
        future = AsyncParameterClient(rig.node, "infrared_detector")
        assert future.wait_for_services(30)
        future = future.set_parameters([Parameter(name, value=value)])
        rclpy.spin_until_future_complete(rig.node, future, timeout_sec=30)
        return future.result().results[0]

    assert "less than 1" in change("infrared.min_confidence", 1).reason
    assert "read-only" in change("threads", 2).reason
    assert change("infrared.masks", [0, 0, 240, 192]).successful
    send_until(good, lambda: not found[-1].detections)

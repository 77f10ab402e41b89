"""What goes wrong on a running rig, with the nodes as processes on real DDS."""

import signal
from dataclasses import replace

import numpy as np
import pytest
from dds import diagnosis, ids_in
from scripted import Camera, flight

from lss_uav_perception.records import SENSORS, Assessment
from lss_uav_perception.ros.node import ros_class
from lss_uav_perception.simulation.scene import Scene
from lss_uav_perception.wire.messages import image_message, record_from, record_message
from lss_uav_perception.wire.types import (
    CLOCK,
    CLOUD,
    DETECTIONS,
    DIAGNOSTICS,
    IMAGE,
    from_bytes,
    header_at,
    make,
    stamp_ns,
    time_at,
    to_bytes,
)


@pytest.fixture(scope="module")
def thermal(two_drones):
    return [frame.image for frame, _ in Scene(replace(two_drones, seconds=1)).film("infrared")]


def test_the_learnt_registration_outlives_the_fusion_node_and_is_checked_again(rig):
    states, cameras = [], {"visible": Camera("visible"), "infrared": Camera("infrared", (640, 512))}
    outlets = {sensor: rig.node.create_publisher(ros_class(CLOUD), f"{sensor}/observations", 9) for sensor in SENSORS}
    answers = rig.node.create_subscription(
        ros_class(CLOUD),
        "assessments",
        lambda data: states.append(record_from(Assessment, from_bytes(CLOUD, data)).rapport.registration),
        9,
        raw=True,
    )
    rig.listen("/diagnostics", DIAGNOSTICS)

    def restarted(first_s, learn, bump_px=0, skew_s=0):
        """The states that a new process goes through, in 8 s of one target's flight."""
        for process in rig.processes.values():
            process.kill()
        rig.start("fusion", {"registration.learn": learn})
        rig.heard["/diagnostics"].clear()
        rig.wait(lambda: len(rig.heard["/diagnostics"]) > 2 and answers.get_publisher_count())
        states.clear()
        for time_s in np.arange(first_s, first_s + 8, 1 / 20):
            place = flight(1)(time_s)
            for sensor, seen, stamp_s in ("visible", 2 * place + bump_px, time_s), ("infrared", place, time_s + skew_s):
                observation, count = cameras[sensor].observe(stamp_s, [seen], 0.999), len(states)
                outlets[sensor].publish(to_bytes(record_message(observation, header_at(0, sensor))))
                rig.wait(lambda count=count: len(states) > count)
        return list(dict.fromkeys(states))

    assert restarted(1, learn=True) == ["none", "trusted"]
    assert restarted(10, learn=False)[-2:] == ["doubted", "trusted"]
    assert restarted(20, learn=False, bump_px=200)[-1:] == ["doubted"]
    assert "trusted" not in states + restarted(30, learn=True, skew_s=7200)
    rig.wait(lambda: "clocks differ by 7200" in diagnosis(rig, "/fusion")[""])


def test_a_slow_detector_takes_the_newest_frame_counts_the_rest_and_names_a_dead_camera(rig, thermal):
    rig.listen("/diagnostics", DIAGNOSTICS)
    found = rig.listen("infrared/detections", DETECTIONS)
    camera, detector = (
        rig.node.create_publisher(ros_class(IMAGE), "infrared/image_raw", 9),
        rig.start("infrared_detector"),
    )
    rig.wait(lambda: camera.get_subscription_count() and diagnosis(rig, "/infrared_detector")[""])
    rig.pause(1)
    for burst in range(1, 5):
        detector.send_signal(signal.SIGSTOP)
        for index in range(5 * burst - 4, 5 * burst + 1):
            camera.publish(to_bytes(image_message(thermal[index][:48, :64].copy(), header_at(index * 10**8, "flir"))))
        detector.send_signal(signal.SIGCONT)
        rig.wait(lambda burst=burst: found and stamp_ns(found[-1].header) == 5 * burst * 10**8)
    rig.heard["/diagnostics"].clear()
    rig.wait(lambda: "no frame on /infrared/image_raw" in diagnosis(rig, "/infrared_detector")[""])
    told = diagnosis(rig, "/infrared_detector")
    assert (len(found) < 15, int(told["frames"]), int(told["dropped"])) == (True, len(found), 20 - len(found))
    assert (told["health"], float(told["age_s"]) > 2) == ("missing", True)


def test_a_detector_that_gets_only_empty_messages_subscribes_afresh(rig, thermal):
    def readers():
        return {tuple(one.endpoint_gid) for one in rig.node.get_subscriptions_info_by_topic("/infrared/image_raw")}

    def sent(data):
        camera.publish(data)
        rig.pause(0.05)
        return True

    found = rig.listen("infrared/detections", DETECTIONS)
    camera = rig.node.create_publisher(ros_class(IMAGE), "infrared/image_raw", 9)
    rig.start("infrared_detector")
    rig.wait(readers)
    first, whole = readers(), to_bytes(image_message(thermal[0], header_at(0, "flir")))
    rig.wait(lambda: sent(whole[:4]) and readers() - first)
    rig.wait(lambda: sent(whole) and found)
    assert "not a whole" in rig.log("infrared_detector")


@pytest.mark.parametrize(("use_sim_time", "clock"), [(True, True), (True, False), (False, False)])
def test_a_bag_that_pauses_and_loops_with_or_without_its_clock(rig, thermal, use_sim_time, clock):
    tracks = rig.listen("infrared/tracks", DETECTIONS)
    camera = rig.node.create_publisher(ros_class(IMAGE), "infrared/image_raw", 9)
    ticks = rig.node.create_publisher(ros_class(CLOCK), "/clock", 9)
    rig.launch("perception", visible="false", single_process="true", use_sim_time=str(use_sim_time))
    rig.wait(camera.get_subscription_count)
    rig.pause(1)

    def play(indices):
        first = len(tracks)
        for count, index in enumerate(indices, first):
            time_ns = 10**18 + index * 40_000_000
            if clock:
                ticks.publish(to_bytes(make(CLOCK, clock=time_at(time_ns))))
            camera.publish(to_bytes(image_message(thermal[index], header_at(time_ns, "flir"))))
            rig.wait(lambda count=count: len(tracks) > count)
        return ids_in(tracks[first:])

    assert play(range(15)) == {1, 2}
    rig.pause(2.5)
    assert play(range(15, 25)) == {1, 2}
    assert play(range(15)) == {3, 4}

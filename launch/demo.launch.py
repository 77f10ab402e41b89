"""The stages, on a simulated rig."""

from launch import LaunchDescription

from lss_uav_perception.ros.launching import describe


def generate_launch_description() -> LaunchDescription:
    return describe("demo")

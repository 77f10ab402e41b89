"""The stages, on a bag."""

from launch import LaunchDescription

from lss_uav_perception.ros.launching import describe


def generate_launch_description() -> LaunchDescription:
    return describe("replay")

"""A detector for each camera, and the later stages, each in a process of its own."""

from launch.actions import DeclareLaunchArgument
from launch.conditions import IfCondition
from launch.substitutions import LaunchConfiguration
from launch_ros.actions import Node
from launch_ros.parameter_descriptions import ParameterValue

from launch import LaunchDescription

ARGUMENTS = {
    "visible_topic": ("visible/image_raw", "The visible camera's sensor_msgs/Image topic."),
    "infrared_topic": ("infrared/image_raw", "The thermal camera's sensor_msgs/Image topic."),
    "visible": ("true", "Whether the rig has a visible camera."),
    "infrared": ("true", "Whether the rig has a thermal camera."),
    "config": ("", "Rig file (YAML). Empty: the defaults."),
    "namespace": ("", "Namespace of the nodes and their topics."),
}


def generate_launch_description() -> LaunchDescription:
    shared = {
        "package": "lss_uav_perception",
        "namespace": LaunchConfiguration("namespace"),
        "parameters": [{"config": ParameterValue(LaunchConfiguration("config"), value_type=str)}],
        "output": "screen",
    }
    arguments = [
        DeclareLaunchArgument(name, default_value=default, description=description)
        for name, (default, description) in ARGUMENTS.items()
    ]
    detectors = [
        Node(
            executable=f"{sensor}_detector",
            remappings=[(f"{sensor}/image_raw", LaunchConfiguration(f"{sensor}_topic"))],
            condition=IfCondition(LaunchConfiguration(sensor)),
            **shared,
        )
        for sensor in ("visible", "infrared")
    ]
    stages = [Node(executable=name, **shared) for name in ("environment", "fusion", "tracker")]
    return LaunchDescription([*arguments, *detectors, *stages])

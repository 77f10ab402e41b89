"""A plan as a launch description."""

from launch import LaunchContext, LaunchDescription
from launch.actions import DeclareLaunchArgument, OpaqueFunction
from launch_ros.actions import Node
from launch_ros.parameter_descriptions import ParameterValue

from lss_uav_perception.ros.plan import PLANS

RESPAWN_DELAY_S = 0.2


def describe(name: str) -> LaunchDescription:
    plan = PLANS[name]

    def nodes(context: LaunchContext) -> list[Node]:
        given = {argument: context.launch_configurations[argument] for argument in plan.arguments}
        return [
            Node(
                package=start.package,
                executable=start.executable,
                namespace=given["namespace"] or None,
                # Text stays text, even if it reads as a number.
                parameters=[
                    {
                        k: ParameterValue(v, value_type=str) if isinstance(v, str) else v
                        for k, v in start.parameters.items()
                    }
                ],
                remappings=list(start.remappings.items()),
                arguments=list(start.arguments),
                respawn=start.respawn,
                respawn_delay=RESPAWN_DELAY_S,
                output="screen",
            )
            for start in plan.starts(given)
        ]

    declarations = [
        DeclareLaunchArgument(argument, default_value=default, description=description)
        for argument, (default, description) in plan.arguments.items()
    ]
    return LaunchDescription([*declarations, OpaqueFunction(function=nodes)])

<?xml version="1.0"?>
<package format="3">
  <name>lss_uav_perception</name>
  <version>0.1.0</version>
  <description>Finds and tracks small drones in visible and thermal video.</description>
  <maintainer email="maintainers@example.org">lss_uav_perception maintainers</maintainer>
  <license>Apache-2.0</license>

  <!-- OpenVINO and the other Python libraries come from pip; scripts/setup-rig installs them. -->
  <exec_depend>diagnostic_msgs</exec_depend>
  <exec_depend>launch</exec_depend>
  <exec_depend>launch_ros</exec_depend>
  <exec_depend>python3-numpy</exec_depend>
  <exec_depend>python3-venv</exec_depend>
  <exec_depend>python3-yaml</exec_depend>
  <exec_depend>rcl_interfaces</exec_depend>
  <exec_depend>rclpy</exec_depend>
  <exec_depend>ros2launch</exec_depend>
  <exec_depend>rosgraph_msgs</exec_depend>
  <exec_depend>rviz2</exec_depend>
  <exec_depend>sensor_msgs</exec_depend>
  <exec_depend>tf2_msgs</exec_depend>
  <exec_depend>vision_msgs</exec_depend>
  <exec_depend>visualization_msgs</exec_depend>

  <export>
    <build_type>ament_python</build_type>
  </export>
</package>

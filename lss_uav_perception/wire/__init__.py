"""ROS messages without ROS: the nodes and the bags share them as bytes."""

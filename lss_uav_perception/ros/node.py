"""What every node shares: parameters from the settings, and a clean start and end."""

import logging
import sys
from collections.abc import Callable
from contextlib import suppress
from typing import TypeVar

import rclpy
from rcl_interfaces.msg import ParameterDescriptor
from rclpy.executors import ExternalShutdownException
from rclpy.node import Node
from sensor_msgs.msg import PointCloud2
from std_msgs.msg import Header

from lss_uav_perception.records import InputError
from lss_uav_perception.ros.messages import record_from
from lss_uav_perception.settings import Settings, declared

QUEUE = 30  # a second's worth of records: they are small, and the next stage should see every one
R = TypeVar("R")


def declare_settings(node: Node, *prefixes: str) -> Settings:
    """Declare the settings whose names start with one of `prefixes`. A parameter overrides the rig file."""

    def declare(name: str, default: object, description: str | None) -> object:
        # Dynamic typing lets 1 stand for 1.0; the settings check the value.
        descriptor = ParameterDescriptor(description=description or "", read_only=True, dynamic_typing=True)
        return node.declare_parameter(name, default, descriptor).value

    config = declare("config", "", "Rig file (YAML). Empty: the defaults.")
    settings = Settings.load(str(config)) if config else Settings()
    values = settings.values()
    changes = {
        name: declare(name, values[name], field.description) for name, field in declared() if name.startswith(prefixes)
    }
    return settings.changed(changes, f"parameters of {node.get_name()}")


def listen(node: Node, kind: type[R], topic: str, handle: Callable[[R, Header], None]) -> None:
    """Subscribe to another stage's records."""

    def receive(message: PointCloud2) -> None:
        try:
            record = record_from(kind, message)
        except InputError as error:
            node.get_logger().error(f"{node.resolve_topic_name(topic)}: {error}", throttle_duration_sec=5)
        else:
            handle(record, message.header)

    node.create_subscription(PointCloud2, topic, receive, QUEUE)


def spin(make_node: Callable[[], Node]) -> None:
    logging.basicConfig(level=logging.INFO, format="[%(levelname)s] %(message)s")
    rclpy.init()
    try:
        with suppress(KeyboardInterrupt, ExternalShutdownException):
            rclpy.spin(make_node())
    except InputError as error:
        sys.exit(f"error: {error}")
    except Exception:
        if rclpy.ok():  # else a signal ended the context in the middle of a callback
            raise
    finally:
        rclpy.try_shutdown()

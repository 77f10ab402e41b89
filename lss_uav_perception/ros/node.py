"""What every node shares: parameters from the settings, messages as bytes, and diagnostics."""

import os
import sys
from collections.abc import Callable, Mapping
from importlib import import_module
from pathlib import Path
from typing import Any, TypeVar

from rcl_interfaces.msg import FloatingPointRange, IntegerRange, ParameterDescriptor, SetParametersResult
from rclpy.clock import Clock, ClockType
from rclpy.node import Node
from rclpy.parameter import Parameter
from rclpy.publisher import Publisher
from rclpy.qos import DurabilityPolicy, QoSProfile

from lss_uav_perception.records import SENSORS, InputError
from lss_uav_perception.ros.inlet import Inlet
from lss_uav_perception.ros.plan import rig_frame
from lss_uav_perception.settings import LIVE, Settings, bounds, declared
from lss_uav_perception.wire.messages import record_from, record_message, status_message
from lss_uav_perception.wire.types import CLOUD, DIAGNOSTICS, Message, from_bytes, header_at, make, to_bytes

QUEUE = 60  # a second's worth of records: they are small, and the next stage should see every one
LATCHED = QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)
ALL_LATCHED = QoSProfile(depth=100, durability=DurabilityPolicy.TRANSIENT_LOCAL)
R = TypeVar("R")


def ros_class(kind: str) -> type:
    package, _, name = kind.split("/")
    found: type = getattr(import_module(f"{package}.msg"), name)
    return found


def ros_home() -> Path:
    return Path(os.environ.get("ROS_HOME") or "~/.ros").expanduser() / "lss_uav"


class RigNode(Node):
    """Declares the settings whose names start with one of `prefixes`. A parameter overrides the rig file."""

    def __init__(self, name: str, *prefixes: str) -> None:
        super().__init__(name)
        self.outlets: dict[str, Publisher] = {}
        self._steady = Clock(clock_type=ClockType.STEADY_TIME)
        config = self.option("config", "", "Rig file (YAML). Empty: the defaults.")
        settings = Settings.load(config) if config else Settings()
        own = {name: field for name, field in declared() if name.startswith(prefixes)}
        # Dynamic typing lets 1 stand for 1.0; the settings check the value.
        values = {name: list(v) if isinstance(v, tuple) else v for name, v in settings.values().items()}
        changes = {
            name: self.declare_parameter(name, values[name], ParameterDescriptor(dynamic_typing=True)).value
            for name in own
        }
        self.settings = settings.changed(changes, f"parameters of {name}")
        for key, field in own.items():
            descriptor = ParameterDescriptor(
                description=field.description, read_only=not key.endswith(LIVE), dynamic_typing=True
            )
            if limits := list(bounds(field).values()):
                low, high = [*limits, sys.float_info.max][:2]
                if field.annotation is int:
                    descriptor.integer_range = [IntegerRange(from_value=low, to_value=high)]
                else:
                    descriptor.floating_point_range = [FloatingPointRange(from_value=float(low), to_value=float(high))]
            self.set_descriptor(key, descriptor)
        self._own = own.keys()
        self.add_on_set_parameters_callback(self._on_parameters)
        self.rig_frame = rig_frame(self.settings.rig.frame, self.get_namespace())

    def option(self, name: str, default: Any, description: str) -> Any:
        """A parameter of this node that is not in the rig file."""
        descriptor = ParameterDescriptor(description=description, read_only=True, dynamic_typing=True)
        value = self.declare_parameter(name, default, descriptor).value
        if type(value) is not type(default) and (type(value), type(default)) != (int, float):
            raise InputError(f"parameters of {self.get_name()}: {name} is {value!r}, but should be like {default!r}")
        return value

    def cameras(self) -> list[Any]:
        names = self.option("cameras", list(SENSORS), "The cameras that the rig has.")
        if not names or not set(names) <= set(SENSORS):
            raise InputError(f"parameters of {self.get_name()}: cameras lists one or both of {', '.join(SENSORS)}")
        return list(names)

    def _on_parameters(self, parameters: list[Parameter]) -> SetParametersResult:
        if changes := {parameter.name: parameter.value for parameter in parameters if parameter.name in self._own}:
            try:
                self.settings = self.settings.changed(changes, "")
            except InputError as error:
                return SetParametersResult(successful=False, reason=str(error))
            self.retune()
        return SetParametersResult(successful=True)

    def retune(self) -> None:
        """The settings have changed."""

    def close(self) -> None:
        """The process is ending."""

    def state_file(self, name: str) -> Path:
        """Where this rig keeps what must outlive a node."""
        rig = f"domain{os.environ.get('ROS_DOMAIN_ID') or 0}{self.get_namespace().rstrip('/').replace('/', '.')}"
        return ros_home() / "state" / rig / name

    def now_ns(self) -> int:
        return int(self.get_clock().now().nanoseconds)

    def every(self, period_s: float, work: Callable[[], None]) -> None:
        """In real seconds, so also while a bag is paused."""
        self.create_timer(period_s, work, clock=self._steady)

    def advertise(self, topic: str, kind: str = CLOUD, qos: QoSProfile | int = QUEUE) -> None:
        self.outlets[topic] = self.create_publisher(ros_class(kind), topic, qos)

    def wanted(self, topic: str) -> bool:
        return bool(self.outlets[topic].get_subscription_count())

    def send(self, topic: str, message: Message) -> None:
        self.outlets[topic].publish(to_bytes(message))

    def send_record(self, topic: str, record: Any, header: Message) -> None:
        self.send(topic, record_message(record, header))

    def receive_bytes(
        self, topic: str, kind: str, handle: Callable[[bytes], None], qos: QoSProfile | int = QUEUE, **options: Any
    ) -> Inlet:
        return Inlet(self, topic, ros_class(kind), handle, qos, **options)

    def receive(self, topic: str, kind: str, handle: Callable[[Message], None], qos: QoSProfile | int = QUEUE) -> Inlet:
        return self.receive_bytes(topic, kind, lambda data: handle(from_bytes(kind, data)), qos)

    def listen(self, kind: type[R], topic: str, handle: Callable[[R, Message], None]) -> Inlet:
        """To another stage's records."""
        return self.receive(topic, CLOUD, lambda message: handle(record_from(kind, message), message.header))

    def diagnose(self, report: Callable[[], tuple[int, str, Mapping[str, object]]]) -> None:
        """Publish the level, the text and the values that `report` gives, once a second."""

        def publish() -> None:
            level, text, values = report()
            status = status_message(level, self.get_fully_qualified_name(), text, values, self.rig_frame)
            self.send("/diagnostics", make(DIAGNOSTICS, header=header_at(self.now_ns(), ""), status=[status]))

        self.advertise("/diagnostics", DIAGNOSTICS, 10)
        self.every(1.0, publish)

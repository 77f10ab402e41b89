"""The `environment` node."""

from functools import partial

from rclpy.qos import qos_profile_sensor_data

from lss_uav_perception.environment.readings import from_message
from lss_uav_perception.environment.stage import Environment
from lss_uav_perception.records import NS_PER_S, SENSORS, Conditions, Observation
from lss_uav_perception.ros.node import RigNode
from lss_uav_perception.wire.messages import OK
from lss_uav_perception.wire.types import INSTRUMENTS, Message, stamp_ns


class EnvironmentNode(RigNode):
    def __init__(self) -> None:
        super().__init__("environment", "environment.", "rig.lat", "rig.long", "rig.timezone", "rig.start_time")
        self._environment = Environment(self.settings)
        self._conditions: Conditions | None = None
        self.advertise("conditions")
        for topic, kind in INSTRUMENTS.items():
            self.receive(topic, kind, partial(self._on_reading, topic), qos_profile_sensor_data)
        for sensor in SENSORS:
            self.listen(Observation, f"{sensor}/observations", self._on_observation)
        self.diagnose(self._diagnosis)

    def _on_reading(self, quantity: str, message: Message) -> None:
        time_ns = stamp_ns(message.header) or self.now_ns()
        self._environment.report(*from_message(quantity, message), time_ns / NS_PER_S)

    def _on_observation(self, observation: Observation, header: Message) -> None:
        if conditions := self._environment.process(observation.view):
            self._conditions = conditions
            self.send_record("conditions", conditions, header)

    def _diagnosis(self) -> tuple[int, str, dict[str, object]]:
        known = self._conditions.by_name() if self._conditions else {}
        return OK, "ok", {name: f"{r['value']}{' (estimated)' if r['estimated'] else ''}" for name, r in known.items()}

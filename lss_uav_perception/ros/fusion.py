"""The `fusion` node."""

from dataclasses import replace

from lss_uav_perception.fusion.stage import Fusion
from lss_uav_perception.io.state import load_registration, save_registration
from lss_uav_perception.records import MAX_SKEW_S, SENSORS, Conditions, Observation, Rapport
from lss_uav_perception.ros.node import ALL_LATCHED, RigNode
from lss_uav_perception.wire.messages import OK, WARN
from lss_uav_perception.wire.mounts import Mounts
from lss_uav_perception.wire.types import TRANSFORMS, Message

SAVE_PERIOD_S = 30.0


class FusionNode(RigNode):
    def __init__(self) -> None:
        super().__init__("fusion", "fusion.", "registration.", "models", "backend", "rig.frame")
        self._fusion, self._mounts, self._rapport = Fusion(self.settings), Mounts(self.rig_frame), Rapport()
        # Until the targets bear it out, it is doubted.
        self._fusion.registrar.registration = load_registration(self.state_file("registration.yaml"))
        for topic in ("assessments", *(f"{sensor}/hints" for sensor in SENSORS)):
            self.advertise(topic)
        self.receive("/tf_static", TRANSFORMS, self._mounts.add, ALL_LATCHED)
        self.listen(Conditions, "conditions", lambda conditions, _: self._fusion.post(conditions))
        for sensor in SENSORS:
            self.listen(Observation, f"{sensor}/observations", self._on_observation)
        self.every(SAVE_PERIOD_S, self.close)
        self.diagnose(self._diagnosis)

    def retune(self) -> None:
        self._fusion.settings = self.settings

    def close(self) -> None:
        if self._fusion.registrar.trusted and (registration := self._fusion.registrar.registration):
            save_registration(self.state_file("registration.yaml"), registration)

    def _on_observation(self, observation: Observation, header: Message) -> None:
        view = observation.view
        self._mounts.frames[view.sensor] = header.frame_id.lstrip("/")
        view = replace(view, lens=self._mounts.mounted(view.sensor, view.lens))
        assessment, all_hints = self._fusion.process(replace(observation, view=view))
        self.send_record("assessments", assessment, header)
        for hints in all_hints:
            self.send_record(f"{hints.sensor}/hints", hints, header)
        before, self._rapport = self._rapport, assessment.rapport
        if before.registration != self._rapport.registration:
            self.close()

    def _diagnosis(self) -> tuple[int, str, dict[str, object]]:
        rapport = self._rapport
        values = {name: getattr(rapport, name) for name in ("registration", "offset_s", "residual_px", "skew_s")}
        values["late_frames"] = self._fusion.late
        if abs(rapport.skew_s) - abs(rapport.offset_s) > MAX_SKEW_S:
            return WARN, f"the cameras' clocks differ by {abs(rapport.skew_s):.1f} s, so each tracks alone", values
        if rapport.registration == "doubted":
            return WARN, "the registration waits for targets that bear it out; each camera tracks alone", values
        return OK, "fused" if rapport.registration == "trusted" else "each camera tracks alone", values

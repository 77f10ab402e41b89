"""Which nodes each launch file starts, and with what.

`ros2 launch` runs this under the system's Python, so it imports only what ROS itself brings.
"""

from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

import yaml

from lss_uav_perception.installed import installed_folder
from lss_uav_perception.records import RIG_FRAME, SENSORS, InputError

PACKAGE = "lss_uav_perception"
Arguments = Mapping[str, str]
_SHARED = {
    "config": ("", "Rig file (YAML). Empty: the defaults."),
    "namespace": ("", "Of the nodes and their topics."),
    "single_process": ("false", "Run all stages in one process."),
    "respawn": ("true", "Start a node again if it dies."),
    "record": ("false", "Start the recorder."),
    "rviz": ("false", "Start RViz."),
}
_CAMERAS = {str(sensor): ("true", f"Whether the rig has a {sensor} camera.") for sensor in SENSORS}


class Start(NamedTuple):
    executable: str
    parameters: dict[str, Any]
    remappings: dict[str, str]
    respawn: bool = False
    package: str = PACKAGE
    arguments: tuple[str, ...] = ()


class Plan(NamedTuple):
    arguments: Mapping[str, tuple[str, str]]  # each one's default and description
    starts: Callable[[Arguments], list[Start]]


def rig_frame(stated: str, namespace: str) -> str:
    return stated or f"{namespace.strip('/')}/{RIG_FRAME}".lstrip("/")


def _flag(given: Arguments, name: str) -> bool:
    if (value := given.get(name, "true").lower()) not in ("true", "false", "1", "0"):
        raise InputError(f"{name}:={given[name]} is neither true nor false")
    return value in ("true", "1")


def _cameras(given: Arguments) -> list[str]:
    if not (cameras := [sensor for sensor in SENSORS if _flag(given, sensor)]):
        raise InputError("visible and infrared are both false: there is nothing to watch")
    return list(cameras)


def _stages(given: Arguments, simulated_time: bool, remappings: dict[str, str]) -> list[Start]:
    config, stated = given["config"] and str(Path(given["config"]).expanduser().absolute()), ""
    if config and not Path(config).is_file():
        raise InputError(f"{config}: no such file")
    shared = {"config": config, "cameras": _cameras(given), "use_sim_time": simulated_time}
    names = [*(f"{sensor}_detector" for sensor in _cameras(given)), "environment", "fusion", "tracker", "classifier"]
    names = ["perception"] if _flag(given, "single_process") else [*names, "visualizer"]
    starts = [
        Start(name, shared, remappings, _flag(given, "respawn"))
        for name in names + ["recorder"] * _flag(given, "record")
    ]
    if _flag(given, "rviz"):
        with suppress(OSError, yaml.YAMLError, LookupError, TypeError):  # the nodes name what is wrong with the file
            stated = str(yaml.safe_load(Path(config).read_bytes())["rig"]["frame"] or "")
        layout = "-d", str(installed_folder("config") / "rig.rviz"), "-f", rig_frame(stated, given["namespace"])
        # First, because if RViz is not installed, launch gives up and leaves the nodes before it running.
        starts.insert(0, Start("rviz2", {"use_sim_time": simulated_time}, {}, False, "rviz2", layout))
    return starts


def _perception(given: Arguments) -> list[Start]:
    return _stages(given, _flag(given, "use_sim_time"), {f"{s}/image_raw": given[f"{s}_topic"] for s in SENSORS})


def _replay(given: Arguments) -> list[Start]:
    if not given["bag"]:
        raise InputError("name the bag to play: bag:=PATH")
    named = [sensor for sensor in SENSORS if given[f"{sensor}_topic"]]
    given = {**given, **{sensor: "false" for sensor in SENSORS if named and sensor not in named}}
    playing = {name: given[name] for name in ("bag", *(f"{sensor}_topic" for sensor in SENSORS))}
    pace = {
        "rate": float(given["rate"]),
        "loop": _flag(given, "loop"),
        "lockstep": _flag(given, "lockstep"),
        "cameras": _cameras(given),
    }
    return [*_stages(given, True, {}), Start("player", playing | pace, {})]


def _demo(given: Arguments) -> list[Start]:
    return [*_stages(given, True, {}), Start("simulated_rig", {"seed": int(given["seed"])}, {})]


PLANS = {
    "perception": Plan(
        {
            **{f"{s}_topic": (f"{s}/image_raw", f"The {s} camera's Image or CompressedImage topic.") for s in SENSORS},
            **_CAMERAS,
            "use_sim_time": ("false", "Take the time from /clock."),
            **_SHARED,
        },
        _perception,
    ),
    "replay": Plan(
        {
            "bag": ("", "The bag to play."),
            **{f"{s}_topic": ("", f"The bag's {s} camera. Empty: found by its name.") for s in SENSORS},
            **_CAMERAS,
            "rate": ("1.0", "How many times faster than real time."),
            "loop": ("false", "Play it again and again."),
            "lockstep": ("false", "Wait for each frame's tracks, so that none is dropped."),
            **_SHARED,
        },
        _replay,
    ),
    "demo": Plan({"seed": ("3", "Of the simulated scene."), **_SHARED}, _demo),
}

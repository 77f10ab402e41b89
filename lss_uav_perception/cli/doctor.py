"""`lss-uav doctor`."""

import os
import shutil
import sys
from collections.abc import Callable, Iterator
from functools import partial
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path

from lss_uav_perception.cli.terminal import ConfigOption, ModelsOption, console, settings_from
from lss_uav_perception.records import InputError
from lss_uav_perception.runtime import backends
from lss_uav_perception.settings import Backend, Settings

LIBRARIES = ("numpy", "cv2", "scipy", "lap", "av", "openvino", "rosbags", "pydantic")
ROS_PACKAGES = ("diagnostic_msgs", "sensor_msgs", "tf2_msgs", "vision_msgs", "visualization_msgs")
SHARED_MEMORY_BYTES = 700e6  # a 64 MB segment for each node and driver


class _Absent(Exception):
    """An optional part is not there. That is no fault."""


def _library(name: str) -> str:
    try:
        module = (
            import_module("lss_uav_perception.runtime.cpu").load_openvino()
            if name == "openvino"
            else import_module(name)
        )
    except ImportError as error:
        raise InputError(f"{error}; in the project's folder, run: pip install --force-reinstall .") from None
    return str(getattr(module, "__version__", "installed"))


def _networks(settings: Settings) -> str:
    from lss_uav_perception.pipeline import Pipeline
    from lss_uav_perception.runtime.weights import WeightSet

    weights = WeightSet.open(settings)
    weights.verify()
    Pipeline(settings).warm_up()
    return (
        f"set {weights.version:08x} in {weights.folder} runs on {' because '.join(backends.choose(settings.backend))}"
    )


def _backend(name: Backend) -> str:
    if problem := backends.PROBLEMS[name]():
        raise (InputError if name == "tensorrt" and not backends.gpu_problem() else _Absent)(problem)
    return "can run"


def _gpu() -> str:
    if backends.gpu_problem():
        raise _Absent(backends.gpu_problem())
    return "the NVIDIA driver finds one"


def _ros() -> str:
    if not find_spec("rclpy"):
        raise _Absent("only the nodes need it; source /opt/ros/*/setup.bash, and use the venv of scripts/setup-rig")
    distribution = os.environ.get("ROS_DISTRO", "$ROS_DISTRO")
    if missing := [f"ros-{distribution}-{name.replace('_', '-')}" for name in ROS_PACKAGES if not find_spec(name)]:
        raise InputError(f"message packages are missing; run: sudo apt install {' '.join(missing)}")
    return "rclpy and the message packages are there"


def _shared_memory() -> str:
    free = shutil.disk_usage("/dev/shm").free if Path("/dev/shm").is_dir() else 0
    if free < SHARED_MEMORY_BYTES:
        raise (InputError if find_spec("rclpy") else _Absent)(
            f"/dev/shm has {free / 1e6:.0f} MB free, and the nodes want {SHARED_MEMORY_BYTES / 1e6:.0f}; "
            "run `fastdds shm clean`, or start the container with --ipc=host"
        )
    return f"{free / 1e6:.0f} MB free"


def _checks(config: Path | None, models: Path | None) -> Iterator[tuple[str, Callable[[], str]]]:
    yield "python", lambda: f"{sys.version.split()[0]} at {sys.executable}"
    yield from ((name, partial(_library, name)) for name in LIBRARIES)
    yield "GPU", _gpu
    yield from ((f"{name} back end", partial(_backend, name)) for name in backends.PROBLEMS)
    yield "weights", lambda: _networks(settings_from(config, models))
    yield "ROS 2", _ros
    yield "shared memory", _shared_memory


def doctor(config: ConfigOption = None, models: ModelsOption = None) -> None:
    """Check this installation, and say how to mend each fault."""
    faults = []
    for name, check in _checks(config, models):
        try:
            verdict, text = "ok", check()
        except _Absent as absent:
            verdict, text = "-", str(absent)
        except (InputError, ImportError) as error:
            verdict, text = "FAULT", str(error)
            faults.append(name)
        console.print(f"{verdict:6}{name:19}{text}")
    if faults:
        raise InputError(f"at fault: {', '.join(faults)}")

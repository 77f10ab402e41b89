"""The executables: each runs one or more nodes, and ends cleanly on a signal."""

import faulthandler
import gc
import logging
import os
import signal
import sys
from collections.abc import Callable
from functools import partial
from importlib import import_module
from threading import Event, Thread
from time import sleep
from typing import Any

from lss_uav_perception.installed import installed_folder
from lss_uav_perception.memory import keep_freed_memory
from lss_uav_perception.records import SENSORS, InputError

PROFILE = "FASTRTPS_DEFAULT_PROFILES_FILE"
EXIT_S = 15


def profile_path() -> str:
    return str(installed_folder("config") / "fastdds.xml")


def tune_transport() -> None:
    """What 1080p needs, unless the user has chosen otherwise."""
    chosen = (PROFILE, "FASTDDS_DEFAULT_PROFILES_FILE", "FASTDDS_BUILTIN_TRANSPORTS", "ROS_DISCOVERY_SERVER")
    # Transports of our own would stand beside those with which ROS keeps its traffic on this computer.
    confined = os.environ.get("ROS_LOCALHOST_ONLY") == "1" or os.environ.get("ROS_AUTOMATIC_DISCOVERY_RANGE") in (
        "LOCALHOST",
        "OFF",
    )
    if not (confined or any(map(os.environ.get, chosen)) or os.path.exists("DEFAULT_FASTRTPS_PROFILES.xml")):
        os.environ[PROFILE] = profile_path()
    keep_freed_memory()


def _node(module: str, *arguments: str) -> Any:
    return getattr(import_module(f"{__package__}.{module}"), f"{module.title().replace('_', '')}Node")(*arguments)


def _run(make_nodes: Callable[[], list[Any]]) -> None:
    """A thread to each node."""
    gc.disable()  # loading makes next to no garbage, and a respawned node has to be quick
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # SciPy's idle threads would spin
    stop, failures = Event(), []
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: stop.set())
    logging.basicConfig(level=logging.INFO, format="[%(levelname)s] %(message)s")
    os.environ.setdefault("OPENCV_LOG_LEVEL", "SILENT")
    tune_transport()
    import rclpy
    from rclpy.signals import SignalHandlerOptions

    from lss_uav_perception.ros.executor import LeanExecutor

    def spin(node: Any) -> None:
        executor = LeanExecutor()
        executor.add_node(node)
        try:
            try:
                executor.spin_until(stop)
            finally:
                stop.set()
                node.close()
                executor.shutdown()
        except BaseException as error:
            failures.append(error)

    rclpy.init(signal_handler_options=SignalHandlerOptions.NO)
    try:
        nodes = make_nodes()
        gc.freeze()
        gc.enable()
        threads = [Thread(target=spin, args=(node,), name=node.get_name()) for node in nodes]
        for thread in threads:
            thread.start()
        while not stop.is_set():
            sleep(0.1)
        faulthandler.dump_traceback_later(EXIT_S, exit=True)  # even if the middleware hangs
        for thread in threads:
            thread.join()
        for node in nodes:
            node.destroy_node()
        if failures:
            raise failures[0]
    except (InputError, OSError) as error:
        sys.exit(f"error: {error}")
    finally:
        rclpy.try_shutdown()


def _executable(module: str, *arguments: str) -> Callable[[], None]:
    return partial(_run, lambda: [_node(module, *arguments)])


def _all_stages() -> list[Any]:
    classifier = _node("classifier")
    detectors = [_node("detector", sensor) for sensor in classifier.sensors]
    return [*detectors, *map(_node, ("environment", "fusion", "tracker", "visualizer")), classifier]


visible_detector, infrared_detector = (_executable("detector", sensor) for sensor in SENSORS)
environment, fusion, tracker, classifier = map(_executable, ("environment", "fusion", "tracker", "classifier"))
visualizer, recorder, player, simulated_rig = map(_executable, ("visualizer", "recorder", "player", "simulated_rig"))
perception = partial(_run, _all_stages)

"""Chooses what runs the networks."""

import ctypes
from collections.abc import Callable
from functools import cache
from typing import NamedTuple

from lss_uav_perception.records import InputError
from lss_uav_perception.settings import Backend

MIN_TENSORRT = (10, 3)
_INSTALL = "on a desktop, pip install '.[gpu]' in the project's folder; on a Jetson, run scripts/setup-rig"


class Choice(NamedTuple):
    name: Backend
    reason: str


@cache
def gpu_problem() -> str:
    """Empty if there is one. Asking the driver is far quicker than importing a library that would."""
    try:
        code = ctypes.CDLL("libcuda.so.1").cuInit(0)
    except OSError:
        return "there is no NVIDIA driver"
    return f"the NVIDIA driver finds no usable GPU (CUDA error {code})" if code else ""


def _tensorrt_problem() -> str:
    if gpu_problem():
        return f"{gpu_problem()}; install one and TensorRT: {_INSTALL}"
    try:
        import pycuda.driver  # noqa: F401
        import tensorrt
    except ImportError as error:
        return f"{error}; {_INSTALL}"
    if tuple(map(int, tensorrt.__version__.split(".")[:2])) < MIN_TENSORRT:
        return f"TensorRT {tensorrt.__version__} is older than 10.3; upgrade it, or JetPack to 6.2"
    return ""


def _torch_problem() -> str:
    try:
        import safetensors  # noqa: F401
        import timm  # noqa: F401
    except ImportError as error:
        return f"{error}; pip install '.[train]' in the project's folder"
    return ""


def _torch_has_gpu() -> bool:
    import torch

    return bool(torch.cuda.is_available())


PROBLEMS: dict[Backend, Callable[[], str]] = {"tensorrt": _tensorrt_problem, "torch": _torch_problem, "cpu": str}


@cache
def choose(asked: Backend) -> Choice:
    if asked != "auto":
        if problem := PROBLEMS[asked]():
            raise InputError(f"the {asked} back end cannot run: {problem}")
        return Choice(asked, "it was asked for")
    if gpu_problem():
        return Choice("cpu", gpu_problem())
    if not (problem := _tensorrt_problem()):
        return Choice("tensorrt", "there is a GPU, and TensorRT is installed")
    if not _torch_problem() and _torch_has_gpu():
        return Choice("torch", f"there is a GPU, but no TensorRT: {problem}")
    return Choice("cpu", f"there is a GPU, but no TensorRT: {problem}")

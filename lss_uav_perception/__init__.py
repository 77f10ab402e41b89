"""Finds and tracks small drones in visible and thermal video."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from lss_uav_perception.pipeline import Pipeline
    from lss_uav_perception.records import Frame, InputError, Track
    from lss_uav_perception.settings import Settings

__all__ = ["Frame", "InputError", "Pipeline", "Settings", "Track"]
_HOMES = {
    "Pipeline": "pipeline",
    "Settings": "settings",
    "Frame": "records",
    "InputError": "records",
    "Track": "records",
}


def __getattr__(name: str) -> Any:
    """Import on first use, so that `--help` and nodes that run no network start quickly."""
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)

"""What a live rig keeps on disk, so that it outlives a node."""

import logging
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import yaml

from lss_uav_perception.files import write_whole
from lss_uav_perception.fusion.registration import Registration
from lss_uav_perception.records import InputError
from lss_uav_perception.settings import Settings
from lss_uav_perception.text import read_text

ID_BLOCK = 100

logger = logging.getLogger(__name__)


def _store(path: Path, text: str) -> None:
    """A full disk does not stop the rig."""
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        write_whole(path, text + "\n")
    except OSError as error:
        logger.warning("%s: %s; a restarted node will not have it", path, error.strerror)


def lasting_ids(path: Path) -> Iterator[int]:
    """Track ids that no earlier run has given out. They are reserved a block at a time."""
    text = read_text(path).strip() if path.exists() else "1"
    if not text.isdecimal():
        raise InputError(f"{path}: should hold the next track id; remove it to count from 1")

    def blocks(first: int) -> Iterator[int]:
        while True:
            _store(path, str(first + ID_BLOCK))
            yield from range(first, first := first + ID_BLOCK)

    return blocks(int(text))


def registration_yaml(registration: Registration) -> str:
    """A whole rig file."""
    return yaml.safe_dump({"registration": registration.settings()}, default_flow_style=None, width=200)


def save_registration(path: Path, registration: Registration) -> None:
    _store(path, registration_yaml(registration))


def load_registration(path: Path) -> Registration | None:
    try:
        saved = Settings.load(path).registration if path.exists() else None
    except InputError as error:
        logger.warning("%s; the registration will be learnt anew", error)
        return None
    if not (saved and saved.matrix and saved.sizes):
        return None
    return Registration(np.reshape(saved.matrix, (3, 3)), saved.offset_s, saved.sizes)

"""A labelled clip, whatever set it comes from."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from lss_uav_perception.io.sources import DEFAULT_FPS, IMAGE_SUFFIXES, Source, open_source
from lss_uav_perception.records import CLASSES, Array, InputError, Sensor, Table

NO_ID = -1
_SYNONYMS = {
    "drone": ("drone", "uav", "uas", "quadcopter", "multirotor", "bionic"),
    "bird": ("bird",),
    "aircraft": ("aircraft", "airplane", "aeroplane", "plane", "helicopter"),
}


@dataclass
class Labels(Table):
    frames: Array  # (n,) from 0
    boxes: Array  # (n, 4)
    classes: Array  # (n,) index into CLASSES
    ids: Array  # (n,) NO_ID where the set has no identities

    @classmethod
    def from_rows(cls, rows: Iterable[Sequence[float]]) -> "Labels":
        """Each row is frame, x, y, w, h, class, id. Boxes with no area mark an absent target and are dropped."""
        table = np.array(list(rows), float).reshape(-1, 7)
        table = table[(table[:, 3:5] > 0).all(1)]
        table = table[np.argsort(table[:, 0], kind="stable")]
        return cls(table[:, 0].astype(int), table[:, 1:5], table[:, 5].astype(int), table[:, 6].astype(int))


@dataclass(frozen=True)
class Clip:
    name: str  # its path below the data folder
    group: str  # clips of one group are scored together
    sensor: Sensor
    path: Path  # a video, a folder of frames, or one image
    read_labels: Callable[[], Labels] = field(repr=False)
    loose: bool = False  # the boxes are much larger than their targets
    complete: bool = True  # everything that flies is labelled
    read_outlines: Callable[[], list[Array]] = field(default=list, repr=False)  # polygons, 0 to 1 across the image
    drone_free: bool = False  # unlabelled, but known to hold no drone
    opener: Callable[[], Source] | None = field(default=None, repr=False)  # for a camera in a bag

    def open(self) -> Source:
        return self.opener() if self.opener else open_source(self.path, DEFAULT_FPS)

    @property
    def is_video(self) -> bool:
        return self.path.suffix.lower() not in IMAGE_SUFFIXES


def class_index(name: str, where: str) -> int:
    word = name.strip().lower()
    for label, synonyms in _SYNONYMS.items():
        if word in synonyms or word.removesuffix("s") in synonyms:
            return CLASSES.index(label)
    known = ", ".join(word for synonyms in _SYNONYMS.values() for word in synonyms)
    raise InputError(f"{where}: class {name!r} is none of {known}")

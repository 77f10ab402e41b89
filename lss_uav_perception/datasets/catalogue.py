"""Finds the labelled clips below a folder, by the layout of each set."""

import os
from collections.abc import Collection, Iterator
from functools import partial
from pathlib import Path

import numpy as np

from lss_uav_perception.datasets import plain, published
from lss_uav_perception.datasets.clips import Clip, Labels
from lss_uav_perception.io.bag import BAG_SUFFIXES, Bag
from lss_uav_perception.io.bag_sources import camera_topics, open_bag
from lss_uav_perception.io.sources import (
    IMAGE_SUFFIXES,
    VIDEO_SUFFIXES,
    Source,
    band_named,
    images_in,
    natural_order,
    open_source,
)
from lss_uav_perception.records import RIG_FRAME, InputError, Sensor
from lss_uav_perception.text import read_table
from lss_uav_perception.wire.camera import IMAGE_TYPES


class _Finder:
    def __init__(self, root: Path, sensor: Sensor | None) -> None:
        self.root, self.sensor = root, sensor

    def clip(self, path: Path, **details: object) -> Clip:
        relative = path.relative_to(self.root)
        sensor = self.sensor or band_named(f"{self.root.name}/{relative.as_posix()}") or "visible"
        # A pair is scored apart from the single-camera clips of its set.
        paired = all(path.with_stem(name).exists() for name in ("visible", "infrared"))
        group = "/".join(relative.parts[:-1] if paired else relative.parts[:-1][:1]) or self.root.name
        return Clip(relative.as_posix(), f"{group} {sensor}", sensor, path, **details)  # type: ignore[arg-type]

    def video(self, path: Path) -> Iterator[Clip]:
        if (matlab := path.with_name(f"{path.stem}_LABELS.mat")).exists():
            read = partial(published.read_halmstad, matlab)
            yield self.clip(path, read_labels=read, loose=True, complete="BIRD" not in path.stem)
        elif (rectangles := path.with_suffix(".json")).exists():
            # This set labels its one drone, and no birds.
            yield self.clip(path, read_labels=partial(published.read_anti_uav, rectangles), complete=False)
        else:
            beside = path.parent.with_name(path.parent.name.replace("Videos", "Labels")) / f"{path.stem}.txt"
            yield from self.mot(path, [beside, path.parent / "gt" / "gt.txt"])

    def mot(self, path: Path, candidates: list[Path]) -> Iterator[Clip]:
        for labels in [file for file in candidates if file.exists()][:1]:
            yield self.clip(path, read_labels=partial(plain.read_mot, labels))

    def yolo(self, images: list[Path]) -> Iterator[Clip]:
        folder = images[0].parent
        before, found, after = f"{folder.as_posix()}/".rpartition("/images/")
        labels = Path(f"{before}/labels/{after}") if found and Path(f"{before}/labels").is_dir() else folder
        files = [labels / f"{image.stem}.txt" for image in images]
        if any(file.exists() for file in files):
            for image, file in zip(images, files, strict=True):
                read, outlines = partial(plain.read_yolo, file, image), partial(plain.read_yolo_outlines, file)
                yield self.clip(image, read_labels=read, read_outlines=outlines)

    def coco(self, path: Path) -> Iterator[Clip]:
        if '"annotations"' not in path.read_text("latin-1").replace("\0", ""):
            return
        above = path.parent.parent if path.parent != self.root else self.root
        subset = path.stem.removeprefix("instances_")
        folders = [path.parent, path.parent / "images", above / "images", above / "images" / subset, above / subset]
        for name, labels in plain.read_coco(path, published.read_json(path)).items():
            image = next((folder / name for folder in folders if (folder / name).is_file()), None)
            if image is None or not image.is_relative_to(self.root):
                raise InputError(f"{path}: the image {name!r} is not beside it, nor in an 'images' folder")
            yield self.clip(image, read_labels=partial(labels.take, np.arange(len(labels))))

    def all(self) -> Iterator[Clip]:
        for name, folders, names in os.walk(self.root, followlinks=True):
            folders[:] = sorted(folder for folder in folders if not folder.startswith("."))
            folder = Path(name)
            files = sorted((folder / name for name in names if not name.startswith(".")), key=natural_order)
            videos = [file for file in files if file.suffix.lower() in VIDEO_SUFFIXES]
            for video in videos:
                yield from self.video(video)
            if images := [file for file in files if file.suffix.lower() in IMAGE_SUFFIXES]:
                yield from self.mot(folder, [folder.parent / "gt" / "gt.txt"]) if folder.name == "img1" else ()
                yield from self.yolo(images)
            for file in files:
                if file.suffix == ".json" and not any(video.stem == file.stem for video in videos):
                    yield from self.coco(file)


def _read_splits(path: Path) -> dict[str, str]:
    rows = read_table(path, required=("path", "split"))
    return {Path(row["path"].replace("\\", "/")).as_posix(): row["split"].lower() for row, _ in rows}


def find_clips(root: Path, splits: Collection[str] = (), sensor: Sensor | None = None) -> list[Clip]:
    """Every labelled clip, or those that `splits.csv` assigns to one of `splits`.

    Without `sensor`, the last word in a clip's path that names a band decides, and else it is visible.
    """
    if not root.is_dir():
        raise InputError(f"{root}: no such folder")
    clips = list(_Finder(Path(os.path.abspath(root)), sensor).all())
    if splits:
        if not (root / "splits.csv").exists():
            raise InputError(f"{root}: has no splits.csv to choose {', '.join(splits)} from")
        assigned = _read_splits(root / "splits.csv")

        def split_of(clip: Clip) -> str | None:
            places = (Path(clip.name), *Path(clip.name).parents)
            return next((assigned[p.as_posix()] for p in places if p.as_posix() in assigned), None)

        clips = [clip for clip in clips if split_of(clip) in splits]
    if not clips:
        raise InputError(f"{root}: holds no labelled clips" + (f" in {', '.join(splits)}" if splits else ""))
    return clips


def _camera_in_bag(path: Path, sensor: Sensor, topic: str) -> Source:
    return open_bag(Bag(path), {sensor: topic}, RIG_FRAME)[sensor]


def drone_free_clips(path: Path, sensor: Sensor | None) -> list[Clip]:
    """A video, or each camera of a bag. Birds and aircraft may fly in it."""
    clip = partial(Clip, path=path, read_labels=partial(Labels.from_rows, ()), complete=False, drone_free=True)
    if path.suffix in BAG_SUFFIXES or (path.is_dir() and not images_in(path)):
        bag = Bag(path)
        images = [topic for topic, kind in bag.types.items() if kind in IMAGE_TYPES]
        topics = camera_topics(bag, {sensor: images[0]} if sensor and len(images) == 1 else {})
        return [
            clip(f"{path} {t}", f"site {s}", s, opener=partial(_camera_in_bag, path, s, t)) for s, t in topics.items()
        ]
    if not (sensor := sensor or band_named(path.name)):
        raise InputError(f"{path}: say which camera it is from, with --sensor")
    open_source(path)
    return [clip(str(path), f"site {sensor}", sensor)]

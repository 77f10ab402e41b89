"""The common label formats: YOLO, COCO and MOT."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import yaml

from lss_uav_perception.datasets.clips import NO_ID, Labels, class_index
from lss_uav_perception.io.sources import read_image
from lss_uav_perception.records import CLASSES, Array, InputError
from lss_uav_perception.text import numbers, read_text

NAME_FILES = ("classes.txt", "labels.txt", "obj.names", "data.yaml", "dataset.yaml")


def _rows(path: Path, min_columns: int, columns: str) -> Iterator[tuple[list[float], str]]:
    """The numbers on each line, and the line's place for messages. A header of words is passed over."""
    started = False
    for number, line in enumerate(read_text(path).splitlines(), 1):
        line = line.partition("#")[0].replace('"', "").strip().rstrip(",;")
        # Beside a semicolon or a tab, a comma can only be a decimal mark.
        words = re.split(r"\s*[;,]\s*|\s+", line.replace(",", ".") if re.search("[;\t]", line) else line)
        if not line or not (started or re.match(r"[-+.\d]", line)):
            continue
        started, where = True, f"{path}, line {number}"
        if len(words) < min_columns:
            raise InputError(f"{where}: expected {columns}, found {len(words)} values")
        yield numbers(words, where), where
    if not started and re.search(r"\d", re.sub("#.*", "", read_text(path))):
        raise InputError(f"{path}: no line holds {columns}")


def class_names(labels: Path) -> dict[int, str] | None:
    """The names, numbered from 0, in the nearest list of classes beside or above a label file."""
    for path in (folder / name for folder in labels.parents[:3] for name in NAME_FILES):
        if path == labels or not path.is_file():
            continue
        if path.suffix != ".yaml":
            return dict(enumerate(line for line in read_text(path).splitlines() if line.strip()))
        try:
            names = yaml.safe_load(read_text(path))["names"]
            return {int(k): str(v) for k, v in (names.items() if isinstance(names, dict) else enumerate(names))}
        except (yaml.YAMLError, KeyError, TypeError, ValueError):
            raise InputError(f"{path}: needs 'names', a list of classes") from None
    return None


def _named_class(number: float, names: dict[int, str] | None, where: str) -> int:
    if number not in (names := names or {0: "drone"}):
        raise InputError(f"{where}: the class has no name; list the classes in classes.txt beside the labels")
    return class_index(names[int(number)], where)


def _yolo_shapes(path: Path) -> Iterator[tuple[int, Array]]:
    """Each object's class, and its outline or two opposite corners."""
    if not path.exists():
        return  # how YOLO marks an image with nothing in it
    names = class_names(path)
    for (number, *values), where in _rows(path, 5, "class, centre x, centre y, width, height"):
        if max(values) > 1.5 or min(values) < -0.5:
            raise InputError(f"{where}: YOLO coordinates run from 0 to 1")
        if len(values) > 5 and len(values) % 2:
            raise InputError(f"{where}: an outline needs pairs of x and y")
        if len(values) > 5:
            points = np.reshape(values, (-1, 2))
        else:
            points = np.array(values[:2]) + np.outer((-0.5, 0.5), values[2:4])
        yield _named_class(number, names, where), points


def read_yolo(path: Path, image: Path) -> Labels:
    size = read_image(image).shape[1::-1]
    return Labels.from_rows(
        (0, *points.min(0) * size, *np.ptp(points, axis=0) * size, label, NO_ID) for label, points in _yolo_shapes(path)
    )


def read_yolo_outlines(path: Path) -> list[Array]:
    return [points for label, points in _yolo_shapes(path) if len(points) > 2 and CLASSES[label] == "drone"]


def read_mot(path: Path) -> Labels:
    """frame (from 1), id, x, y, w, h, and optionally a flag (0 ignores the row) and a class (from 1)."""
    names, rows = class_names(path), []
    for (frame, identity, x, y, w, h, *rest), where in _rows(path, 6, "frame, id, x, y, width, height"):
        if frame < 1 or frame % 1 or identity % 1:
            raise InputError(f"{where}: frame and id are whole numbers, and frames count from 1")
        if not rest or rest[0] != 0:
            number = max(rest[1] - 1, 0) if len(rest) > 1 else 0
            rows.append((frame - 1, x, y, w, h, _named_class(number, names, where), identity))
    return Labels.from_rows(rows)


def read_coco(path: Path, content: dict[str, Any]) -> dict[str, Labels]:
    """Labels by image file name."""
    try:
        names = {category["id"]: category["name"] for category in content["categories"]}
        rows: dict[int, list[tuple[float, ...]]] = {image["id"]: [] for image in content["images"]}
        for index, item in enumerate(content["annotations"]):
            where = f"{path}, annotation {item.get('id', index)}"
            if len(item["bbox"]) != 4:
                raise InputError(f"{where}: bbox is x, y, width, height")
            label = class_index(str(names[item["category_id"]]), where)
            rows[item["image_id"]].append((0, *numbers(item["bbox"], where), label, NO_ID))
        return {str(image["file_name"]): Labels.from_rows(rows[image["id"]]) for image in content["images"]}
    except (KeyError, TypeError, AttributeError) as error:
        raise InputError(f"{path}: not COCO labels; a key or id is missing or wrong: {error}") from None

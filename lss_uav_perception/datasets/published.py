"""Label formats of the public sets that have their own: Halmstad and Anti-UAV."""

import json
from pathlib import Path
from typing import Any

import numpy as np

from lss_uav_perception.datasets.clips import NO_ID, Labels, class_index
from lss_uav_perception.records import DRONE, InputError
from lss_uav_perception.text import numbers, read_text


def read_json(path: Path) -> Any:
    try:
        return json.loads(read_text(path))
    except json.JSONDecodeError as error:
        raise InputError(f"{path}, line {error.lineno}: not valid JSON ({error.msg})") from None


def read_halmstad(path: Path) -> Labels:
    """A MATLAB groundTruth object: a row per frame, a field per class, pixels counted from 1."""
    from matio import load_from_mat

    try:
        table = load_from_mat(str(path))["gTruth"].properties["any"]["LabelData"][0, 0].ravel()
    except Exception as error:  # the reader has no error type of its own
        raise InputError(f"{path}: not a MATLAB groundTruth file ({error})") from None
    rows = []
    for name in set(table.dtype.names) - {"Time"}:
        for frame, cell in enumerate(table[name]):
            for boxes in cell["Position"].ravel() if cell.dtype.names else [cell]:
                for x, y, w, h in np.reshape(boxes, (-1, 4)).astype(float):
                    rows.append((frame, x - 1, y - 1, w, h, class_index(name, str(path)), NO_ID))
    return Labels.from_rows(sorted(rows))


def read_anti_uav(path: Path) -> Labels:
    """{"exist": [...], "gt_rect": [[x, y, w, h], ...]}, with one drone."""
    content = read_json(path)
    try:
        seen = [(i, box) for i, box in enumerate(content["gt_rect"]) if content["exist"][i] and len(box) == 4]
    except (KeyError, IndexError, TypeError):
        raise InputError(f"{path}: needs the lists 'exist' and 'gt_rect', equally long") from None
    return Labels.from_rows((i, *numbers(box, f"{path}, frame {i}"), DRONE, 1) for i, box in seen)

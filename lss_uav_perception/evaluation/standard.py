"""The field's standard measures, from TrackEval and pycocotools."""

import io
from collections.abc import Callable, Sequence
from contextlib import redirect_stdout
from typing import Any

import numpy as np
from pycocotools import mask
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval
from trackeval.metrics import CLEAR, HOTA, Identity

from lss_uav_perception.datasets.clips import Labels
from lss_uav_perception.evaluation.hits import Outcome, can_hit
from lss_uav_perception.records import CLASSES, Array


def _iou(first: Array, second: Array) -> Array:
    return np.reshape(mask.iou(first, second, [0] * len(second)), (len(first), len(second)))


def _sequence(outcome: Outcome, similarity: Callable[[Array, Array], Array]) -> dict[str, Any]:
    labels, reports, frames = outcome.labels, outcome.reports, list(outcome.by_frame())
    (true, true_ids), (said, said_ids) = (np.unique(table.ids, return_inverse=True) for table in (labels, reports))
    return {
        "num_timesteps": outcome.frames,
        "num_gt_ids": len(true),
        "num_tracker_ids": len(said),
        "num_gt_dets": len(labels),
        "num_tracker_dets": len(reports),
        "gt_ids": [true_ids[rows] for rows, _ in frames],
        "tracker_ids": [said_ids[rows] for _, rows in frames],
        "similarity_scores": [similarity(labels.boxes[a], reports.boxes[b]).astype(float) for a, b in frames],
    }


def tracking_measures(outcomes: Sequence[Outcome]) -> dict[str, float]:
    """IDF1 on hits; HOTA and MOTA on IoU, as published. Classes are ignored."""

    def combined(metric: Any, sequences: list[dict[str, Any]]) -> Any:
        return metric.combine_sequences(dict(enumerate(map(metric.eval_sequence, sequences))))

    on_hits, on_iou = ([_sequence(outcome, similarity) for outcome in outcomes] for similarity in (can_hit, _iou))
    return {
        "idf1": float(combined(Identity({"PRINT_CONFIG": False}), on_hits)["IDF1"]),
        "hota": float(combined(HOTA(), on_iou)["HOTA"].mean()),
        "mota": float(combined(CLEAR({"PRINT_CONFIG": False}), on_iou)["MOTA"]),
    }


def _coco(outcomes: Sequence[Outcome], tables: Sequence[Labels]) -> COCO:
    firsts = np.cumsum([0, *(outcome.frames for outcome in outcomes)]).tolist()
    annotations: list[dict[str, Any]] = []
    for first, table in zip(firsts, tables, strict=False):
        scores = getattr(table, "confidences", np.ones(len(table)))
        for frame, box, label, score in zip(table.frames, table.boxes.tolist(), table.classes, scores, strict=True):
            where = {"id": len(annotations) + 1, "image_id": first + int(frame), "category_id": int(label)}
            annotations.append(where | {"bbox": box, "area": box[2] * box[3], "iscrowd": 0, "score": score})
    coco = COCO()
    images, categories = ([{"id": index} for index in range(count)] for count in (firsts[-1], len(CLASSES)))
    coco.dataset = {"images": images, "categories": categories, "annotations": annotations}
    coco.createIndex()
    return coco


def ap50(outcomes: Sequence[Outcome]) -> float | None:
    """The mean over the labelled classes, of the tracks as reported."""
    with redirect_stdout(io.StringIO()):
        truth, said = _coco(outcomes, [o.labels for o in outcomes]), _coco(outcomes, [o.reports for o in outcomes])
        evaluation = COCOeval(truth, said, "bbox")
        options = evaluation.params
        options.iouThrs, options.maxDets, options.areaRng, options.areaRngLbl = [0.5], [1000], [[0, 1e10]], ["all"]
        evaluation.evaluate()
        evaluation.accumulate()
    precision = evaluation.eval["precision"]
    return float(precision[precision >= 0].mean()) if (precision >= 0).any() else None

"""The peer: Ultralytics YOLO26n with ByteTrack, one model per camera at native resolution, on OpenVINO.

Until it has been trained its weights are random, which leaves its tracker with nothing to do.
"""

import os
import shutil
import sys
from collections.abc import Iterable, Sequence
from functools import cache
from pathlib import Path
from typing import Literal

CACHE = Path(sys.prefix) / "peer"
CACHE.mkdir(exist_ok=True)
os.environ.update(YOLO_OFFLINE="true", YOLO_AUTOINSTALL="false", YOLO_VERBOSE="false", YOLO_CONFIG_DIR=str(CACHE))
sys.modules["openvino_telemetry"] = None  # its importers then use their own stand-in, which sends nothing

import cv2  # noqa: E402
import numpy as np  # noqa: E402
import openvino  # noqa: E402, F401 (first, with the converter that the export needs)
import ultralytics  # noqa: E402
import yaml  # noqa: E402

from lss_uav_perception.records import CLASSES, Sensor  # noqa: E402

Stage = Literal["unseen", "final"]  # before and after it learns from `val`
TRAINING, WEIGHTS, TRACKER = "training.json", "run/weights/last.pt", "tracker.yaml"
PRECISIONS = ("int8", "float")  # OpenVINO runs "float" in bfloat16 where the CPU has it
ultralytics.settings.update(sync=False)


def home(sensor: Sensor, stage: Stage) -> Path:
    return CACHE / f"{sensor}-{stage}"


def describe_images(folder: Path, labelled: Iterable[tuple[np.ndarray, np.ndarray]]) -> str:
    """Writes images with their YOLO rows as a data set, and gives the file that describes it."""
    for name in ("images", "labels"):
        (folder / name).mkdir(parents=True, exist_ok=True)
    for index, (image, rows) in enumerate(labelled):
        cv2.imwrite(str(folder / f"images/{index}.png"), image)
        np.savetxt(folder / f"labels/{index}.txt", rows, "%g")
    # Ultralytics insists on images to validate on. Nothing is chosen by them.
    (folder / "few.txt").write_text("".join(f"./images/{few}.png\n" for few in range(min(index + 1, 16))))
    data = {"path": str(folder), "train": "images", "val": "few.txt", "names": list(CLASSES)}
    (folder / "data.yaml").write_text(yaml.safe_dump(data))
    return str(folder / "data.yaml")


def untrained(folder: Path) -> ultralytics.YOLO:
    layout = yaml.safe_load((Path(ultralytics.__file__).parent / "cfg/models/26/yolo26.yaml").read_text())
    (folder / "yolo26n.yaml").write_text(yaml.safe_dump(layout | {"nc": len(CLASSES)}))
    return ultralytics.YOLO(folder / "yolo26n.yaml")


@cache
def tracker_settings(threshold: float) -> dict[str, object]:
    stock = yaml.safe_load((Path(ultralytics.__file__).parent / "cfg/trackers/bytetrack.yaml").read_text())
    return stock | {"track_high_thresh": threshold, "new_track_thresh": threshold, "track_low_thresh": 0.4 * threshold}


class Peer:
    """For one camera. `images` are BGR frames from it, which calibrate the 8-bit network."""

    def __init__(self, sensor: Sensor, images: Sequence[np.ndarray], precision: str, stage: Stage = "final") -> None:
        size, trained = [-(-side // 32) * 32 for side in images[0].shape[:2]], home(sensor, stage)
        self._options = {"imgsz": size, "agnostic_nms": True, "verbose": False}
        self.folder = trained / f"{size[1]}x{size[0]}-{precision}"
        if not any(self.folder.glob("*_openvino_model/metadata.yaml")):
            data = describe_images(self.folder, ((image, np.array([[0, 0.5, 0.5, 0.1, 0.1]])) for image in images))
            if (trained / TRAINING).exists():
                shutil.copy(trained / WEIGHTS, self.folder)
            else:
                untrained(self.folder).save(self.folder / "last.pt")
            model = ultralytics.YOLO(self.folder / "last.pt")
            model.export(format="openvino", imgsz=size, int8=precision == "int8", data=data, split="train")
        self._model = ultralytics.YOLO(next(self.folder.glob("*_openvino_model")), task="detect")
        chosen = home(sensor, "unseen") / TRACKER
        self._tracker = str(chosen) if chosen.exists() else "bytetrack.yaml"
        self.network_ms: list[float] = []

    def detect(self, image: np.ndarray, threshold: float) -> np.ndarray:
        """Rows of two corners, confidence and class."""
        return self._model.predict(image, conf=threshold, **self._options)[0].boxes.data.numpy()

    def track(self, image: np.ndarray) -> list[list[float]]:
        (result,) = self._model.track(image, persist=True, tracker=self._tracker, **self._options)
        self.network_ms.append(result.speed["inference"])
        return result.boxes.data.tolist()

"""The peer: Ultralytics YOLO26n with ByteTrack, one model per camera at native resolution, on OpenVINO.

Its weights are untrained. That costs its network no time, and leaves its tracker with nothing to do.
"""

import os
import sys
from collections.abc import Iterable, Sequence
from pathlib import Path

CACHE = Path(sys.prefix) / "peer"
CACHE.mkdir(exist_ok=True)
os.environ.update(YOLO_OFFLINE="true", YOLO_AUTOINSTALL="false", YOLO_VERBOSE="false", YOLO_CONFIG_DIR=str(CACHE))
sys.modules["openvino_telemetry"] = None  # its importers then use their own stand-in, which sends nothing

import cv2  # noqa: E402
import numpy as np  # noqa: E402
import openvino  # noqa: E402, F401 (first, with the converter that the export needs)
import ultralytics  # noqa: E402
import yaml  # noqa: E402

from lss_uav_perception.records import CLASSES  # noqa: E402

PRECISIONS = ("int8", "float")  # OpenVINO runs "float" in bfloat16 where the CPU has it
ultralytics.settings.update(sync=False)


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


class Peer:
    """For one camera. `images` are BGR frames from it, which calibrate the 8-bit network."""

    def __init__(self, images: Sequence[np.ndarray], precision: str) -> None:
        self._size = [-(-side // 32) * 32 for side in images[0].shape[:2]]
        folder = CACHE / f"{self._size[1]}x{self._size[0]}-{precision}"
        if not any(folder.glob("*_openvino_model/metadata.yaml")):
            self._export(folder, images, precision == "int8")
        self._model = ultralytics.YOLO(next(folder.glob("*_openvino_model")), task="detect")
        self.network_ms: list[float] = []

    def _export(self, folder: Path, images: Sequence[np.ndarray], int8: bool) -> None:
        for name in ("images", "labels"):
            (folder / name).mkdir(parents=True, exist_ok=True)
        for index, image in enumerate(images[:4]):
            cv2.imwrite(str(folder / f"images/{index}.jpg"), image)
            (folder / f"labels/{index}.txt").write_text("0 0.5 0.5 0.1 0.1\n")
        data = {"path": str(folder), "train": "images", "val": "images", "names": list(CLASSES)}
        (folder / "data.yaml").write_text(yaml.safe_dump(data))
        layout = yaml.safe_load((Path(ultralytics.__file__).parent / "cfg/models/26/yolo26.yaml").read_text())
        (folder / "yolo26n.yaml").write_text(yaml.safe_dump(layout | {"nc": len(CLASSES)}))
        model, before = ultralytics.YOLO(folder / "yolo26n.yaml"), Path.cwd()
        os.chdir(folder)
        try:
            model.export(format="openvino", imgsz=self._size, int8=int8, data=str(folder / "data.yaml"))
        finally:
            os.chdir(before)

    def track(self, image: np.ndarray) -> list[list[float]]:
        (result,) = self._model.track(image, persist=True, tracker="bytetrack.yaml", imgsz=self._size, verbose=False)
        self.network_ms.append(result.speed["inference"])
        return result.boxes.data.tolist()

"""A run's frames and tracks in the MOT 1.1 layout, which CVAT opens and `lss-uav adapt` reads."""

from collections.abc import Mapping
from pathlib import Path
from zipfile import ZipFile

import cv2
import numpy as np

from lss_uav_perception.io.playback import Result
from lss_uav_perception.io.sources import Source
from lss_uav_perception.io.video import VideoFile
from lss_uav_perception.records import CLASSES, Sensor
from lss_uav_perception.sensing.luma import LumaScaler


class _Camera:
    """Every frame is given the size of the first."""

    def __init__(self, folder: Path, fps: float, size: tuple[int, int]) -> None:
        (folder / "gt").mkdir(parents=True)
        self._folder, self._size, self._scaler = folder, (size[0] + size[0] % 2, size[1] + size[1] % 2), LumaScaler()
        self._video, self._frames = VideoFile(folder / f"{folder.name}.mp4", fps, self._size, quality=14), 0
        self._rows: list[tuple[int, int, str]] = []
        self._classes: dict[int, int] = {}  # CVAT gives a track one class; ours is its last

    def add(self, result: Result) -> None:
        image = self._scaler(result.picture.image)
        self._video.write(image if result.view.size == self._size else cv2.resize(image, self._size), self._frames)
        self._frames += 1
        scales = np.tile(np.divide(self._size, result.view.size), 2)
        for track in result.tracks:
            if not track.coasting:
                self._rows.append((self._frames, track.track_id, ",".join(f"{v:.2f}" for v in track.box * scales)))
                self._classes[track.track_id] = int(np.argmax(track.class_scores)) + 1

    def close(self) -> None:
        self._video.close()
        lines = {
            "gt/gt.txt": [f"{frame},{track},{box},1,{self._classes[track]},1" for frame, track, box in self._rows],
            "gt/labels.txt": list(CLASSES),
        }
        with ZipFile(self._folder / "for_cvat.zip", "w") as archive:
            for name, own in lines.items():
                (self._folder / name).write_text("".join(f"{line}\n" for line in own))
                archive.write(self._folder / name, name)


class LabelFolder:
    def __init__(self, folder: Path, sources: Mapping[Sensor, Source]) -> None:
        self._folder, self._sources = folder, sources
        self._cameras: dict[Sensor, _Camera] = {}

    def add(self, results: list[Result]) -> None:
        for result in results:
            if (sensor := result.view.sensor) not in self._cameras:
                self._cameras[sensor] = _Camera(self._folder / sensor, self._sources[sensor].fps, result.view.size)
            self._cameras[sensor].add(result)

    def close(self) -> None:
        for camera in self._cameras.values():
            camera.close()

"""Writes H.264 video: plain frames, or the cameras' overlays side by side."""

from collections.abc import Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from fractions import Fraction
from pathlib import Path

import av
import cv2
import numpy as np

from lss_uav_perception.io.overlay import Overlay
from lss_uav_perception.io.playback import Result
from lss_uav_perception.io.sources import Source
from lss_uav_perception.records import NS_PER_S, Array, Sensor

HEIGHT_RANGE_PX = (512, 1080)
PAIR_MAX_HEIGHT_PX = 720
MAX_PANEL_WIDTH_PX = 3840
STILLS_FPS = 2.0
LATE_CAMERA_SIZE = (640, 512)  # until it is seen; its frames are fitted into that panel


class VideoFile:
    """Fragmented, so that what was written still plays after a crash."""

    def __init__(self, path: Path, fps: float, size: tuple[int, int], quality: int = 23) -> None:
        self._container = av.open(
            f"file:{path}", "w", "mp4", {"movflags": "frag_keyframe+empty_moov", "flush_packets": "1"}
        )
        options = {"crf": str(quality), "preset": "superfast", "g": str(max(1, round(2 * fps))), "bf": "0"}
        self._stream = self._container.add_stream("h264", Fraction(fps).limit_denominator(1001), options)
        codec = self._stream.codec_context
        codec.width, codec.height, codec.pix_fmt = *size, "yuv420p"

    def write(self, image: Array, index: int) -> None:
        """`image` is grey or BGR, of even width and height."""
        bgr = cv2.cvtColor(image, cv2.COLOR_GRAY2BGR) if image.ndim == 2 else image
        frame = av.VideoFrame.from_ndarray(np.asarray(cv2.cvtColor(bgr, cv2.COLOR_BGR2YUV_I420), np.uint8), "yuv420p")
        frame.pts = index
        self._container.mux(self._stream.encode(frame))

    def close(self) -> None:
        with self._container:
            self._container.mux(self._stream.encode())


class AnnotatedVideo:
    """Runs at the faster camera's rate, and draws and encodes on a thread of its own."""

    def __init__(self, path: Path, sources: Mapping[Sensor, Source], first: list[Result]) -> None:
        sizes = dict.fromkeys(sources, LATE_CAMERA_SIZE) | {result.view.sensor: result.view.size for result in first}
        height = int(np.clip(max(h for _, h in sizes.values()), *HEIGHT_RANGE_PX)) // 2 * 2
        height = min(height, PAIR_MAX_HEIGHT_PX) if len(sizes) > 1 else height
        widths = {s: int(np.clip(w * height / h, 128, MAX_PANEL_WIDTH_PX)) // 2 * 2 for s, (w, h) in sizes.items()}
        self._overlays = {sensor: Overlay((width, height)) for sensor, width in widths.items()}
        self._fps = max(source.fps for source in sources.values())
        shown_fps = STILLS_FPS if all(source.still for source in sources.values()) else self._fps
        self._file = VideoFile(path, shown_fps, (sum(widths.values()), height))
        self._panels: dict[Sensor, Array] = {s: np.zeros((height, w, 3), np.uint8) for s, w in widths.items()}
        self._index = -1
        self._worker = ThreadPoolExecutor(1, "video")
        self._pending: list[Future[None]] = []

    def add(self, results: list[Result]) -> None:
        self._pending.append(self._worker.submit(self._draw, results))
        if len(self._pending) > 4:
            self._pending.pop(0).result()

    def _draw(self, results: list[Result]) -> None:
        for result in results:
            sensor = result.view.sensor
            self._panels[sensor] = self._overlays[sensor].draw(
                result.picture.colour(), result.step.tracking, result.tracks
            )
        index = round(results[0].picture.elapsed_ns / NS_PER_S * self._fps)
        # A lone camera never loses a frame to an uneven clock; a pair shares the faster one's slots.
        if index > self._index or len(self._panels) == 1:
            self._index = max(index, self._index + 1)
            self._file.write(np.hstack(list(self._panels.values())), self._index)

    def close(self) -> None:
        self._worker.shutdown()
        self._file.close()
        for future in self._pending:
            future.result()

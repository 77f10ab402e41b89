"""Videos, images and image folders as streams of timed pictures."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import partial
from itertools import pairwise
from pathlib import Path

import av
import cv2
import numpy as np
from av.video.reformatter import VideoReformatter

from lss_uav_perception.records import NS_PER_S, Array, InputError
from lss_uav_perception.sensing.camera_motion import CUT_GREY_LEVELS, picture_change
from lss_uav_perception.sensing.luma import LumaScaler, check_size

IMAGE_SUFFIXES = frozenset({".bmp", ".jpeg", ".jpg", ".pgm", ".png", ".ppm", ".tif", ".tiff", ".webp"})
VIDEO_SUFFIXES = frozenset({".avi", ".m4v", ".mkv", ".mov", ".mp4", ".mpg", ".ts", ".webm"})
DEFAULT_FPS = 30.0


@dataclass(frozen=True)
class Picture:
    index: int
    stamp_ns: int
    image: Array  # what the detector reads
    colour: Callable[[], Array]  # the same for people to look at, converted only if asked for
    file: str = ""  # its name, if it is a file of its own


@dataclass
class Source:
    """Reading raises InputError where the input is damaged, after the pictures that precede the damage."""

    path: Path
    fps: float
    count: int | None
    read: Callable[[], Iterator[Picture]] = field(repr=False)
    still: bool = False  # the pictures do not follow from each other


def natural_order(path: Path) -> list[int | str]:
    return [int(part) if index % 2 else part for index, part in enumerate(re.split(r"(\d+)", path.name.lower()))]


def images_in(folder: Path) -> list[Path]:
    files = (p for p in folder.iterdir() if p.suffix.lower() in IMAGE_SUFFIXES and not p.name.startswith("."))
    return sorted(files, key=natural_order)


def read_image(path: Path) -> Array:
    data = np.fromfile(path, np.uint8)
    try:
        image = cv2.imdecode(data, cv2.IMREAD_ANYDEPTH | cv2.IMREAD_ANYCOLOR) if data.size else None
    except cv2.error:
        image = None
    if image is None:
        raise InputError(f"{path}: not a readable image; it is empty, damaged or too large")
    _check_size(path, image.shape[1], image.shape[0])
    return image


def _check_size(path: Path, width: int, height: int) -> None:
    try:
        check_size(width, height)
    except InputError as error:
        raise InputError(f"{path}: {error}") from None


def _read_images(files: list[Path], fps: float) -> Iterator[Picture]:
    for index, file in enumerate(files):
        image = read_image(file)
        yield Picture(index, round(index * NS_PER_S / fps), image, image.copy, file.name)


def _unrelated(files: list[Path]) -> bool:
    """Whether these are separate photographs: most of a few neighbouring pairs differ like a cut."""
    pairs = list(pairwise(files))
    cuts = []
    for pair in pairs[:: max(1, len(pairs) // 7)]:
        try:
            first, second = (LumaScaler()(read_image(file)) for file in pair)
        except InputError:
            continue  # reported when its turn comes, after the results that precede it
        cuts.append(first.shape != second.shape or picture_change(first, second) > 1.5 * CUT_GREY_LEVELS)
    return not pairs or sum(cuts) > len(cuts) / 2


def _upright(frame: av.VideoFrame, pixel_format: str, reformatter: VideoReformatter | None = None) -> Array:
    converted = (reformatter or VideoReformatter()).reformat(frame, format=pixel_format, threads=1)
    return np.ascontiguousarray(np.rot90(converted.to_ndarray(), round(frame.rotation / 90)))


def _read_video(path: Path, fps: float) -> Iterator[Picture]:
    count, first_s, stamp_ns, reformatter = 0, None, 0, VideoReformatter()
    try:
        with av.open(f"file:{path}", options={"protocol_whitelist": "file"}) as container:
            stream = container.streams.video[0]
            stream.thread_type = "AUTO"
            packets = 0
            for packet in container.demux(stream):
                packets += packet.size > 0
                if packet.is_corrupt:
                    raise InputError(f"{path}: damaged or cut off after frame {count}")
                for frame in packet.decode():
                    first_s = (frame.time or 0.0) if first_s is None else first_s
                    stated_ns = round(((frame.time or 0.0) - first_s) * NS_PER_S)
                    # Raw streams carry no times, and joined recordings repeat them.
                    stamp_ns = stated_ns if stated_ns > stamp_ns or not count else stamp_ns + round(NS_PER_S / fps)
                    deep = frame.format.name.startswith("gray") and frame.format.components[0].bits > 8
                    image = _upright(frame, "gray16le" if deep else "gray", reformatter)
                    yield Picture(count, stamp_ns, image, image.copy if deep else partial(_upright, frame, "bgr24"))
                    count += 1
            if not count:
                raise InputError(f"{path}: holds no frames")
            # A count of frames can include dropped ones, so the running time has to fall short too.
            expected_s = float(stream.duration * stream.time_base) if stream.duration and stream.time_base else 0.0
            if packets < stream.frames and stamp_ns / NS_PER_S < max(expected_s, stream.frames / fps) - 3 / fps:
                raise InputError(f"{path}: cut off after frame {count} of {stream.frames}")
    except av.FFmpegError as error:
        raise InputError(f"{path}: damaged after frame {count} ({error.strerror})") from None


def _open_video(path: Path) -> Source:
    try:
        with av.open(f"file:{path}", options={"protocol_whitelist": "file"}) as container:
            if not container.streams.video or container.format.name == "tty":
                raise InputError(f"{path}: holds no video")
            stream = container.streams.video[0]
            _check_size(path, stream.width, stream.height)
            fps = float(stream.average_rate or stream.guessed_rate or DEFAULT_FPS)
            return Source(path, fps, stream.frames or None, partial(_read_video, path, fps))
    except av.FFmpegError as error:
        raise InputError(f"{path}: not a readable video or image ({error.strerror})") from None


def open_source(path: Path, fps: float | None = None) -> Source:
    """`fps` says that a folder's images are frames at that rate. Without it, they are looked at to decide."""
    if not path.exists():
        raise InputError(f"{path}: no such file or folder")
    if path.is_file() and path.stat().st_size == 0:
        raise InputError(f"{path}: the file is empty")
    if path.is_file() and path.suffix.lower() not in IMAGE_SUFFIXES:
        return _open_video(path)
    files = images_in(path) if path.is_dir() else [path]
    if not files:
        raise InputError(f"{path}: the folder holds no images ({', '.join(sorted(IMAGE_SUFFIXES))})")
    still = len(files) == 1 or (fps is None and _unrelated(files))
    fps = fps or DEFAULT_FPS
    return Source(path, fps, len(files), partial(_read_images, files, fps), still)

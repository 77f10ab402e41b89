"""Videos, images and image folders as streams of timed pictures."""

import re
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import partial
from itertools import pairwise
from pathlib import Path
from typing import Any

import av
import numpy as np
from av.video.reformatter import VideoReformatter

from lss_uav_perception.records import NS_PER_S, Array, InputError, Lens, Sensor
from lss_uav_perception.sensing.camera_motion import CUT_GREY_LEVELS, picture_change
from lss_uav_perception.sensing.encodings import decode_file
from lss_uav_perception.sensing.luma import LumaScaler, check_size

IMAGE_SUFFIXES = frozenset({".bmp", ".jpeg", ".jpg", ".pgm", ".png", ".ppm", ".tif", ".tiff", ".webp"})
VIDEO_SUFFIXES = frozenset({".avi", ".m4v", ".mkv", ".mov", ".mp4", ".mpg", ".ts", ".webm"})
DEFAULT_FPS = 30.0
# The newest PyAV for Python 3.10 refuses a title that is not UTF-8, unless told otherwise.
ANY_METADATA: dict[str, Any] = (
    {"metadata_errors": "replace"} if hasattr(av.container.Container, "metadata_errors") else {}
)
_THERMAL = re.compile(r"(?<![a-z])(ir|infrared|thermal|lwir|anti-uav-stills|multi-?uav)(?![a-z])", re.IGNORECASE)
_VISIBLE = re.compile(r"(?<![a-z])(visible|rgb|colou?r)(?![a-z])", re.IGNORECASE)


@dataclass(frozen=True)
class Picture:
    index: int
    stamp_ns: int  # by its camera's clock
    elapsed_ns: int  # since the recording began, by the recorder's
    image: Array  # what the detector reads
    colour: Callable[[], Array]  # the same for people to look at, converted only if asked for
    file: str = ""  # its name, if it is a file of its own
    lens: Lens | None = None
    readings: tuple[tuple[str, float, float], ...] = ()  # of the weather, since the last picture: name, value, time
    header: Any = None  # of its message


@dataclass
class Source:
    """Reading raises InputError where the input is damaged, after the pictures that precede the damage."""

    name: str  # for people; it holds no password
    fps: float
    count: int | None
    read: Callable[[], Iterator[Picture]] = field(repr=False)
    path: Path | None = None
    still: bool = False  # the pictures do not follow from each other
    skipped: Counter[str] = field(default_factory=Counter)  # messages, by cause
    start_ns: int = 0  # when the recording began, if that is known


def band_named(path: str) -> Sensor | None:
    """By the last part of a file's or a topic's path that names one."""
    named = [part for part in path.split("/") if _THERMAL.search(part) or _VISIBLE.search(part)]
    return None if not named else "infrared" if _THERMAL.search(named[-1]) else "visible"


def natural_order(path: Path) -> list[int | str]:
    return [int(part) if index % 2 else part for index, part in enumerate(re.split(r"(\d+)", path.name.lower()))]


def images_in(folder: Path) -> list[Path]:
    files = (p for p in folder.iterdir() if p.suffix.lower() in IMAGE_SUFFIXES and not p.name.startswith("."))
    return sorted(files, key=natural_order)


def read_image(path: Path) -> Array:
    try:
        return decode_file(np.fromfile(path, np.uint8))
    except InputError as error:
        raise InputError(f"{path}: {error}") from None


def _check_size(path: Path, width: int, height: int) -> None:
    try:
        check_size(width, height)
    except InputError as error:
        raise InputError(f"{path}: {error}") from None


def _read_images(files: list[Path], fps: float) -> Iterator[Picture]:
    for index, file in enumerate(files):
        image, time_ns = read_image(file), round(index * NS_PER_S / fps)
        yield Picture(index, time_ns, time_ns, image, image.copy, file.name)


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


def picture_of(
    frame: av.VideoFrame, index: int, elapsed_ns: int, reformatter: VideoReformatter, start_ns: int = 0
) -> Picture:
    deep = frame.format.name.startswith("gray") and frame.format.components[0].bits > 8
    image = _upright(frame, "gray16le" if deep else "gray", reformatter)
    colour = image.copy if deep else partial(_upright, frame, "bgr24")
    return Picture(index, start_ns + elapsed_ns, elapsed_ns, image, colour)


def _container(path: Path) -> av.container.InputContainer:
    return av.open(f"file:{path}", "r", options={"protocol_whitelist": "file"}, **ANY_METADATA)


def _read_video(path: Path, fps: float) -> Iterator[Picture]:
    count, first_s, stamp_ns, reformatter = 0, None, 0, VideoReformatter()
    try:
        with _container(path) as container:
            stream = container.streams.video[0]
            stream.codec_context.thread_type = "AUTO"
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
                    yield picture_of(frame, count, stamp_ns, reformatter)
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
        with _container(path) as container:
            if not container.streams.video or container.format.name == "tty":
                raise InputError(f"{path}: holds no video")
            stream = container.streams.video[0]
            if stream.codec_context is None:
                raise InputError(f"{path}: the video is damaged, or in a codec that cannot be read")
            _check_size(path, stream.codec_context.width, stream.codec_context.height)
            fps = float(stream.average_rate or stream.guessed_rate or DEFAULT_FPS)
            return Source(str(path), fps, stream.frames or None, partial(_read_video, path, fps), path)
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
    return Source(str(path), fps, len(files), partial(_read_images, files, fps), path, still)

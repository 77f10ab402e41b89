"""A bag's cameras as sources, with their lenses, their mounts and the weather."""

import logging
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import partial

from lss_uav_perception.environment.readings import from_message
from lss_uav_perception.io.bag import Bag, rooted
from lss_uav_perception.io.sources import DEFAULT_FPS, Picture, Source, band_named
from lss_uav_perception.records import NS_PER_S, SENSORS, InputError, Lens, Sensor, other_than
from lss_uav_perception.wire.camera import IMAGE_TYPES, CameraInput, info_topic
from lss_uav_perception.wire.mounts import Mounts
from lss_uav_perception.wire.types import CAMERA_INFO, INSTRUMENTS, TRANSFORMS, from_bytes, stamp_ns

logger = logging.getLogger(__name__)


def camera_topics(bag: Bag, asked: Mapping[Sensor, str]) -> dict[Sensor, str]:
    """Those asked for. If none is, the image topics whose names leave no doubt."""
    images = sorted(topic for topic, kind in bag.types.items() if kind in IMAGE_TYPES)
    listed = f"its image topics are {', '.join(images)}" if images else "it has no image topic"
    chosen = {sensor: rooted(topic) for sensor, topic in asked.items()}
    for topic in set(chosen.values()) - set(images):
        raise InputError(f"{bag.path}: has no images on {topic}; {listed}")
    if chosen:
        return chosen
    cameras = [t for t in images if "depth" not in t.lower() and not t.endswith("/overlay")]
    cameras = [t for t in cameras if not (t.endswith("/compressed") and t.removesuffix("/compressed") in cameras)]
    bands = [band_named(topic) for topic in cameras]
    if len(bands) == len(SENSORS) and bands.count(None) == 1:
        bands = [band or other_than(bands[0] or bands[1] or "visible") for band in bands]
    if not bands or None in bands or len(set(bands)) < len(bands):
        raise InputError(f"{bag.path}: name the cameras' topics with --visible and --infrared; {listed}")
    return {sensor: cameras[bands.index(sensor)] for sensor in SENSORS if sensor in bands}


def instrument_topics(bag: Bag) -> dict[str, str]:
    """Each topic's quantity. Other devices report temperatures too, so of several only the plain name counts."""
    chosen = {}
    for quantity, kind in INSTRUMENTS.items():
        topics = [topic for topic, other in bag.types.items() if other == kind]
        if len(topics) == 1 or f"/{quantity}" in topics:
            chosen[topics[0] if len(topics) == 1 else f"/{quantity}"] = quantity
        elif topics:
            logger.warning("%s has several %s topics, so none is used: %s", bag.path, quantity, ", ".join(topics))
    return chosen


def _pictures(
    bag: Bag, sensor: Sensor, topic: str, instruments: Mapping[str, str], mounts: Mounts, skipped: Counter[str]
) -> Iterator[Picture]:
    camera, readings, index = CameraInput(sensor), [], -1
    info = info_topic(topic) if bag.types.get(info_topic(topic)) == CAMERA_INFO else ""
    with suppress(InputError, StopIteration):  # the first may come just after the first frame
        camera.info = from_bytes(CAMERA_INFO, next(bag.read([info])).data)
    for entry in bag.read([topic, info, *instruments]):
        index += entry.topic == topic
        try:
            message = from_bytes(entry.kind, entry.data)
            if entry.topic == info:
                camera.info = message
            elif entry.topic in instruments:
                time_s = (stamp_ns(message.header) or entry.logged_ns) / NS_PER_S
                readings.append((*from_message(instruments[entry.topic], message), time_s))
            else:
                frame = camera.frame(message, topic, entry.logged_ns)
                lens = mounts.mounted(sensor, frame.lens or Lens((), known=False))
                known = {"lens": lens, "readings": tuple(readings), "header": message.header}
                yield Picture(
                    index, frame.stamp_ns, entry.logged_ns - bag.start_ns, frame.image, frame.image.copy, **known
                )  # type: ignore[arg-type]
                readings.clear()
        except InputError as error:
            if not skipped[cause := f"{entry.topic}: {error}"] and len(skipped) < 10:
                logger.warning("%s; skipping such messages", cause)
            skipped[cause] += 1


def open_bag(bag: Bag, asked: Mapping[Sensor, str], rig_frame: str) -> dict[Sensor, Source]:
    topics, mounts, instruments = camera_topics(bag, asked), Mounts(rig_frame), instrument_topics(bag)
    if bag.types.get("/tf_static") == TRANSFORMS:
        for entry in bag.read(["/tf_static"], whole=False):
            with suppress(InputError):
                mounts.add(from_bytes(TRANSFORMS, entry.data))
        for sensor, topic in topics.items():
            with suppress(InputError, StopIteration):
                mounts.frames[sensor] = from_bytes(
                    bag.types[topic], next(bag.read([topic])).data
                ).header.frame_id.lstrip("/")
    sources, seconds = {}, (bag.end_ns - bag.start_ns) / NS_PER_S
    for sensor, topic in topics.items():
        skipped: Counter[str] = Counter()
        count = bag.counts[topic]
        fps = min(max(round((count - 1) / seconds, 1), 1), 1000) if count > 1 and seconds else DEFAULT_FPS
        read = partial(_pictures, bag, sensor, topic, instruments, mounts, skipped)
        sources[sensor] = Source(
            f"{bag.path} {topic}", fps, count, read, bag.path, skipped=skipped, start_ns=bag.start_ns
        )
    return sources

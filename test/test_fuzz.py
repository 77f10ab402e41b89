"""Damaged files give a result or one clear line. LSS_UAV_FUZZ sets the number of trials, for a longer run."""

import json
import os
import random

import cv2
import numpy as np
import pytest

from lss_uav_perception import InputError, Settings
from lss_uav_perception.datasets import plain, published
from lss_uav_perception.environment.log import read_log
from lss_uav_perception.io.bag import Bag, Entry, write_bag
from lss_uav_perception.io.bag_sources import open_bag
from lss_uav_perception.io.sources import open_source, read_image
from lss_uav_perception.io.tracks_csv import read_tracks
from lss_uav_perception.io.video import VideoFile
from lss_uav_perception.wire.messages import image_message
from lss_uav_perception.wire.types import IMAGE, header_at, to_bytes

PICTURE = np.arange(256, dtype=np.uint8).reshape(16, 16)
SPLICES = b'nan inf - 1e999 99999999999999999999 " [ ] { } : , ; null &a *a ! \0 \xff \xff\xff\xff\x7f'.split(b" ") + [
    b"\n"
]
COCO = {
    "images": [{"id": 1, "file_name": "a.png"}],
    "categories": [{"id": 1, "name": "bird"}],
    "annotations": [{"image_id": 1, "category_id": 1, "bbox": [1, 2, 3, 4]}],
}
TEXTS = {
    "mot.txt": ("1,1,10,20,8,6,1,1,1\n2,1,11,21,8,6,1,1,1\n", plain.read_mot),
    "yolo.txt": (
        "0 0.5 0.5 0.1 0.1\n0 0.1 0.1 0.2 0.1 0.2 0.2\n",
        lambda path: plain.read_yolo(path, path.with_name("a.png")),
    ),
    "coco.json": (json.dumps(COCO), lambda path: plain.read_coco(path, published.read_json(path))),
    "rects.json": ('{"exist": [1, 0], "gt_rect": [[1, 2, 3, 4], []]}', published.read_anti_uav),
    "weather.csv": ("time,rain_mm_h\n2026-05-01 21:30:00+02:00,1.5\n1777671060,2\n", lambda path: read_log(path, None)),
    "rig.yaml": (
        "visible: {masks: [[1, 2, 3, 4]]}\nrig:\n  start_time: 2026-05-01 21:30:00\nthreads: 2\n",
        Settings.load,
    ),
    "tracks.csv": (
        "frame,time,sensor,track_id,x,y,w,h,label,score\n1,0.1,visible,1,1,2,3,4,bird,0.9\n",
        lambda path: list(read_tracks(path)),
    ),
}


def sample(name, folder):
    if name in TEXTS:
        return TEXTS[name][0].encode(), TEXTS[name][1]
    if name == "b.mcap":
        messages = (to_bytes(image_message(PICTURE, header_at(n, "a"))) for n in (1, 2))
        write_bag(folder / "b", [Entry("/ir/image", IMAGE, 1, message) for message in messages])
        return (folder / "b/b.mcap").read_bytes(), lambda path: [
            list(s.read()) for s in open_bag(Bag(path), {}, "rig").values()
        ]
    if name == "b.mp4":
        video = VideoFile(folder / name, 30, (16, 16))
        video.write(PICTURE, 0)
        video.close()
        return (folder / name).read_bytes(), lambda path: list(open_source(path).read())
    return cv2.imencode(name[1:], PICTURE)[1].tobytes(), read_image


@pytest.mark.parametrize("name", [*TEXTS, "b.mcap", "b.mp4", "b.png", "b.jpg", "b.tif"])
def test_a_damaged_file_gives_a_result_or_one_line(tmp_path, name):
    cv2.imwrite(str(tmp_path / "a.png"), PICTURE)
    (whole, read), rng, refused = sample(name, tmp_path), random.Random(0), 0
    for _ in range(int(os.environ.get("LSS_UAV_FUZZ", 100))):
        data = bytearray(whole)
        for _ in range(rng.randint(1, 3)):
            place, splice = rng.randrange(len(data) + 1), rng.choice([*SPLICES, rng.randbytes(1), b""])
            data[place : place + rng.choice((0, len(splice), len(splice), 5, 9999))] = splice
        (tmp_path / name).write_bytes(data)
        try:
            read(tmp_path / name)
        except InputError as error:
            assert name in str(error)
            assert "\n" not in str(error)
            refused += 1
    assert refused

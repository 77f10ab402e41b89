import json
import shutil

import cv2
import numpy as np
import pytest

from lss_uav_perception.datasets.catalogue import find_clips
from lss_uav_perception.datasets.plain import read_mot
from lss_uav_perception.records import InputError

MOT = "1,7,10.5,20,30,40,1,1,1\n2,7,11.5,20,30,40,1,1,1\n2,8,50,20,30,40,0,1,1\n"


@pytest.fixture
def images(tmp_path):
    (tmp_path / "images").mkdir()
    for name in ("a", "b"):
        cv2.imwrite(str(tmp_path / "images" / f"{name}.png"), np.zeros((100, 200), np.uint8))
    return tmp_path


def found(root):
    return [
        (labels.boxes.round(3).tolist(), labels.classes.tolist())
        for labels in (c.read_labels() for c in find_clips(root))
    ]


def test_yolo_boxes_outlines_and_empty_images(images):
    (images / "labels").mkdir()
    (images / "labels/a.txt").write_text("1 0.5 0.5 0.1 0.2\n0 0.1 0.1 0.3 0.1 0.2 0.4\n")
    (images / "data.yaml").write_text("names: [Helicopter, UAV]\n")
    assert found(images) == [([[90, 40, 20, 20], [20, 10, 40, 30]], [0, 2]), ([], [])]


def test_coco(images):
    content = {
        "images": [{"id": 4, "file_name": "a.png"}, {"id": 5, "file_name": "b.png"}],
        "categories": [{"id": 9, "name": "birds"}],
        "annotations": [{"id": 1, "image_id": 5, "category_id": 9, "bbox": [1, 2, 3, 4]}],
    }
    (images / "labels.json").write_text(json.dumps(content))
    assert found(images) == [([], []), ([[1, 2, 3, 4]], [1])]


@pytest.mark.parametrize(
    "text",
    [
        MOT,
        "\ufeff" + MOT.replace("\n", "\r\n\r\n"),
        "frame,id,x,y,w,h,flag,class,visibility\n" + MOT,
        MOT.replace(",", ";").replace(".", ","),
        MOT.replace(",", "\t"),
        MOT.replace(",", ", ") + ",,,,\n",
    ],
)
def test_mot_as_people_save_it(tmp_path, text):
    (tmp_path / "gt.txt").write_text(text, newline="")
    labels = read_mot(tmp_path / "gt.txt")
    assert (labels.frames.tolist(), labels.ids.tolist()) == ([0, 1], [7, 7])
    assert labels.boxes.tolist() == [[10.5, 20, 30, 40], [11.5, 20, 30, 40]]


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("3,7,ten,2,3,4", "'ten' is not a number"),
        ("3,7,1", "3 values"),
        ("0,7,1,2,3,4", "from 1"),
        ("3,7,1,2,3,4,1,2", "no name"),
    ],
)
def test_a_bad_line_is_named(tmp_path, line, cause):
    (tmp_path / "gt.txt").write_text(MOT + line)
    with pytest.raises(InputError, match=f"gt.txt, line 4: .*{cause}"):
        read_mot(tmp_path / "gt.txt")


def test_anti_uav_pairs_and_splits(recording, tmp_path):
    for folder in ("one", "two"):
        (tmp_path / folder).mkdir()
        for sensor in ("visible", "infrared"):
            shutil.copy(recording / f"{sensor}.mp4", tmp_path / folder)
            (tmp_path / folder / f"{sensor}.json").write_text(
                '{"exist": [0, 1, 0], "gt_rect": [[], [1,2,3,4], [0,0,0,0]]}'
            )
    (tmp_path / "splits.csv").write_text("path,split\none,train\ntwo,test\n")
    clips = find_clips(tmp_path, ["test"])
    assert [(clip.name, clip.sensor) for clip in clips] == [
        ("two/infrared.mp4", "infrared"),
        ("two/visible.mp4", "visible"),
    ]
    assert clips[0].read_labels().frames.tolist() == [1]


def test_every_real_set_loads(real_data):
    clips = {clip.name: clip for clip in find_clips(real_data)}
    assert {name.split("/")[0] for name in clips} >= {
        "halmstad",
        "anti-uav",
        "anti-uav-stills",
        "multi-uav",
        "drone-photos",
    }
    airplane = clips["halmstad/Video_IR/IR_AIRPLANE_001.mp4"]
    assert (airplane.sensor, airplane.read_labels().boxes[0].tolist()) == ("infrared", [137, 80, 24, 15])
    assert len(set(clips["multi-uav/TrainVideos/MultiUAV-002.mp4"].read_labels().ids)) == 120

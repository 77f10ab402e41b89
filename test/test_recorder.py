"""The recorder's files, the report, and the site loop."""

import json
import re
from dataclasses import replace
from datetime import datetime
from itertools import islice
from zipfile import ZipFile

import pytest

from lss_uav_perception import Pipeline
from lss_uav_perception.io import quota
from lss_uav_perception.io.chronicle import MOST_SHOWN
from lss_uav_perception.io.diary import Diary, read_chronicle
from lss_uav_perception.io.report import write_report
from lss_uav_perception.io.state import lasting_ids
from lss_uav_perception.simulation.scene import Scene

EVENING_S = datetime(2026, 5, 1, 23, 0).timestamp()


@pytest.fixture(scope="module")
def step(two_drones):
    pipeline = Pipeline()
    return [pipeline.step([frame])[0] for frame, _ in islice(Scene(two_drones).film("visible"), 15)][-1]


def test_a_day_of_tracks_with_a_crash_in_it_makes_one_small_page(step, tmp_path):
    diary = Diary(tmp_path)
    for index in range(4000):
        tracks = [
            replace(t, track_id=2 * index + n, label="drone" if index == 3333 else "bird")
            for n, t in enumerate(step.tracks)
        ]
        diary.add(step.tracking, tracks, EVENING_S + 21 * index)
        if index == 1000:
            for file in diary.today.glob("*.*l"), diary.today.glob("*.csv"):
                with next(file).open("a") as cut:
                    cut.write('{"time": 17,' + "\0" * 50)
            assert len(read_chronicle(tmp_path).stories) == 2002
            diary = Diary(tmp_path)
    assert sorted(day.name for day in tmp_path.iterdir()) == ["2026-05-01", "2026-05-02"]
    write_report(tmp_path / "report.html", read_chronicle(tmp_path), {}, [])
    page = (tmp_path / "report.html").read_text()
    assert (page.count('class="card"'), len(page) < 3e6, "http" in page) == (MOST_SHOWN, True, False)
    assert re.search(r"<b>6666 drone</b>.*\s+2026-05-02 18:26:33", page)
    assert "<b>7998</b> bird" in page


def test_the_quota_removes_only_the_recorders_own_oldest_files(tmp_path):
    for name in ("events/1", "events/2", "events/3", "events/4", "2026-05-01"):
        quota.claim(tmp_path / name)
        (tmp_path / name / "metadata.yaml").write_text("x" * 100)
    (tmp_path / "events/1").rename(tmp_path / "events/0 keep")
    (tmp_path / "events/2/notes.txt").write_text("mine")
    (tmp_path / "2026-04-30").mkdir()
    (tmp_path / "2026-04-30/tracks.csv").write_text("x" * 900)
    assert quota.enforce(tmp_path, 300, set())
    assert not quota.enforce(tmp_path, 150, {tmp_path / "events/4"})
    left = {str(file.relative_to(tmp_path)) for file in tmp_path.rglob("[!.]*.*")}
    assert left == {"events/2/notes.txt", "2026-04-30/tracks.csv"} | {
        f"{name}/metadata.yaml" for name in ("events/0 keep", "events/4", "2026-05-01")
    }


def test_ids_outlive_their_process(tmp_path):
    first = [identity for identity, _ in zip(lasting_ids(tmp_path / "next"), range(250), strict=False)]
    assert first == list(range(1, 251))
    assert next(lasting_ids(tmp_path / "next")) > 251


def test_the_site_loop(lss_uav, recording, tmp_path):
    command = "run", "--infrared", recording / "infrared.mp4", "--no-video", "--write-labels", "--out", tmp_path
    lss_uav(*command)
    assert "your corrections" in lss_uav(*command, "--overwrite", fails=True).stderr
    assert ZipFile(tmp_path / "labels/infrared/for_cvat.zip").namelist() == ["gt/gt.txt", "gt/labels.txt"]
    lss_uav(
        "adapt",
        "--data",
        tmp_path / "labels",
        "--out",
        tmp_path / "site",
        "--steps",
        2,
        "--scenes",
        1,
        "--rate",
        1e-6,
        "--detectors",
    )
    lss_uav("evaluate", "--data", tmp_path / "labels", "--models", tmp_path / "site", "--out", tmp_path)
    assert json.loads((tmp_path / "evaluation.json").read_text())["groups"]["infrared infrared"]["drone_f1"] > 0.9


def test_weights_that_lose_recall_are_refused(lss_uav, recording, tmp_path):
    options = "--out", tmp_path, "--steps", 240, "--scenes", 1, "--rate", 0.02, "--strength", 1
    assert "refused" in lss_uav("adapt", "--no-drones", recording / "infrared.mp4", *options, fails=True).stderr
    assert not (tmp_path / "manifest.json").exists()

import csv
import json
import shutil
import signal
import subprocess
import sys
import time

import av
import cv2
import pytest

from lss_uav_perception.io.sources import open_source
from lss_uav_perception.io.video import VideoFile


def rows(out):
    with (out / "tracks.csv").open(newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))


def summary(out):
    return json.loads((out / "summary.json").read_text())


def frame_count(path):
    with av.open(path) as video:
        return sum(1 for _ in video.decode(video=0))


def one_line(done):
    (line,) = done.stderr.splitlines()
    return line


def test_demo_writes_all_four_outputs(lss_uav, tmp_path):
    lss_uav("demo", "--out", tmp_path)
    assert {row["sensor"] for row in rows(tmp_path) if row["label"] == "drone"} == {"visible", "infrared"}
    assert frame_count(tmp_path / "annotated.mp4") == summary(tmp_path)["cameras"]["visible"]["frames"] == 180
    assert (tmp_path / "report.html").read_text().count('class="card"') == len(summary(tmp_path)["tracks"])


def test_runs_repeat_and_never_overwrite_unasked(lss_uav, recording, tmp_path):
    command = [
        "run",
        "--visible",
        recording / "visible.mp4",
        "--infrared",
        recording / "infrared.mp4",
        "--out",
        tmp_path,
    ]
    lss_uav(*command)
    first = rows(tmp_path)
    assert list(first[0])[:10] == ["frame", "time", "sensor", "track_id", "x", "y", "w", "h", "label", "score"]
    assert "--overwrite" in one_line(lss_uav(*command, fails=True))
    lss_uav(*command, "--overwrite", "--models", tmp_path / "absent", fails=True)
    assert (tmp_path / "annotated.mp4").exists()
    lss_uav(*command, "--overwrite", "--no-video")
    assert rows(tmp_path) == first
    assert not (tmp_path / "annotated.mp4").exists()


def test_a_folder_of_frames_equals_its_video_and_names_stay_text(lss_uav, recording, tmp_path):
    folder = tmp_path / "<i>été 1"
    folder.mkdir()
    for picture in open_source(recording / "infrared.mp4").read():
        cv2.imencode(".png", picture.image)[1].tofile(folder / f"={picture.index}.png")
    lss_uav("run", "--infrared", folder, "--fps", 25, "--out", tmp_path / "a")
    lss_uav("run", "--infrared", recording / "infrared.mp4", "--out", tmp_path / "b")
    assert [row | {"file": ""} for row in rows(tmp_path / "a")] == rows(tmp_path / "b") != []
    assert rows(tmp_path / "a")[-1]["file"] == "./=49.png"
    assert "&lt;i&gt;été" in (tmp_path / "a/report.html").read_text("utf-8")


def test_unrelated_photographs_are_examined_one_by_one(lss_uav, recording, tmp_path):
    for sensor in ("visible", "infrared"):
        cv2.imwrite(str(tmp_path / f"{sensor}.png"), next(open_source(recording / f"{sensor}.mp4").read()).colour())
    lss_uav("run", "--visible", tmp_path, "--out", tmp_path / "out")
    assert sum(row["file"] == "./visible.png" for row in rows(tmp_path / "out")) == 2
    assert {row["confirmed"] for row in rows(tmp_path / "out")} == {"0"}


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("[b]absent.mp4", None, "no such file"),
        ("empty.mp4", b"", "empty"),
        ("noise.mp4", bytes(range(256)) * 40, "not a readable video"),
        ("notes.txt", b"words\n" * 400, "no video"),
        ("broken.png", b"\x89PNG\r\n\x1a\n1234", "not a readable image"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_input_gives_one_line_and_no_output(lss_uav, tmp_path, name, content, cause):
    if content is not None:
        (tmp_path / name).write_bytes(content)
    line = one_line(lss_uav("run", "--visible", tmp_path / name, "--out", tmp_path / "out", fails=True))
    assert name in line
    assert cause in line
    assert not (tmp_path / "out").exists()


def test_a_video_that_is_cut_off_is_read_up_to_the_damage(lss_uav, recording, tmp_path):
    whole = (recording / "visible.mp4").read_bytes()
    (tmp_path / "cut.mp4").write_bytes(whole[: len(whole) * 2 // 3])
    assert "cut off" in one_line(lss_uav("run", "--visible", tmp_path / "cut.mp4", "--out", tmp_path, fails=True))
    assert "cut off" in summary(tmp_path)["error"]
    assert 10 < int(rows(tmp_path)[-1]["frame"]) + 1 == frame_count(tmp_path / "annotated.mp4") < 60


def test_ctrl_c_leaves_valid_results(recording, tmp_path):
    images, video = (
        [p.image for p in open_source(recording / "infrared.mp4").read()],
        VideoFile(tmp_path / "in.mp4", 25, (480, 384)),
    )
    for index, image in enumerate((images + images[::-1]) * 20):
        video.write(image, index)
    video.close()
    command = [sys.executable, "-m", "lss_uav_perception", "run", "--infrared", tmp_path / "in.mp4", "--out", tmp_path]
    with subprocess.Popen(command, preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)) as process:
        while process.poll() is None and not ((tmp_path / "tracks.csv").exists() and len(rows(tmp_path)) > 20):
            time.sleep(0.02)
        process.send_signal(signal.SIGINT)
        assert process.wait(60) == 130
    assert summary(tmp_path)["error"] == "interrupted"
    assert frame_count(tmp_path / "annotated.mp4") >= 10


def test_evaluate_reads_what_simulate_writes(lss_uav, recording, tmp_path):
    assert "found_f1" in lss_uav("evaluate", "--data", recording, "--out", tmp_path).stdout
    groups = json.loads((tmp_path / "evaluation.json").read_text())["groups"]
    assert groups.keys() == {"scene visible", "scene infrared"}
    assert all(group["found_f1"] > 0.9 and group["hota"] > 0.4 for group in groups.values())


def test_benchmark_times_each_stage(lss_uav):
    output = lss_uav("benchmark", "--visible-size", "none", "--frames", 5).stdout
    assert all(stage in output for stage in ("infrared scout", "infrared detector", "tracker", "Whole pipeline"))


def test_an_installed_wheel_runs_without_torch_ros_or_telemetry(recording, tmp_path, pytestconfig):
    source = shutil.copytree(pytestconfig.rootpath, tmp_path / "source", ignore=shutil.ignore_patterns(".*", "build"))
    subprocess.run(
        [sys.executable, "-m", "pip", "install", "-q", "--no-deps", "--target", tmp_path / "site", source], check=True
    )
    shutil.rmtree(source)
    program = (
        "import sys; from lss_uav_perception.cli.main import app; from lss_uav_perception.runtime import weights;"
        "app(sys.argv[1:], standalone_mode=False); print(weights.shipped_folder());"
        "print(sorted({'torch', 'rclpy', 'openvino_telemetry', 'matplotlib', 'onnx'} & sys.modules.keys()))"
    )
    arguments = ["run", "--infrared", recording / "infrared.mp4", "--out", tmp_path / "out"]
    done = subprocess.run(
        [sys.executable, "-c", program, *arguments], cwd=tmp_path / "site", capture_output=True, text=True
    )
    assert done.stdout.splitlines()[2:] == [str(tmp_path / "site/lss_uav_perception/models"), "[]"], done.stderr
    assert rows(tmp_path / "out")


def test_a_class_name_with_markup_stays_text(lss_uav, recording, tmp_path):
    for name in ("infrared.mp4", "infrared.txt"):
        (tmp_path / name).write_bytes((recording / name).read_bytes())
    (tmp_path / "classes.txt").write_text("=[bold]<b>x[/red]\n")
    assert "'=[bold]<b>x[/red]'" in one_line(lss_uav("evaluate", "--data", tmp_path, fails=True))

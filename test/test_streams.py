"""Live streams, from a real RTSP server on loopback."""

import json
import shutil
import socket
import subprocess
import sys
import time
from contextlib import suppress
from itertools import cycle

import av
import pytest

from lss_uav_perception.io.sources import open_source
from lss_uav_perception.io.streams import shown
from lss_uav_perception.io.tracks_csv import read_tracks

PASSWORD = "s3cret-word"


@pytest.mark.parametrize(
    "address",
    [
        "rtsp://admin:s3cret@10.0.0.2:554/main",
        "rtsp://admin:s3@cret@10.0.0.2/main",
        "rtsp://admin:s3/cret@10.0.0.2/main",
        "rtsp://admin:123/s3cret@10.0.0.2/main",
        "rtsp://10.0.0.2/user=admin&password=s3cret",
        "rtsp://10.0.0.2/main?password=s3@cret",
        "http://10.0.0.2?password=s3@cret",
    ],
)
def test_no_part_of_a_password_is_shown(address):
    assert not any(part in shown(address) for part in ("s3", "cret", "123"))


@pytest.fixture
def server(tmp_path):
    if not (program := shutil.which("mediamtx", path=f"{sys.prefix}/bin") or shutil.which("mediamtx")):
        pytest.skip("needs mediamtx, which test/setup installs where micromamba is at hand")
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    rights = [{"action": "publish"}, {"action": "read"}]
    settings = dict.fromkeys(("rtmp", "hls", "webrtc", "srt"), False) | {
        "rtspAddress": f"127.0.0.1:{port}",
        "rtspTransports": ["tcp"],
        "authInternalUsers": [{"user": "rig", "pass": PASSWORD, "permissions": rights}],
        "paths": {"all_others": {}},
    }
    (tmp_path / "server.yml").write_text(json.dumps(settings))
    with subprocess.Popen([program, tmp_path / "server.yml"], stdout=subprocess.PIPE, cwd=tmp_path) as process:
        assert any(b"[RTSP]" in line for line in process.stdout)
        yield f"rtsp://rig:{PASSWORD}@127.0.0.1:{port}/thermal"
        process.kill()


def publish(address, images, until):
    with av.open(address, "w", "rtsp", {"rtsp_transport": "tcp"}) as container:
        stream = container.add_stream(
            "h264", 25, {"crf": "16", "g": "10", "preset": "ultrafast", "tune": "zerolatency"}
        )
        stream.codec_context.width, stream.codec_context.height = images[0].shape[::-1]
        started = time.monotonic()
        for index, image in enumerate(cycle(images + images[-2:0:-1])):
            frame = av.VideoFrame.from_ndarray(image, "gray")
            frame.pts = index
            container.mux(stream.encode(frame))
            time.sleep(max(started + index / 25 - time.monotonic(), 0))
            assert index < 1500
            if index % 5 == 0 and until():
                return


def test_a_stream_reconnects_keeps_its_password_and_survives_a_kill(lss_uav, server, recording, tmp_path):
    images, out = [picture.image for picture in open_source(recording / "infrared.mp4").read()], tmp_path / "out"
    command, runs = [sys.executable, "-m", "lss_uav_perception", "run", "--infrared", server, "--out", out], []

    def rows():
        runs.extend([] if runs else [subprocess.Popen(command, stderr=subprocess.PIPE, text=True)])
        with suppress(ValueError):
            return len(list(read_tracks(out / "tracks.csv")))
        return 0

    try:
        publish(server, images, lambda: rows() > 60)
        time.sleep(1.5)
        before = rows()
        publish(server, images, lambda: rows() > before + 120)
    finally:
        runs[0].kill()
    messages = runs[0].communicate()[1]
    assert "trying again" in messages
    with av.open(out / "annotated.mp4") as video:
        assert sum(1 for _ in video.decode(video=0)) > 30
    lss_uav("report", out)
    assert 'class="card"' in (out / "report.html").read_text()
    refused = lss_uav(
        "run", "--infrared", server.replace("rig:", "other:"), "--out", tmp_path / "no", fails=True
    ).stderr
    assert "401" in refused
    assert PASSWORD not in messages + refused + "".join(file.read_text("latin-1") for file in out.iterdir())

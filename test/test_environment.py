import json
import time
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, HTTPServer
from threading import Thread
from urllib.parse import parse_qs, urlsplit

import numpy as np
import pytest
from scripted import Camera

from lss_uav_perception import InputError, Settings
from lss_uav_perception.environment.stage import Environment
from lss_uav_perception.sensing.health import HealthWatch

MAY_NOON_UTC_S = 1_777_636_800


def conditions(environment, time_s, brightness=120.0):
    environment.restart()
    return environment.process(replace(Camera("visible").observe(time_s, []).view, brightness=brightness)).by_name()


def test_what_is_missing_stale_or_absurd_is_estimated_and_marked():
    environment = Environment(Settings().changed({"environment.rain_mm_h": 3, "rig.timezone": "Europe/Stockholm"}))
    environment.report("humidity_percent", 6500, MAY_NOON_UTC_S)
    environment.report("illuminance_lux", 900, MAY_NOON_UTC_S)
    now, later = (conditions(environment, MAY_NOON_UTC_S + delay_s, 8) for delay_s in (0, 1800))
    measured = {name: reading["value"] for name, reading in now.items() if not reading["estimated"]}
    assert measured == {"illuminance_lux": 900, "rain_mm_h": 3, "hour": 14}
    assert now["humidity_percent"]["value"] <= 100
    assert later["illuminance_lux"] == {"value": 0.1, "estimated": True}


def from_log(tmp_path, text):
    (tmp_path / "log.csv").write_bytes(text.encode())
    start = {"rig.start_time": "2026-05-01 12:00", "rig.timezone": "UTC"}
    return Environment(Settings().changed({"environment.log": str(tmp_path / "log.csv")} | start))


@pytest.mark.parametrize(
    "text",
    [
        "time,temperature_c\n0,1\n10,2.5\n20,3",
        '\ufeffTime;Temperature C;notes\r\n20;3;\r\n0;1;"a;b"\r\n10;2,5;\r\n;;\r\n',
        "time\ttemperature_c\n2026-05-01 12:00:10\t2.5\n2026-05-01T14:00:12+02:00\tn/a\n",
        "Mast 2\ntime;temperature_c;visibility_m\n01.05.2026 12:00:10;2,5;1.200,5\n1 May 2026 12:00:12;#DIV/0!;1 200",
    ],
)
def test_a_log_as_people_save_it(tmp_path, text):
    assert conditions(from_log(tmp_path, text), 15)["temperature_c"] == {"value": 2.5, "estimated": False}


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("time,temperature\n0,1", "did you mean 'temperature_c'"),
        ("time;visibility_m\n0;1,500", "line 2.*decimal comma"),
        ("time,rain_mm_h\n01/05/2026,1", "line 2.*could be swapped"),
        ("time,rain_mm_h\n12:30,1", "line 2.*not a whole date"),
        ("time,rain_mm_h\n46143.89,1", "day numbers"),
        ("when,rain_mm_h\n0,1", "needs a header"),
    ],
)
def test_a_log_that_is_ambiguous_is_refused(tmp_path, text, cause):
    with pytest.raises(InputError, match=cause):
        from_log(tmp_path, text)


@pytest.mark.parametrize("status", [200, 400])
def test_open_meteo(status, caplog):
    asked = []
    current = {"time": time.time() - 60, "interval": 900, "precipitation": 0.5, "visibility": None, "temperature_2m": 4}

    class Service(BaseHTTPRequestHandler):
        def do_GET(self):
            asked.append(parse_qs(urlsplit(self.path).query))
            self.send_response(status)
            self.end_headers()
            reply = {"current": current} if status == 200 else {"error": True, "reason": "Latitude is out of range"}
            self.wfile.write(json.dumps(reply).encode())

    with HTTPServer(("127.0.0.1", 0), Service) as server:
        Thread(target=server.handle_request, daemon=True).start()
        place = {"environment.open_meteo_url": f"http://127.0.0.1:{server.server_port}/v1/forecast"}
        place |= {"rig.latitude_deg": 56.6, "rig.longitude_deg": 12.9}
        conditions(Environment(Settings().changed(place)), time.time())
        environment, deadline = (
            Environment(Settings().changed(place | {"environment.open_meteo": True})),
            time.time() + 20,
        )
        while (now := conditions(environment, time.time()))["rain_mm_h"]["estimated"] and not caplog.text:
            assert time.time() < deadline
    assert [query["latitude"] for query in asked] == [["56.6"]]
    assert now["visibility_m"]["estimated"]
    assert now["rain_mm_h"]["value"] == 2 if status == 200 else "Latitude is out of range" in caplog.text


@pytest.mark.parametrize(
    ("level", "contrast", "moving", "health"),
    [(120, 30, 1, "ok"), (5, 2, 1, "dark"), (254, 1, 1, "saturated"), (150, 3, 1, "fogged"), (120, 30, 0, "frozen")],
)
def test_camera_health(level, contrast, moving, health):
    watch = HealthWatch("visible")
    for index in range(30):
        image = np.random.default_rng(index * moving).normal(*(level, contrast) if index > 5 else (120, 30), (40, 60))
        found = watch.check(image.clip(0, 255).astype(np.uint8), index * 10**8)[0]
    assert found == health

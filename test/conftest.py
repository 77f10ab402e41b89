import os
import subprocess
import sys
from pathlib import Path

import pytest
import yaml
from hypothesis import settings

from lss_uav_perception.simulation.actors import Cast
from lss_uav_perception.simulation.recording import record
from lss_uav_perception.simulation.scene import Scene, Script

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")


def pytest_collection_modifyitems(items):
    """The longest go first, so that no core is left waiting at the end."""
    items.sort(key=lambda item: item.path.stem not in ("test_recorder", "test_training"))


@pytest.fixture(scope="session")
def lss_uav():
    """Runs the command as a user would, and checks how it exits."""

    def run(*arguments, fails=False):
        done = subprocess.run(
            [sys.executable, "-m", "lss_uav_perception", *map(str, arguments)],
            capture_output=True,
            text=True,
            timeout=900,
        )
        assert (done.returncode != 0) == fails, done.stderr
        return done

    return run


@pytest.fixture(scope="session")
def two_drones():
    return Script(11, 2, "day", Cast(2, 0, 0, 0, (20, 30)), visible_size=(640, 480), infrared_size=(480, 384))


@pytest.fixture(scope="session")
def recording(two_drones, tmp_path_factory):
    folder = tmp_path_factory.mktemp("recording") / "scene"
    scene = Scene(two_drones)
    record(scene, folder, bag=True)
    (folder / "rig.yaml").write_text(yaml.safe_dump(scene.rig(instruments=False)))
    return folder


@pytest.fixture(scope="session")
def real_data():
    if not os.environ.get("LSS_UAV_DATA"):
        pytest.skip("set LSS_UAV_DATA to the folder of real labelled video")
    return Path(os.environ["LSS_UAV_DATA"])


@pytest.fixture
def rig(monkeypatch, tmp_path):
    from dds import Rig

    monkeypatch.setenv("FASTRTPS_DEFAULT_PROFILES_FILE", str(Path(__file__).with_name("loopback.xml")))
    monkeypatch.setenv("ROS_AUTOMATIC_DISCOVERY_RANGE", "SYSTEM_DEFAULT")  # leaves the profile in charge
    monkeypatch.setenv("ROS_DOMAIN_ID", str(20 + os.getpid() % 70))
    monkeypatch.setenv("ROS_HOME", str(tmp_path))
    rig = Rig(tmp_path)
    yield rig
    rig.close()

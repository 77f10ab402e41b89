import re
import runpy
from pathlib import Path

import pytest

from lss_uav_perception import InputError, Settings
from lss_uav_perception.settings import declared

ROOT = Path(__file__).parents[1]


def load(tmp_path, text, encoding="utf-8"):
    (tmp_path / "rig.yaml").write_bytes(text.encode(encoding))
    return Settings.load(tmp_path / "rig.yaml")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_rig_file_as_editors_save_it(tmp_path, encoding):
    settings = load(tmp_path, "visible:\r\ntracker:\r\n  coast_s: 1\r\nmodels: mine\r\n", encoding)
    assert (settings.tracker.coast_s, settings.models) == (1.0, str(tmp_path / "mine"))


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("tracker:\n  coast: 1", "did you mean 'tracker.coast_s'"),
        ("tracker:\n  coast_s: -1", "tracker.coast_s is -1"),
        ("threads: 1\nthreads: 2", "line 2 repeats"),
        ("threads: [1", "not valid YAML"),
        ("just words", "key: value"),
    ],
)
def test_mistakes_are_named(tmp_path, text, cause):
    with pytest.raises(InputError, match=cause):
        load(tmp_path, text)


def test_the_example_rig_file_and_the_reference_page_follow_the_declaration():
    assert Settings.load(ROOT / "config/rig.yaml") == Settings()
    for path, text in runpy.run_path(ROOT / "docs/generate.py")["files"]().items():
        assert path.read_text() == text, "run python docs/generate.py"
    assert set(re.findall(r"^\| `([\w.]+)`", (ROOT / "docs/settings.md").read_text(), re.M)) == dict(declared()).keys()

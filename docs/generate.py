"""Writes docs/settings.md and config/rig.yaml from the declaration of the settings."""

import json
from pathlib import Path
from typing import get_args

from pydantic.fields import FieldInfo

from lss_uav_perception.settings import LIVE, bounds, declared

ROOT = Path(__file__).parents[1]
SIGNS = {"gt": "> ", "ge": "≥ ", "lt": "< ", "le": "≤ "}
PAGE = """# Settings

<!-- Written by docs/generate.py. -->

Put settings in a rig file (start from [config/rig.yaml](../config/rig.yaml)) and pass it as `--config`, as the
launch argument `config`, or to `Settings.load`. Each is also a ROS parameter of the node that uses it, which overrides
the file. An unknown key is refused, with its nearest match. A relative path is found from the rig file's folder.
Those marked Live can be changed on a running node with `ros2 param set`.

| Setting | Default | Allowed | Meaning |
|---|---|---|---|
"""


def allowed(field: FieldInfo) -> str:
    choices = [choice for choice in get_args(field.annotation) if isinstance(choice, str)]
    return ", ".join(choices or (f"{SIGNS[key]}{limit}" for key, limit in bounds(field).items()))


def files() -> dict[Path, str]:
    page, rig, section = PAGE, "# Every setting at its default. Keep only the lines that you change.\n", ""
    for name, field in declared():
        default = json.dumps(field.default)
        page += f"| `{name}` | `{default}` | {allowed(field)} | {field.description}{' Live.' * name.endswith(LIVE)} |\n"
        owner, _, key = name.rpartition(".")
        if owner != section:
            rig, section = f"{rig}\n{owner}:\n", owner
        indent = "  " * bool(owner)
        rig += f"{indent}# {field.description}\n{indent}{key}: {default}\n"
    return {ROOT / "docs/settings.md": page, ROOT / "config/rig.yaml": rig}


if __name__ == "__main__":
    for path, text in files().items():
        path.write_text(text, "utf-8")

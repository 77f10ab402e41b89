"""The keys and values of a rig file, before the settings check them."""

from pathlib import Path
from typing import Any

import yaml

from lss_uav_perception.records import InputError

MAX_BYTES = 2**20


class _UniqueKeyLoader(yaml.SafeLoader):
    """PyYAML would let a repeated key silently replace the first."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> Any:
        keys = [key.value for key, _ in node.value]
        for index, (key, _) in enumerate(node.value):
            if key.value in keys[:index]:
                raise yaml.YAMLError(f"line {key.start_mark.line + 1} repeats the key {key.value!r}")
        return super().construct_mapping(node, deep)


def read_rig_file(path: Path) -> dict[Any, Any]:
    try:
        if path.stat().st_size > MAX_BYTES:
            raise InputError(f"{path}: is above the limit of 1 MB for a rig file")
        content = yaml.load(path.read_bytes(), _UniqueKeyLoader) or {}  # noqa: S506 (a SafeLoader)
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None
    except yaml.YAMLError as error:
        raise InputError(f"{path}: not valid YAML: {' '.join(str(error).split())}") from None
    if not isinstance(content, dict):
        raise InputError(f"{path}: a rig file is a set of 'key: value' lines")
    return content

"""The folders that are installed with the package."""

from pathlib import Path
from typing import Literal


def installed_folder(name: Literal["models", "config"]) -> Path:
    """Inside the package when it is installed; beside it in a checkout."""
    package = Path(__file__).resolve().parent
    return package / name if any((package / name).glob("*.*")) else package.parent / name

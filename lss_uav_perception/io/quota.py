"""Keeps the recorder's folder under its quota, by removing only what the recorder itself wrote."""

import logging
from contextlib import suppress
from pathlib import Path

MARK = ".lss-uav-recording"
_OWN_FILES = ("tracks.csv", "journal.jsonl", "metadata.yaml", "{folder}.mcap")

logger = logging.getLogger(__name__)


def claim(folder: Path) -> None:
    """A folder that was there before is used, but never becomes the recorder's to remove."""
    if not folder.exists():
        folder.mkdir(parents=True)
        mark(folder)


def mark(folder: Path) -> None:
    (folder / MARK).write_text(folder.name)


def _files(folder: Path) -> list[Path]:
    return [file for name in _OWN_FILES if (file := folder / name.format(folder=folder.name)).is_file()]


def enforce(root: Path, quota_bytes: float, in_use: set[Path | None]) -> bool:
    """Bags go before track files, and the oldest first. A renamed one is the user's. False if it is still too much."""
    marks = [*sorted(root.glob(f"events/*/{MARK}")), *sorted(root.glob(f"*/{MARK}"))]
    own = [m.parent for m in marks if not m.parent.is_symlink() and m.read_bytes() == m.parent.name.encode()]
    sizes = {folder: sum(file.stat().st_size for file in _files(folder)) for folder in own}
    total = sum(sizes.values())
    # Days of tracks are not given up to make room for one more bag.
    bag_in_use = any(folder and folder.parent.name == "events" for folder in in_use)
    for folder in own:
        if total > quota_bytes and folder not in in_use and not (bag_in_use and folder.parent == root):
            logger.info("removing %s to stay under the quota", folder)
            for file in (*_files(folder), folder / MARK):
                file.unlink()
            with suppress(OSError):  # the user has put something in it
                folder.rmdir()
            total -= sizes[folder]
    return total <= quota_bytes

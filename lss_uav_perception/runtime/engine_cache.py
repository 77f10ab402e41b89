"""Built engines on disk."""

import fcntl
import hashlib
import os
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

from lss_uav_perception.files import whole

T = TypeVar("T")
_DIGEST_BYTES = hashlib.sha256().digest_size


def cache_folder() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or "~/.cache").expanduser() / "lss_uav" / "engines"


def cached(key: bytes, build: Callable[[], bytes], load: Callable[[bytes], T | None], check: Callable[[T], None]) -> T:
    """The engine for `key`. One that is damaged, or that `load` cannot use, is built again.

    Of processes that start together, one builds and the others wait for it. `check` raises to refuse a new engine.
    """
    path = cache_folder() / f"{hashlib.sha256(key).hexdigest()[:32]}.engine"
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.with_suffix(".lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        stored = path.read_bytes() if path.exists() else b""
        digest, plan = stored[:_DIGEST_BYTES], stored[_DIGEST_BYTES:]
        if hashlib.sha256(plan).digest() == digest and (engine := load(plan)) is not None:
            return engine
        if (engine := load(plan := build())) is None:
            raise RuntimeError("the engine that was just built cannot be loaded")
        check(engine)
        with whole(path) as partial:
            partial.write_bytes(hashlib.sha256(plan).digest() + plan)
        return engine

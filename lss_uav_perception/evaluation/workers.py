"""Work on many clips or scenes, a process to each core."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from itertools import starmap
from multiprocessing import get_context
from typing import Any, TypeVar

import cv2

T = TypeVar("T")


def in_parallel(work: Callable[..., T], arguments: Sequence[tuple[Any, ...]], jobs: int) -> Iterator[T]:
    """The results in order."""
    if min(jobs, len(arguments)) <= 1:
        yield from starmap(work, arguments)
        return
    with ProcessPoolExecutor(min(jobs, len(arguments)), get_context("spawn"), cv2.setNumThreads, (1,)) as workers:
        yield from workers.map(work, *zip(*arguments, strict=True))

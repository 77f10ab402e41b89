"""An iterator whose items are made on a thread of its own, ahead of their use."""

from collections.abc import Generator, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

T = TypeVar("T")
AHEAD = 4


def prefetched(items: Iterator[T]) -> Generator[T, None, None]:
    with ThreadPoolExecutor(1, "prefetch") as maker:
        pending = [maker.submit(next, items, None) for _ in range(AHEAD)]
        while (item := pending.pop(0).result()) is not None:
            pending.append(maker.submit(next, items, None))
            yield item

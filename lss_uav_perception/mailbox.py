"""Messages from another stage, held until they are due.

A frame reads only what was stamped a fixed lag before it. So a run gives the same result whether a
message came early or just in time, and nothing ever waits for one.
"""

from collections import deque
from typing import Generic, TypeVar

from lss_uav_perception.records import NS_PER_S

KEPT_S = 2.5
MOST_KEPT = 1000
MAX_DELAY_S = 0.25  # cameras further apart than this differ in their clocks, not in how late their frames come

T = TypeVar("T")


class Mailbox(Generic[T]):
    def __init__(self) -> None:
        self.items: deque[tuple[int, T]] = deque(maxlen=MOST_KEPT)  # by stamp

    def post(self, stamp_ns: int, item: T) -> None:
        if self.items and stamp_ns < self.items[-1][0]:
            self.items.clear()
        self.items.append((stamp_ns, item))
        while self.items[0][0] < stamp_ns - KEPT_S * NS_PER_S:
            self.items.popleft()

    def read(self, stamp_ns: int, lag_s: float, offset_s: float = 0.0) -> T | None:
        """Of the items that are due, the nearest in time. `offset_s` takes their stamps to the reader's clock."""
        moment_ns = stamp_ns - round(offset_s * NS_PER_S)
        due_ns = (stamp_ns if abs(offset_s) <= MAX_DELAY_S else moment_ns) - round(lag_s * NS_PER_S)
        nearest, gap_ns = None, 0
        for posted_ns, item in reversed(list(self.items)):
            if nearest is not None and abs(posted_ns - moment_ns) >= gap_ns:
                break
            if posted_ns <= due_ns:
                nearest, gap_ns = item, abs(posted_ns - moment_ns)
        return nearest

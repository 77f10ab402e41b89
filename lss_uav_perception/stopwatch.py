"""Time spent in each step of the work."""

from collections import defaultdict
from time import perf_counter


class Stopwatch:
    def __init__(self) -> None:
        self.seconds: dict[str, float] = defaultdict(float)
        self._last = perf_counter()

    def start(self) -> None:
        self._last = perf_counter()

    def lap(self, step: str) -> None:
        """Charge `step` with the time since the last lap or the start."""
        now = perf_counter()
        self.seconds[step] += now - self._last
        self._last = now

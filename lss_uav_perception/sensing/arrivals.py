"""When a live camera's frames come, and how many it has sent."""

from collections import deque

from lss_uav_perception.records import NS_PER_S

SILENCE_S = 2.0
REMEMBERED = 30


class Arrivals:
    """`now_s` is a steady clock."""

    def __init__(self, now_s: float) -> None:
        self.sent = 0  # those that came, and those that the gaps in their stamps show
        self._times_s = deque([now_s], maxlen=REMEMBERED)
        self._gaps_s: deque[float] = deque(maxlen=REMEMBERED)
        self._stamp_ns = self._unstamped = 0

    def add(self, now_s: float) -> None:
        self._times_s.append(now_s)
        self.sent += 1
        self._unstamped += 1

    def stamp(self, stamp_ns: int) -> None:
        """Of the frame just added, if it can be read."""
        gap_s, self._stamp_ns = (stamp_ns - self._stamp_ns) / NS_PER_S, stamp_ns
        if 0 < gap_s < SILENCE_S:
            self._gaps_s.append(gap_s)  # the usual one is the camera's period
            self.sent += max(round(gap_s / sorted(self._gaps_s)[len(self._gaps_s) // 4]) - self._unstamped, 0)
        self._unstamped = 0

    def age_s(self, now_s: float) -> float:
        return now_s - self._times_s[-1]

    def rate_hz(self, now_s: float) -> float:
        span_s = self._times_s[-1] - self._times_s[0]
        return (len(self._times_s) - 1) / span_s if span_s and self.age_s(now_s) < SILENCE_S else 0.0

"""Durations counted in buckets. They are plain numbers until /metrics is read, which keeps counting cheap."""

from bisect import bisect_left
from collections.abc import Sequence
from itertools import accumulate


class Histogram:
    __slots__ = ("_bounds", "_counts", "sum")

    def __init__(self, bounds: Sequence[float]) -> None:
        self.sum = 0.0
        self._bounds = bounds
        self._counts = [0] * (len(bounds) + 1)

    def observe(self, value: float) -> None:
        self._counts[bisect_left(self._bounds, value)] += 1
        self.sum += value

    def buckets(self) -> list[tuple[str, int]]:
        """As Prometheus has them: each upper bound, and how many values were at most that."""
        return list(zip((*(f"{bound:g}" for bound in self._bounds), "+Inf"), accumulate(self._counts), strict=True))

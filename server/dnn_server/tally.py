"""Counts of calls, as plain numbers: a call pays for two additions, and no lock."""

from bisect import bisect_left
from collections import Counter

BUCKETS = (0.0001, 0.00025, 0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 1.0, 5.0, 30.0)  # seconds


class Tally:
    """Of one method."""

    def __init__(self) -> None:
        self.calls = [0] * (len(BUCKETS) + 1)  # by the time that they took
        self.seconds = 0.0
        self.errors: Counter[str] = Counter()  # by status code

    def add(self, seconds: float) -> None:
        self.calls[bisect_left(BUCKETS, seconds)] += 1
        self.seconds += seconds

"""The histograms of the rows that a version has lately answered. No row is kept."""

import threading
import time
from collections import deque
from dataclasses import replace
from datetime import UTC, datetime
from functools import reduce
from operator import add
from typing import NamedTuple

import numpy as np

from dnn._system.arrays import Array
from dnn.data.table import Inputs
from dnn.insight.drift import find_drift
from dnn.insight.histograms import Tally
from dnn.insight.records import Drift
from dnn.model import Model

WINDOW_ROWS, BLOCK_ROWS = 1000, 125  # the oldest block goes once the others fill the window
# Counting takes at most this share of the time. Beyond an allowance, which lets a window fill, calls are passed over.
SHARE = 0.01
ALLOWED_SECONDS, ALLOWED_ROWS = 0.03, 600


class _Block(NamedTuple):
    began: float
    rows: int
    tally: Tally


class RecentRows:
    """Threads may share it."""

    def __init__(self, model: Model) -> None:
        self.gauges, self.profile = model.gauges, model.profile
        self.most_bytes = 16 * self.profile.counts.size * (WINDOW_ROWS // BLOCK_ROWS + 2)
        self._blocks, self._rows = deque[_Block](), 0
        self._paid_at = self._resumes = 0.0  # when the time spent is within its share, and within the allowance
        self._report: Drift | None = None
        self._lock = threading.Lock()

    def count(self, inputs: Inputs, outputs: Array) -> None:
        if (now := time.monotonic()) < self._resumes or not len(outputs):
            return
        began, rows = time.thread_time(), min(len(outputs), WINDOW_ROWS)
        some = np.random.default_rng().choice(len(outputs), rows, replace=False) if rows < len(outputs) else slice(None)
        block = _Block(time.time(), rows, Tally.of(self.gauges.measure(inputs, outputs, some), self.profile.edges))
        with self._lock:
            if self._blocks and self._blocks[-1].rows < BLOCK_ROWS:
                last = self._blocks.pop()
                block = _Block(last.began, last.rows + rows, last.tally + block.tally)
            self._blocks.append(block)
            self._rows, self._report = self._rows + rows, None
            while self._rows - self._blocks[0].rows >= WINDOW_ROWS:
                self._rows -= self._blocks.popleft().rows
            seconds = time.thread_time() - began
            self._paid_at = max(now, self._paid_at) + seconds / SHARE
            self._resumes = self._paid_at - max(ALLOWED_SECONDS, seconds * ALLOWED_ROWS / rows) / SHARE

    def report(self) -> Drift:
        with self._lock:
            report, blocks = self._report, list(self._blocks)
        if report:
            return report
        tally = reduce(add, (block.tally for block in blocks)) if blocks else None
        since = datetime.fromtimestamp(blocks[0].began, UTC) if blocks else None
        report = replace(find_drift(self.gauges, self.profile, tally), since=since)
        with self._lock:
            if not self._blocks or (blocks and self._blocks[-1] is blocks[-1]):
                self._report = report
        return report

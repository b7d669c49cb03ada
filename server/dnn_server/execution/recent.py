"""The histograms of the rows that a version has lately answered. No row is kept."""

import threading
import time
from collections import deque
from dataclasses import replace
from datetime import UTC, datetime
from typing import NamedTuple

import numpy as np

from dnn._system.arrays import Array
from dnn.data.table import Inputs
from dnn.model import Model
from dnn.monitoring.drift import find_drift
from dnn.monitoring.histograms import Histograms
from dnn.monitoring.results import Drift

WINDOWS = (1000, 500, 250, 125)  # of the latest rows. A short one shows a fresh change undiluted.
BLOCK_ROWS = 64  # smaller calls are joined
MOST_BLOCKS = 2 * WINDOWS[0] // BLOCK_ROWS + 2  # every other one may be small
# Counting takes at most this share of the time. Beyond an allowance for bursts, calls are passed over.
SHARE = 0.015
ALLOWED_SECONDS, ALLOWED_ROWS = 0.02, 500


class _Block(NamedTuple):
    """Some calls, one after another."""

    began: float
    rows: int  # that were answered
    tally: Histograms  # of at most a window of them

    @property
    def counted(self) -> int:
        return min(self.rows, WINDOWS[0])

    def joined(self, later: "_Block") -> "_Block":
        if (rows := self.rows + later.rows) <= WINDOWS[0]:
            return _Block(self.began, rows, self.tally + later.tally)
        first, second = (each.tally * (WINDOWS[0] * each.rows / rows / each.counted) for each in (self, later))
        return _Block(self.began, rows, first + second)


class RecentRows:
    """Threads may share it."""

    def __init__(self, model: Model) -> None:
        self.drift_features, self.profile = model.drift_features, model.profile
        self.most_bytes = 16 * self.profile.counts.size * MOST_BLOCKS
        self.latest = 0.0  # when it last counted, by the monotonic clock
        self._blocks = deque[_Block](maxlen=MOST_BLOCKS)
        self._paid_at = self._resumes = 0.0  # when the time spent is within its share, and within the allowance
        self._last_counted = 0  # rows of the last call that was counted
        self._report: tuple[_Block | None, Drift] | None = None  # with the last block that is in it
        self._lock = threading.Lock()

    def count(self, inputs: Inputs, outputs: Array, continues: bool = False) -> None:
        """If it `continues` the call before, they count as one: the end of a sorted file is no sign of drift."""
        now, rows = time.monotonic(), len(outputs)
        # Small calls must not crowd out a large one, which says much more for about the same time.
        is_large = min(rows, WINDOWS[0]) >= 2 * self._last_counted
        if not rows or (now < self._resumes and not is_large):
            return
        began = time.thread_time()
        some = np.random.default_rng().choice(rows, WINDOWS[0], replace=False) if rows > WINDOWS[0] else slice(None)
        block = _Block(
            time.time(), rows, Histograms.of(self.drift_features.measure(inputs, outputs, some), self.profile.edges)
        )
        with self._lock:
            self._add(block, continues)
            seconds, self._last_counted = time.thread_time() - began, block.counted
            self.latest, self._paid_at = now, max(now, self._paid_at) + seconds / SHARE
            self._resumes = self._paid_at - max(ALLOWED_SECONDS, seconds * ALLOWED_ROWS / block.counted) / SHARE

    def count_measured(self, values: Array) -> None:
        """Of at most a window of rows, which another process has answered and measured."""
        values = values.reshape(len(self.profile.edges), -1)
        block = _Block(time.time(), values.shape[1], Histograms.of(values, self.profile.edges))
        with self._lock:
            self._add(block, continues=False)
            self.latest = time.monotonic()

    def _add(self, block: _Block, continues: bool) -> None:
        if self._blocks and (continues or max(self._blocks[-1].rows, block.rows) < BLOCK_ROWS):
            self._blocks[-1] = self._blocks[-1].joined(block)
        else:
            self._blocks.append(block)

    def report(self) -> Drift:
        """Of the longest window that shows about as much as any."""
        with self._lock:
            blocks = list(self._blocks)
        last = blocks[-1] if blocks else None
        if not (cached := self._report) or cached[0] is not last:
            reports = [self._judge(blocks, window) for window in WINDOWS]
            sizes = [sum(column.distance for column in report.columns) for report in reports]
            chosen = next(report for report, size in zip(reports, sizes, strict=True) if size >= 0.9 * max(sizes))
            self._report = cached = (last, chosen)
        return cached[1]

    def _judge(self, blocks: list[_Block], window: int) -> Drift:
        total, since = None, None
        for block in reversed(blocks):
            part = block.tally * min(1, window / block.counted)
            total, since = part + total if total else part, datetime.fromtimestamp(block.began, UTC)
            if (window := window - block.counted) <= 0:
                break
        return replace(find_drift(self.drift_features, self.profile, total, looks=len(WINDOWS)), since=since)

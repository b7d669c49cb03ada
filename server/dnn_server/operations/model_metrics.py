"""Prometheus metrics by model and version. Only a version that exists gets labels, and only so many at a time."""

from collections import OrderedDict
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from time import monotonic, perf_counter
from types import TracebackType

from prometheus_client import CollectorRegistry, Counter, Histogram
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector

from dnn_api.errors import CODES, Internal, expected
from dnn_server.execution.loaded import Key, Loaded, LoadedModels
from dnn_server.execution.meters import Meter

BUCKETS = (0.0001, 0.00025, 0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 1.0, 5.0, 30.0)  # seconds
MOST_VERSIONS, MOST_COLUMNS = 100, 5
IDLE_SECONDS = 3600  # after which a version shows no drift, and gives up its labels to a new one
OTHERS = ("_others", 0)  # the versions beyond the most. No name starts so.
LABELS = ["model", "version"]
# These start at 0, or `rate` would miss the first error.
USUAL_CODES = ("INVALID_ARGUMENT", "RESOURCE_EXHAUSTED", "INTERNAL")


class ModelMetrics(Collector):
    """`meter` is for the event loop, and `collect` runs on the thread that serves the metrics."""

    def __init__(self, models: LoadedModels, registry: CollectorRegistry) -> None:
        self.models, counter = models, partial(Counter, registry=registry)
        self.all_rows = counter("dnn_predicted_rows", "Rows predicted.")
        self.calls = counter("dnn_model_calls", "Predictions that have ended: calls, or a stream's messages.", LABELS)
        self.rows = counter("dnn_model_rows", "Rows predicted.", LABELS)
        self.errors = counter("dnn_model_errors", "Predictions that failed.", [*LABELS, "code"])
        self.seconds = Histogram("dnn_model_seconds", "Time to answer.", LABELS, buckets=BUCKETS, registry=registry)
        self._series = OrderedDict[Key, _Series]()  # least recently used first
        registry.register(self)

    def meter(self, loaded: Loaded) -> Meter:
        key, now = (loaded.name, loaded.version), perf_counter()
        if key not in self._series and len(self._series) >= MOST_VERSIONS:
            oldest, series = next(iter(self._series.items()))
            if now - series.used > IDLE_SECONDS:
                self._remove(oldest)
            else:
                key = OTHERS
        series = self._series.get(key) or self._series.setdefault(key, _Series(self, key))
        series.used = now
        self._series.move_to_end(key)
        return _Meter(series, now)

    def collect(self) -> Iterator[GaugeMetricFamily]:
        count = GaugeMetricFamily("dnn_model_drifted_columns", "Columns that moved in the latest rows.", labels=LABELS)
        moves = GaugeMetricFamily("dnn_model_drift", "Cohen's h of those that moved most.", labels=[*LABELS, "column"])
        for name, version in list(self._series):
            loaded = self.models.models.get((name, version))
            if loaded and loaded.recent and monotonic() - loaded.recent.latest < IDLE_SECONDS:
                report = loaded.recent.report()
                count.add_metric([name, str(version)], len(report.drifted))
                for column in report.columns[: min(MOST_COLUMNS, len(report.drifted))]:
                    moves.add_metric([name, str(version), column.name], column.distance)
        yield from (count, moves)

    def _remove(self, key: Key) -> None:
        del self._series[key]
        for metric in (self.calls, self.rows, self.seconds):
            metric.remove(*key)
        for code in set(CODES.values()):
            with suppress(KeyError):
                self.errors.remove(*key, code)


class _Series:
    def __init__(self, metrics: ModelMetrics, key: Key) -> None:
        self.calls, self.rows, self.all_rows = metrics.calls.labels(*key), metrics.rows.labels(*key), metrics.all_rows
        self.seconds, self.errors = metrics.seconds.labels(*key), partial(metrics.errors.labels, *key)
        self.used = 0.0
        for code in USUAL_CODES:
            self.errors(code)


class _Meter(Meter):
    def __init__(self, series: _Series, began: float) -> None:
        self.series, self.began = series, began
        self.is_timed = True

    def __exit__(self, kind: object, error: BaseException | None, traceback: TracebackType | None) -> None:
        self.series.calls.inc()
        if self.is_timed:
            self.series.seconds.observe(perf_counter() - self.began)
        if isinstance(error, Exception):
            self.series.errors(CODES[type(expected(error) or Internal())]).inc()

    def skip_timing(self) -> None:
        self.is_timed = False

    def add_rows(self, rows: int) -> None:
        self.series.rows.inc(rows)
        self.series.all_rows.inc(rows)

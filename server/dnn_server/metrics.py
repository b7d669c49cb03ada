"""Prometheus metrics. Every label is a method, a status code or a job state, so no caller can add one."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import accumulate

from prometheus_client import CollectorRegistry, ProcessCollector, start_http_server
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, HistogramMetricFamily, Metric
from prometheus_client.registry import Collector

from dnn_server.access import Access
from dnn_server.jobs.manager import Jobs
from dnn_server.rpc.guard import Guard
from dnn_server.rpc.predict import Predictor
from dnn_server.settings import CannotStart
from dnn_server.tally import BUCKETS


@dataclass(eq=False)
class Metrics(Collector):
    """Read from the HTTP server's thread, so it copies each collection before walking it."""

    guard: Guard
    access: Access
    predictor: Predictor
    jobs: Jobs | None

    def collect(self) -> Iterator[Metric]:
        calls = CounterMetricFamily("dnn_calls", "Calls that have ended.", labels=["method"])
        errors = CounterMetricFamily("dnn_errors", "Calls that failed.", labels=["method", "code"])
        latency = HistogramMetricFamily("dnn_call_seconds", "Time in the handler.", labels=["method"])
        for method, tally in self.guard.tallies.items():
            totals = list(accumulate(tally.calls))
            calls.add_metric([method], totals[-1])
            latency.add_metric([method], list(zip([*map(str, BUCKETS), "+Inf"], totals, strict=True)), tally.seconds)
            for code, count in dict(tally.errors).items():
                errors.add_metric([method, code], count)
        models = self.predictor.models
        yield from (calls, errors, latency)
        yield CounterMetricFamily("dnn_denied", "Calls refused for their token.", self.access.denied)
        yield CounterMetricFamily("dnn_predicted_rows", "Rows predicted.", self.predictor.rows)
        yield GaugeMetricFamily("dnn_open_streams", "Streams that are open.", sum(self.guard.streams.values()))
        yield GaugeMetricFamily("dnn_loaded_models", "Models in memory.", len(models.models))
        yield GaugeMetricFamily("dnn_loaded_model_bytes", "Their estimated memory.", models.size)
        if self.jobs:
            running = [job.running for job in list(self.jobs.unfinished.values())]
            yield GaugeMetricFamily("dnn_queued_jobs", "Jobs that wait.", running.count(False))
            yield GaugeMetricFamily("dnn_running_jobs", "Jobs that train.", running.count(True))
            ended = CounterMetricFamily("dnn_ended_jobs", "Jobs that have ended.", labels=["state"])
            for state, count in self.jobs.endings.items():
                ended.add_metric([state], count)
            yield ended


@contextmanager
def published(metrics: Metrics, host: str, port: int) -> Iterator[None]:
    registry = CollectorRegistry()
    registry.register(metrics)
    ProcessCollector(registry=registry)
    try:
        server, _ = start_http_server(port, host, registry)
    except OSError as error:
        raise CannotStart(
            f"cannot serve metrics on {host}:{port} ({error.strerror}): choose another --metrics-port"
        ) from None
    try:
        yield
    finally:
        server.shutdown()
        server.server_close()

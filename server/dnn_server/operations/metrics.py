"""Prometheus metrics. Every label here is a method, a status code or a job state, so no caller can add one."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector

from dnn_server.execution.predictor import Predictor
from dnn_server.jobs.manager import Jobs
from dnn_server.operations.model_metrics import BUCKETS, ModelMetrics
from dnn_server.storage.job_queue import ENDINGS

FAULT_CODES = ("INTERNAL", "DATA_LOSS")  # These start at 0, or `rate` would miss the first fault.


class MethodMetrics(NamedTuple):
    calls: Counter
    seconds: Histogram
    errors: Callable[[str], Counter]  # by status code
    denied: Counter


class Metrics:
    """Of one server. Gauges are read from the HTTP server's thread."""

    def __init__(self, predictor: Predictor, jobs: Jobs | None) -> None:
        self.registry, models = CollectorRegistry(), predictor.models
        ProcessCollector(registry=self.registry)
        counter, gauge = partial(Counter, registry=self.registry), partial(Gauge, registry=self.registry)
        self.calls = counter("dnn_calls", "Calls that have ended.", ["method"])
        self.errors = counter("dnn_errors", "Calls that failed.", ["method", "code"])
        self.seconds = Histogram(
            "dnn_call_seconds", "Time in the handler.", ["method"], buckets=BUCKETS, registry=self.registry
        )
        self.denied = counter("dnn_denied", "Calls refused for their token.")
        predictor.meter = ModelMetrics(models, self.registry).meter
        self.open_streams = gauge("dnn_open_streams", "Streams that are open.")
        gauge("dnn_loaded_models", "Models in memory.").set_function(lambda: len(models.models))
        gauge("dnn_loaded_model_bytes", "Their estimated memory.").set_function(lambda: models.size)
        if jobs:
            gauge("dnn_queued_jobs", "Jobs that wait.").set_function(partial(jobs.count, running=False))
            gauge("dnn_running_jobs", "Jobs that train.").set_function(partial(jobs.count, running=True))
            ended = counter("dnn_ended_jobs", "Jobs that have ended.", ["state"])
            by_state = {state: ended.labels(state) for state in ENDINGS}
            jobs.on_ending = lambda state: by_state[state].inc()

    def of_method(self, name: str) -> MethodMetrics:
        errors = partial(self.errors.labels, name)
        for code in FAULT_CODES:
            errors(code)
        return MethodMetrics(self.calls.labels(name), self.seconds.labels(name), errors, self.denied)

"""Idempotency: a request that repeats a request_id gets the earlier job, if it is the same request."""

import hashlib
from contextlib import suppress
from dataclasses import dataclass
from typing import NoReturn

from dnn.errors import DamagedFile, quoted
from dnn_api.errors import NotFound, RequestConflict
from dnn_api.names import Reference
from dnn_api.v1 import dnn_pb2 as pb
from dnn_server.jobs.spec import JobSpec
from dnn_server.storage.registry import Registry


def request_digest(request: pb.TrainRequest, sweep: pb.SweepRequest | None) -> str:
    """Of what a retry must repeat. The parent is compared apart, since a reference to it can move."""
    if not request.request_id:
        return ""
    whole = pb.SweepRequest()
    if sweep:
        whole.CopyFrom(sweep)
    whole.train.CopyFrom(request)
    whole.train.ClearField("from_model")
    return hashlib.sha256(bytes([bool(sweep)]) + whole.SerializeToString(deterministic=True)).hexdigest()


@dataclass(frozen=True)
class Earlier:
    """The job that has a request's id."""

    job: pb.Job
    spec: bytes

    def check_name(self, request: pb.TrainRequest) -> None:
        if self.job.name != request.name:
            self._refuse(request, f"for model {self.job.name}")

    def check_same(self, request: pb.TrainRequest, sweep: pb.SweepRequest | None, registry: Registry) -> None:
        try:
            spec = JobSpec.from_json(self.spec)
        except DamagedFile:  # of a log that was salvaged
            return
        if spec.request_digest and spec.request_digest != request_digest(request, sweep):
            self._refuse(request, "with other data or other settings")
        parent = request.from_model
        if parent:
            reference = Reference.parse(parent)
            with suppress(NotFound):
                parent = f"{reference.name}:{registry.resolve(reference)}"
        # A bare name has come to mean the job's own result.
        own_result = f"{self.job.name}:{self.job.succeeded.version}" if spec.parent else ""
        if parent not in (spec.parent, own_result):
            self._refuse(request, f"to continue from {spec.parent or 'no model'}")

    def _refuse(self, request: pb.TrainRequest, how: str) -> NoReturn:
        raise RequestConflict(
            f"the request_id {quoted(request.request_id)} was used {how}, by job {self.job.id}: give a new one"
        )

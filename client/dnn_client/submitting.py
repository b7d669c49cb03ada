"""From a caller's data to a job: reading, uploading and submitting."""

import secrets
import time
from contextlib import closing
from typing import Any, NamedTuple

import grpc

from dnn.data.dataset import Dataset
from dnn.data.reading import Reading
from dnn.data.reporting import Reporter
from dnn.data.targets import TargetNames
from dnn.errors import DamagedFile, LimitExceeded, NewerFormat
from dnn.formats import dataset_file
from dnn_api.errors import NotFound, Unavailable
from dnn_api.names import check_name
from dnn_api.settings import write_settings
from dnn_api.v1 import dnn_pb2 as pb
from dnn_client.calls import Calls, Request, file_header
from dnn_client.job import Job, Outage
from dnn_client.results import ModelInfo


class TrainingData(NamedTuple):
    x: Any
    y: Any
    target: TargetNames
    sample_weight: Any
    validation_data: Any
    reading: Reading


def new_request(name: str, new_schema: bool, request_id: str | None) -> pb.TrainRequest:
    return pb.TrainRequest(name=check_name(name), new_schema=new_schema, request_id=request_id or secrets.token_hex(16))


def prepare(
    calls: Calls,
    request: pb.TrainRequest,
    given: TrainingData,
    settings: dict[str, Any],
    from_model: str | None,
    reporter: Reporter,
) -> None:
    """Reads and uploads the data, and completes the request."""
    from dnn.training.fitting import read_training_data  # which a caller who only predicts need not load

    # Before a long read, find out that the server is there and will take a job.
    calls.one(calls.stub.ListJobs, pb.ListJobsRequest(page_size=1))
    parent = (
        ModelInfo.of(calls.one(calls.stub.GetModel, pb.GetModelRequest(model=from_model)).model) if from_model else None
    )
    newest = None if request.new_schema else _newest(calls, request.name)
    data, validation, settings = read_training_data(
        **given._asdict(), parent=parent, replaced=None if parent else newest, settings=settings, reporter=reporter
    )
    request.from_model = parent.reference if parent else ""
    request.validation_dataset_id = "" if validation is None else _upload(calls, validation)
    request.dataset_id = _upload(calls, data)
    request.settings.CopyFrom(write_settings(settings))


def submit(calls: Calls, method: "grpc.UnaryStreamMultiCallable[Request, pb.JobEvent]", request: Request) -> Job:
    outage = Outage(calls, "")
    while True:
        try:
            with closing(calls.many(method, request)) as events:
                first = next(events)
        except Unavailable as error:  # it may have been stored; the request's id makes asking again safe
            time.sleep(outage.endure(error))
        else:
            for notice in first.queued.notices:
                calls.reporter.notice(notice)
            return Job(calls, first.job)


def _newest(calls: Calls, name: str) -> ModelInfo | None:
    try:
        found = calls.one(calls.stub.GetModel, pb.GetModelRequest(model=name, missing_ok=True))
    except (DamagedFile, NewerFormat, LimitExceeded):  # the server still checks the new schema
        return None
    return ModelInfo.of(found.model) if found.HasField("model") else None


def _upload(calls: Calls, data: Dataset) -> str:
    content = dataset_file.content_of(data)
    header = file_header(content)
    try:
        calls.one(calls.stub.GetDataset, pb.GetDatasetRequest(dataset_id=header.sha256))
    except NotFound:
        calls.upload(calls.stub.UploadDataset, pb.UploadDatasetRequest(header=header), content)
    return header.sha256

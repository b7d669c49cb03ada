"""The blocking client."""

import math
import os
import secrets
import tempfile
import time
from collections.abc import Mapping
from contextlib import closing
from itertools import groupby, islice
from pathlib import Path
from typing import Any, Self

import numpy as np

from dnn import model_file
from dnn.arrays import Array
from dnn.dataset import Dataset
from dnn.errors import DnnError, InvalidInput, InvalidSetting
from dnn.evaluation import Evaluation, evaluate
from dnn.files import replacing, write_atomically
from dnn.model import Prediction
from dnn.onnx_export import to_onnx
from dnn.recipe import parse_settings
from dnn.table import Inputs
from dnn_api.errors import NotFound, Unavailable
from dnn_api.names import Reference, check_name
from dnn_api.settings import write_settings
from dnn_api.v1 import dnn_pb2 as pb
from dnn_client import examples
from dnn_client.calls import Calls, file_header
from dnn_client.connection import Connection, Tls
from dnn_client.examples import Targets, target_names
from dnn_client.job import Job, Outage
from dnn_client.reading import Reading
from dnn_client.reporting import Reporter, Summary
from dnn_client.results import JobInfo, ModelInfo, ModelVersions, join_predictions, to_prediction

File = str | os.PathLike[str]
GUESS = Reading()


class Client:
    """Threads may share one. A `model` argument is "NAME", "NAME:3" or "NAME@alias".

    `server` and `token` default to DNN_SERVER and DNN_TOKEN. `timeout` is for each call that is
    not a stream. A watcher waits `reconnect_seconds` for a server that has gone away.
    """

    def __init__(
        self,
        server: str | list[str] | None = None,
        token: str | None = None,
        *,
        tls: Tls | None = None,
        timeout: float = 60,
        reconnect_seconds: float = 600,
        reporter: Reporter | None = None,
    ) -> None:
        self.reporter = reporter or Reporter()
        self._calls = Calls(Connection(server, token, tls), timeout, reconnect_seconds, self.reporter)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._calls.channel.close()

    def check_health(self) -> None:
        """Raises Unavailable unless the server is serving. It needs no token."""
        self._calls.check_health()

    def train(
        self,
        /,
        name: str,
        x: Any,
        y: Any = None,
        *,
        target: Targets = None,
        validation_data: Any = None,
        from_model: str | None = None,
        new_schema: bool = False,
        request_id: str | None = None,
        reading: Reading = GUESS,
        **settings: Any,
    ) -> Job:
        """Starts a job, and returns once the server has stored it.

        `x` is an array, a table, a file or a folder of pictures. The targets are `y`, or the
        `target` columns of `x`. `validation_data` is another such `x`, or a tuple (x, y).
        """
        request = _new_request(name, new_schema, request_id)
        self._prepare(
            request, x, y, target_names(target), validation_data, from_model, reading, parse_settings(settings)
        )
        return self._submit("Train", request)

    def sweep(
        self,
        /,
        name: str,
        x: Any,
        y: Any = None,
        *,
        target: Targets = None,
        trials: int | None = None,
        seconds: float | None = None,
        space: Mapping[str, Any] | None = None,
        validation_data: Any = None,
        new_schema: bool = False,
        request_id: str | None = None,
        reading: Reading = GUESS,
        **settings: Any,
    ) -> Job:
        """As `train`, but the job tries many settings and publishes the best.

        `space` maps a setting to a list of choices, or to {"low": ..., "high": ..., "log": True}.
        """
        try:
            request = pb.SweepRequest(train=_new_request(name, new_schema, request_id), trials=trials, seconds=seconds)
            request.space.update(space or {})
        except DnnError:
            raise
        except (TypeError, ValueError) as error:
            raise InvalidSetting(
                f"trials, seconds or the search space has a value of the wrong kind: {error}"
            ) from None
        self._prepare(
            request.train, x, y, target_names(target), validation_data, None, reading, parse_settings(settings)
        )
        return self._submit("Sweep", request)

    def job(self, job_id: str) -> Job:
        """An existing job."""
        job = Job(self._calls, job_id)
        job.info()
        return job

    def list_jobs(self, limit: int | None = None) -> list[JobInfo]:
        """Newest first."""
        pages = self._calls.pages("ListJobs", pb.ListJobsRequest(page_size=min(limit or 1000, 1000)))
        return list(islice((JobInfo.of(job) for page in pages for job in page.jobs), limit))

    def predict(self, model: str, x: Any, *, reading: Reading = GUESS) -> Prediction:
        """`x` is an array, a table, one record, a file, or pictures. One version answers all of it."""
        if request := examples.direct_request(model, x):
            return to_prediction(self._calls.one("Predict", request))
        info = self.get_model(model)
        parts = examples.input_parts(info, x, (), reading, self.reporter)
        return join_predictions([self.predict_inputs(info, inputs) for inputs, _ in parts])

    def predict_inputs(self, model: ModelInfo, inputs: Inputs) -> Prediction:
        """For inputs that are already in the model's own form."""
        calls = (self._calls.one("Predict", request) for request in examples.requests(model, inputs))
        return join_predictions(list(map(to_prediction, calls)))

    def evaluate(
        self, model: str, x: Any, y: Any = None, *, target: Targets = None, reading: Reading = GUESS
    ) -> Evaluation:
        """The truth is `y`, or the model's target columns in `x`, or those that `target` names."""
        info, predictions, truths = self.get_model(model), [], []
        for inputs, truth in examples.labelled_parts(info, x, y, target_names(target), reading, self.reporter):
            predictions.append(self.predict_inputs(info, inputs))
            truths.append(truth)
        return evaluate(join_predictions(predictions), examples.join_tables(truths))

    def get_weights(self, model: str) -> dict[str, Array]:
        """`layers.K.weight`, shaped (outputs, inputs), and `layers.K.bias`."""
        weights = {}
        pieces = self._calls.many("GetWeights", pb.GetWeightsRequest(model=model))
        for (name, shape), group in groupby(pieces, lambda piece: (piece.name, tuple(piece.shape))):
            content = bytearray().join(piece.chunk for piece in group)
            weights[name] = np.frombuffer(content, "<f4", math.prod(shape)).reshape(shape)
        return weights

    def get_model(self, model: str) -> ModelInfo:
        return ModelInfo.of(self._calls.one("GetModel", pb.GetModelRequest(model=model)).model)

    def list_models(self) -> list[ModelVersions]:
        return [
            ModelVersions(model.name, list(model.versions), dict(sorted(model.aliases.items())))
            for page in self._calls.pages("ListModels", pb.ListModelsRequest(page_size=1000))
            for model in page.models
        ]

    def set_alias(self, model: str, alias: str) -> int:
        """Points NAME@alias at the given version, and returns its number."""
        return int(self._calls.one("SetAlias", pb.SetAliasRequest(model=model, alias=alias)).version)

    def delete_alias(self, name: str, alias: str) -> None:
        self._calls.one("DeleteAlias", pb.DeleteAliasRequest(name=Reference.parse(name).name, alias=alias))

    def delete_model(self, model: str, *, all_versions: bool = False) -> list[int]:
        """Deletes "NAME:3", or every version of "NAME". Returns the numbers."""
        return list(
            self._calls.one("DeleteModel", pb.DeleteModelRequest(model=model, all_versions=all_versions)).versions
        )

    def export_model(self, model: str, path: File) -> None:
        """Writes ONNX if the name ends in .onnx, and else the model's own file, which `dnn.load` reads."""
        if Path(path).suffix.lower() == ".onnx":
            with tempfile.TemporaryDirectory() as folder:
                self.export_model(model, own := Path(folder) / "model")
                write_atomically(Path(path), to_onnx(model_file.load(own)))
            return
        with replacing(Path(path)) as file:
            for piece in self._calls.many("ExportModel", pb.ExportModelRequest(model=model)):
                file.write(piece.chunk)

    def import_model(self, name: str, path: File, *, new_schema: bool = False) -> int:
        """Publishes a model file as the name's next version, and returns its number."""
        try:
            content = Path(path).read_bytes()
        except OSError as error:
            raise InvalidInput(f"cannot read {path}: {str(error.strerror).lower()}") from None
        if not content:
            raise InvalidInput(f"{path} is empty")
        first = pb.ImportModelRequest(name=name, new_schema=new_schema, header=file_header(content))
        return int(self._calls.upload("ImportModel", first, content).version)

    def _prepare(
        self,
        request: pb.TrainRequest,
        x: Any,
        y: Any,
        target: list[str],
        validation_data: Any,
        from_model: str | None,
        reading: Reading,
        settings: dict[str, Any],
    ) -> None:
        """Reads and uploads the data, and completes the request."""
        self.list_jobs(1)  # before a long read, find out that the server is there and will take a job
        if from_model:
            if reading.ignore or reading.kinds:
                raise InvalidSetting("a continued model keeps its columns: leave out --ignore and the columns' kinds")
            schema = self.get_model(from_model)
            request.from_model = schema.reference
            data = examples.like(schema, x, y, target, reading, self.reporter)
            self.reporter.summary(Summary(len(data), schema.task, schema.targets, f"the inputs of {schema.reference}"))
        else:
            data, settings, schema, reading = examples.for_training(x, y, target, settings, reading, self.reporter)
        if validation_data is not None:
            is_pair = isinstance(validation_data, tuple | list) and len(validation_data) == 2
            is_pair = is_pair and (y is not None or isinstance(validation_data, tuple))
            x, y = validation_data if is_pair else (validation_data, None)
            request.validation_dataset_id = self._upload(examples.like(schema, x, y, target, reading, self.reporter))
        request.dataset_id = self._upload(data)
        request.settings.CopyFrom(write_settings(settings))

    def _upload(self, data: Dataset) -> str:
        content = data.to_bytes()
        header = file_header(content)
        try:
            self._calls.one("GetDataset", pb.GetDatasetRequest(dataset_id=header.sha256))
        except NotFound:
            self._calls.upload("UploadDataset", pb.UploadDatasetRequest(header=header), content)
        return header.sha256

    def _submit(self, method: str, request: Any) -> Job:
        outage = Outage(self._calls, "")
        while True:
            try:
                with closing(self._calls.many(method, request)) as events:
                    return Job(self._calls, next(events).job)
            except Unavailable as error:  # it may have been stored; the request's id makes asking again safe
                time.sleep(outage.endure(error))


def _new_request(name: str, new_schema: bool, request_id: str | None) -> pb.TrainRequest:
    return pb.TrainRequest(name=check_name(name), new_schema=new_schema, request_id=request_id or secrets.token_hex(16))

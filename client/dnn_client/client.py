"""The blocking client."""

import math
import os
from collections.abc import Callable, Mapping, Sequence
from itertools import groupby, islice
from pathlib import Path
from typing import Any, Self

import numpy as np

from dnn._system.arrays import Array
from dnn._system.parallel import ordered_map
from dnn.config import parse_settings
from dnn.data.reading import GUESS, Reading
from dnn.data.reporting import Reporter
from dnn.data.table import Inputs
from dnn.data.targets import TargetNames
from dnn.errors import DnnError, InvalidInput, InvalidSetting
from dnn.evaluation.comparison import Comparison, check_count, compare
from dnn.evaluation.metrics import Evaluation, evaluate_parts
from dnn.explain.results import Importance
from dnn.forecasting.results import Forecast
from dnn.labelled import read_labelled
from dnn.matching import Matcher, split_parts
from dnn.monitoring.results import Drift
from dnn.options import option
from dnn.paths import can_read_again, rereadable, resolve
from dnn.prediction import NO_EXTRAS, Extras, Prediction, extras_of
from dnn_api import data as wire
from dnn_api.evaluation import Promotion, read_comparison, read_evaluation, write_labelled
from dnn_api.forecasts import read_forecast
from dnn_api.models import read_prediction
from dnn_api.moves import Move
from dnn_api.names import Reference, check_alias
from dnn_api.reports import read_drift, read_importance
from dnn_api.v1 import dnn_pb2 as pb
from dnn_api.v1.dnn_pb2_grpc import DnnServiceStub
from dnn_client import model_files
from dnn_client.calls import Calls, file_header
from dnn_client.connection import Connection, Tls
from dnn_client.job import Job
from dnn_client.predicting import IN_FLIGHT, Chain, Shortcuts, requests
from dnn_client.results import EncoderInfo, JobInfo, ModelInfo, ModelVersions, Revision, VersionSummary
from dnn_client.scoring import LabelledRows, requests_for
from dnn_client.submitting import TrainingData, new_request, prepare, submit
from dnn_client.versions import Version

File = str | os.PathLike[str]
Labelling = pb.ExplainModelRequest | pb.SetThresholdRequest | pb.ValidateModelRequest


class Client:
    """A blocking client, which threads may share.

    A `model` argument is "NAME", "NAME:3" or "NAME@alias". "NAME" is the newest version, but in `predict` and in
    live `drift` it is "NAME@prod" once that alias exists.

    Args:
        server: HOST:PORT, or a list of replicas. By default DNN_SERVER.
        token: By default DNN_TOKEN.
        tls: Certificate files. Any address but loopback uses TLS, unless it starts with grpc://.
        timeout: Seconds, for each call that is not a stream.
        reconnect_seconds: How long a job's watcher waits for a server that has gone away.
        reporter: Receives notices and progress. By default, a notice is a `DnnWarning`.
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
        self._stub: DnnServiceStub = self._calls.stub
        self._shortcuts = Shortcuts()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Closes the connection. Jobs go on."""
        self._calls.close()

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
        target: TargetNames = None,
        sample_weight: Any = None,
        validation_data: Any = None,
        from_model: str | None = None,
        new_schema: bool = False,
        request_id: str | None = None,
        reading: Reading = GUESS,
        **settings: Any,
    ) -> Job:
        """Starts a training job, and returns once the server has stored it.

        Args:
            name: Under which the job publishes the next version.
            x: An array, a table, a file, or a folder with a subfolder of pictures for each label.
            y: The targets, unless `x` holds them.
            target: The names or positions of the target columns in `x`.
            sample_weight: A weight for each row.
            validation_data: Another such `x`, or a tuple (x, y) or (x, y, weights). By default, rows are held out.
            from_model: A version whose weights and schema to continue from.
            new_schema: Allows other inputs or targets than the name has, which breaks its callers.
            request_id: Makes a retry safe. With other data or settings, it raises RequestConflict.
            reading: Overrides what is inferred of the file's format and the column types.
            settings: Those of docs/settings.md, such as `hidden` and `epochs`. The rest are chosen from the data.
        """
        request = new_request(name, new_schema, request_id)
        data = TrainingData(x, y, target, sample_weight, validation_data, reading)
        prepare(self._calls, request, data, parse_settings(settings), from_model, self.reporter)
        return submit(self._calls, self._stub.Train, request)

    def sweep(
        self,
        /,
        name: str,
        x: Any,
        y: Any = None,
        *,
        target: TargetNames = None,
        trials: int | None = None,
        seconds: float | None = None,
        space: Mapping[str, Any] | None = None,
        sample_weight: Any = None,
        validation_data: Any = None,
        new_schema: bool = False,
        request_id: str | None = None,
        reading: Reading = GUESS,
        **settings: Any,
    ) -> Job:
        """Starts a hyperparameter search, which publishes its best trial. The other arguments are those of `train`.

        Args:
            trials: How many settings to try. By default 30.
            seconds: A time budget, in place of `trials` or as well.
            space: Maps a setting to a list of choices, or to {"low": ..., "high": ..., "log": True}.
        """
        try:
            request = pb.SweepRequest(train=new_request(name, new_schema, request_id), trials=trials, seconds=seconds)
            request.space.update(space or {})
        except DnnError:
            raise
        except (TypeError, ValueError) as error:
            raise InvalidSetting(
                f"trials, seconds or the search space has a value of the wrong type: {error}"
            ) from None
        data = TrainingData(x, y, target, sample_weight, validation_data, reading)
        prepare(self._calls, request.train, data, parse_settings(settings), None, self.reporter)
        return submit(self._calls, self._stub.Sweep, request)

    def job(self, job_id: str) -> Job:
        """An existing job, to watch or cancel.

        Args:
            job_id: Its `Job.id`.
        """
        job = Job(self._calls, job_id)
        job.info()
        return job

    def list_jobs(self, limit: int | None = None) -> list[JobInfo]:
        """The jobs, newest first.

        Args:
            limit: The most to return. By default, all.
        """
        pages = self._calls.pages(self._stub.ListJobs, pb.ListJobsRequest(page_size=min(limit or 1000, 1000)))
        return list(islice((JobInfo.of(job) for page in pages for job in page.jobs), limit))

    def predict(
        self, model: str, x: Any, *, interval: float | None = None, explain: bool = False, reading: Reading = GUESS
    ) -> Prediction:
        """Predicts every row with one version.

        Args:
            model: The version to ask.
            x: An array, a table, one record, a file, or pictures. A string is a path.
            interval: The coverage of conformal prediction intervals, such as 0.9. For regression alone.
            explain: Whether to add each column's contribution, as Shapley values.
            reading: Overrides what is inferred of the file's format and the column types.
        """
        extras = extras_of(interval, explain)
        if request := self._shortcuts.request(model, x, reading, extras):
            try:
                return self._shortcuts.answered(model, self._calls.one(self._stub.Predict, request))
            except InvalidInput:
                if not self._shortcuts.forget(model):
                    raise
        version = self.pin(model, lambda: can_read_again(x), extras)

        def call() -> Prediction:
            matcher = Matcher(version.info, reading)
            self._shortcuts.remember(model, matcher)
            parts = matcher.parts(resolve(x, self.reporter), self.reporter)
            parts = split_parts(parts, version.info, explain, self.reporter)
            return Prediction.join(list(ordered_map(version.predict, parts, IN_FLIGHT)))

        return version.run(call)

    def pin(
        self, model: str, can_reread: Callable[[], bool], extras: Extras = NO_EXTRAS, is_test: bool = False
    ) -> Version:
        """Fixes one version, for predicting a part at a time from inputs that are already in the model's own form.

        Args:
            model: The version. A bare name means `prod` if there is one, unless the rows are a test.
            can_reread: Whether the inputs can be read again, should that version be deleted meanwhile.
            extras: Intervals and explanations to add.
            is_test: Keeps the rows out of the drift statistics.
        """
        chain = Chain()

        def predict(info: ModelInfo, inputs: Inputs) -> Prediction:
            return Prediction.join([self._predict(chain(each)) for each in requests(info, inputs, extras, is_test)])

        request = pb.GetModelRequest(model=model, serving=not is_test)
        return Version(lambda: self._calls.one(self._stub.GetModel, request), predict, can_reread)

    def evaluate(
        self,
        model: str,
        x: Any,
        y: Any = None,
        *,
        target: TargetNames = None,
        weight: str = "",
        sample_weight: Any = None,
        reading: Reading = GUESS,
    ) -> Evaluation:
        """Computes a version's metrics on labelled rows.

        Args:
            model: The version to score.
            x: Rows in any form that `predict` takes, or a folder of labelled pictures.
            y: The true targets, unless `x` has the model's target columns.
            target: The columns of `x` that hold them, if they have other names.
            weight: The column of `x` that holds the rows' weights.
            sample_weight: A weight for each row, in place of that column.
            reading: Overrides what is inferred of the file's format and the column types.
        """
        version = self.pin(model, lambda: True, is_test=True)
        rows = LabelledRows(rereadable(x, self.reporter), y, target, weight, sample_weight, reading)

        def call() -> Evaluation:
            if not (info := version.info).origin:  # the predict token may not call Evaluate, but gets the predictions
                evaluation = evaluate_parts(rows.parts(info, self.reporter), version.predict, info, fingerprint=None)
                return evaluation if version.info is info else call()  # another version has other thresholds
            first = pb.EvaluateRequest(model=info.reference, with_rows=True)
            with requests_for(first, rows, [info], self.reporter) as messages:
                return read_evaluation(self._calls.exchange(self._stub.Evaluate, messages))

        return version.run(call)

    def compare(self, /, models: Sequence[str], x: Any, y: Any = None, **options: Any) -> Comparison:
        """Sets each version against the first by a paired t-test, on the rows that none was trained on.

        Args:
            models: From 2 to 20 versions.
            x: Labelled rows, as for `evaluate`.
            y: Their targets, unless `x` holds them.
            options: Those of `evaluate`.
        """
        check_count(1 if isinstance(models, str) else len(models))
        infos = list(map(self._newest, models))
        references = [info.reference for info in infos]
        if not infos[0].origin:  # the predict token, as in `evaluate`
            x = rereadable(x, self.reporter)
            return compare([self.evaluate(reference, x, y, **options) for reference in references])
        first, rows = pb.CompareRequest(models=references), LabelledRows(x, y, **options)
        with requests_for(first, rows, infos, self.reporter) as messages:
            return read_comparison(self._calls.send(self._stub.Compare, messages).comparison)

    def forecast(
        self, model: str, history: Any = None, *, interval: float | None = None, reading: Reading = GUESS
    ) -> Forecast:
        """Forecasts the next periods of each series.

        Args:
            model: A forecaster. As in `predict`, a bare name is its prod version, if it has one.
            history: Newer rows, in any form that `predict` takes. Only their series are then forecast. Rows with no
                target give the future of the other columns.
            interval: The coverage of prediction intervals, such as 0.9.
            reading: Overrides what is inferred of the file's format and the column types.
        """
        from dnn.history import read_history

        request = pb.ForecastRequest(model=model, interval=extras_of(interval, explain=False).interval)
        if history is not None:
            info = ModelInfo.of(
                self._calls.one(self._stub.GetModel, pb.GetModelRequest(model=model, serving=True)).model
            )
            request.model = info.reference
            wire.write(read_history(info, resolve(history, self.reporter), reading, self.reporter), request.history)
        return read_forecast(self._calls.one(self._stub.Forecast, request))

    def drift(self, model: str, x: Any = None, *, reading: Reading = GUESS) -> Drift:
        """Tests each column's distribution against that of the training rows.

        Args:
            model: The version.
            x: Rows in any form that `predict` takes. By default, those that the server has lately predicted.
            reading: Overrides what is inferred of the file's format and the column types.
        """
        from dnn.monitoring.drift import sampled

        request = pb.GetDriftRequest(model=model)
        if x is not None:
            info = self.get_model(model)
            parts = Matcher(info, reading).parts(resolve(x, self.reporter), self.reporter)
            request.model = info.reference
            wire.write(sampled(parts, info), request.inputs)
        return read_drift(self._calls.one(self._stub.GetDrift, request))

    def explain(self, /, model: str, x: Any = None, y: Any = None, **options: Any) -> Importance:
        """Computes permutation importance, and partial dependence for the top columns.

        Args:
            model: The version.
            x: Labelled rows. By default, the version's validation rows.
            y: Their targets, unless `x` holds them.
            options: Those of `evaluate`.
        """
        request = pb.ExplainModelRequest(model=model)
        self._add_labelled(request, x, y, options)
        return read_importance(self._calls.one(self._stub.ExplainModel, request))

    def set_threshold(
        self,
        /,
        model: str,
        x: Any = None,
        y: Any = None,
        *,
        at: float | None = None,
        recall: float | None = None,
        precision: float | None = None,
        metric: str | None = None,
        positive: Any = None,
        only: str | None = None,
        new_schema: bool = False,
        **options: Any,
    ) -> Revision:
        """Publishes the same weights with a decision threshold, by one of `at`, `recall`, `precision` and `metric`.

        Args:
            model: The version whose weights are published.
            x: Labelled rows to choose it on. By default, the version's out-of-fold predictions.
            y: Their targets, unless `x` holds them.
            at: The threshold itself.
            recall: The least recall.
            precision: The least precision.
            metric: What to maximise: "f1", "balanced_accuracy" or "accuracy".
            positive: The positive class. By default it is the rarer.
            only: Of a multilabel model's targets, the one to change.
            new_schema: Allows a schema other than that of the name's newest version.
            options: Those of `evaluate`.
        """
        from dnn.evaluation.thresholds import ThresholdRule

        rule = ThresholdRule(at=at, recall=recall, precision=precision, metric=metric, positive=positive, only=only)
        request = pb.SetThresholdRequest(model=model, new_schema=new_schema, **vars(rule))
        self._add_labelled(request, x, y, options)
        return Revision.of(self._calls.one(self._stub.SetThreshold, request))

    def validate_model(
        self, /, model: str, x: Any, y: Any = None, *, new_schema: bool = False, **options: Any
    ) -> Revision:
        """Publishes the same weights as the next version, with metrics and intervals from other validation rows.

        Args:
            model: The version whose weights are published.
            x: Labelled rows that it was not trained on.
            y: Their targets, unless `x` holds them.
            new_schema: Allows a schema other than that of the name's newest version.
            options: Those of `evaluate`.
        """
        request = pb.ValidateModelRequest(model=model, new_schema=new_schema)
        self._add_labelled(request, x, y, options)
        return Revision.of(self._calls.one(self._stub.ValidateModel, request))

    def get_weights(self, model: str) -> dict[str, Array]:
        """The arrays `layers.K.weight`, shaped (outputs, inputs), and `layers.K.bias`.

        Args:
            model: The version. The names of an ensemble's arrays start with `members.M.`.
        """
        weights = {}
        pieces = self._calls.many(self._stub.GetWeights, pb.GetWeightsRequest(model=model))
        for (name, shape), group in groupby(pieces, lambda piece: (piece.name, tuple(piece.shape))):
            content = bytearray().join(piece.chunk for piece in group)
            weights[name] = np.frombuffer(content, "<f4", math.prod(shape)).reshape(shape)
        return weights

    def get_model(self, model: str) -> ModelInfo:
        """A version's schema, and for the admin role its settings, metrics and origin.

        Args:
            model: The version.
        """
        return ModelInfo.of(self._calls.one(self._stub.GetModel, pb.GetModelRequest(model=model)).model)

    def list_models(self) -> list[ModelVersions]:
        """Every name, with its versions and aliases."""
        pages = self._calls.pages(self._stub.ListModels, pb.ListModelsRequest(page_size=1000))
        return [ModelVersions.of(model) for page in pages for model in page.models]

    def list_versions(self, name: str) -> list[VersionSummary]:
        """The versions with their validation metrics, newest first.

        Args:
            name: The model's name.
        """
        pages = self._calls.pages(self._stub.ListVersions, pb.ListVersionsRequest(name=name, page_size=1000))
        return [VersionSummary.of(version) for page in pages for version in page.versions]

    def set_alias(self, model: str, alias: str) -> int:
        """Points an alias at a version, and returns that version's number.

        Args:
            model: The version.
            alias: Such as "prod".
        """
        return self._calls.one(self._stub.SetAlias, pb.SetAliasRequest(model=model, alias=alias)).version

    def promote(
        self,
        /,
        model: str,
        alias: str,
        if_better: Any = None,
        y: Any = None,
        *,
        if_not_worse: Any = None,
        **options: Any,
    ) -> Promotion:
        """As `set_alias`, or on the evidence of labelled rows. A refusal is in the result's `moved` and `refusal`.

        Args:
            model: The candidate.
            alias: Such as "prod".
            if_better: Labelled rows, on which the candidate must get the verdict "better".
            y: Their targets, unless the rows hold them.
            if_not_worse: In place of `if_better`: rows that must rule out a materially higher loss.
            options: Those of `evaluate`.

        Raises:
            AliasMoved: Someone else moved the alias meanwhile.
        """
        if if_better is not None and if_not_worse is not None:
            raise InvalidSetting(f"give {option('if_better')} or {option('if_not_worse')}, not both")
        info, alias = self.get_model(model), check_alias(alias)
        if (x := if_not_worse if if_better is None else if_better) is None:
            _check_no_options(y, options)
            done = self._calls.one(self._stub.SetAlias, pb.SetAliasRequest(model=info.reference, alias=alias))
            if done.notice:
                self.reporter.notice(done.notice)
            return Promotion(
                info.name, alias, done.version, done.previous, notices=[done.notice] if done.notice else []
            )
        # The rows are read for the version that the alias has now, so the server must find it unmoved.
        moves = self._calls.one(self._stub.ListAliasMoves, pb.ListAliasMovesRequest(model=info.name, page_size=1)).moves
        current, rows = self._aliased(info.name, alias), LabelledRows(x, y, **options)
        first = pb.PromoteRequest(
            model=info.reference,
            alias=alias,
            if_not_worse=if_better is None,
            if_version=current.version if current else 0,
            if_no_move_after=moves[0].number if moves else 0,
            filename=rows.filename,
        )
        with requests_for(first, rows, [info, current or info], self.reporter) as messages:
            return Promotion.of(self._calls.send(self._stub.Promote, messages))

    def rollback(self, model: str) -> Promotion:
        """Undoes an alias's latest move, and at the next call the one before.

        Args:
            model: "NAME@alias".
        """
        name, _, alias = Reference.parse(model)
        done = self._calls.one(self._stub.RollBackAlias, pb.RollBackAliasRequest(model=model))
        return Promotion(name, alias, done.version, done.previous)

    def history(self, model: str) -> list[Move]:
        """The moves of aliases, oldest first.

        Args:
            model: "NAME@alias", or "NAME" for all its aliases.
        """
        pages = self._calls.pages(self._stub.ListAliasMoves, pb.ListAliasMovesRequest(model=model, page_size=1000))
        return [Move.of(move) for page in pages for move in page.moves][::-1]

    def delete_alias(self, name: str, alias: str, *, if_version: int | None = None) -> None:
        """Removes an alias. Its version stays.

        Args:
            name: The model's name.
            alias: The alias to remove.
            if_version: Raises AliasMoved unless the alias points at this version.
        """
        request = pb.DeleteAliasRequest(name=Reference.parse(name).name, alias=alias, if_version=if_version)
        self._calls.one(self._stub.DeleteAlias, request)

    def delete_model(self, model: str, *, all_versions: bool = False, if_newest: int | None = None) -> list[int]:
        """Deletes versions, and returns their numbers.

        Args:
            model: "NAME:3", or "NAME" with `all_versions`.
            all_versions: Deletes every version of the name.
            if_newest: Raises NewerVersion if the name has a version above this one.
        """
        request = pb.DeleteModelRequest(model=model, all_versions=all_versions, if_newest=if_newest)
        return list(self._calls.one(self._stub.DeleteModel, request).versions)

    def export_model(self, model: str, path: File) -> None:
        """Writes a version to a file.

        Args:
            model: The version.
            path: A name that ends in .onnx gives ONNX. Any other gives the model's own file, which `dnn.load` reads.
        """
        model_files.export(self._calls, model, Path(path))

    def import_model(self, name: str, path: Any, *, new_schema: bool = False) -> int:
        """Publishes a model as the next version of a name, and returns its number.

        Args:
            name: The model's name.
            path: A model file, a `dnn.Model` or a fitted estimator.
            new_schema: Allows a schema other than that of the name's newest version.
        """
        content = model_files.content_of(path)
        first = pb.ImportModelRequest(name=name, new_schema=new_schema, header=file_header(lambda: [content]))
        return self._calls.upload(self._stub.ImportModel, first, lambda: [content]).version

    def list_encoders(self) -> list[EncoderInfo]:
        """The pretrained encoders that a model may have, and whether the server has stored each."""
        return list(map(EncoderInfo.of, self._calls.one(self._stub.ListEncoders, pb.ListEncodersRequest()).encoders))

    def pull_encoder(self, name: str) -> EncoderInfo:
        """Has the server fetch an encoder now, so that training needs no network. It also replaces a damaged one.

        Args:
            name: One from `list_encoders`.
        """
        for response in self._calls.many(self._stub.PullEncoder, pb.PullEncoderRequest(encoder=name)):
            if response.HasField("progress"):
                self.reporter.progress(response.progress.stage, response.progress.done, response.progress.total)
        return EncoderInfo.of(response.encoder)

    def _predict(self, request: pb.PredictRequest) -> Prediction:
        return read_prediction(self._calls.one(self._stub.Predict, request))

    def _newest(self, model: str) -> ModelInfo:
        """Where a bare name is the newest version, whatever the role."""
        return ModelInfo.of(self._calls.one(self._stub.GetModel, pb.GetModelRequest(model=model, serving=False)).model)

    def _aliased(self, name: str, alias: str) -> ModelInfo | None:
        """The version that a stored alias points at. `latest` alone is none."""
        found = self._calls.one(self._stub.GetModel, pb.GetModelRequest(model=f"{name}@{alias}", missing_ok=True)).model
        return ModelInfo.of(found) if alias in found.aliases else None

    def _add_labelled(self, request: Labelling, x: Any, y: Any, options: dict[str, Any]) -> None:
        if x is None:
            _check_no_options(y, options)
            return
        from dnn.evaluation.holdout import labelled_sample

        info = self.get_model(request.model)
        request.model = info.reference
        data = read_labelled(info, x, y, reporter=self.reporter, **options)
        write_labelled(labelled_sample(data, info, self.reporter), request.data)


def _check_no_options(y: Any, options: dict[str, Any]) -> None:
    if y is not None or any(value is not None and value is not GUESS for value in options.values()):
        raise InvalidSetting(f"there are no labelled rows for {', '.join(options) or 'y'} to apply to")

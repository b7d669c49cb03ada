"""Importance, drift, and new versions with the same weights. Only for the admin role."""

import asyncio
import time
from collections.abc import Callable
from dataclasses import fields, replace
from typing import Any, TypeVar

from dnn.data.dataset import Dataset
from dnn.data.images import Pictures
from dnn.data.reading import Reading
from dnn.data.reporting import Reporter
from dnn.data.weights import SampleWeights
from dnn.errors import InvalidInput
from dnn.evaluation.thresholds import ThresholdRule, curve_of
from dnn.formats import model_file
from dnn.matching import Matcher
from dnn.model import Model
from dnn_api import data as wire
from dnn_api.reports import write_drift, write_importance, write_thresholds
from dnn_api.v1 import dnn_pb2 as pb
from dnn_server.execution.predictor import Predictor
from dnn_server.execution.recent import RecentRows
from dnn_server.faults import log
from dnn_server.operations.access import Role
from dnn_server.storage.spool import Spool

T = TypeVar("T")
Request = pb.ExplainModelRequest | pb.SetThresholdRequest | pb.ValidateModelRequest


class ExplainOperations:
    def __init__(self, predictor: Predictor) -> None:
        self.predictor = predictor

    async def ExplainModel(self, request: pb.ExplainModelRequest, role: Role) -> pb.ExplainModelResponse:
        def explain(model: Model, data: Dataset | None, reporter: Reporter) -> pb.ExplainModelResponse:
            response = pb.ExplainModelResponse(name=model.schema.name, version=model.schema.version)
            write_importance(model.importance_on(data, reporter), response)
            return response

        return await _with_data(self.predictor, request, explain)

    async def GetDrift(self, request: pb.GetDriftRequest, role: Role) -> pb.GetDriftResponse:
        def report(reporter: Reporter) -> pb.GetDriftResponse:
            if request.HasField("inputs"):
                inputs, reading = _read(self.predictor, loaded.model, request.inputs, request.reading)
                drift = loaded.model.drift_in(inputs, reading, reporter)
            else:
                drift = (loaded.recent or RecentRows(loaded.model)).report()  # which says what an old version lacks
            write_drift(drift, response := pb.GetDriftResponse(name=loaded.name, version=loaded.version))
            return response

        loaded = await self.predictor.models.get(request.model, serving=not request.HasField("inputs"))
        with self.predictor.models.using(loaded):
            return await self.predictor.threads.run(report, decodes=bool(request.inputs.pictures))


class RevisionOperations:
    def __init__(self, predictor: Predictor, spool: Spool) -> None:
        self.predictor, self.spool = predictor, spool

    async def SetThreshold(self, request: pb.SetThresholdRequest, role: Role) -> pb.SetThresholdResponse:
        rule = ThresholdRule(
            **{each.name: getattr(request, each.name) for each in fields(ThresholdRule) if request.HasField(each.name)}
        )

        def revise(model: Model, data: Dataset | None, reporter: Reporter) -> Model:
            if data is not None:
                model = model.validated_on(data, reporter, ranks_columns=False)
            return model.at_threshold(rule)

        model = await _with_data(self.predictor, request, revise)
        if request.dry_run:
            curve = await asyncio.to_thread(curve_of, model.schema, model.statistics.answers, rule.only)
            return pb.SetThresholdResponse(
                name=model.schema.name, thresholds=write_thresholds(model.thresholds), curve=write_thresholds(curve)
            )
        return pb.SetThresholdResponse(**await asyncio.to_thread(self._publish, model, request.new_schema))

    async def ValidateModel(self, request: pb.ValidateModelRequest, role: Role) -> pb.ValidateModelResponse:
        def revise(model: Model, data: Dataset | None, reporter: Reporter) -> Model:
            if data is None:
                raise InvalidInput("give the labelled rows as `data`")
            return model.validated_on(data, reporter)

        model = await _with_data(self.predictor, request, revise)
        return pb.ValidateModelResponse(**await asyncio.to_thread(self._publish, model, request.new_schema))

    def _publish(self, model: Model, new_schema: bool) -> dict[str, Any]:
        name = model.schema.name
        # Without the job, by which a restarted server finds the one version that the job published.
        origin = replace(model.origin, job="", parent=model.schema.reference, created=time.time())
        with self.spool.new_file() as file:
            model_file.save(replace(model, origin=origin), file, with_encoder=False)
            version = self.predictor.models.registry.publish(name, file, model.schema, new_schema)
        log.info(
            "model %s:%d has the weights of %s", name, version, origin.parent, extra={"model": name, "version": version}
        )
        return {"name": name, "version": version, "thresholds": write_thresholds(model.thresholds)}


async def _with_data(predictor: Predictor, request: Request, work: Callable[[Model, Dataset | None, Reporter], T]) -> T:
    """On a thread, time-sliced with predictions."""

    def read(message: pb.LabelledData, reporter: Reporter) -> Dataset:
        y, weights = wire.read_truth(message)
        inputs, reading = _read(predictor, model, message.inputs, message.reading)
        matcher = Matcher(model.schema, reading, message.target_columns)
        return matcher.dataset(inputs, y, reporter, SampleWeights(message.weight, weights))

    with predictor.models.using(loaded := await predictor.models.get(request.model)):
        model, data = loaded.model, request.data if request.HasField("data") else None
        return await predictor.threads.run(
            lambda reporter: work(model, None if data is None else read(data, reporter), reporter),
            decodes=bool(request.data.inputs.pictures),
        )


def _read(predictor: Predictor, model: Model, data: pb.Data, options: pb.Reading) -> tuple[wire.Data, Reading]:
    if isinstance(inputs := wire.read(data), Pictures):
        predictor.settings.check_pictures(len(inputs), model.schema.features)
    return inputs, replace(wire.read_options(options), max_megapixels=predictor.settings.max_megapixels)

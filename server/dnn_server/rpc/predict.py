"""Predictions, one call at a time or over a stream."""

import asyncio
from collections.abc import AsyncIterator

import numpy as np

from dnn.arrays import Array
from dnn.notices import Notices
from dnn.table import Inputs, row_count
from dnn_api import data as wire
from dnn_api.v1 import dnn_pb2 as pb
from dnn_server.loaded import Loaded, LoadedModels
from dnn_server.rpc import Context

# About a millisecond's work. More than this goes to a thread, so that it delays no other call.
MOST_INLINE_PRODUCTS = 30_000_000
MOST_INLINE_BYTES = 8192  # of values that must be read one by one
PRODUCTS_PER_ROW = 5000  # what a row costs even in the smallest model


class Predictor:
    """Runs models for both protocols."""

    def __init__(self, models: LoadedModels) -> None:
        self.models = models
        self.settings = models.settings
        self.rows = 0

    def is_quick(self, loaded: Loaded, rows: int) -> bool:
        return rows * (loaded.model.parameter_count + PRODUCTS_PER_ROW) <= MOST_INLINE_PRODUCTS

    def outputs(self, loaded: Loaded, inputs: Inputs, notices: Notices) -> Array:
        self.settings.check("max_message_mib", count_rows(inputs) * loaded.row_bytes, "the size of the answer")
        outputs = loaded.model.outputs(inputs, loaded.title, notices)
        self.rows += len(outputs)
        return outputs


def count_rows(inputs: Inputs) -> int:
    return 1 if isinstance(inputs, np.ndarray) and inputs.ndim == 1 else row_count(inputs)


class PredictHandlers:
    def __init__(self, predictor: Predictor) -> None:
        self.predictor = predictor

    async def Predict(self, request: pb.PredictRequest, context: Context) -> pb.PredictResponse:
        response = pb.PredictResponse()
        await self._answer(request.model, request.inputs, response)
        return response

    async def PredictStream(
        self, requests: AsyncIterator[pb.PredictStreamRequest], context: Context
    ) -> AsyncIterator[pb.PredictStreamResponse]:
        model = ""
        async for request in requests:
            model = request.model or model
            response = pb.PredictStreamResponse()
            await self._answer(model, request.inputs, response.prediction)
            yield response

    async def _answer(self, model: str, data: pb.Data, response: pb.PredictResponse) -> None:
        loaded = await self.predictor.models.get(model)
        is_tensor = data.HasField("tensor")
        if is_tensor or data.ByteSize() <= MOST_INLINE_BYTES:
            inputs = wire.read(data, "inputs", loaded.columns)
        else:
            inputs = await asyncio.to_thread(wire.read, data, "inputs", loaded.columns)
        raw = is_tensor or bool(data.columns)
        if self.predictor.is_quick(loaded, count_rows(inputs) * (1 if raw else 10)):
            self._fill(loaded, inputs, raw, response)
        else:
            await asyncio.to_thread(self._fill, loaded, inputs, raw, response)

    def _fill(self, loaded: Loaded, inputs: Inputs, raw: bool, response: pb.PredictResponse) -> None:
        notices = Notices()
        outputs = self.predictor.outputs(loaded, inputs, notices)
        classes = loaded.model.target.classes
        response.MergeFromString(loaded.answer_start)
        if texts := notices.texts():
            response.notices.extend(texts)
            response.unseen.update(notices.unseen)
        if classes:
            response.labels.extend([classes[index] for index in outputs.argmax(axis=1).tolist()])
        data = response.probabilities if classes else response.values
        if raw:
            wire.write_tensor(outputs, data.tensor)
        else:
            for row in outputs.tolist():
                data.rows.add().extend(row)

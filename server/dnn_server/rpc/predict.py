"""Predictions, one call at a time or over a stream."""

import asyncio
import threading
from collections.abc import AsyncIterator, Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np

from dnn.arrays import Array
from dnn.cpus import usable_cpus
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
AS_ROWS = 3  # how many times larger an answer is as rows than as a tensor

Write = Callable[[Array, Notices], None]


class Predictor:
    """Runs models for both protocols."""

    def __init__(self, models: LoadedModels) -> None:
        self.models = models
        self.settings = models.settings
        self.rows = 0
        # Threads of their own, or large predictions could hold up checkpoints and publishing.
        self.threads = ThreadPoolExecutor(max(2, usable_cpus()), "dnn-predict")

    async def answer(
        self, loaded: Loaded, read: Callable[[], Inputs], is_quick_to_read: bool, write: Write, bulk: int = 1
    ) -> None:
        """Reads the inputs, and writes their outputs. `bulk` is the answer's size over a raw tensor's."""
        inputs = read() if is_quick_to_read else None
        products = (loaded.model.parameter_count + PRODUCTS_PER_ROW) * bulk
        if inputs is not None and _count_rows(inputs) * products <= MOST_INLINE_PRODUCTS:
            return self._run(loaded, inputs, write, bulk, None)
        abandoned = threading.Event()

        def work() -> None:
            self._run(loaded, read() if inputs is None else inputs, write, bulk, abandoned)

        try:
            await asyncio.wrap_future(self.threads.submit(work))
        finally:
            abandoned.set()

    def _run(self, loaded: Loaded, inputs: Inputs, write: Write, bulk: int, abandoned: threading.Event | None) -> None:
        self.settings.check("max_message_mib", _count_rows(inputs) * loaded.row_bytes * bulk, "the size of the answer")
        notices = Notices()
        outputs = loaded.model.outputs(inputs, loaded.title, notices, abandoned)
        self.rows += len(outputs)
        write(outputs, notices)


def _count_rows(inputs: Inputs) -> int:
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
        raw = is_tensor or bool(data.columns)
        await self.predictor.answer(
            loaded,
            partial(wire.read, data, "inputs", loaded.columns),
            is_tensor or data.ByteSize() <= MOST_INLINE_BYTES,
            partial(_write, response, loaded, raw),
            1 if raw else AS_ROWS,
        )


def _write(response: pb.PredictResponse, loaded: Loaded, raw: bool, outputs: Array, notices: Notices) -> None:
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

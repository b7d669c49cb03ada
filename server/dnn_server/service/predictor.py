"""Runs models for every protocol: a little work on the event loop, and more on a thread."""

import asyncio
import threading
from collections.abc import AsyncIterator, Callable
from concurrent.futures import CancelledError, ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from dnn._system.cpus import usable_cpus
from dnn.data.pictures import Pictures
from dnn.data.reading import GUESS, Reading
from dnn.data.reporting import Reporter
from dnn.data.sheet import Sheet
from dnn.prediction import Prediction
from dnn_api import data as wire
from dnn_api.models import write_prediction
from dnn_api.v1 import dnn_pb2 as pb
from dnn_server.registry.loaded import Loaded, LoadedModels
from dnn_server.service.access import Role, allow

# About a millisecond's work. More than this goes to a thread, so that it delays no other call.
MOST_INLINE_PRODUCTS = 30_000_000
MOST_INLINE_BYTES = 8192  # of values that must be read one by one
MOST_INLINE_RECORDS = 32  # an empty one is two bytes, and a cell for each column
PRODUCTS_PER_ROW = 5000  # what a row costs even in the smallest model
PRODUCTS_PER_TEXT = 500_000  # what it costs to read one as a number or a date
AS_ROWS = 3  # how many times larger an answer is as rows than as a tensor


@dataclass(slots=True, kw_only=True)
class Query:
    """One prediction, as a protocol has received it."""

    read: Callable[[], wire.Data]
    is_quick_to_read: bool
    write: Callable[[Prediction], None]
    bulk: int = 1  # the answer's size over a raw tensor's
    reading: Reading = GUESS


class _Abandonable(Reporter):
    """Ends the work at its next step, once its caller has left."""

    def __init__(self) -> None:
        self.abandoned = threading.Event()

    def progress(self, stage: str, done: int, total: int) -> None:
        if self.abandoned.is_set():
            raise CancelledError


class Predictor:
    def __init__(self, models: LoadedModels) -> None:
        self.models = models
        self.settings = models.settings
        self.on_rows: Callable[[int], None] = lambda rows: None
        self.inline = Reporter()
        # Threads of their own, or large predictions could hold up checkpoints and publishing.
        self.threads = ThreadPoolExecutor(max(2, usable_cpus()), "dnn-predict")

    async def answer(self, loaded: Loaded, query: Query) -> None:
        data = query.read() if query.is_quick_to_read else None
        if data is not None and _products(loaded, data, query.bulk) <= MOST_INLINE_PRODUCTS:
            return self._run(loaded, data, query, self.inline)
        reporter = _Abandonable()

        def work() -> None:
            self._run(loaded, query.read() if data is None else data, query, reporter)

        try:
            await asyncio.wrap_future(self.threads.submit(work))
        finally:
            reporter.abandoned.set()

    def _run(self, loaded: Loaded, data: wire.Data, query: Query, reporter: Reporter) -> None:
        settings, reading = self.settings, query.reading
        settings.check("max_message_mib", _count_rows(data) * loaded.row_bytes * query.bulk, "the size of the answer")
        if isinstance(data, Pictures):
            settings.check_pictures(len(data), loaded.schema.features)
            reading = replace(reading, max_megapixels=settings.max_megapixels)
        prediction = loaded.model.answer(data, reading, reporter)
        self.on_rows(len(prediction.outputs))
        query.write(prediction)


def _count_rows(data: wire.Data) -> int:
    tensor = data.tensor if isinstance(data, Sheet) else data
    return 1 if isinstance(tensor, np.ndarray) and tensor.ndim == 1 else len(data)


def _products(loaded: Loaded, data: wire.Data, bulk: int) -> float:
    """The work, in multiplications or their like."""
    if isinstance(data, Pictures):  # a few bytes may hold millions of pixels
        return np.inf
    products = _count_rows(data) * (loaded.model.parameter_count + PRODUCTS_PER_ROW) * bulk
    if isinstance(data, Sheet):
        to_parse = data.columns.keys() - loaded.text_columns
        products += PRODUCTS_PER_TEXT * sum([len(data.columns[name].levels) for name in to_parse])
    return products


class PredictHandlers:
    def __init__(self, predictor: Predictor) -> None:
        self.predictor = predictor

    @allow(Role.PREDICT)
    async def Predict(self, request: pb.PredictRequest, role: Role) -> pb.PredictResponse:
        response = pb.PredictResponse()
        await self._answer(request.model, request, response)
        return response

    @allow(Role.PREDICT)
    async def PredictStream(
        self, requests: AsyncIterator[pb.PredictStreamRequest], role: Role
    ) -> AsyncIterator[pb.PredictStreamResponse]:
        model = ""
        async for request in requests:
            model = request.model or model
            response = pb.PredictStreamResponse()
            await self._answer(model, request, response.prediction)
            yield response

    async def _answer(
        self, model: str, request: pb.PredictRequest | pb.PredictStreamRequest, response: pb.PredictResponse
    ) -> None:
        loaded, data = await self.predictor.models.get(model), request.inputs
        is_tensor = data.HasField("tensor")
        as_tensor = is_tensor or bool(data.columns)
        query = Query(
            read=partial(wire.read, data, wanted=loaded.wanted_columns),
            is_quick_to_read=is_tensor
            or (len(data.records) <= MOST_INLINE_RECORDS and data.ByteSize() <= MOST_INLINE_BYTES),
            write=partial(write_prediction, response=response, as_tensor=as_tensor),
            bulk=1 if as_tensor else AS_ROWS,
            reading=wire.read_options(request.reading) if request.HasField("reading") else GUESS,
        )
        response.MergeFromString(loaded.shared_answer)
        await self.predictor.answer(loaded, query)

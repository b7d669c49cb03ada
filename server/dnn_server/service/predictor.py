"""Runs models for every protocol: a little work on the event loop, and more on a thread."""

import asyncio
from collections.abc import AsyncIterator, Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import partial
from typing import TypeVar

import numpy as np

from dnn._system.resources import usable_cpus
from dnn.data.pictures import Pictures
from dnn.data.reading import GUESS, Reading
from dnn.data.reporting import Reporter
from dnn.data.sheet import Sheet
from dnn.prediction import Prediction
from dnn_api import data as wire
from dnn_api.models import write_prediction
from dnn_api.v1 import dnn_pb2 as pb
from dnn_server.budget import reserve
from dnn_server.registry.loaded import Loaded, LoadedModels
from dnn_server.service.access import Role, allow
from dnn_server.service.turns import Turn, Turns

# About a millisecond's work. More than this goes to a thread, so that it delays no other call.
MOST_INLINE_PRODUCTS = 30_000_000
MOST_INLINE_BYTES = 8192  # of values that must be read one by one
MOST_INLINE_RECORDS = 32  # an empty one is two bytes, and a cell for each column
PRODUCTS_PER_ROW = 5000  # what a row costs even in the smallest model
PRODUCTS_PER_TEXT = 500_000  # what it costs to read one as a number or a date
AS_ROWS = 3  # how many times larger an answer is as rows than as a tensor
ANSWER_COPIES = 4  # as an array, as a message, serialised, and in gRPC
MOST_THREADS = 128  # all but a few wait for their turn

T = TypeVar("T")


@dataclass(slots=True, kw_only=True)
class Query:
    """One prediction, as a protocol has received it."""

    read: Callable[[], wire.Data]
    is_quick_to_read: bool
    write: Callable[[Prediction], None]
    bulk: int = 1  # the answer's size over a raw tensor's
    reading: Reading = GUESS


class Predictor:
    def __init__(self, models: LoadedModels) -> None:
        self.models = models
        self.settings = models.settings
        self.on_rows: Callable[[int], None] = lambda rows: None
        self.was_called = asyncio.Event()  # workers clear it
        self.inline = Reporter()
        self.turns = Turns(max(2, usable_cpus()))
        # Threads of their own, or large predictions could hold up checkpoints and publishing.
        self.threads = ThreadPoolExecutor(MOST_THREADS, "dnn-predict")

    async def answer(self, loaded: Loaded, query: Query) -> None:
        self.was_called.set()
        with self.models.using(loaded):
            if query.is_quick_to_read:
                data = query.read()
            else:
                data = await self._on_thread(lambda _: query.read(), decodes=False)
            rows, are_pictures = _count_rows(data), isinstance(data, Pictures)
            answer_bytes = rows * loaded.row_bytes * query.bulk
            self.settings.check("max_message_mib", answer_bytes, "the size of the answer")
            if are_pictures:
                self.settings.check_pictures(rows, loaded.schema.features)
                query.reading = replace(query.reading, max_megapixels=self.settings.max_megapixels)
            await reserve(ANSWER_COPIES * answer_bytes * query.bulk + are_pictures * rows * loaded.schema.features)
            if query.is_quick_to_read and _products(loaded, data, query.bulk) <= MOST_INLINE_PRODUCTS:
                self._run(loaded, data, query, self.inline)
            else:
                await self._on_thread(partial(self._run, loaded, data, query), decodes=are_pictures)

    async def _on_thread(self, work: Callable[[Reporter], T], decodes: bool) -> T:
        turn = Turn(self.turns, decodes)

        def in_turn() -> T:
            with turn:
                return work(turn)

        try:
            return await asyncio.wrap_future(self.threads.submit(in_turn))
        finally:
            turn.is_abandoned = True

    def _run(self, loaded: Loaded, data: wire.Data, query: Query, reporter: Reporter) -> None:
        prediction = loaded.model.answer(data, query.reading, reporter)
        self.on_rows(len(prediction.outputs))
        query.write(prediction)


def _count_rows(data: wire.Data) -> int:
    tensor = data.tensor if isinstance(data, Sheet) else data
    return 1 if isinstance(tensor, np.ndarray) and tensor.ndim == 1 else len(data)


def _products(loaded: Loaded, data: wire.Data, bulk: int) -> float:
    """The work, in multiplications or their like."""
    if isinstance(data, Pictures):  # a few bytes may hold millions of pixels
        return np.inf
    products = _count_rows(data) * (loaded.products_per_row + PRODUCTS_PER_ROW) * bulk
    if isinstance(data, Sheet):
        to_parse = data.columns.keys() - loaded.text_columns
        products += PRODUCTS_PER_TEXT * sum([len(data.columns[name].levels) for name in to_parse])
        if loaded.products_per_character:
            texts = (column.levels for column in data.columns.values())
            characters = sum(max(map(len, levels), default=0) for levels in texts)  # in one row, at most
            products += loaded.products_per_character * characters * len(data)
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
            del request  # the caller may be slow to take the answer, and then to ask again
            yield response
            del response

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

"""Predict and PredictStream."""

from collections import deque
from collections.abc import AsyncIterator
from contextlib import suppress
from functools import partial
from typing import NamedTuple

from dnn.data.reading import GUESS
from dnn.errors import DnnError
from dnn.prediction import NO_EXTRAS, Extras
from dnn_api import data as wire
from dnn_api.models import write_prediction
from dnn_api.v1 import dnn_pb2 as pb
from dnn_server.execution.batching import Answer
from dnn_server.execution.loaded import Loaded
from dnn_server.execution.meters import Meter
from dnn_server.execution.predictor import (
    AS_ROWS,
    MOST_INLINE_BYTES,
    MOST_INLINE_RECORDS,
    Predictor,
    Query,
    most_batched_rows,
)
from dnn_server.operations.access import Role, allow
from dnn_server.operations.service import Requests

FEW_STREAMS = 4  # at work. More fill a batch together, and reading ahead only slows them.

Request = pb.PredictRequest | pb.PredictStreamRequest


class _Offer(NamedTuple):
    answer: Answer
    query: Query
    response: pb.PredictStreamResponse


class PredictHandlers:
    def __init__(self, predictor: Predictor) -> None:
        self.predictor = predictor
        self.streams_at_work = 0

    @allow(Role.PREDICT)
    async def Predict(self, request: pb.PredictRequest, role: Role) -> pb.PredictResponse:
        response = pb.PredictResponse()
        await self._answer(request.model, request, response)
        return response

    @allow(Role.PREDICT)
    async def PredictStream(
        self, requests: Requests[pb.PredictStreamRequest], role: Role
    ) -> AsyncIterator[pb.PredictStreamResponse]:
        model = ""
        async for request in requests:
            model = request.model or model
            line = deque([request])
            del request  # the caller may be slow to take the answer, and then to ask again
            line += requests.waiting
            requests.waiting.clear()
            self.streams_at_work += 1
            try:
                offers = await self._offer(model, line, requests)
                while line:
                    yield await self._answer_streamed(model, line.popleft(), offers.popleft())
            finally:
                self.streams_at_work -= 1

    async def _offer(
        self, model: str, line: deque[pb.PredictStreamRequest], requests: Requests[pb.PredictStreamRequest]
    ) -> deque[_Offer | None]:
        loaded, offers = await self.predictor.models.get(model, serving=True), deque[_Offer | None]([None] * len(line))
        is_light = partial(_is_light, model, most_batched_rows(loaded))
        if is_light(line[0]):  # as any others are
            if self.streams_at_work <= FEW_STREAMS:
                requests.read_ahead(lambda request: self.streams_at_work <= FEW_STREAMS and is_light(request))
            for place, request in enumerate(line):
                with suppress(DnnError):  # it is raised in its turn
                    response = pb.PredictStreamResponse()
                    query = _query(loaded, request, response.prediction, self.predictor.meter(loaded))
                    if answer := self.predictor.offer(loaded, query):
                        offers[place] = _Offer(answer, query, response)
        return offers

    async def _answer_streamed(self, model: str, request: Request, offer: _Offer | None) -> pb.PredictStreamResponse:
        if offer and (prediction := await offer.answer) is not None:
            with offer.query.meter:
                self.predictor.deliver(prediction, offer.query)
            return offer.response
        response = pb.PredictStreamResponse()
        await self._answer(model, request, response.prediction)
        return response

    async def _answer(self, model: str, request: Request, response: pb.PredictResponse) -> None:
        loaded = await self.predictor.models.get(model, serving=True)
        with self.predictor.meter(loaded) as meter:
            await self.predictor.answer(loaded, _query(loaded, request, response, meter))


def _is_light(model: str, most_rows: int, request: pb.PredictStreamRequest) -> bool:
    return (
        request.model in ("", model) and not _has_extras(request) and 0 < wire.claimed_rows(request.inputs) <= most_rows
    )


def _has_extras(request: Request) -> bool:
    return request.explain or request.HasField("interval")


def _extras(request: Request) -> Extras:
    return Extras(interval=request.interval if request.HasField("interval") else None, explain=request.explain)


def _query(loaded: Loaded, request: Request, response: pb.PredictResponse, meter: Meter) -> Query:
    data = request.inputs
    is_tensor = data.HasField("tensor")
    as_tensor = is_tensor or bool(data.columns)
    response.MergeFromString(loaded.shared_answer)
    return Query(
        read=partial(wire.read, data, wanted=loaded.wanted_columns),
        is_quick_to_read=is_tensor
        or (len(data.records) <= MOST_INLINE_RECORDS and data.ByteSize() <= MOST_INLINE_BYTES),
        write=partial(write_prediction, response=response, as_tensor=as_tensor),
        meter=meter,
        is_test=isinstance(request, pb.PredictRequest) and request.is_test,
        continues=isinstance(request, pb.PredictRequest) and request.continues,
        bulk=1 if as_tensor else AS_ROWS,
        reading=wire.read_options(request.reading) if request.HasField("reading") else GUESS,
        extras=_extras(request) if _has_extras(request) else NO_EXTRAS,
    )

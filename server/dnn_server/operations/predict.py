"""Predict and PredictStream."""

from collections import deque
from collections.abc import AsyncIterator
from contextlib import suppress
from functools import partial
from typing import NamedTuple

from dnn.data.reading import GUESS
from dnn.errors import DnnError
from dnn.prediction import Prediction, extras_of
from dnn_api import data as wire
from dnn_api.models import write_prediction
from dnn_api.v1 import dnn_pb2 as pb
from dnn_server.execution.batching import Batched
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


class _Enqueued(NamedTuple):
    query: Query
    meter: Meter
    batched: Batched


class PredictOperations:
    def __init__(self, predictor: Predictor) -> None:
        self.predictor, self.models, self.threads = predictor, predictor.models, predictor.threads
        self.streams_at_work = 0

    @allow(Role.PREDICT)
    async def Predict(self, request: pb.PredictRequest, role: Role) -> pb.PredictResponse:
        return await self._predict(request.model, request)

    @allow(Role.PREDICT)
    async def PredictStream(
        self, requests: Requests[pb.PredictStreamRequest], role: Role
    ) -> AsyncIterator[pb.PredictStreamResponse]:
        model = ""
        async for request in requests:
            model = request.model or model
            waiting = deque([request, *requests.waiting])
            del request  # the caller may be slow to take the answer, and then to ask again
            requests.waiting.clear()
            self.streams_at_work += 1
            try:
                enqueued = await self._enqueue(model, waiting, requests)
                while waiting:
                    yield await self._predict_streamed(model, waiting.popleft(), enqueued.popleft())
            finally:
                self.streams_at_work -= 1

    async def _predict(self, model: str, request: Request) -> pb.PredictResponse:
        loaded = await self.models.get(model, serving=True)
        with self.models.using(loaded), self.predictor.meter(loaded) as meter:
            is_small = _is_small(request.inputs)
            query = await self.threads.unless_light(is_small, partial(decode, loaded, request, is_small))
            prediction = await self.predictor.predict(query, meter)
            return await self.threads.unless_light(query.is_light, partial(encode, query, prediction))

    async def _enqueue(
        self, model: str, waiting: deque[pb.PredictStreamRequest], requests: Requests[pb.PredictStreamRequest]
    ) -> deque[_Enqueued | None]:
        """Light messages join a batch together, before the first is answered."""
        loaded, enqueued = await self.models.get(model, serving=True), deque[_Enqueued | None]([None] * len(waiting))
        is_light = partial(_is_light, model, most_batched_rows(loaded))
        if is_light(waiting[0]):  # as any others are
            if self.streams_at_work <= FEW_STREAMS:
                requests.read_ahead(lambda request: self.streams_at_work <= FEW_STREAMS and is_light(request))
            for place, request in enumerate(waiting):
                if _is_small(request.inputs):
                    with suppress(DnnError):  # it is raised again when the message is answered
                        meter, query = self.predictor.meter(loaded), decode(loaded, request, is_small=True)
                        if batched := self.predictor.enqueue(query):
                            enqueued[place] = _Enqueued(query, meter, batched)
        return enqueued

    async def _predict_streamed(
        self, model: str, request: Request, enqueued: _Enqueued | None
    ) -> pb.PredictStreamResponse:
        if not enqueued:
            return pb.PredictStreamResponse(prediction=await self._predict(model, request))
        with enqueued.meter:
            prediction = await self.predictor.predict(*enqueued)
            return pb.PredictStreamResponse(prediction=encode(enqueued.query, prediction))


def decode(loaded: Loaded, request: Request, is_small: bool) -> Query:
    data = request.inputs
    return Query(
        loaded,
        wire.read_for(data, loaded.wanted_columns, loaded.records if is_small else None),
        is_small,
        bulk=1 if data.HasField("tensor") or data.columns else AS_ROWS,
        reading=wire.read_options(request.reading) if request.HasField("reading") else GUESS,
        extras=extras_of(request.interval if request.HasField("interval") else None, request.explain),
        is_test=isinstance(request, pb.PredictRequest) and request.is_test,
        continues=isinstance(request, pb.PredictRequest) and request.continues,
    )


def encode(query: Query, prediction: Prediction) -> pb.PredictResponse:
    response = pb.PredictResponse.FromString(query.loaded.shared_answer)
    write_prediction(prediction, response, as_tensor=query.bulk == 1)
    return response


def _is_small(data: pb.Data) -> bool:
    """A tensor of any size is decoded without a copy for each value."""
    return data.HasField("tensor") or (
        len(data.records) <= MOST_INLINE_RECORDS and data.ByteSize() <= MOST_INLINE_BYTES
    )


def _is_light(model: str, most_rows: int, request: pb.PredictStreamRequest) -> bool:
    return (
        request.model in ("", model) and not _has_extras(request) and 0 < wire.claimed_rows(request.inputs) <= most_rows
    )


def _has_extras(request: Request) -> bool:
    return request.explain or request.HasField("interval")

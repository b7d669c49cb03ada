"""Inputs as Predict requests."""

from collections.abc import Iterator
from itertools import pairwise
from typing import Any

import numpy as np

from dnn.data.dataset import check_finite
from dnn.data.frames import to_tensor
from dnn.data.reading import GUESS, Reading
from dnn.data.records import RecordReader
from dnn.data.table import Inputs, row_bytes, row_count, take_part
from dnn.matching import EXPLAINED_ROWS, Matcher
from dnn.prediction import NO_EXTRAS, Extras, Prediction
from dnn.schema import Schema
from dnn_api import data as wire
from dnn_api.models import read_prediction
from dnn_api.names import CHUNK_BYTES
from dnn_api.v1 import dnn_pb2 as pb

DIRECT_ROWS = 1024  # so few that their answers need no dividing
IN_FLIGHT = 3  # messages of one call, so that the server works on some while others travel
MOST_REMEMBERED = 1000  # models
PLAIN_CELLS = {str, float, int, bool, type(None)}


class Shortcuts:
    """Requests that need no call for the model's schema first. Threads may share it.

    One record is sent by the columns that the model had at the last call, so that its other keys stay here.
    """

    def __init__(self) -> None:
        self._known: dict[str, tuple[int, RecordReader]] = {}  # by reference: the version, and its columns

    def request(self, model: str, x: Any, reading: Reading, extras: Extras) -> pb.PredictRequest | None:
        if reading is not GUESS or extras is not NO_EXTRAS:
            return None
        if type(x) is not dict:
            return _array_request(model, x)
        known = self._known.get(model)
        if not (known and PLAIN_CELLS.issuperset(map(type, x.values())) and known[1].read(x) is not None):
            return None
        request = pb.PredictRequest(model=model)
        wire.write_record(x, known[1].types, request.inputs)
        return request

    def remember(self, model: str, matcher: Matcher) -> None:
        if len(self._known) >= MOST_REMEMBERED:
            self._known.clear()
        if matcher.records:
            self._known[model] = (matcher.schema.version, matcher.records)

    def answered(self, model: str, response: pb.PredictResponse) -> Prediction:
        if (known := self._known.get(model)) and known[0] != response.version:
            self.forget(model)
        return read_prediction(response)

    def forget(self, model: str) -> bool:
        """Whether it was known. An error may then have come of a new version that takes other columns."""
        return self._known.pop(model, None) is not None


def _array_request(model: str, x: Any) -> pb.PredictRequest | None:
    is_listed = isinstance(x, list) and x and isinstance(x[0], list | tuple | int | float)
    if not (is_listed or (isinstance(x, np.ndarray) and x.ndim)) or len(x) > DIRECT_ROWS:
        return None
    if (tensor := to_tensor(x)) is None or not 0 < tensor.nbytes <= CHUNK_BYTES or tensor.dtype == bool:
        return None
    request = pb.PredictRequest(model=model)
    wire.write(tensor, request.inputs)
    return request


def message_blocks(inputs: Inputs, answer_bytes: int) -> list[slice]:
    """Rows that fit one message of about CHUNK_BYTES, as do their answers of `answer_bytes` each."""
    if isinstance(inputs, np.ndarray):
        check_finite(inputs)  # here, where a row's number is still its number in the whole
    if (rows := row_count(inputs)) <= 1:  # the commonest call
        return [slice(rows)]
    messages = np.maximum(row_bytes(inputs), answer_bytes).cumsum() // CHUNK_BYTES
    starts = np.flatnonzero(np.diff(messages)) + 1
    return [slice(*ends) for ends in pairwise([0, *starts.tolist(), rows])]


def requests(schema: Schema, inputs: Inputs, extras: Extras, is_test: bool = False) -> Iterator[pb.PredictRequest]:
    """Each small enough for any server, and all for the one version. `inputs` are in the schema's form."""
    answer_bytes = (30 if extras.interval else 10) * schema.outputs
    if extras.explain:
        answer_bytes = max(CHUNK_BYTES // EXPLAINED_ROWS, 8 * len(schema.explained_names) * len(schema.targets))
    for rows in (messages := message_blocks(inputs, answer_bytes)):
        request = pb.PredictRequest(
            model=schema.reference, interval=extras.interval, explain=extras.explain, is_test=is_test
        )
        wire.write(inputs if len(messages) == 1 else take_part(inputs, rows), request.inputs)
        yield request


class Chain:
    """Marks each request of one call, after its first, as going on from the one before."""

    has_begun = False

    def __call__(self, request: pb.PredictRequest) -> pb.PredictRequest:
        request.continues, self.has_begun = self.has_begun, True
        return request

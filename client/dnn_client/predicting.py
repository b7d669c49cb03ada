"""Inputs as Predict requests."""

from collections.abc import Iterator
from itertools import pairwise
from typing import Any

import numpy as np

from dnn.answers import EXPLAINED_ROWS
from dnn.data.dataset import check_finite
from dnn.data.frames import to_tensor
from dnn.data.reading import GUESS, Reading
from dnn.data.table import Inputs, row_bytes, row_count, take_rows
from dnn.prediction import NO_EXTRAS, Extras
from dnn.schema import Schema
from dnn_api import data as wire
from dnn_api.names import CHUNK_BYTES
from dnn_api.v1 import dnn_pb2 as pb

DIRECT_ROWS = 1024  # so few that their answers need no dividing


def direct_request(model: str, x: Any, reading: Reading, extras: Extras) -> pb.PredictRequest | None:
    """For a small array, which can be sent without asking for the model's schema."""
    is_listed = isinstance(x, list) and x and isinstance(x[0], list | tuple | int | float)
    if extras != NO_EXTRAS:
        return None
    if reading is not GUESS or not (is_listed or (isinstance(x, np.ndarray) and x.ndim)) or len(x) > DIRECT_ROWS:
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
        answer_bytes = max(CHUNK_BYTES // EXPLAINED_ROWS, 8 * schema.features * len(schema.targets))
    for rows in message_blocks(inputs, answer_bytes):
        request = pb.PredictRequest(
            model=schema.reference, interval=extras.interval, explain=extras.explain, is_test=is_test
        )
        wire.write(take_rows(inputs, rows), request.inputs)
        yield request


class Chain:
    """Marks each request of one call, after its first, as going on from the one before."""

    has_begun = False

    def __call__(self, request: pb.PredictRequest) -> pb.PredictRequest:
        request.continues, self.has_begun = self.has_begun, True
        return request

"""Runs predictions for every protocol: light ones on the event loop, alone or in a batch, and others on a thread."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np

from dnn._system.arrays import Array
from dnn.data.images import Pictures
from dnn.data.reading import GUESS, Reading
from dnn.data.reporting import Reporter
from dnn.data.sheet import Sheet
from dnn.data.table import Inputs, Records
from dnn.encoding.pretrained.encoder import WORKING_BYTES
from dnn.encoding.terms import MOST_CHARACTERS
from dnn.matching import Matcher
from dnn.prediction import NO_EXTRAS, Extras, Prediction
from dnn_api import data as wire
from dnn_server.execution.batching import Batched, Batcher
from dnn_server.execution.budget import UNCOUNTED_BYTES, reserve
from dnn_server.execution.loaded import Loaded, LoadedModels
from dnn_server.execution.meters import Meter, idle
from dnn_server.execution.threads import Threads

# About a millisecond's work. More than this goes to a thread, so that it delays no other call.
MOST_INLINE_PRODUCTS = 30_000_000
MOST_INLINE_BYTES = 8192  # of values that must be read one by one
MOST_INLINE_RECORDS = 32  # an empty one is two bytes, and a cell for each column
PRODUCTS_PER_ROW = 5000  # what a row costs even in the smallest model
PRODUCTS_PER_TEXT = 500_000  # what it costs to read one as a number or a date
AS_ROWS = 3  # how many times larger an answer is as rows than as a tensor
ANSWER_COPIES = 4  # as an array, as a message, serialised, and in gRPC
EMBEDDING_COPIES = 3  # by distinct item, in order, and with a row for missing values
AS_OBJECTS = 12  # how many times larger an explanation is in Python than in a message
MOST_BATCHED_ROWS = 8  # of one call. More have little to gain.
INLINE = Reporter()


@dataclass(slots=True)
class Query:
    """One prediction, decoded from any protocol."""

    loaded: Loaded
    data: wire.Data
    is_small: bool  # whether its request was small enough to decode on the event loop
    bulk: int = 1  # the answer's size over a raw tensor's
    repeated_bytes: int = 0  # of the names that the answer has again in every row
    reading: Reading = GUESS
    extras: Extras = NO_EXTRAS
    is_test: bool = False  # and so no sign of drift
    continues: bool = False  # the rows of the call before
    keeps_inputs: bool = False
    inputs: Inputs | None = None  # as the model read them, if it keeps them
    rows: int = field(init=False)
    products: float = field(init=False)  # the work, in multiplications or their like
    is_light: bool = field(init=False)  # and so is answered and encoded on the event loop

    def __post_init__(self) -> None:
        self.rows = _count_rows(self.data)
        self.products = _products(self) if self.is_small and not self.extras.explain else math.inf
        self.is_light = self.products <= MOST_INLINE_PRODUCTS


def predict_now(query: Query, reporter: Reporter = INLINE) -> Prediction:
    """A plain function, which the event loop or any thread may call."""

    def watch(inputs: Inputs, outputs: Array) -> None:
        if query.loaded.recent and not query.is_test:
            query.loaded.recent.count(inputs, outputs, query.continues)

    model, data = query.loaded.model, query.data
    if query.keeps_inputs:
        (query.inputs,) = Matcher(model.schema, query.reading).parts(data, reporter)
    return model.answer(data if query.inputs is None else query.inputs, query.reading, reporter, query.extras, watch)


class Predictor:
    def __init__(self, models: LoadedModels, threads: Threads) -> None:
        self.models, self.threads = models, threads
        self.settings = models.settings
        self.meter: Callable[[Loaded], Meter] = idle
        self.batcher = Batcher(MOST_INLINE_PRODUCTS)

    async def predict(self, query: Query, meter: Meter, batched: Batched | None = None) -> Prediction:
        """`batched` is what `enqueue` gave, if it was called. The caller holds the model with `models.using`."""
        if not batched and self.batcher.has_company:
            batched = self.enqueue(query)
        prediction = await batched if batched else None
        if prediction is None:
            await self._reserve_memory(query)
            if query.is_light:
                prediction = predict_now(query)
            else:
                prediction = await self.threads.run(partial(predict_now, query), isinstance(query.data, Pictures))
        meter.add_rows(len(prediction.outputs))
        return prediction

    def enqueue(self, query: Query) -> Batched | None:
        """For the next batch, which takes only what is too small for any limit."""
        is_plain = query.is_light and query.extras is NO_EXTRAS and not query.is_test
        if is_plain and 0 < query.rows <= most_batched_rows(query.loaded):
            return self.batcher.add(query.loaded, query.data, query.reading, query.products)
        return None

    async def _reserve_memory(self, query: Query) -> None:
        loaded, rows, pixel_bytes = query.loaded, query.rows, 0
        answer_bytes, name_bytes = rows * loaded.row_bytes * query.bulk, rows * query.repeated_bytes
        if query.extras.interval:
            answer_bytes *= 3  # with both bounds
        if query.extras.explain:
            answer_bytes += _explanation_bytes(loaded, query.data, rows)
        self.settings.check("max_message_mib", answer_bytes + name_bytes, "the size of the answer")
        if isinstance(query.data, Pictures):
            self.settings.check_pictures(rows, loaded.schema.features)
            query.reading = replace(query.reading, max_megapixels=self.settings.max_megapixels)
            pixel_bytes = rows * loaded.schema.features
        copies = ANSWER_COPIES * query.bulk + (AS_OBJECTS if query.extras.explain else 0)
        await reserve(copies * answer_bytes + name_bytes + pixel_bytes + _embedding_bytes(loaded, rows))


def most_batched_rows(loaded: Loaded) -> int:
    """So few that their answer needs no memory reserved."""
    return min(MOST_BATCHED_ROWS, UNCOUNTED_BYTES // (ANSWER_COPIES * AS_ROWS**2 * loaded.row_bytes))


def _embedding_bytes(loaded: Loaded, rows: int) -> int:
    codec = loaded.model.encoder.embeddings
    return WORKING_BYTES + EMBEDDING_COPIES * 4 * rows * codec.width if codec else 0


def _count_rows(data: wire.Data) -> int:
    if type(data) is Records:
        return len(data.rows)
    tensor = data.tensor if isinstance(data, Sheet) else data
    return 1 if isinstance(tensor, np.ndarray) and tensor.ndim == 1 else len(data)


def _explanation_bytes(loaded: Loaded, data: wire.Data, rows: int) -> int:
    """At most. A word may be one character, and comes with its column's name."""
    schema, words = loaded.schema, 0
    if loaded.products_per_character:
        words = min(_most_characters(data), len(schema.columns) * MOST_CHARACTERS) * (
            20 + max(map(len, schema.columns))
        )
    return rows * len(schema.targets) * (100 + 8 * len(schema.explained_names) + words)


def _products(query: Query) -> float:
    loaded, data = query.loaded, query.data
    if loaded.encoder or isinstance(data, Pictures):  # a few bytes may hold millions of pixels
        return math.inf
    products = query.rows * (loaded.products_per_row + PRODUCTS_PER_ROW) * query.bulk
    if isinstance(data, Sheet):
        to_parse = data.columns.keys() - loaded.text_columns
        products += PRODUCTS_PER_TEXT * sum([len(data.columns[name].levels) for name in to_parse])
    if loaded.products_per_character:
        products += loaded.products_per_character * _most_characters(data) * query.rows
    return products


def _most_characters(data: wire.Data) -> int:
    """In the texts of one row."""
    if isinstance(data, Records):
        return max(sum(len(cell) for cell in row if isinstance(cell, str)) for row in data.rows)
    columns = data.columns.values() if isinstance(data, Sheet) else ()
    return sum(max(map(len, column.levels), default=0) for column in columns)

"""Runs models for every protocol: a little work on the event loop, and more on a thread."""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import partial
from typing import TypeVar

import numpy as np

from dnn._system.resources import usable_cpus
from dnn.data.images import Pictures
from dnn.data.reading import GUESS, Reading
from dnn.data.reporting import Reporter
from dnn.data.sheet import Sheet
from dnn.encoding.terms import MOST_CHARACTERS
from dnn.errors import DnnError
from dnn.prediction import NO_EXTRAS, Extras, Prediction
from dnn_api import data as wire
from dnn_server.execution.batching import Answer, Batcher
from dnn_server.execution.budget import UNCOUNTED_BYTES, reserve
from dnn_server.execution.loaded import Loaded, LoadedModels
from dnn_server.execution.meters import Meter, idle
from dnn_server.execution.time_slicing import SlicedTask, TimeSlicer

# About a millisecond's work. More than this goes to a thread, so that it delays no other call.
MOST_INLINE_PRODUCTS = 30_000_000
MOST_INLINE_BYTES = 8192  # of values that must be read one by one
MOST_INLINE_RECORDS = 32  # an empty one is two bytes, and a cell for each column
PRODUCTS_PER_ROW = 5000  # what a row costs even in the smallest model
PRODUCTS_PER_TEXT = 500_000  # what it costs to read one as a number or a date
AS_ROWS = 3  # how many times larger an answer is as rows than as a tensor
ANSWER_COPIES = 4  # as an array, as a message, serialised, and in gRPC
AS_OBJECTS = 12  # how many times larger an explanation is in Python than in a message
MOST_BATCHED_ROWS = 8  # of one call. More have little to gain.
MOST_THREADS = 128  # all but a few wait for their turn

T = TypeVar("T")


@dataclass(slots=True, kw_only=True)
class Query:
    """One prediction, as a protocol has received it."""

    read: Callable[[], wire.Data]
    is_quick_to_read: bool
    write: Callable[[Prediction], None]
    meter: Meter
    bulk: int = 1  # the answer's size over a raw tensor's
    repeated_bytes: int = 0  # of the names that it has again in every row
    reading: Reading = GUESS
    extras: Extras = NO_EXTRAS
    is_test: bool = False  # and so no sign of drift
    continues: bool = False  # the rows of the call before


class Predictor:
    def __init__(self, models: LoadedModels) -> None:
        self.models = models
        self.settings = models.settings
        self.meter: Callable[[Loaded], Meter] = idle
        self.was_called = asyncio.Event()  # workers clear it
        self.inline = Reporter()
        self.batcher = Batcher(MOST_INLINE_PRODUCTS)
        self.slicer = TimeSlicer(max(2, usable_cpus()))
        # Threads of their own, or large predictions could hold up checkpoints and publishing.
        self.threads = ThreadPoolExecutor(MOST_THREADS, "dnn-predict")

    async def answer(self, loaded: Loaded, query: Query) -> None:
        self.was_called.set()
        with self.models.using(loaded):
            batched = self.offer(loaded, query) if self.batcher.has_company else None
            if not (batched and self.deliver(await batched, query)):
                await self._answer_alone(loaded, query)

    def offer(self, loaded: Loaded, query: Query) -> Answer | None:
        """To the next batch, which takes only what is too small for any limit."""
        self.was_called.set()
        if not query.is_quick_to_read or query.extras is not NO_EXTRAS or query.is_test:
            return None
        try:
            data = query.read()
        except DnnError:
            return None
        rows, products = _count_rows(data), _products(loaded, data, query.bulk)
        if 0 < rows <= most_batched_rows(loaded) and products <= MOST_INLINE_PRODUCTS:
            return self.batcher.add(loaded, data, query.reading, products)
        query.read = lambda: data
        return None

    def deliver(self, prediction: Prediction | None, query: Query) -> bool:
        if prediction is not None:
            query.meter.add_rows(len(prediction.outputs))
            query.write(prediction)
        return prediction is not None

    async def _answer_alone(self, loaded: Loaded, query: Query) -> None:
        if query.is_quick_to_read:
            data = query.read()
        else:
            data = await self.on_thread(lambda _: query.read(), decodes=False)
        rows, are_pictures = _count_rows(data), isinstance(data, Pictures)
        answer_bytes = rows * loaded.row_bytes * query.bulk * (3 if query.extras.interval else 1)
        if query.extras.explain:
            answer_bytes += _explanation_bytes(loaded, data, rows)
            await reserve(AS_OBJECTS * answer_bytes)
        self.settings.check("max_message_mib", answer_bytes + rows * query.repeated_bytes, "the size of the answer")
        await reserve(rows * query.repeated_bytes)
        if are_pictures:
            self.settings.check_pictures(rows, loaded.schema.features)
            query.reading = replace(query.reading, max_megapixels=self.settings.max_megapixels)
        pixel_bytes = rows * loaded.schema.features if are_pictures else 0
        await reserve(ANSWER_COPIES * answer_bytes * query.bulk + pixel_bytes)
        is_quick = query.is_quick_to_read and not query.extras.explain
        if is_quick and _products(loaded, data, query.bulk) <= MOST_INLINE_PRODUCTS:
            self._run(loaded, data, query, self.inline)
        else:
            await self.on_thread(partial(self._run, loaded, data, query), decodes=are_pictures)

    async def on_thread(self, work: Callable[[Reporter], T], decodes: bool) -> T:
        task = SlicedTask(self.slicer, decodes)

        def in_turn() -> T:
            with task:
                return work(task)

        try:
            return await asyncio.wrap_future(self.threads.submit(in_turn))
        finally:
            task.is_abandoned = True

    def _run(self, loaded: Loaded, data: wire.Data, query: Query, reporter: Reporter) -> None:
        recent = None if query.is_test else loaded.recent
        watcher = partial(recent.count, continues=query.continues) if recent else None
        self.deliver(loaded.model.answer(data, query.reading, reporter, query.extras, watcher), query)


def most_batched_rows(loaded: Loaded) -> int:
    """So few that their answer needs no memory reserved."""
    return min(MOST_BATCHED_ROWS, UNCOUNTED_BYTES // (ANSWER_COPIES * AS_ROWS**2 * loaded.row_bytes))


def _count_rows(data: wire.Data) -> int:
    tensor = data.tensor if isinstance(data, Sheet) else data
    return 1 if isinstance(tensor, np.ndarray) and tensor.ndim == 1 else len(data)


def _explanation_bytes(loaded: Loaded, data: wire.Data, rows: int) -> int:
    """At most. A word may be one character, and comes with its column's name."""
    schema, words = loaded.schema, 0
    if isinstance(data, Sheet) and loaded.products_per_character:
        longest = sum(max(map(len, column.levels), default=0) for column in data.columns.values())
        words = min(longest, len(schema.columns) * MOST_CHARACTERS) * (20 + max(map(len, schema.columns)))
    return rows * len(schema.targets) * (100 + 8 * schema.features + words)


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

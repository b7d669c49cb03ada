"""Labelled rows as the messages of Evaluate, Compare and Promote."""

import tempfile
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any, TypeVar

from dnn.data.reading import GUESS, Reading
from dnn.data.reporting import Reporter
from dnn.data.table import take_rows, take_table
from dnn.data.targets import TargetNames, target_names
from dnn.data.weights import SampleWeights
from dnn.matching import Labelled, Matcher
from dnn.paths import file_name, rereadable, resolve
from dnn.schema import Schema
from dnn_api.evaluation import write_labelled
from dnn_api.v1 import dnn_pb2 as pb
from dnn_client.calls import Requests
from dnn_client.predicting import message_blocks

IN_MEMORY_BYTES = 2**24
Request = TypeVar("Request", pb.EvaluateRequest, pb.CompareRequest, pb.PromoteRequest)


@dataclass(frozen=True)
class LabelledRows:
    """The arguments of `Client.evaluate`."""

    x: Any
    y: Any = None
    target: TargetNames = None
    weight: str = ""
    sample_weight: Any = None
    reading: Reading = GUESS

    @property
    def filename(self) -> str:
        return file_name(self.x)

    def parts(self, schema: Schema, reporter: Reporter) -> Iterator[Labelled]:
        """In the model's own form."""
        matcher = Matcher(schema, self.reading, target_names(self.target))
        source = resolve(self.x, reporter, labelled=self.y is None)
        return matcher.labelled_parts(source, self.y, reporter, SampleWeights(self.weight, self.sample_weight))


@contextmanager
def requests_for(
    first: Request, rows: LabelledRows, schemas: Sequence[Schema], reporter: Reporter
) -> Iterator[Requests[Request]]:
    """All the rows are read before any is sent, so an error in them reaches no server, and a call can be repeated."""

    spool = tempfile.SpooledTemporaryFile(IN_MEMORY_BYTES)  # noqa: SIM115
    offsets, lock = [0], threading.Lock()

    def requests() -> Iterator[Request]:
        yield first
        for start, end in pairwise(offsets):
            with lock:  # gRPC reads on a thread of its own, which may outlast a failed attempt
                if spool.closed:
                    return
                spool.seek(start)
                content = spool.read(end - start)
            yield type(first)(data=pb.LabelledData.FromString(content))
            reporter.progress("uploading", end, offsets[-1])

    distinct = {schema.reference: schema for schema in schemas}.values()
    if len(distinct) > 1:
        rows = replace(rows, x=rereadable(rows.x, reporter))
    try:
        for schema in distinct:
            for data in _messages(rows, schema, reporter):
                offsets.append(offsets[-1] + spool.write(data.SerializeToString()))
        first.messages = len(offsets)
        yield requests
    finally:
        with lock:
            spool.close()


def _messages(rows: LabelledRows, schema: Schema, reporter: Reporter) -> Iterator[pb.LabelledData]:
    for inputs, targets, weights in rows.parts(schema, reporter):
        for block in message_blocks(inputs, answer_bytes=10 * len(targets)):
            part = Labelled(
                take_rows(inputs, block), take_table(targets, block), None if weights is None else weights[block]
            )
            write_labelled(part, data := pb.LabelledData(for_model=schema.reference))
            yield data

"""Work on a caller's upload that can run in another process. Each operation defines its own tasks."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Generic, TypeVar

import msgspec

from dnn.data.archives import check_packing
from dnn.data.reading import Reading
from dnn.data.reporting import Collector
from dnn.data.streams import File
from dnn_api.errors import REASONS, expected

T = TypeVar("T")


class Task(msgspec.Struct, Generic[T], kw_only=True):
    """Its fields and its result travel as MessagePack, by their annotations. Any path in it is the server's own."""

    def run(self, reporter: Collector) -> T:
        raise NotImplementedError


class Reply(msgspec.Struct, Generic[T], tag=True):
    result: T
    notices: list[str]  # as templates


class Refusal(msgspec.Struct, tag=True):
    reason: str
    template: str


class Assignment(msgspec.Struct):
    task_class: str  # as MODULE:NAME
    task: msgspec.Raw
    descriptors: Sequence[int]  # the server's numbers for those that come with it


def run_task(task: Task[object]) -> bytes:
    """A `Reply` or a `Refusal`."""
    reporter = Collector()
    try:
        return msgspec.msgpack.encode(Reply(task.run(reporter), reporter.notices))
    except Exception as error:
        if not (known := expected(error)):
            raise
        return msgspec.msgpack.encode(Refusal(REASONS[type(known)], known.template))


@dataclass(frozen=True)
class Source:
    """An upload, on the disk."""

    path: str
    name: str
    reading: Reading
    expansion: float  # of its Content-Encoding
    holds_messages: bool  # LabelledData, each after its length, in place of a caller's own file

    @cached_property
    def file(self) -> File:
        path = Path(self.path)
        file = File(self.name, lambda: path.open("rb"), path.stat().st_size, expansion=self.expansion)
        check_packing(file, self.reading)
        return file

"""A first look at some data, before a target has been chosen."""

from collections import Counter
from dataclasses import dataclass, field
from typing import Any

from dnn.data.archives import unzipped
from dnn.data.images import Pictures
from dnn.data.reading import Reading
from dnn.data.reporting import Reporter
from dnn.data.sheet import Expected
from dnn.data.sources import read_all
from dnn.training.columns import infer_column_type
from dnn.training.guessing import square_side

LOOKED_ROWS, MOST_EXAMPLES, LONGEST_EXAMPLE = 100, 3, 60


@dataclass(frozen=True)
class ColumnOutline:
    name: str
    kind: str  # as it would be guessed
    examples: list[str]


@dataclass(frozen=True, kw_only=True)
class Outline:
    """A table has `columns`, and a folder `labels`, with the number of their pictures."""

    rows: int
    columns: list[ColumnOutline] = field(default_factory=list)
    labels: dict[str, int] = field(default_factory=dict)
    image: list[int] = field(default_factory=list)  # the size, if each row could be a label and an image
    needs_target: bool = False  # which a file does not if it holds its inputs apart


def outline(data: Any, reading: Reading, reporter: Reporter) -> Outline:
    if isinstance(data := unzipped(data, reading, reporter, labelled=True), Pictures):
        return Outline(rows=len(data), labels=dict(Counter(data.labels)))
    parts = read_all(data, reading, Expected(), reporter)
    sheet = parts.sample.with_tensor_as_columns()
    columns = []
    for name, column in sheet.columns.items():
        column = column.without(reading.missing)
        distinct = dict.fromkeys(text[:LONGEST_EXAMPLE] for text in column.take(slice(LOOKED_ROWS)).texts() if text)
        type_name = infer_column_type(sheet, name, reading).type_name
        columns.append(ColumnOutline(name, type_name, list(distinct)[:MOST_EXAMPLES]))
    side = square_side(sheet, list(sheet.columns))
    return Outline(
        rows=sum(map(len, parts)),
        columns=columns,
        image=[side, side] if side else [],
        needs_target=sheet.tensor is None,
    )

"""Predictions as lines of CSV or JSON, beside any cells that are copied from the inputs."""

import csv
import io
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any

import msgspec
import numpy as np

from dnn._system.arrays import blocks
from dnn.data.dataset import check_finite
from dnn.data.numbers import is_number
from dnn.data.reporting import Reporter
from dnn.data.sheet import EVERY_COLUMN, Sheet
from dnn.data.table import Inputs, take_rows
from dnn.errors import InvalidSetting, listed
from dnn.matching import Matcher
from dnn.prediction import LABEL_TYPES, Prediction
from dnn.schema import Schema

ANSWER_VALUES = 2**18  # at a time
CHARACTERS_PER_VALUE = 30  # JSON repeats every label in every row
EXPLAINED_ROWS = 32  # at a time, so that a call ends within its timeout

Kept = Mapping[str, Sequence[str]]
EXPLANATION_KEYS = {"explained": "of", "baseline": "baseline", "contributions": "contributions", "words": "words"}


def parts_to_answer(
    sources: Iterable[Any], matcher: Matcher, reporter: Reporter, explain: bool
) -> Iterator[tuple[Inputs, Kept]]:
    """Inputs with their kept cells, so few at a time that even their answers as text take little memory."""
    names: list[str] = []
    for source in sources:
        for sheet in matcher.sheets(source, reporter):
            inputs = matcher.inputs(sheet)
            if isinstance(inputs, np.ndarray):
                check_finite(inputs)  # here, where a row's number is still its number in the sheet
            kept: Kept = {"file": sheet.files}
            if not sheet.files:
                names = names or kept_names(sheet, matcher.keep)  # a position means the first file's column
                kept = kept_cells(sheet, names)
            for rows in answer_blocks(len(sheet), matcher.schema, explain):
                yield take_rows(inputs, rows), {name: cells[rows] for name, cells in kept.items()}
        matcher = Matcher(matcher.schema, matcher.reading, matcher.target, names)


def kept_names(sheet: Sheet, keep: Sequence[str]) -> list[str]:
    is_all = EVERY_COLUMN in keep and EVERY_COLUMN not in sheet.columns
    return list(sheet.columns if is_all else map(sheet.find, keep))


def kept_cells(sheet: Sheet, names: Sequence[str]) -> Kept:
    return {name: sheet.columns[sheet.find(name)].texts() for name in names}


def answer_blocks(rows: int, schema: Schema, explain: bool) -> list[slice]:
    width = schema.outputs + sum(map(len, schema.classes)) // CHARACTERS_PER_VALUE
    return list(blocks(rows, ANSWER_VALUES // EXPLAINED_ROWS if explain else width, ANSWER_VALUES)) or [slice(0)]


def answer_text(prediction: Prediction, kept: Kept, as_csv: bool, is_first: bool) -> bytes:
    """The next part of a CSV file, or of what stands between a JSON list's brackets."""
    if as_csv:
        return csv_text(prediction, kept, is_first).encode()
    objects = msgspec.json.encode(json_rows(prediction, kept))[1:-1]
    return objects if is_first or not objects else b"," + objects


def csv_text(prediction: Prediction, kept: Kept, with_header: bool, escape: Callable[[str], str] = str) -> str:
    def safe(cell: str) -> str:
        return _as_text(escape(cell))

    table = {name: map(safe, cells) for name, cells in kept.items()}
    _check_distinct(kept, list(columns := prediction.columns()))
    for name, column in columns.items():
        if prediction.class_names and name in ("prediction", "explained"):
            table[name] = map(safe, prediction.label_texts if name == "prediction" else column.tolist())
        else:
            table[name] = map("{:.7g}".format if column.dtype == np.float32 else repr, column.tolist())
    buffer = io.StringIO()
    writer = csv.writer(buffer, lineterminator="\n")
    writer.writerows([map(safe, table)] * with_header)
    writer.writerows(zip(*table.values(), strict=True))
    return buffer.getvalue()


def json_rows(prediction: Prediction, kept: Kept) -> list[dict[str, Any]]:
    """An object for each row, with every label and cell exactly as it is."""
    outputs, names = prediction.outputs.tolist(), prediction.targets
    if classes := prediction.class_names:
        answers = list(map(LABEL_TYPES[prediction.label_type], prediction.label_texts))
    else:
        chosen = prediction.outputs if prediction.choices is None else prediction.choices
        answers = (chosen if len(names) > 1 else chosen[:, 0]).tolist()

    def by_target(rows: list[Any]) -> list[Any]:
        return [dict(zip(names, row, strict=True)) for row in rows] if len(names) > 1 else rows

    columns = {"prediction": by_target(answers)}
    if prediction.choices is not None:
        columns["probabilities"] = [dict(zip(classes or names, row, strict=True)) for row in outputs]
    if prediction.lower is not None and prediction.upper is not None:
        columns |= {"lower": by_target(prediction.lower.tolist()), "upper": by_target(prediction.upper.tolist())}
    for key, field in EXPLANATION_KEYS.items() if prediction.reasons else ():
        cells = [[getattr(each, field) for each in row] for row in prediction.reasons or ()]
        columns[key] = by_target(cells) if len(names) > 1 else [own for (own,) in cells]
    if kept:
        _check_distinct(kept, list(columns))
    table = {**kept, **columns}
    return [dict(zip(table, row, strict=True)) for row in zip(*table.values(), strict=True)]


def _as_text(cell: str) -> str:
    """A spreadsheet would run a cell that starts with one of these, unless an apostrophe comes first."""
    cell = cell.replace("\r\n", "\n").replace("\r", "\n")  # the writer would leave a lone return unquoted
    return f"'{cell}" if cell.lstrip().startswith(("=", "+", "-", "@")) and not is_number(cell) else cell


def _check_distinct(kept: Kept, added: list[str]) -> None:
    if clashing := kept.keys() & added:
        raise InvalidSetting(f"cannot keep the column {listed(clashing)}: the output has one of that name")

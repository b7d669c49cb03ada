"""Predictions as lines of CSV or JSON, beside any cells that are copied from the inputs."""

import csv
import io
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from operator import methodcaller
from typing import Any, Literal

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

AnswerFormat = Literal["json", "csv", "spreadsheet"]
EXPLANATION_KEYS = {"explained": "of", "baseline": "baseline", "contributions": "contributions", "words": "words"}


@dataclass(frozen=True)
class Kept:
    """What answers take over from their inputs."""

    cells: Mapping[str, Sequence[str]] = field(default_factory=dict)  # by column
    is_all: bool = False  # every column was asked for, so none was meant to clash with the answers' own
    separator: str = ","  # as the input has it, and `decimal`
    decimal: str = "."

    @classmethod
    def of(cls, sheet: Sheet, keep: Sequence[str], names: Sequence[str] = ()) -> "Kept":
        """`names` are the columns that `keep` meant in an earlier part."""
        is_all, parser = EVERY_COLUMN in keep and EVERY_COLUMN not in sheet.columns, sheet.parser
        names = names or list(sheet.columns if is_all else map(sheet.find, keep))
        cells = {name: sheet.columns[sheet.find(name)].texts() for name in names}
        if not parser.separator:
            return cls(cells, is_all)
        decimal = parser.shown_decimal or ("." if parser.usually_point else ",")
        usual = ";" if decimal == "," else ","
        return cls(cells, is_all, parser.separator if parser.separator in ",;\t|" else usual, decimal)

    def take(self, rows: slice) -> "Kept":
        return replace(self, cells={name: cells[rows] for name, cells in self.cells.items()})

    def beside(self, added: Collection[str]) -> Mapping[str, Sequence[str]]:
        """The cells, under names that differ from the answers' own: `prediction` becomes `prediction_input`."""
        if not (clashing := self.cells.keys() & added):
            return self.cells
        if not self.is_all:
            raise InvalidSetting(f"cannot keep the column {listed(clashing)}: the output has one of that name")
        taken, renamed = {*self.cells, *added}, {}
        for name, cells in self.cells.items():
            free = name
            while name in clashing and free in taken:
                free += "_input"
            taken.add(free)
            renamed[free] = cells
        return renamed


def parts_to_answer(
    sources: Iterable[Any], matcher: Matcher, reporter: Reporter, explain: bool
) -> Iterator[tuple[Inputs, Kept]]:
    """Inputs with their kept cells, so few at a time that even their answers as text take little memory."""
    keep, first = matcher.keep, None
    for source in sources:
        for sheet in matcher.sheets(source, reporter):
            inputs = matcher.inputs(sheet)
            if isinstance(inputs, np.ndarray):
                check_finite(inputs)  # here, where a row's number is still its number in the sheet
            kept = Kept({"file": sheet.files})
            if not sheet.files:  # a position means the first file's column, and the output has that file's form
                kept = Kept.of(sheet, keep, list(first.cells) if first else ())
                first = first or kept.take(slice(0))
                kept = replace(first, cells=kept.cells)
            for rows in answer_blocks(len(sheet), matcher.schema, explain):
                yield take_rows(inputs, rows), kept.take(rows)
        matcher = Matcher(matcher.schema, matcher.reading, matcher.target, list(first.cells) if first else ())


def answer_blocks(rows: int, schema: Schema, explain: bool) -> list[slice]:
    width = schema.outputs + sum(map(len, schema.classes)) // CHARACTERS_PER_VALUE
    return list(blocks(rows, ANSWER_VALUES // EXPLAINED_ROWS if explain else width, ANSWER_VALUES)) or [slice(0)]


def answer_text(prediction: Prediction, kept: Kept, form: AnswerFormat, is_first: bool) -> bytes:
    """The next part of a CSV file, or of what stands between a JSON list's brackets."""
    if form != "json":
        return csv_text(prediction, kept, is_first, for_spreadsheet=form == "spreadsheet").encode()
    objects = msgspec.json.encode(json_rows(prediction, kept))[1:-1]
    return objects if is_first or not objects else b"," + objects


def csv_text(
    prediction: Prediction,
    kept: Kept,
    with_header: bool,
    escape: Callable[[str], str] = str,
    for_spreadsheet: bool = False,
) -> str:
    """For a spreadsheet it has the input's separator and decimal mark, and the byte order mark that Excel needs."""

    def safe(cell: str) -> str:
        return _as_text(escape(cell))

    columns = prediction.columns()
    table = {name: map(safe, cells) for name, cells in kept.beside(columns).items()}
    for name, column in columns.items():
        if prediction.class_names and name in ("prediction", "explained"):
            table[name] = map(safe, prediction.label_texts if name == "prediction" else column.tolist())
            continue
        table[name] = map("{:.7g}".format if column.dtype == np.float32 else repr, column.tolist())
        if for_spreadsheet:
            table[name] = map(methodcaller("replace", ".", kept.decimal), table[name])
    buffer = io.StringIO()
    writer = csv.writer(buffer, delimiter=kept.separator if for_spreadsheet else ",", lineterminator="\n")
    if with_header:
        buffer.write("\N{ZERO WIDTH NO-BREAK SPACE}" if for_spreadsheet else "")
        writer.writerow(map(safe, table))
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
    for key, attribute in EXPLANATION_KEYS.items() if prediction.row_explanations else ():
        cells = [[getattr(each, attribute) for each in row] for row in prediction.row_explanations or ()]
        columns[key] = by_target(cells) if len(names) > 1 else [own for (own,) in cells]
    table = {**kept.beside(columns), **columns}
    return [dict(zip(table, row, strict=True)) for row in zip(*table.values(), strict=True)]


def _as_text(cell: str) -> str:
    """A spreadsheet would run a cell that starts with one of these, unless an apostrophe comes first."""
    cell = cell.replace("\r\n", "\n").replace("\r", "\n")  # the writer would leave a lone return unquoted
    return f"'{cell}" if cell.lstrip().startswith(("=", "+", "-", "@")) and not is_number(cell) else cell

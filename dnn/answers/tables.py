"""Answers as CSV, Parquet or a workbook. Users' text stays text in each."""

import re
from collections.abc import Callable, Sequence
from datetime import datetime, timedelta
from typing import IO, Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dnn._system.arrays import Array
from dnn.answers.kept import Kept
from dnn.data.arrow import Arrow, buffers, from_numpy, strings, to_mask
from dnn.data.numbers import is_number
from dnn.data.table import BOOLEAN, DATE, TEXT, Column
from dnn.errors import InvalidInput, LimitExceeded, quoted
from dnn.prediction import Prediction

FORMULA_STARTS = ("=", "+", "-", "@")
# Text that can be written as it is: a plain number, or printable ASCII that starts with a letter or a digit.
PLAIN_CELL = r"^(-?[0-9.]+|[0-9A-Za-z][ !#-+\--:<-{}~]*)$"
ROW_GROUP_BYTES = 2**24
SHEET_ROWS, SHEET_COLUMNS = 2**20, 2**14
NOT_IN_XML = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")
EPOCH = datetime(1970, 1, 1)


class CsvWriter:
    """Like the input, it has that file's separator and decimal mark, and the byte order mark that Excel needs."""

    def __init__(self, file: IO[bytes], like: Kept | None, escape: Callable[[str], str]) -> None:
        self.file, self.escape = file, escape
        self.separator, self.decimal = (like.separator, like.decimal) if like else (",", ".")
        self.start: str | None = "\N{ZERO WIDTH NO-BREAK SPACE}" if like else ""

    def write(self, prediction: Prediction, kept: Kept) -> None:
        answers = _answer_columns(prediction)
        table = {**kept.beside(answers), **answers}
        if self.start is not None:
            header = self.start + self.separator.join(map(self._cell, table)) + "\n"
            self.file.write(header.encode(errors="backslashreplace"))
            self.start = None
        if len(prediction):
            cells = [self._texts(each) if isinstance(each, Column) else self._numbers(each) for each in table.values()]
            separator, end, nothing = strings([self.separator, "\n", ""])
            lines = pc.binary_join_element_wise(pc.binary_join_element_wise(*cells, separator), nothing, end)
            self.file.write(buffers(lines)[0].tobytes())

    def close(self) -> None:
        """Nothing follows the rows."""

    def _numbers(self, values: Array) -> Arrow:
        texts = from_numpy(values).cast(pa.large_string())
        return texts if self.decimal == "." else pc.replace_substring(texts, ".", self.decimal)

    def _texts(self, column: Column) -> Arrow:
        column = column.as_text()
        levels = ["", *column.levels]
        is_plain = to_mask(pc.match_substring_regex(strings(levels), PLAIN_CELL))
        for code in np.flatnonzero(~is_plain).tolist():
            levels[code] = self._cell(levels[code])
        return strings(levels).take(from_numpy(column.values + 1))

    def _cell(self, text: str) -> str:
        text = self.escape(text).replace("\r\n", "\n").replace("\r", "\n")
        if text.lstrip().startswith(FORMULA_STARTS) and not is_number(text):
            text = f"'{text}"  # or a spreadsheet would run it
        if self.separator in text or '"' in text or "\n" in text:
            text = '"' + text.replace('"', '""') + '"'
        return text


class ParquetWriter:
    """Labels keep their type. So do the columns of a Parquet file; those of other files may change it midway."""

    def __init__(self, file: IO[bytes]) -> None:
        self.file = file
        self.writer: Any = None
        self.pending: list[Any] = []
        self.pending_bytes = 0

    def write(self, prediction: Prediction, kept: Kept) -> None:
        from pyarrow import parquet

        answers = _answer_columns(prediction, keeps_label_type=True)
        copied = kept.beside(answers)
        if kept.file_format != "parquet":
            copied = {name: column.as_text() for name, column in copied.items()}
        part = pa.table({name: _to_arrow(column) for name, column in {**copied, **answers}.items()})
        self.writer = self.writer or parquet.ParquetWriter(self.file, part.schema)
        self.pending.append(self._conformed(part))
        self.pending_bytes += part.nbytes
        if self.pending_bytes > ROW_GROUP_BYTES:
            self._flush()

    def close(self) -> None:
        self._flush()
        self.writer.close()

    def _conformed(self, part: Any) -> Any:
        try:
            return part.cast(self.writer.schema)
        except pa.ArrowException as error:
            raise InvalidInput(f"a kept column changes its type within the inputs: {quoted(error, 200)}") from None

    def _flush(self) -> None:
        if self.pending:
            self.writer.write_table(pa.concat_tables(self.pending))
        self.pending, self.pending_bytes = [], 0


class WorkbookWriter:
    def __init__(self, file: IO[bytes]) -> None:
        import openpyxl

        self.file, self.book, self.rows = file, openpyxl.Workbook(write_only=True), 0
        self.page = self.book.create_sheet("predictions")
        self.new_cell = openpyxl.cell.WriteOnlyCell

    def write(self, prediction: Prediction, kept: Kept) -> None:
        answers = _answer_columns(prediction, keeps_label_type=True)
        table = {**kept.beside(answers), **answers}
        rows: list[Sequence[Any]] = [] if self.rows else [list(map(self._text, table))]
        rows += zip(*map(self._cells, table.values()), strict=True)
        self.rows += len(rows)
        if self.rows > SHEET_ROWS or len(table) > SHEET_COLUMNS:
            raise LimitExceeded(
                f"a sheet holds {SHEET_ROWS:,} rows of {SHEET_COLUMNS:,} columns: write CSV or Parquet in its place"
            )
        for row in rows:
            self.page.append(row)

    def close(self) -> None:
        self.book.save(self.file)

    def _cells(self, column: Column | Array) -> list[Any]:
        if not isinstance(column, Column):
            return column.astype(str).astype(float).tolist() if column.dtype == np.float32 else list(column.tolist())
        if column.type is TEXT or (column.values.dtype.kind in "iu" and np.abs(column.values).max(initial=0) >= 1e15):
            return list(map(self._text, column.texts()))  # a spreadsheet keeps 15 digits of a number
        conversions: dict[Any, Callable[[Any], Any]] = {BOOLEAN: bool, DATE: _moment}
        convert = conversions.get(column.type, lambda value: value)
        return [None if value != value else convert(value) for value in column.values.tolist()]

    def _text(self, text: str) -> Any:
        cell = self.new_cell(self.page, NOT_IN_XML.sub("\N{REPLACEMENT CHARACTER}", text))
        cell.data_type = "s"  # and never a formula
        return cell if text else None


def _moment(seconds: float) -> Any:
    moment = EPOCH + timedelta(seconds=seconds)
    return moment if seconds % 86400 else moment.date()


def _answer_columns(prediction: Prediction, keeps_label_type: bool = False) -> dict[str, Column | Array]:
    columns: dict[str, Column | Array] = dict(plain := prediction.columns())
    if prediction.class_names and prediction.choices is not None:
        if prediction.label_type == "text" or not keeps_label_type:
            columns["prediction"] = Column(TEXT, prediction.choices, prediction.class_names)
        if "explained" in plain:
            columns["explained"] = Column(TEXT, np.arange(len(prediction)), plain["explained"].tolist())
    return columns


def _to_arrow(column: Column | Array) -> Arrow:
    if not isinstance(column, Column):
        return from_numpy(column)
    values, is_missing = column.values, column.is_missing()
    if column.type is TEXT:
        return strings(column.levels).take(from_numpy(values, is_missing)).cast(pa.string())
    if column.type is DATE:
        return from_numpy(np.nan_to_num(values * 1e6).round().astype(np.int64), is_missing).cast(pa.timestamp("us"))
    return from_numpy(values == 1 if column.type is BOOLEAN else values, is_missing)

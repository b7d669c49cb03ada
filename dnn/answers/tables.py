"""Answers as CSV or Parquet. Users' text stays text in each."""

from collections.abc import Callable
from typing import IO, Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dnn._system.arrays import Array
from dnn.answers.kept import Kept
from dnn.data.arrow import Arrow, buffers, from_numpy, strings, to_mask
from dnn.data.numbers import is_number
from dnn.data.table import BOOLEAN, DATE, TEXT, Column
from dnn.errors import InvalidInput, quoted
from dnn.prediction import Prediction

FORMULA_STARTS = ("=", "+", "-", "@")
# Text that can be written as it is: a plain number, or printable ASCII that starts with a letter or a digit.
PLAIN_CELL = r"^(-?[0-9.]+|[0-9A-Za-z][ !#-+\--:<-{}~]*)$"
ROW_GROUP_BYTES = 2**24


class CsvWriter:
    """Like the input, it has that file's separator and decimal mark, and the byte order mark that Excel needs."""

    def __init__(self, file: IO[bytes], like: Kept | None, escape: Callable[[str], str]) -> None:
        self.file, self.escape = file, escape
        self.separator, self.decimal = (like.separator, like.decimal) if like else (",", ".")
        self.start: str | None = "\N{ZERO WIDTH NO-BREAK SPACE}" if like else ""

    def write(self, prediction: Prediction, kept: Kept) -> None:
        answers = answer_columns(prediction)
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

        answers = answer_columns(prediction, keeps_label_type=True)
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


def answer_columns(prediction: Prediction, keeps_label_type: bool = False) -> dict[str, Column | Array]:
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

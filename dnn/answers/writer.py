"""Writes answers a part at a time, in any of their formats."""

from collections.abc import Callable
from contextlib import suppress
from typing import IO, Literal, Protocol, Self

import msgspec

from dnn.answers.kept import Kept
from dnn.answers.objects import json_rows
from dnn.prediction import Prediction

# "json" is what stands between a list's brackets. "input" is the form of the file that was read.
AnswerFormat = Literal["json", "csv", "parquet", "xlsx", "input"]
BINARY_FORMATS: tuple[AnswerFormat, ...] = ("parquet", "xlsx")


class _Writer(Protocol):
    def write(self, prediction: Prediction, kept: Kept) -> None: ...

    def close(self) -> None: ...


class _JsonWriter:
    def __init__(self, file: IO[bytes]) -> None:
        self.file, self.separator = file, b""

    def write(self, prediction: Prediction, kept: Kept) -> None:
        if objects := msgspec.json.encode(json_rows(prediction, kept))[1:-1]:
            self.file.write(self.separator + objects)
            self.separator = b","

    def close(self) -> None:
        """The caller adds the brackets."""


class AnswerWriter:
    """`escape` is applied to every text in CSV. From the first part on, `form` is what "input" stood for."""

    def __init__(self, file: IO[bytes], form: AnswerFormat, escape: Callable[[str], str] = str) -> None:
        self.file, self.form, self.escape = file, form, escape
        self._writer: _Writer | None = _JsonWriter(file) if form == "json" else None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, failure: type[BaseException] | None, *_: object) -> None:
        if not failure:
            self.close()
        elif self.form == "parquet":  # Arrow's writer would close itself later, on a closed file
            with suppress(Exception):
                self.close()

    def write(self, prediction: Prediction, kept: Kept) -> None:
        self._writer = self._writer or self._open(kept)
        self._writer.write(prediction, kept)

    def close(self) -> None:
        """Completes the content, and leaves the file open."""
        if self._writer:
            self._writer.close()

    def _open(self, kept: Kept) -> _Writer:
        from dnn.answers import tables, workbook  # and with them pyarrow

        like = kept if self.form == "input" else None
        self.form = format_for(self.form, kept)
        if self.form == "parquet":
            return tables.ParquetWriter(self.file)
        if self.form == "xlsx":
            return workbook.WorkbookWriter(self.file)
        return tables.CsvWriter(self.file, like, self.escape)


def format_for(form: AnswerFormat, kept: Kept) -> AnswerFormat:
    """What `form` means for this input."""
    if form != "input":
        return form
    return next((each for each in BINARY_FORMATS if each == kept.file_format), "csv")

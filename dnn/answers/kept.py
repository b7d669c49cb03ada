"""What answers take over from their inputs: some columns, and the form of the file."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, cast

import numpy as np

from dnn.data.dataset import check_finite
from dnn.data.reporting import Reporter
from dnn.data.sheet import EVERY_COLUMN, Sheet
from dnn.data.table import TEXT, Column, Inputs, Table, take_part
from dnn.errors import InvalidSetting, listed
from dnn.matching import Matcher, part_rows


@dataclass(frozen=True)
class Kept:
    columns: Table = field(default_factory=dict)
    is_all: bool = False  # every column was asked for, so none was meant to clash with the answers' own
    file_format: str = ""  # as in `Sheet`
    separator: str = ","  # as the input has it, and `decimal`
    decimal: str = "."

    @classmethod
    def of(cls, sheet: Sheet, keep: Sequence[str], names: Sequence[str] = ()) -> "Kept":
        """`names` are the columns that `keep` meant in an earlier part."""
        is_all, parser = EVERY_COLUMN in keep and EVERY_COLUMN not in sheet.columns, sheet.parser
        names = names or list(sheet.columns if is_all else map(sheet.find, keep))
        kept = cls({name: sheet.columns[sheet.find(name)] for name in names}, is_all, sheet.file_format)
        if not parser.separator:
            return kept
        decimal = parser.shown_decimal or ("." if parser.usually_point else ",")
        usual = ";" if decimal == "," else ","
        return replace(kept, separator=parser.separator if parser.separator in ",;\t|" else usual, decimal=decimal)

    @classmethod
    def of_files(cls, names: Sequence[str]) -> "Kept":
        return cls({"file": Column(TEXT, np.arange(len(names)), names)})

    def take(self, rows: slice) -> "Kept":
        return replace(self, columns=cast(Table, take_part(self.columns, rows)))

    def beside(self, added: Collection[str]) -> Table:
        """The columns, under names that differ from the answers' own: `prediction` becomes `prediction_input`."""
        if not (clashing := self.columns.keys() & added):
            return self.columns
        if not self.is_all:
            raise InvalidSetting(f"cannot keep the column {listed(clashing)}: the output has one of that name")
        taken, renamed = {*self.columns, *added}, {}
        for name, column in self.columns.items():
            free = name
            while name in clashing and free in taken:
                free += "_input"
            taken.add(free)
            renamed[free] = column
        return renamed


def parts_to_answer(
    sources: Iterable[Any], matcher: Matcher, reporter: Reporter, explain: bool
) -> Iterator[tuple[Inputs, Kept]]:
    """Inputs with their kept columns, as `part_rows` cuts them."""
    keep, first = matcher.keep, None
    for source in sources:
        for sheet in matcher.sheets(source, reporter):
            inputs = matcher.inputs(sheet)
            if isinstance(inputs, np.ndarray):
                check_finite(inputs)  # here, where a row's number is still its number in the sheet
            kept = Kept.of_files(sheet.files)
            if not sheet.files:  # a position means the first file's column, and the output has that file's form
                kept = Kept.of(sheet, keep, list(first.columns) if first else ())
                first = first or kept.take(slice(0))
                kept = replace(first, columns=kept.columns)
            for rows in part_rows(len(sheet), matcher.schema, explain):
                yield take_part(inputs, rows), kept.take(rows)
        matcher = Matcher(matcher.schema, matcher.reading, matcher.target, list(first.columns) if first else ())

"""A sheet's target columns: classes stay as they are written, and regression targets become numbers."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from dnn.data.dataset import check_same_rows, unlabelled_rows
from dnn.data.frames import to_targets
from dnn.data.numbers import number_text
from dnn.data.reporting import Reporter
from dnn.data.sheet import CATEGORY, Sheet
from dnn.data.table import NUMBER, TEXT, CellType, Column, Table, take_table
from dnn.data.words import SPREADSHEET_ERRORS, unnamed_targets
from dnn.errors import InvalidInput, counted, listed, quoted

TargetNames = str | int | Sequence[str | int] | None


def target_names(target: TargetNames) -> list[str]:
    return [] if target is None else [str(target)] if isinstance(target, str | int) else list(map(str, target))


def attach_targets(sheet: Sheet, y: Any) -> tuple[Sheet, list[str]]:
    """The sheet with y's columns, and their names. Text in y is labels, even where it reads as numbers."""
    targets = to_targets(y)
    check_same_rows(len(sheet), targets)
    # A column of the sheet that has a target's name and values is that target. Any other stays an input.
    clashing = [name for name, own in targets.items() if name in sheet.columns and not _same(own, sheet.columns[name])]
    if clashing:
        if not all(name.isdecimal() for name in clashing) and list(targets) != unnamed_targets(len(targets)):
            raise InvalidInput(
                f"the inputs and the targets both have a column {quoted(clashing[0])}, with other values: "
                "drop it from the inputs, or rename the target"
            )
        names = unnamed_targets(len(targets))
        while any(name in sheet.columns for name in names):
            names = [f"{name}_" for name in names]
        targets = dict(zip(names, targets.values(), strict=True))
    labels = {name: CATEGORY for name, column in targets.items() if column.type is TEXT and len(targets) == 1}
    return replace(sheet, columns=sheet.columns | targets, declared={**sheet.declared, **labels}), list(targets)


def read_targets(sheet: Sheet, names: Sequence[str], cells: CellType, missing: Collection[str]) -> dict[str, Column]:
    if cells is TEXT:
        return {name: _as_labels(sheet, name, missing) for name in names}
    return {name: sheet.typed(name, cells, missing) for name in names}


def drop_unlabelled(sheet: Sheet, targets: Table) -> tuple[Sheet, Table]:
    is_missing = unlabelled_rows(targets)
    if not is_missing.any():
        return sheet, targets
    return sheet.take(~is_missing), take_table(targets, ~is_missing)


def report_unlabelled(source: str, names: Collection[str], rows: int, kept: int, reporter: Reporter) -> None:
    if not kept:
        raise InvalidInput(f"no row of {source} has a value for {listed(names)}")
    if kept < rows:
        reporter.report(f"{source}: left out {counted(rows - kept, 'row')} with no {listed(names)}")


def _same(first: Column, second: Column) -> bool:
    if first.type is second.type is not TEXT:
        return np.array_equal(first.values, second.values, equal_nan=True)
    return first.texts() == second.texts()


def _as_labels(sheet: Sheet, name: str, missing: Collection[str]) -> Column:
    """In a text file, labels that are all plain integers are integers."""
    column = sheet.columns[name].without(missing)
    if column.type is TEXT:
        column = column.without([level for level in column.levels if level.lower() in SPREADSHEET_ERRORS])
    if sheet.unit == "line" and column.type is TEXT and all(map(_is_plain_integer, column.used_levels().values())):
        return sheet.typed(name, NUMBER, missing)
    return column


def _is_plain_integer(label: str) -> bool:
    return label.removeprefix("-").isdecimal() and len(label) < 16 and number_text(float(label)) == label

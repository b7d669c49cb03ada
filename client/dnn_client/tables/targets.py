"""A sheet's target columns: classes stay as they are written, and quantities become numbers."""

from collections.abc import Collection, Sequence

import numpy as np

from dnn.errors import InvalidInput, counted, listed, quoted
from dnn.schema.targets import CLASSIFICATION, MOST_WHOLE_CLASSES, MULTILABEL, infer_task
from dnn.table import BOOLEAN, CATEGORY, GAP_WORDS, NUMBER, Column, fold, number_text
from dnn_client.reporting import Reporter
from dnn_client.tables.guessing import guess_kind, level_counts
from dnn_client.tables.sheet import Sheet, used_levels


def guess_task(sheet: Sheet, names: Sequence[str], missing: Collection[str]) -> str:
    columns = {}
    for name in names:
        column = sheet.columns[name].without(missing)
        if column.kind == CATEGORY and name not in sheet.declared and level_counts(column):
            kind, _ = guess_kind("", column)
            if kind != CATEGORY and not (kind == NUMBER and _are_labels(column)):
                column = sheet.typed(name, kind, missing, ", or --task classification")
        columns[name] = column.take(~column.gaps())
    return CLASSIFICATION if set(names) <= set(sheet.declared) and len(names) == 1 else infer_task(columns)


def read_targets(sheet: Sheet, names: Sequence[str], task: str, missing: Collection[str]) -> dict[str, Column]:
    if task != CLASSIFICATION:
        return {name: sheet.typed(name, BOOLEAN if task == MULTILABEL else NUMBER, missing) for name in names}
    return {name: _as_labels(sheet, name, missing) for name in names}


def with_targets(sheet: Sheet, targets: dict[str, Column]) -> tuple[Sheet, dict[str, Column], int]:
    """Without the rows that lack a target, and how many those were."""
    gaps = np.any([column.gaps() for column in targets.values()], axis=0)
    if not gaps.any():
        return sheet, targets, 0
    return sheet.take(~gaps), {name: column.take(~gaps) for name, column in targets.items()}, int(gaps.sum())


def report_left_out(source: str, names: Collection[str], left_out: int, kept: int, reporter: Reporter) -> None:
    if not kept:
        raise InvalidInput(f"no row of {source} has a value for {listed(names)}")
    if left_out:
        reporter.notice(f"{source}: left out {counted(left_out, 'row')} with no {listed(names)}")


def report_odd_labels(targets: dict[str, Column], reporter: Reporter) -> None:
    for name, column in targets.items():
        if column.kind != CATEGORY:
            continue
        spellings: dict[str, str] = {}
        for code in used_levels(column):
            label = column.levels[code]
            if label.lower() in GAP_WORDS:
                rows = counted(int((column.values == code).sum()), "row")
                reporter.notice(
                    f"{quoted(label)} in {quoted(name)} ({rows}) is taken as a class: give --missing {quoted(label)} "
                    "to leave those rows out"
                )
            if spellings.setdefault(fold(label), label) != label:
                reporter.notice(f"{listed([spellings[fold(label)], label])} in {quoted(name)} are taken as two classes")


def _are_labels(column: Column) -> bool:
    """A few values that are digits or words, such as 1, 2 and "other"."""
    levels = level_counts(column)
    return (
        len(levels) <= MOST_WHOLE_CLASSES
        and not any(mark in level for level in levels for mark in ".,%")
        and not any(level.isdecimal() and len(level) > 2 for level in levels)
        and any(level.isalpha() and count > 1 for level, count in levels.items())
    )


def _as_labels(sheet: Sheet, name: str, missing: Collection[str]) -> Column:
    """In a text file, labels that are all plain integers are integers."""
    column = sheet.columns[name].without(missing)
    if sheet.unit == "line" and column.kind == CATEGORY:
        labels = [column.levels[code] for code in used_levels(column)]
        if all(
            label.lstrip("-").isdecimal() and len(label) < 16 and number_text(float(label)) == label for label in labels
        ):
            return sheet.typed(name, NUMBER, missing)
    return column

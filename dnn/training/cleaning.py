"""Mending training targets: one class in several spellings, and rows that are no examples."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection
from decimal import Decimal
from functools import partial

import numpy as np

from dnn._system.arrays import Array
from dnn.data.outliers import regression_outliers, scale_outliers
from dnn.data.parts import Parts
from dnn.data.reading import Reading
from dnn.data.reporting import Reporter
from dnn.data.sheet import CATEGORY, Sheet
from dnn.data.table import NUMBER, TEXT, Column, Table
from dnn.data.weights import check_some
from dnn.data.words import MISSING_WORDS, TRUTH_WORDS, fold
from dnn.errors import counted, listed, quoted
from dnn.options import option
from dnn.schema import CLASSIFICATION, REGRESSION

WHOLE = re.compile(r"-?(0|[1-9][0-9]*)")
NUMERAL = re.compile(r"[-+]?(0|[1-9][0-9]*)([.,][0-9]+)?(e[-+]?[0-9]{1,2})?", re.IGNORECASE)
THOUSANDS_OR_VERSION = re.compile(r"[1-9][0-9]{0,2}[.,]000|[1-9][0-9]*\.[1-9]0")
GENOTYPE = re.compile(r"((\w)\2)+", re.IGNORECASE)
TOTAL = re.compile(r"((grand )?totals?|sum|summe|gesamt):?")


def merged_spellings(name: str, column: Column, reporter: Reporter) -> dict[str, str]:
    """The class of each label that has several spellings.

    1 and 1.0 are one class, and so are Yes and yes. 007 and 7 are two, and so are AA and Aa.
    """
    if column.type is not TEXT:
        return {}
    counts, labels = np.bincount(column.values + 1), column.used_levels()
    meanings = _meanings(labels.values())
    alike = defaultdict(list)
    for code in sorted(labels, key=lambda code: -counts[code + 1]):
        alike[meanings[labels[code]]].append(labels[code])
    merged: dict[str, str] = {}
    for meaning, spellings in alike.items():
        if len(spellings) > 1:
            merged |= dict.fromkeys(spellings, kept := meaning if WHOLE.fullmatch(meaning) else spellings[0])
            reporter.report(
                f"{listed(spellings)} in {quoted(name)} are taken as one class, {quoted(kept)}: "
                f"{option('reading.kinds', {name: 'category'})} keeps them apart"
            )
    return merged


def missing_like_labels(targets: Table) -> Counter[tuple[str, str]]:
    """The rows of each such label, by its target and itself."""
    found = Counter[tuple[str, str]]()
    for name, column in targets.items():
        for code, label in column.used_levels().items() if column.type is TEXT else ():
            if label.lower() in MISSING_WORDS:
                found[name, label] = int((column.values == code).sum())
    return found


def report_missing_like_labels(found: Counter[tuple[str, str]], reporter: Reporter) -> None:
    for (name, label), rows in found.items():
        reporter.report(
            f"{quoted(label)} in {quoted(name)} ({counted(rows, 'row')}) is taken as a class: "
            f"give {option('reading.missing', [label])} to leave those rows out"
        )


def _meanings(labels: Collection[str]) -> dict[str, str]:
    """For each label, a text that its other spellings share."""
    numbers = {label: _plain(label) for label in labels if NUMERAL.fullmatch(label)}
    # 1.000 beside 1 may be a thousand, and 3.10 beside 3.1 a version, unless other numbers come in two ways too.
    if len(numbers) - len(set(numbers.values())) < 2:
        numbers = {label: plain for label, plain in numbers.items() if not THOUSANDS_OR_VERSION.fullmatch(label)}
    if numbers and all(label.lower() in ("true", "false") or numbers.get(label) in ("0", "1") for label in labels):
        return {label: numbers.get(label, "1" if label.lower() == "true" else "0") for label in labels}
    if all(label.lower() in TRUTH_WORDS for label in labels):
        return {label: label.lower() for label in labels}
    are_symbols = all(len(label) <= 2 for label in labels)
    return {label: numbers.get(label, label if _case_matters(label, are_symbols) else fold(label)) for label in labels}


def _plain(numeral: str) -> str:
    digits = f"{Decimal(numeral.replace(',', '.')):f}"
    return digits.rstrip("0").rstrip(".") if "." in digits else digits


def _case_matters(label: str, among_symbols: bool) -> bool:
    """As in a genotype (AaBb), a unit (mW) or an element (Co)."""
    letters = "".join(filter(str.isalpha, label))
    if len(letters) < 2 or GENOTYPE.fullmatch(letters):
        return True
    is_one_case = label in (label.lower(), label.upper())
    return not is_one_case and (among_symbols or (len(letters) < 4 and label != label.title()))


def without_total(parts: Parts, reporter: Reporter) -> Parts:
    """A last row that has "Total" where no other row does sums up the table, and is no example."""
    sheet = parts.sample
    for name, column in sheet.columns.items():
        if column.type is not TEXT or sheet.tensor is not None or (code := column.values[-1]) < 0:
            continue
        has_word = partial(_has_text, name, word := column.levels[code])
        if TOTAL.fullmatch(fold(word)) and sum(has_word(part).sum() for part in parts) == 1:
            reporter.report(f"{sheet.source}: left out {sheet.unit} {sheet.lines[-1]}, which is the {quoted(word)}")
            return parts.where(lambda part: ~has_word(part))  # noqa: B023
    return parts


def _has_text(name: str, text: str, part: Sheet) -> Array:
    column = part.columns[name]
    return np.isin(column.values, [column.levels.index(text)] if text in column.levels else [])


def without_weightless(parts: Parts, name: str, reading: Reading) -> Parts:
    parts = parts.where(lambda part: part.typed(name, NUMBER, reading.missing).values != 0)
    check_some(len(parts.sample) > 0)
    return parts


class OutlierFilter:
    """Finds the outlying values in a sample that has the extreme ones, and then leaves out the rows that have them.

    `classes` are those that the name has had, which stay.
    """

    def __init__(self, sample: Table, task: str, classes: Collection[str]) -> None:
        self.type_name = "number" if task == REGRESSION else CATEGORY
        self.outliers: dict[str, Array] = {}
        self._firsts: dict[str, str] = {}
        self._counts = Counter[str]()
        for name, column in sample.items():
            if task in (CLASSIFICATION, REGRESSION) and (values := _numbers_in(column)) is not None:
                found = values[regression_outliers(values) if task == REGRESSION else scale_outliers(values)]
                found = np.setdiff1d(found, [float(_plain(label)) for label in classes if NUMERAL.fullmatch(label)])
                self.outliers |= {name: found} if len(found) else {}

    def inliers(self, part: Sheet, targets: Table) -> Array:
        """Marks the rows to keep, and counts the others."""
        keep = np.ones(len(part), bool)
        for name, outliers in self.outliers.items():
            values = _numbers_in(targets[name])
            if values is not None and (is_outlier := np.isin(values, outliers)).any():
                self._firsts.setdefault(name, f"{part.place(is_outlier.argmax(), name)}: {values[is_outlier][0]:.10g}")
                self._counts[name] += int(is_outlier.sum())
                keep &= ~is_outlier
        return keep

    def report(self, reporter: Reporter) -> None:
        """What was counted since the last report."""
        for name, count in self._counts.items():
            rows = "this row is" if count == 1 else f"this row and {counted(count - 1, 'more row')} are"
            reporter.report(
                f"{self._firsts.pop(name)} is far from all the rest, so {rows} left out; "
                f"if it is real, give {option('reading.kinds', {name: self.type_name})}"
            )
        self._counts.clear()


def _numbers_in(column: Column) -> Array | None:
    """Classes such as 3.0 are held as they were written."""
    if column.type is TEXT and all(map(NUMERAL.fullmatch, column.used_levels().values())):
        numbers = [float(_plain(level)) if NUMERAL.fullmatch(level) else np.nan for level in column.levels]
        return np.asarray(np.array([*numbers, np.nan])[column.values])
    return column.values if column.type is NUMBER else None

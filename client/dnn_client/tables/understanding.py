"""From a sheet to training data: the targets, each column's kind, and what is left out."""

import math
import re
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from dnn.dataset import Dataset
from dnn.errors import InvalidInput, InvalidSetting, counted, listed, quoted
from dnn.table import CATEGORY, DATE, KINDS, Column, Inputs, fold
from dnn_client.reading import Reading
from dnn_client.reporting import AS_ASKED, Reporter, Summary
from dnn_client.tables.guessing import guess_kind, reason_to_leave_out
from dnn_client.tables.sheet import Sheet
from dnn_client.tables.targets import guess_task, read_targets, report_left_out, report_odd_labels, with_targets

LABEL_NAMES = ("label", "class", "target", "digit", "y")
TOTAL = re.compile(r"((grand )?totals?|sum|summe|gesamt):?")


def understand(
    sheet: Sheet, target: Sequence[str], settings: Mapping[str, Any], reading: Reading, reporter: Reporter
) -> tuple[Dataset, dict[str, Any]]:
    """The dataset, and the settings with the task and any image size filled in."""
    sheet = _without_total(sheet, reporter)
    image = settings.get("image") or _preset_image(sheet, settings)
    ignored = [sheet.find(name) for name in reading.ignore]
    names = list(dict.fromkeys(map(sheet.find, target))) or _default_targets(sheet, ignored, image)
    task = settings.get("task") or guess_task(sheet, names, reading.missing)
    sheet, targets, without = with_targets(sheet, read_targets(sheet, names, task, reading.missing))
    report_left_out(sheet.source, names, without, len(sheet), reporter)
    report_odd_labels(targets, reporter)

    others = [name for name in sheet.columns if name not in names and name not in ignored]
    summary = Summary(len(sheet), task, names, "", left_out=dict.fromkeys(ignored, AS_ASKED))
    inputs: Inputs
    if sheet.tensor is not None or image:
        inputs = sheet.matrix(others) if sheet.tensor is None else sheet.tensor
        shape = image or inputs.shape[1:]
        summary.inputs = f"{shape[0]}x{shape[1]} images" if len(shape) == 2 else counted(math.prod(shape), "feature")
    else:
        inputs = _choose_columns(sheet, others, reading, summary)
        summary.inputs = counted(len(inputs), "column")
    reporter.summary(summary)
    layout = [name for name in sheet.columns if sheet.tensor is None and not (image and name in ignored)]
    return Dataset(inputs, targets, layout, reading.missing), {**settings, "task": task, "image": image or None}


def _without_total(sheet: Sheet, reporter: Reporter) -> Sheet:
    """A last row that begins with "Total", where no other does, sums up the table and is no example."""
    first = next(iter(sheet.columns.values()), None)
    if first is None or first.kind != CATEGORY or sheet.tensor is not None or (code := first.values[-1]) < 0:
        return sheet
    if not TOTAL.fullmatch(fold(word := first.levels[code])) or (others := first.values != code).sum() < len(first) - 1:
        return sheet
    reporter.notice(f"{sheet.source}: left out {sheet.unit} {sheet.lines[-1]}, which is the {quoted(word)}")
    return sheet.take(others)


def _preset_image(sheet: Sheet, settings: Mapping[str, Any]) -> tuple[int, ...]:
    """Under a preset for digits, a label and a square number of pixels need no --image."""
    pixels = len(sheet.columns) - 1 if sheet.tensor is None else sheet.tensor.shape[-1] * (sheet.tensor.ndim == 2)
    side = math.isqrt(max(0, pixels))
    fits = settings.get("preset") == "digits" or (settings.get("preset") == "classic" and side == 28)
    return (side, side) if fits and side > 1 and side * side == pixels else ()


def _default_targets(sheet: Sheet, ignored: list[str], image: tuple[int, ...]) -> list[str]:
    names = [name for name in sheet.columns if name not in ignored]
    if sheet.tensor is not None:
        if not names:
            raise InvalidInput(f"{sheet.source} has inputs but no targets")
        return names
    if image and len(names) == math.prod(image) + 1:
        return [next((name for name in names if fold(name) in LABEL_NAMES), names[0])]
    if image:
        raise InvalidInput(
            f"a {image[0]}x{image[1]} image and its label take {math.prod(image) + 1:,} columns, and "
            f"{sheet.source} has {len(names):,}: check --image, or name the --target"
        )
    choices = f"one of {listed(names, 20)}" if sheet.named else f"a position from 1 to {len(sheet.columns)}"
    raise InvalidInput(f"say which column to predict with --target: {choices}")


def _choose_columns(sheet: Sheet, names: list[str], reading: Reading, summary: Summary) -> dict[str, Column]:
    asked = dict.fromkeys(sheet.declared, CATEGORY) | {sheet.find(name): kind for name, kind in reading.kinds.items()}
    if unknown := set(asked.values()) - set(KINDS):
        raise InvalidSetting(f"a column's kind is one of {listed(KINDS)}, got {listed(unknown)}")
    columns = {}
    for name in names:
        kind, remark = (
            (asked[name], "") if name in asked else guess_kind(name, sheet.columns[name].without(reading.missing))
        )
        column = sheet.typed(name, kind, reading.missing, f", or --category {quoted(name)}")
        if name not in asked and (reason := reason_to_leave_out(name, column)) and (len(names) > 1 or kind == CATEGORY):
            summary.left_out[name] = reason
            continue
        if kind == CATEGORY:  # the text of rows that were left out is not uploaded
            column = Column.of_texts(column.texts())
        columns[name] = column
        gaps = int(column.gaps().sum())
        notes = [counted(len(column.levels), "value") * (kind == CATEGORY), f"{gaps:,} missing" * bool(gaps), remark]
        if kind == DATE and gaps < len(column):  # which shows how they were read
            notes.insert(0, " to ".join(Column(DATE, np.nanquantile(column.values, [0, 1])).texts()))
        summary.kinds[name] = ", ".join([kind, *filter(None, notes)])
    if not columns:
        reasons = "".join(f"; {quoted(name)}: {why}" for name, why in list(summary.left_out.items())[:5])
        raise InvalidInput(
            f"{sheet.source} has no column to learn from{reasons}. --number or --category keeps a column"
        )
    return columns

"""Predictions as CSV or JSON lines."""

import csv
import io
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from dnn.data.numbers import is_number
from dnn.errors import InvalidSetting, listed
from dnn.prediction import Prediction
from dnn_client.cli.output import printable, to_json

Kept = Mapping[str, Sequence[str]]
EXPLANATION_KEYS = {"explained": "of", "baseline": "baseline", "contributions": "contributions", "words": "words"}


def csv_text(prediction: Prediction, kept: Kept, with_header: bool, for_terminal: bool) -> str:
    def safe(cell: str) -> str:
        return _as_text(printable(cell) if for_terminal else cell)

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


def json_text(prediction: Prediction, kept: Kept) -> str:
    """An object for each row, with every label and cell exactly as it is."""
    outputs, names = prediction.outputs.tolist(), prediction.targets
    answers = prediction.values if prediction.labels is None else prediction.labels
    assert answers is not None

    def by_target(rows: list[Any]) -> list[Any]:
        return [dict(zip(names, row, strict=True)) for row in rows] if len(names) > 1 else rows

    columns = {"prediction": by_target(answers.tolist())}
    if prediction.labels is not None:
        keys = prediction.class_names or names
        columns["probabilities"] = [dict(zip(keys, row, strict=True)) for row in outputs]
    if prediction.lower is not None and prediction.upper is not None:
        columns |= {"lower": by_target(prediction.lower.tolist()), "upper": by_target(prediction.upper.tolist())}
    for key, field in EXPLANATION_KEYS.items() if prediction.reasons else ():
        cells = [[getattr(each, field) for each in row] for row in prediction.reasons or ()]
        columns[key] = by_target(cells) if len(names) > 1 else [own for (own,) in cells]
    _check_distinct(kept, list(columns))
    rows = zip(*kept.values(), *columns.values(), strict=True)
    return "".join(to_json(dict(zip([*kept, *columns], row, strict=True))) + "\n" for row in rows)


def _as_text(cell: str) -> str:
    """A spreadsheet would run a cell that starts with one of these, unless an apostrophe comes first."""
    cell = cell.replace("\r\n", "\n").replace("\r", "\n")  # the writer would leave a lone return unquoted
    return f"'{cell}" if cell.lstrip().startswith(("=", "+", "-", "@")) and not is_number(cell) else cell


def _check_distinct(kept: Kept, added: list[str]) -> None:
    if clashing := kept.keys() & added:
        raise InvalidSetting(f"cannot keep the column {listed(clashing)}: the output has one of that name")

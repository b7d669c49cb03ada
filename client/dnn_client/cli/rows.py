"""Predictions as CSV or JSON lines."""

import csv
import io
from collections.abc import Mapping, Sequence

from dnn.data.numbers import is_number
from dnn.errors import InvalidSetting, listed
from dnn.prediction import Prediction
from dnn_client.cli.output import printable, to_json

Kept = Mapping[str, Sequence[str]]


def csv_text(prediction: Prediction, kept: Kept, with_header: bool, for_terminal: bool) -> str:
    words: dict[str, Sequence[str]] = {}
    numbers: dict[str, Sequence[str]] = {}
    outputs = prediction.outputs.T
    suffixes = [f"_{name}" for name in prediction.targets] if len(prediction.targets) > 1 else [""]
    if prediction.class_names:
        words["prediction"] = prediction.label_texts
        suffixes = [f"_{label}" for label in prediction.class_names]
    elif prediction.choices is not None:
        for suffix, ones in zip(suffixes, prediction.choices.T, strict=True):
            numbers[f"prediction{suffix}"] = ones.astype(str).tolist()
    for suffix, values in zip(suffixes, outputs, strict=True):
        if prediction.labels is None:
            numbers[f"prediction{suffix}"] = list(map(repr, values.tolist()))
        else:
            numbers[f"probability{suffix}"] = [f"{value:.7g}" for value in values.tolist()]
    _check_distinct(kept, [*words, *numbers])

    def safe(cell: str) -> str:
        return _as_text(printable(cell) if for_terminal else cell)

    texts = {**kept, **words}
    rows = zip(*(map(safe, cells) for cells in texts.values()), *numbers.values(), strict=True)
    buffer = io.StringIO()
    writer = csv.writer(buffer, lineterminator="\n")
    writer.writerows([map(safe, [*texts, *numbers])] * with_header)
    writer.writerows(rows)
    return buffer.getvalue()


def json_text(prediction: Prediction, kept: Kept) -> str:
    """An object for each row, with every label and cell exactly as it is."""
    outputs, names = prediction.outputs.tolist(), prediction.targets
    answers = prediction.values if prediction.labels is None else prediction.labels
    assert answers is not None
    columns = {
        "prediction": [dict(zip(names, row, strict=True)) for row in answers.tolist()]
        if len(names) > 1
        else answers.tolist()
    }
    if prediction.labels is not None:
        keys = prediction.class_names or names
        columns["probabilities"] = [dict(zip(keys, row, strict=True)) for row in outputs]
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

"""Answers as JSON."""

from typing import Any

from dnn.answers.kept import Kept
from dnn.prediction import LABEL_TYPES, Prediction

EXPLANATION_KEYS = {"explained": "of", "baseline": "baseline", "contributions": "contributions", "words": "words"}


def json_rows(prediction: Prediction, kept: Kept) -> list[dict[str, Any]]:
    """An object for each row, with every label and cell exactly as it is."""
    outputs, names = prediction.outputs.tolist(), prediction.targets
    if classes := prediction.class_names:
        answers = list(map(LABEL_TYPES[prediction.label_type], prediction.label_texts))
    else:
        chosen = prediction.outputs if prediction.choices is None else prediction.choices
        answers = (chosen if len(names) > 1 else chosen[:, 0]).tolist()

    def by_target(rows: list[Any]) -> list[Any]:
        return [dict(zip(names, row, strict=True)) for row in rows] if len(names) > 1 else rows

    columns = {"prediction": by_target(answers)}
    if prediction.choices is not None:
        columns["probabilities"] = [dict(zip(classes or names, row, strict=True)) for row in outputs]
    if prediction.lower is not None and prediction.upper is not None:
        columns |= {"lower": by_target(prediction.lower.tolist()), "upper": by_target(prediction.upper.tolist())}
    for key, attribute in EXPLANATION_KEYS.items() if prediction.row_explanations else ():
        cells = [[getattr(each, attribute) for each in row] for row in prediction.row_explanations or ()]
        columns[key] = by_target(cells) if len(names) > 1 else [own for (own,) in cells]
    table = {name: column.texts() for name, column in kept.beside(columns).items()} | columns
    return [dict(zip(table, row, strict=True)) for row in zip(*table.values(), strict=True)]

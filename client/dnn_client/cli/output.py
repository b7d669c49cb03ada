"""Results go to standard output, and everything else to standard error. Users' text stays text in both."""

import json
import sys
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, is_dataclass
from datetime import datetime
from typing import Any, TextIO

from dnn.errors import quoted

NAIVE = ("last_value", "seasonal_naive")
ORDER = ("loss", "accuracy", "rmse", "auc", "precision", "recall")


def printable(text: str) -> str:
    """With the characters that a terminal would act on written as escapes."""
    return text if text.isprintable() else "".join(c if c.isprintable() else repr(c)[1:-1] for c in text)


def tell(line: str = "") -> None:
    print(printable(line), file=sys.stderr, flush=True)


def show(line: str = "") -> None:
    print(printable(line), flush=True)


def to_json(value: Any) -> str:
    return json.dumps(value, default=_plain)


def show_result(as_json: bool, value: Any, line: str) -> None:
    show(to_json(value) if as_json else line)


def table_lines(rows: Iterable[Sequence[object]]) -> list[str]:
    cells = [[printable(str(cell)) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return ["  ".join(cell.ljust(width) for cell, width in zip(row, widths, strict=True)).rstrip() for row in cells]


def show_table(rows: Iterable[Sequence[object]], file: TextIO | None = None, indent: str = "") -> None:
    for line in table_lines(rows):
        print(indent + line, file=file or sys.stdout, flush=True)


def format_metric(name: str, value: float) -> str:
    if name.endswith(("auc", "average_precision", "r2")):
        return f"{value:.4f}"
    if name.endswith(("accuracy", "precision", "recall", "f1", "chosen")):
        return f"{value:.2%}"
    return f"{value:,.0f}" if name == "rows" or 1e4 <= abs(value) < 1e15 else f"{value:.4g}"


def label(name: str) -> str:
    return " ".join(
        word.upper() if word in ("rmse", "mae", "mase", "auc", "r2", "f1") else word for word in name.split("_")
    )


def backtest_rows(values: Mapping[str, float]) -> list[list[str]]:
    """A forecaster's metrics beside the naive forecasts', under a heading. Empty for another model."""
    names = [name for name in ("mae", "mase", "rmse") if f"{NAIVE[0]}_{name}" in values]
    rows = [
        [label(name), *(format_metric(name, values[f"{own}_{name}"]) for own in ("validation", *NAIVE))]
        for name in names
    ]
    return [["backtests", "model", *map(label, NAIVE)], *rows] if rows else []


def scores(values: Mapping[str, float], positive: str = "") -> list[tuple[str, str, str]]:
    """Each metric's name and value, and any value that a constant guess has for it."""
    rows = []
    for name in sorted(values, key=lambda name: next((n for n, end in enumerate(ORDER) if name.endswith(end)), 9)):
        if "standard_error" not in name and not name.startswith("baseline_"):
            guess = values.get(name.replace("validation_", "baseline_")) if name.startswith("validation_") else None
            title = label(name)
            if positive and name in ("validation_recall", "validation_precision"):
                title += f" of {quoted(positive)}"
            rows.append((title, format_metric(name, values[name]), "" if guess is None else format_metric(name, guess)))
    return rows


def format_metrics(values: Mapping[str, float], positive: str = "") -> str:
    return ", ".join(
        f"{name} {value}" + (f" (constant guess {guess})" if guess else "")
        for name, value, guess in scores(values, positive)
    )


def settings_text(settings: Mapping[str, Any]) -> str:
    texts = {name: ",".join(map(str, value)) if isinstance(value, tuple) else value for name, value in settings.items()}
    return " ".join(f"{name}={value}" for name, value in texts.items())


def ranges(numbers: list[int]) -> str:
    """1, 2, 3, 7 as "1-3, 7"."""
    present = set(numbers)
    starts, ends = ([number for number in numbers if number + step not in present] for step in (-1, 1))
    return ", ".join(str(start) if start == end else f"{start}-{end}" for start, end in zip(starts, ends, strict=True))


def when(moment: datetime) -> str:
    return f"{moment.astimezone():%Y-%m-%d %H:%M:%S}"


def _plain(value: Any) -> Any:
    if is_dataclass(value) and not isinstance(value, type):
        return asdict(value)
    return value.isoformat() if isinstance(value, datetime) else value.tolist()

"""A sweep's trials, as the server ranks them."""

import shlex
from collections.abc import Iterable, Mapping
from typing import Any

from dnn_client.cli.output import format_metric
from dnn_client.cli.spelling import as_words
from dnn_client.results import Trial

MOST_ROWS = 10


def leaderboard(trials: Iterable[Trial]) -> list[tuple[str, ...]]:
    """Of ranked trials: the first few, the defaults wherever they stand, and whatever is running."""
    trials = list(trials)
    finished = [trial for trial in trials if trial.state == "finished"]
    shown = [trial for rank, trial in enumerate(finished) if rank < MOST_ROWS or not trial.settings]
    shown += [trial for trial in trials if trial.state == "running"][:MOST_ROWS]
    has_scores = any(trial.score is not None for trial in finished)
    return [
        ("trial", *(["metric"] if has_scores else []), "validation loss", "error", "settings"),
        *((str(t.number), *([_score(t)] if has_scores else []), *_results(t), _settings(t)) for t in shown),
    ]


def _score(trial: Trial) -> str:
    return "" if trial.score is None else f"{trial.score:.4f} +-{trial.score_standard_error:.2g}"


def trial_line(trial: Trial) -> str:
    loss, error = _results(trial)
    result = f"validation loss {loss}, error {error}" if error else f"{trial.state}, {trial.message}"
    result = f"metric {_score(trial)}, {result}" if _score(trial) else result
    return f"trial {trial.number}: {result} ({_settings(trial)})"


def as_flags(settings: Mapping[str, Any]) -> list[str]:
    return [word for name, value in settings.items() for word in as_words(name, value)]


def _results(trial: Trial) -> tuple[str, str]:
    if trial.error is None or trial.validation_loss is None:
        return trial.state, ""
    return (
        f"{format_metric('loss', trial.validation_loss)} +-{trial.validation_loss_standard_error:.2g}",
        format_metric("error", trial.error),
    )


def _settings(trial: Trial) -> str:
    return shlex.join(as_flags(trial.settings)) or "the defaults"

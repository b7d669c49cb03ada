"""What a sweep may vary: {setting: [choices]} or {setting: {"low": ..., "high": ..., "log": true}}."""

from collections.abc import Mapping
from typing import Any

from dnn.config import ADAPTIVE, TrainConfig, parse_settings
from dnn.errors import InvalidSetting, listed, quoted
from dnn.training.learners import LEARNERS

Space = dict[str, Any]

# These would change the validation rows or the schema, and scores would not compare.
FIXED = (
    "weight",
    "positive",
    "metric",
    "seed",
    "validation",
    "time",
    "group",
    "backtest",
    "loss",
    "quantile",
    "horizon",
    "series",
    "members",
    "folds",
    "task",
    "image",
    "prepare",
    "encoder",
    "preset",
    "threads",
)
MOST_CHOICES = 100
FEW_ROWS = 10_000
SMALL_TABLE_LAYERS = [[256], [128, 128], [256, 256], [128, 128, 128]]
TABLE_LAYERS = [[64], [256], [64, 64], [128, 128], [256, 128], [128, 128, 128]]
TENSOR_LAYERS = [[128], [256, 128], [512, 256], [256, 256, 256]]


def default_space(config: TrainConfig, given: Mapping[str, Any], is_table: bool, rows: int) -> Space:
    """Around the defaults for this data. A setting that the user gave stays as it is."""

    def around(value: float, down: float, up: float) -> dict[str, Any]:
        return {
            "low": type(value)(max(value / down, isinstance(value, int))),
            "high": type(value)(value * up),
            "log": True,
        }

    is_cheap = is_table and rows < FEW_ROWS  # and so can afford longer and wider trials
    space: Space = {}
    if config.schedule != ADAPTIVE:  # under which each trial finds its own length
        space["epochs"] = around(config.epochs, 1, 5) if is_cheap else around(config.epochs, 2, 3)
    learner = LEARNERS[config.optimizer]
    space["learning_rate"] = around(config.learning_rate, 4, 6)
    space["hidden"] = SMALL_TABLE_LAYERS if is_cheap else TABLE_LAYERS if is_table else TENSOR_LAYERS
    space["dropout"] = {"low": 0.0, "high": 0.4}
    space["weight_decay"] = around(config.weight_decay or 0.01, 20, 5)
    if is_cheap and config.batch_size > 1:
        space["batch_size"] = [32, 64, 128, 256]
    space |= learner.SEARCH_SPACE
    if config.sparsity:
        space["sparsity"] = around(config.sparsity, 20, 4)
    if config.bins:
        space["bins"] = sorted({0, max(2, config.bins // 4), config.bins, min(256, config.bins * 2)})
    if config.distortion:
        space["distortion"] = {"low": 0.4, "high": 1.5}
    return {name: dimension for name, dimension in space.items() if name not in given and name not in learner.UNUSED}


def parse_space(space: Mapping[str, Any], given: Mapping[str, Any]) -> Space:
    """Checks a user's space, in which JSON has made every number a float."""
    if fixed := [name for name in space if name in FIXED]:
        raise InvalidSetting(f"a sweep cannot vary {listed(fixed)}: its trials share their validation rows and schema")
    if both := [name for name in space if name in given]:
        raise InvalidSetting(f"{listed(both)} is both a setting and in the search space: leave out one")
    return {name: _dimension(name, space[name]) for name in sorted(space)}


def _dimension(name: str, dimension: Any) -> Any:
    if isinstance(dimension, list) and 0 < len(dimension) <= MOST_CHOICES:
        return [_value(name, choice) for choice in dimension]
    if isinstance(dimension, dict) and {"low", "high"} <= dimension.keys() <= {"low", "high", "log"}:
        low, high, log = _value(name, dimension["low"]), _value(name, dimension["high"]), bool(dimension.get("log"))
        if type(low) in (int, float) and low < high and (low > 0 or not log):
            return {"low": low, "high": high, "log": log}
    raise InvalidSetting(
        f"in the search space, {quoted(name)} must be a list of choices, or a range of numbers such as "
        "{low = 0.001, high = 0.1, log = true} (with log, low is above 0)"
    )


def _value(name: str, value: Any) -> Any:
    def whole(item: Any) -> Any:
        return int(item) if isinstance(item, float) and item.is_integer() else item

    parsed = parse_settings({name: list(map(whole, value)) if isinstance(value, list) else whole(value)})
    if name not in parsed:
        raise InvalidSetting(f"in the search space, {quoted(name)} has an empty value")
    return parsed[name]

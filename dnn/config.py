"""Every training setting, with its help and the values that it may take. `dnn.training` picks the defaults."""

import difflib
import math
import numbers
import operator
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, fields
from typing import Any, NamedTuple

from dnn.data.table import Column
from dnn.encoding.objectives import OBJECTIVES, SQUARED
from dnn.encoding.pretrained.catalogue import AUTO, ENCODERS, NONE, canonical_name
from dnn.errors import InvalidSetting, quoted
from dnn.evaluation.curves import DECISION_METRICS, RANKING_METRICS
from dnn.options import Help, declared

DATA, NETWORK, LEARNING, VALIDATION = "The task", "The network", "Learning", "Validation"


class Constraint(NamedTuple):
    expects: str
    parse: Callable[[Any], Any]
    is_valid: Callable[[Any], bool] = lambda _: True
    choices: tuple[str, ...] = ()


def _setting(
    default: Any, rule: Constraint, group: str, text: str, metavar: str | None = None, opposite: str = ""
) -> Any:
    return declared(default, Help(group, text, metavar or "|".join(rule.choices) or None, opposite), rule=rule)


def _one_of(*choices: str) -> Constraint:
    return Constraint(f"one of {', '.join(choices)}", str, choices.__contains__, choices)


def _whole(low: int, high: int) -> Constraint:
    return Constraint(f"a whole number from {low:,} to {high:,}", operator.index, lambda value: low <= value <= high)


def _up_to(high: int) -> Constraint:
    return Constraint(f"a number from 0 to {high}", float, lambda value: 0 <= value <= high)


def _sizes(value: Any) -> tuple[int, ...]:
    """100, [256, 128], "256,128" or "28x28"."""
    if isinstance(value, str):
        return tuple(int(part) for part in re.split("[,xX]", value)) if value else ()
    return tuple(map(operator.index, [value] if isinstance(value, numbers.Integral) else value))


def _column(value: Any) -> str:
    """Its name or its position. False is none."""
    return value if isinstance(value, str) else "" if value is False else str(operator.index(value))


def _columns(value: Any) -> tuple[str, ...]:
    names = value if isinstance(value, Sequence) and not isinstance(value, str) else [value]
    return tuple(dict.fromkeys(filter(None, map(_column, names))))


def _hidden(value: Any) -> tuple[int, ...]:
    sizes = _sizes(value)
    return () if sizes == (0,) else sizes


COLUMN = Constraint("a column's name", _column, lambda name: len(name) <= 1000)
COLUMNS = Constraint(
    "up to 16 columns' names", _columns, lambda names: len(names) <= 16 and all(map(COLUMN.is_valid, names))
)
LABEL = Constraint("a class", lambda label: Column.of([label]).texts()[0], lambda label: len(label) <= 1000)
METRICS = (*DECISION_METRICS, *RANKING_METRICS)
METRIC = Constraint(f"one of {', '.join(METRICS)}", str, ("", *METRICS).__contains__)
FRACTION = Constraint("at least 0 and less than 1", float, lambda value: 0 <= value < 1)
LEVEL = Constraint("above 0 and below 1", float, lambda value: 0 < value < 1)
POSITIVE = Constraint("a finite number above 0", float, lambda value: 0 < value < math.inf)
SWITCH = Constraint("true or false", {True: True, False: False}.__getitem__)
SHAPE = Constraint("a height and a width, such as 28x28", _sizes, lambda v: not v or (len(v) == 2 and min(v) > 0))
LAYERS = Constraint(
    "positive layer sizes such as 256,128 (at most 1,000 layers), or 0 for no hidden layer",
    _hidden,
    lambda sizes: len(sizes) <= 1000 and all(0 < size < 2**31 for size in sizes),
)
ENCODER = _one_of(AUTO, NONE, *ENCODERS)._replace(parse=lambda name: canonical_name(str(name)))
LOSS = _one_of(AUTO, *OBJECTIVES)
ALWAYS, IF_WORSE = "always", "if-worse"
ADAPTIVE = "adaptive"  # the schedule under which the validation loss decides how long a run is
SCHEDULE = _one_of("cosine", "constant", ADAPTIVE)
TASK = _one_of("classification", "multilabel", "regression")


@dataclass(frozen=True, kw_only=True)
class TrainConfig:
    """The complete settings of one run. A stored config that lacks a setting has the default given here."""

    preset: str = _setting("none", _one_of("none", "classic", "digits"), DATA, "A set of defaults. Flags override it.")
    task: str = _setting("classification", TASK, DATA, "classification, multilabel or regression.", "TASK")
    image: tuple[int, ...] = _setting((), SHAPE, DATA, "Each row is an image of this size, such as 28x28.", "HxW")
    prepare: str = _setting("auto", _one_of("auto", "ink", "plain"), DATA, "Crop and centre ink, or only resize.")
    encoder: str = _setting(NONE, ENCODER, DATA, "The pretrained encoder of photographs or text, or none.", "NAME")
    weight: str = _setting("", COLUMN, DATA, "The column that says how much each row counts.", "COLUMN")
    positive: str = _setting("", LABEL, DATA, "Of two classes, the one to find. By default the rarer.", "LABEL")
    metric: str = _setting("", METRIC, DATA, f"Picks the threshold, and ranks a sweep: {', '.join(METRICS)}.", "NAME")
    loss: str = _setting(SQUARED, LOSS, DATA, f"Of a regression: {', '.join(OBJECTIVES)}.", "NAME")
    quantile: float = _setting(0.9, LEVEL, DATA, "What the quantile loss estimates.", "LEVEL")
    horizon: int = _setting(0, _whole(0, 10_000), DATA, "The periods to forecast. 0 for no forecaster.")
    series: Sequence[str] = _setting((), COLUMNS, DATA, "A column that names the series. May be repeated.", "COLUMN")

    hidden: tuple[int, ...] = _setting((256, 128), LAYERS, NETWORK, "Layers, such as 256,128. 0 for none.", "SIZES")
    activation: str = _setting("relu", _one_of("relu", "sigmoid", "tanh"), NETWORK, "Of the hidden layers.")
    bias: bool = _setting(True, SWITCH, NETWORK, "Whether layers have biases.")
    members: int = _setting(1, _whole(1, 64), NETWORK, "How many networks to average.")
    bins: int = _setting(0, _whole(0, 256), NETWORK, "Quantile bins for each number in a table. 0 for none.")
    linear: bool = _setting(False, SWITCH, NETWORK, "Blend with a linear model, where validation gains.")

    optimizer: str = _setting("adam", _one_of("adam", "sgd", "pso", "classic"), LEARNING, "pso is a particle swarm.")
    epochs: int = _setting(20, _whole(1, 10_000_000), LEARNING, "Passes over the data.")
    batch_size: int = _setting(128, _whole(1, 2**31 - 1), LEARNING, "Rows in one step.")
    learning_rate: float = _setting(0.003, POSITIVE, LEARNING, "Its peak, under the schedule.")
    schedule: str = _setting("cosine", SCHEDULE, LEARNING, "Of the learning rate.")
    momentum: float = _setting(0.9, FRACTION, LEARNING, "SGD's momentum, or Adam's beta1.")
    weight_decay: float = _setting(0.0, _up_to(100), LEARNING, "Decoupled, as in AdamW.")
    dropout: float = _setting(0.0, FRACTION, LEARNING, "The share of hidden units dropped in each step.")
    sparsity: float = _setting(0.0, _up_to(100), LEARNING, "How hard weak inputs are turned off. 0 for not at all.")
    averaging: float = _setting(0.0, FRACTION, LEARNING, "Average the weights over about this share of the steps.")
    distortion: float = _setting(0.0, _up_to(3), LEARNING, "Strength of random image distortions. 1 suits digits.")
    seed: int = _setting(0, _whole(0, 2**53), LEARNING, "Of all randomness. 0 unless it is given.")
    threads: int = _setting(1, _whole(1, 256), LEARNING, "The most CPUs to train on.")
    fast: bool = _setting(False, SWITCH, LEARNING, "Use the fast extra, where it is installed.")

    validation: float = _setting(0.1, FRACTION, VALIDATION, "The share of rows held out. 0 for none.", "FRACTION")
    folds: int = _setting(0, _whole(0, 64), VALIDATION, "Cross-validate one network that trains on every row.")
    time: str = _setting("", COLUMN, VALIDATION, "Score the latest rows by this column, from the earlier.", "COLUMN")
    backtest: str = _setting(ALWAYS, _one_of(ALWAYS, IF_WORSE), VALIDATION, "When that score is the one reported.")
    group: str = _setting("", COLUMN, VALIDATION, "Rows with one value in this column stay in one fold.", "COLUMN")
    calibrate: bool = _setting(False, SWITCH, VALIDATION, "Calibrate probabilities by temperature scaling.")
    patience: int = _setting(0, _whole(0, 10_000_000), VALIDATION, "Stop after this many epochs with no gain.")
    keep_best: bool = _setting(True, SWITCH, VALIDATION, "Which epoch's weights to keep.", opposite="keep_last")

    def __post_init__(self) -> None:
        vars(self).update(parse_settings(vars(self)))

    def steps_in_epoch(self, rows: int) -> int:
        return -(-rows // self.batch_size)


def parse_settings(settings: Mapping[str, Any]) -> dict[str, Any]:
    """Checks the settings that a user gave, and returns them in their proper types. None means unset."""
    rules = {setting.name: setting.metadata["rule"] for setting in fields(TrainConfig)}
    parsed = {}
    for name, value in settings.items():
        if name not in rules:
            close = difflib.get_close_matches(name, rules, 1)
            hint = f"did you mean {close[0]}?" if close else f"the settings are {', '.join(rules)}"
            raise InvalidSetting(f"there is no setting {quoted(name)}: {hint}")
        if value is None:
            continue
        rule = rules[name]
        try:
            parsed[name] = rule.parse(value)
            valid = rule.is_valid(parsed[name])
        except (TypeError, ValueError, KeyError, OverflowError):
            valid = False
        if not valid:
            raise InvalidSetting(f"{name.replace('_', ' ')} must be {rule.expects}, got {quoted(value)}")
    return parsed

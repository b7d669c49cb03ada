"""Every training setting, with the values it may take. `dnn.planning` picks the defaults."""

import difflib
import numbers
import operator
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, fields
from typing import Any

from dnn.errors import InvalidSetting, quoted

Parser = Callable[[Any], Any]


def _setting(default: Any, expects: str, parse: Parser, valid: Callable[[Any], bool] = lambda _: True) -> Any:
    return field(default=default, metadata={"expects": expects, "parse": parse, "valid": valid})


def _choice(default: str, *choices: str) -> Any:
    return _setting(default, f"one of {', '.join(choices)}", str, lambda value: value in choices)


def _whole(default: int, low: int, high: int) -> Any:
    expects = f"a whole number from {low:,} to {high:,}"
    return _setting(default, expects, operator.index, lambda value: low <= value <= high)


def _fraction(default: float) -> Any:
    return _setting(default, "at least 0 and less than 1", float, lambda value: 0 <= value < 1)


def _switch(default: bool) -> Any:
    return _setting(default, "true or false", {True: True, False: False}.__getitem__)


def _sizes(value: Any) -> tuple[int, ...]:
    """100, [256, 128], "256,128" or "28x28"."""
    if isinstance(value, str):
        return tuple(int(part) for part in re.split("[,xX]", value)) if value else ()
    return tuple(map(operator.index, [value] if isinstance(value, numbers.Integral) else value))


def _hidden(value: Any) -> tuple[int, ...]:
    sizes = _sizes(value)
    return () if sizes == (0,) else sizes


@dataclass(frozen=True)
class Recipe:
    """The complete settings of one run. A model stores its recipe."""

    preset: str = _choice("none", "none", "classic", "digits")
    task: str = _choice("classification", "classification", "multilabel", "regression")
    image: tuple[int, ...] = _setting(
        (), "a height and a width, such as 28x28", _sizes, lambda v: not v or (len(v) == 2 and min(v) > 0)
    )
    prepare: str = _choice("auto", "auto", "ink", "plain")
    hidden: tuple[int, ...] = _setting(
        (256, 128),
        "positive layer sizes such as 256,128 (at most 1,000 layers), or 0 for no hidden layer",
        _hidden,
        lambda sizes: len(sizes) <= 1000 and all(0 < size < 2**31 for size in sizes),
    )
    activation: str = _choice("relu", "relu", "sigmoid", "tanh")
    bias: bool = _switch(True)
    members: int = _whole(1, 1, 64)
    bins: int = _whole(0, 0, 256)
    optimizer: str = _choice("adam", "adam", "sgd", "pso", "classic")
    epochs: int = _whole(20, 1, 10_000_000)
    batch_size: int = _whole(128, 1, 2**31 - 1)
    learning_rate: float = _setting(0.003, "a finite number above 0", float, lambda v: 0 < v < float("inf"))
    schedule: str = _choice("cosine", "cosine", "constant")
    momentum: float = _fraction(0.9)
    weight_decay: float = _setting(0.0, "a number from 0 to 100", float, lambda v: 0 <= v <= 100)
    dropout: float = _fraction(0.0)
    sparsity: float = _setting(0.0, "a number from 0 to 100", float, lambda v: 0 <= v <= 100)
    distortion: float = _setting(0.0, "a number from 0 to 3", float, lambda v: 0 <= v <= 3)
    validation: float = _fraction(0.1)
    patience: int = _whole(0, 0, 10_000_000)
    keep_best: bool = _switch(True)
    seed: int = _whole(0, 0, 2**53)
    threads: int = _whole(1, 1, 256)

    def steps(self, rows: int) -> int:
        return self.epochs * -(-rows // self.batch_size)


def parse_settings(settings: Mapping[str, Any]) -> dict[str, Any]:
    """Checks the settings that a user gave, and returns them in their proper types. None means unset."""
    rules = {setting.name: setting.metadata for setting in fields(Recipe)}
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
            parsed[name] = rule["parse"](value)
            valid = rule["valid"](parsed[name])
        except (TypeError, ValueError, KeyError, OverflowError):
            valid = False
        if not valid:
            raise InvalidSetting(f"{name.replace('_', ' ')} must be {rule['expects']}, got {quoted(value)}")
    return parsed

"""Options as the command line has them."""

import shlex
from dataclasses import fields
from typing import Any

from dnn.config import TrainConfig
from dnn.errors import quoted
from dnn.options import flag

FLAGS = {"all_versions": "--all", "reading.kinds": "--number, --category or another type's flag"}
OPPOSITES = {setting.name: setting.metadata["help"].opposite for setting in fields(TrainConfig)}


def as_words(name: str, value: Any) -> list[str]:
    group, _, own = name.rpartition(".")
    if name == "reading.kinds" and value:
        return [word for column, type_name in value.items() for word in (flag(type_name), column)]
    written = FLAGS.get(name) or flag(f"client_{own}" if group == "tls" else own)
    if value is None or value is True:
        return [written]
    if value is False:
        return [flag(OPPOSITES.get(own) or f"no_{own}")]
    if isinstance(value, list | tuple):
        return [written, ("x" if own == "image" else ",").join(map(str, value)) or "0"]
    return [written, str(value)]


def as_flag(name: str, value: Any) -> str:
    """A user's own text is always in quotes."""
    first, *rest = as_words(name, value)
    is_users = name in ("reading.kinds", "reading.missing")
    return " ".join([first, *map(quoted if is_users else shlex.quote, rest)])

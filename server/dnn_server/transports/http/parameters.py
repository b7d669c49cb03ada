"""A route's query parameters. They are made from the options and the fields that are declared elsewhere."""

import difflib
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import Field, dataclass, fields
from typing import Any, get_args

import msgspec
from google.protobuf.message import Message

from dnn.config import TrainConfig
from dnn.data.reading import COLUMNS, FILES, GUESS, Reading
from dnn.encoding.encoder import COLUMN_TYPES
from dnn.errors import InvalidSetting, listed, quoted
from dnn_server.transports.http.messages import TYPES, described

FLAG_NAMES = {"from": "from_model"}  # where the command line has another
EXPECTED = {int: "a whole number", float: "a number", bool: "true or false"}


@dataclass(frozen=True)
class Parameter:
    type: type
    text: str = ""
    is_list: bool = False  # which is given by repeating it
    is_required: bool = False
    choices: Sequence[str] = ()
    group: str = ""  # the heading that it has in `--help`


Parameters = Mapping[str, Parameter]
Options = dict[str, Any]


def parse(query: Iterable[tuple[str, str]], known: Parameters) -> Options:
    """Only those that are given. A name may have - for _, as the command line's flag does."""
    options: Options = {}
    for written, text in query:
        name = FLAG_NAMES.get(written, written.replace("-", "_"))
        if not (parameter := known.get(name)):
            close = difflib.get_close_matches(name[:100], known, 1)
            hint = f"did you mean {close[0]}?" if close else f"this route takes {listed(known, 12) or 'none'}"
            raise InvalidSetting(f"there is no parameter {quoted(written)}: {hint}")
        if parameter.is_list:
            options.setdefault(name, []).append(_value(name, text, parameter))
        elif name in options:
            raise InvalidSetting(f"`{name}` is given twice")
        else:
            options[name] = _value(name, text, parameter)
    return options


def of_fields(message: Any, *names: str) -> Parameters:
    found = (message.DESCRIPTOR.fields_by_name[name] for name in names)
    return {each.name: Parameter(TYPES[each.cpp_type], described(each).get("description", "")) for each in found}


def fill(request: Message, options: Options) -> Any:
    """Sets those of its plain fields that are among the options."""
    for field in request.DESCRIPTOR.fields:
        if field.name in options and field.cpp_type in TYPES:
            try:
                setattr(request, field.name, options[field.name])
            except ValueError:
                raise InvalidSetting(f"`{field.name}` cannot be {quoted(options[field.name])}") from None
    return request


def reading_in(options: Options) -> Reading:
    given = {name: value for name, value in options.items() if name in FILE_FORMAT or name == "ignore"}
    column_types = {column: type_name for type_name in COLUMN_TYPES for column in options.get(type_name, ())}
    return Reading(kinds=column_types, **given) if given or column_types else GUESS


def _value(name: str, text: str, parameter: Parameter) -> Any:
    if parameter.choices and text not in parameter.choices:
        raise InvalidSetting(f"`{name}` is one of {listed(parameter.choices)}, got {quoted(text)}")
    if parameter.type is str:
        return text.encode(errors="surrogateescape").decode(errors="replace")
    if parameter.type is bool and not text:
        return True
    try:
        value = msgspec.convert(text, bool, strict=False) if parameter.type is bool else parameter.type(text)
    except (msgspec.ValidationError, ValueError):
        value = None
    if value is None or not abs(value) < 2**63:
        raise InvalidSetting(f"`{name}` must be {EXPECTED[parameter.type]}, got {quoted(text)}")
    return value


def _of_option(option: Field[Any]) -> Parameter:
    about, rule = option.metadata["help"], option.metadata.get("rule")
    is_list = option.type == Sequence[str]
    is_sizes = option.type == tuple[int, ...]
    value_type: Any = str if is_list or is_sizes else next(iter(get_args(option.type)), option.type)
    return Parameter(value_type, about.text, is_list, choices=rule.choices if rule else (), group=about.group)


def _of_reading(group: str) -> Parameters:
    """The limits among them are the server's to set."""
    declared = (each for each in fields(Reading) if each.metadata and not each.name.startswith("max_"))
    return {each.name: _of_option(each) for each in declared if each.metadata["help"].group == group}


SETTINGS = {setting.name: _of_option(setting) for setting in fields(TrainConfig)}
FILE_FORMAT = _of_reading(FILES)
OF_FILE = {**FILE_FORMAT, "filename": Parameter(str, "The file's name, for messages.")}
TARGET = {"target": Parameter(str, "The column to predict: its name, or its position from 1.", is_list=True)}
OF_LABELLED_FILE = {**TARGET, "weight": SETTINGS["weight"], **OF_FILE}
OF_COLUMNS = {
    **_of_reading(COLUMNS),
    **{type_name: Parameter(str, codec.HELP, is_list=True, group=COLUMNS) for type_name, codec in COLUMN_TYPES.items()},
}

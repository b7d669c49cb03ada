"""Protobuf messages as plain JSON, with its schema. Unlike protobuf's own mapping, every number is a number."""

import re
from functools import cache
from importlib.resources import files
from typing import Any

from google.protobuf.descriptor import FieldDescriptor as Field
from google.protobuf.message import Message

TYPES: dict[int, type] = {
    **dict.fromkeys((Field.CPPTYPE_INT32, Field.CPPTYPE_INT64, Field.CPPTYPE_UINT32, Field.CPPTYPE_UINT64), int),
    **dict.fromkeys((Field.CPPTYPE_DOUBLE, Field.CPPTYPE_FLOAT), float),
    Field.CPPTYPE_BOOL: bool,
    Field.CPPTYPE_STRING: str,
}
JSON_TYPES = {int: "integer", float: "number", bool: "boolean", str: "string"}
TIMESTAMP = "google.protobuf.Timestamp"


def to_plain(message: Any) -> Any:
    """A field that can be unset is left out if it is. Any other is always there."""
    if message.DESCRIPTOR.full_name == TIMESTAMP:
        return message.ToJsonString()
    present = (field for field in message.DESCRIPTOR.fields if not field.has_presence or message.HasField(field.name))
    return {field.name: _plain_field(field, getattr(message, field.name)) for field in present}


def schema_of(message: Any) -> dict[str, Any]:
    """Of what `to_plain` gives. A descriptor stands where a reference to another message's schema belongs."""
    return {
        "type": "object",
        "properties": {field.name: _field_schema(field) | described(field) for field in message.fields},
        "required": [field.name for field in message.fields if not field.has_presence],
    }


def described(field: Any) -> dict[str, str]:
    text = _comments().get((field.containing_type.name, field.name))
    return {"description": text} if text else {}


def _plain_field(field: Any, value: Any) -> Any:
    if _is_map(field):
        return dict(sorted(value.items()))
    if field.is_repeated:
        return list(map(to_plain, value)) if field.message_type else value[:]
    return to_plain(value) if isinstance(value, Message) else value


def _field_schema(field: Any) -> dict[str, Any]:
    if _is_map(field):
        return {"type": "object", "additionalProperties": _field_schema(field.message_type.fields_by_name["value"])}
    one: dict[str, Any]
    if not field.message_type:
        kind = JSON_TYPES[TYPES[field.cpp_type]]
        one = {"type": [kind, "null"] if kind == "number" else kind}  # JSON has no infinity
    elif field.message_type.full_name == TIMESTAMP:
        one = {"type": "string", "format": "date-time"}
    else:
        one = {"allOf": [field.message_type]}
    return {"type": "array", "items": one} if field.is_repeated else one


def _is_map(field: Any) -> bool:
    return bool(field.message_type and field.message_type.GetOptions().map_entry)


@cache
def _comments() -> dict[tuple[str, str], str]:
    """By message and field. The generated code does not keep them."""
    contract, comments = (files("dnn_api.v1") / "dnn.proto").read_text("utf-8"), {}
    for message, body in re.findall(r"^message (\w+) \{\n(.*?)^\}", contract, re.MULTILINE | re.DOTALL):
        for lines, field in re.findall(r"((?: *//.*\n)+).* (\w+) = \d+;", body):
            comments[message, field] = " ".join(line.strip(" /") for line in lines.splitlines())
    return comments

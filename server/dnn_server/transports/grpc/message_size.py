"""Parses a request once there is memory for it. Parsing can expand it 25 times, so that is estimated from its bytes."""

import asyncio
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from typing import Any

import numpy as np
from google.protobuf.descriptor import FieldDescriptor, MethodDescriptor
from google.protobuf.message import DecodeError, Message
from google.protobuf.message_factory import GetMessageClass

from dnn._system.arrays import blocks
from dnn.errors import InvalidInput, LimitExceeded
from dnn_api.data import check_counts
from dnn_server.execution.budget import Lease, reserve

TINY_BYTES = 8192  # of a request that needs no estimate; one with no token may be no larger
UNWEIGHED_BYTES, USUAL_EXPANSION = 2**18, 16  # a message up to that size is just taken to grow so many times
BYTES_PER_FIELD, BYTES_PER_NUMBER = 80, 48  # in protobuf, and then as Python objects
FIELDS_PER_CELL = 5  # in a record: its entry, key, Value and content, and a share of the record
FIELDS_PER_STEP = 4000  # about two milliseconds' work
DEEPEST = 100  # as protobuf's own parser

VARINT, LENGTH_PREFIXED = 0, 2
FIXED_SIZES = {1: 8, 5: 4, 3: 0, 4: 0}  # by wire type; 3 and 4 enclose a group
TEXT_TYPES = (FieldDescriptor.TYPE_STRING, FieldDescriptor.TYPE_BYTES)
PACKED_SIZES = {FieldDescriptor.TYPE_DOUBLE: 8, FieldDescriptor.TYPE_FLOAT: 4}  # our other numbers are varints


@dataclass(slots=True, eq=False)
class Part:
    """A field as the walk needs it. Descriptors themselves are slow to ask."""

    inner: "dict[int, Part] | None" = None  # of a message, by tag
    packed_type: int = 0  # of a list of numbers


UNKNOWN = Part()


class Parser:
    """Of one method's requests."""

    def __init__(self, method: MethodDescriptor, needs_token: bool) -> None:
        self.method, self.needs_token = method, needs_token
        self._from_string = GetMessageClass(method.input_type).FromString

    async def parse(self, content: bytes, lease: Lease) -> Message:
        try:
            if len(content) > TINY_BYTES:
                if not self.needs_token:
                    raise LimitExceeded(f"a request for {self.method.name} has at most {TINY_BYTES:,} bytes")
                lease.hold(len(content))
                await reserve(await _parsed_size(content, self.method.input_type))
            return self._from_string(content)
        except DecodeError:
            raise InvalidInput(f"the request is not a valid {self.method.input_type.name} message") from None


async def _parsed_size(content: bytes, message: Any) -> int:
    """In bytes, beside `content`. It refuses a message with too many cells as soon as it has counted them."""
    if len(content) <= UNWEIGHED_BYTES:
        return USUAL_EXPANSION * len(content)
    counts, numbers = Counter[Part](), [0]
    walk = _walk(content, _parts_of(message), numbers)
    while step := list(islice(walk, FIELDS_PER_STEP)):
        counts.update(step)
        check_counts(max(counts.total() // FIELDS_PER_CELL, *counts.values()), numbers[0])
        if len(step) == FIELDS_PER_STEP:
            await asyncio.sleep(0)
    return len(content) + BYTES_PER_FIELD * counts.total() + BYTES_PER_NUMBER * numbers[0]


def _walk(content: bytes, parts: dict[int, Part], numbers: list[int]) -> Iterator[Part]:
    """Every field at every depth. Packed numbers are added to `numbers[0]`."""
    at, end, outer = 0, len(content), list[tuple[int, dict[int, Part]]]()
    while at < end or outer:
        if at == end:
            end, parts = outer.pop()
            continue
        if at + 1 < end and (tag := content[at]) < 128 and (value := content[at + 1]) < 128:  # nearly always
            after_tag, start = at + 1, at + 2
        else:
            tag, after_tag = _varint(content, at, end)
            value, start = (0, 0) if tag & 7 in FIXED_SIZES else _varint(content, after_tag, end)
        part = parts.get(tag, UNKNOWN)
        if (wire_type := tag & 7) == LENGTH_PREFIXED:
            at = start + value
        else:
            at = start if wire_type == VARINT else after_tag + FIXED_SIZES.get(wire_type, end)
        if at > end or len(outer) > DEEPEST:
            raise DecodeError
        if part.inner is not None and value:
            outer.append((end, parts))
            at, end, parts = start, at, part.inner
        elif part.packed_type:
            numbers[0] += _count_packed(content, start, at, part.packed_type)
        yield part


_PARTS: dict[Any, dict[int, Part]] = {}


def _parts_of(message: Any) -> dict[int, Part]:
    if message not in _PARTS:
        parts = _PARTS[message] = {}  # before it is filled, because a Value holds Values
        for field in message.fields:
            tag = field.number << 3
            parts |= {tag | wire_type: Part() for wire_type in (VARINT, LENGTH_PREFIXED, *FIXED_SIZES)}
            if field.message_type is not None:
                parts[tag | LENGTH_PREFIXED].inner = _parts_of(field.message_type)
            elif field.type not in TEXT_TYPES:
                parts[tag | LENGTH_PREFIXED].packed_type = field.type
    return _PARTS[message]


def _varint(content: bytes, at: int, end: int) -> tuple[int, int]:
    value = 0
    for place, byte in enumerate(content[at : min(end, at + 10)]):
        value |= (byte & 127) << 7 * place
        if byte < 128:
            return value, at + place + 1
    raise DecodeError


def _count_packed(content: bytes, start: int, end: int, field_type: int) -> int:
    if field_type in PACKED_SIZES or end - start < FIELDS_PER_CELL:
        return (end - start) // PACKED_SIZES.get(field_type, 1)
    packed = np.frombuffer(content, np.uint8, end - start, start)
    return sum(int(np.count_nonzero(packed[part] < 128)) for part in blocks(len(packed), 1))

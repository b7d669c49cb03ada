"""Several messages in one file, each after its length."""

from collections.abc import Iterator
from io import BytesIO
from typing import IO, TypeVar, cast

from google.protobuf.message import Message
from google.protobuf.proto import parse_length_prefixed, serialize_length_prefixed

M = TypeVar("M", bound=Message)


def delimited(message: Message) -> bytes:
    serialize_length_prefixed(message, content := BytesIO())
    return content.getvalue()


def read_delimited(message_type: type[M], file: IO[bytes]) -> Iterator[M]:
    while (message := parse_length_prefixed(message_type, cast(BytesIO, file))) is not None:
        yield message

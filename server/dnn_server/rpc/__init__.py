"""Thin handlers: each converts its request, calls one function and replies."""

from typing import TypeAlias

import grpc

from dnn.errors import InvalidInput

Context: TypeAlias = "grpc.aio.ServicerContext[object, object]"

DEFAULT_PAGE, LARGEST_PAGE = 100, 1000


def page_size(asked: int) -> int:
    if asked < 0:
        raise InvalidInput("page_size cannot be negative")
    return min(asked or DEFAULT_PAGE, LARGEST_PAGE)

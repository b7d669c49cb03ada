"""Errors as RFC 9457 problems, with gRPC's reason and message."""

import json
from collections.abc import Mapping
from http import HTTPStatus
from typing import Any

from dnn.errors import DnnError, LimitExceeded
from dnn.options import mentions, spell
from dnn_api.errors import CODES, REASONS, DiskFull, as_field

PROBLEM = "application/problem+json"
STATUSES = {
    "INVALID_ARGUMENT": HTTPStatus.BAD_REQUEST,
    "UNAUTHENTICATED": HTTPStatus.UNAUTHORIZED,
    "PERMISSION_DENIED": HTTPStatus.FORBIDDEN,
    "NOT_FOUND": HTTPStatus.NOT_FOUND,
    "DEADLINE_EXCEEDED": HTTPStatus.REQUEST_TIMEOUT,
    "FAILED_PRECONDITION": HTTPStatus.CONFLICT,
    "ABORTED": HTTPStatus.CONFLICT,
    "ALREADY_EXISTS": HTTPStatus.CONFLICT,
    "RESOURCE_EXHAUSTED": HTTPStatus.REQUEST_ENTITY_TOO_LARGE,
    "INTERNAL": HTTPStatus.INTERNAL_SERVER_ERROR,
    "DATA_LOSS": HTTPStatus.INTERNAL_SERVER_ERROR,
    "UNAVAILABLE": HTTPStatus.SERVICE_UNAVAILABLE,
}
HEADERS: dict[int, Mapping[str, str]] = {
    HTTPStatus.UNAUTHORIZED: {"WWW-Authenticate": "Bearer"},
    HTTPStatus.TOO_MANY_REQUESTS: {"Retry-After": "1"},
}


def as_parameter(name: str, value: Any) -> str:
    """An option as a query has it. A limit is the server's own."""
    own = name.rpartition(".")[2]
    if own.startswith("max_"):
        return as_field(name, value)
    if name == "reading.kinds":
        pairs = (f"`{type_name}={column}`" for column, type_name in (value or {}).items())
        return " and ".join(pairs) or "`number`, `category` or another kind"
    if isinstance(value, list):
        value = ("x" if own == "image" else ",").join(map(str, value))
    return f"`{own}`" if value is None else f"`{own}={json.dumps(value) if isinstance(value, bool) else value}`"


def error_media(path: str) -> str:
    """The Open Inference Protocol's clients read an `error` key, and only from plain JSON."""
    return "application/json" if path.startswith("/v2") else PROBLEM


def status_of(error: DnnError) -> HTTPStatus:
    if isinstance(error, LimitExceeded) and error.is_passing:
        return HTTPStatus.TOO_MANY_REQUESTS
    return HTTPStatus.INSUFFICIENT_STORAGE if isinstance(error, DiskFull) else STATUSES[CODES[type(error)]]


def problem(error: DnnError, status: HTTPStatus) -> dict[str, Any]:
    detail = spell(error.template, as_parameter)
    return {
        "type": "about:blank",
        "title": status.phrase,
        "status": status.value,
        "detail": detail,
        "code": CODES[type(error)],
        "reason": REASONS[type(error)],
        "options": [name.rpartition(".")[2] for name, _ in mentions(error.template)],
    }

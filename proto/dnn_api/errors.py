"""The service's errors, the one table of their status codes, and how they are worded on the wire."""

import errno
import json
import re
from collections.abc import Mapping
from typing import Any

from dnn.errors import (
    DamagedFile,
    Diverged,
    DnnError,
    EncoderUnavailable,
    InvalidInput,
    InvalidSetting,
    LimitExceeded,
    MissingExtra,
    NewerFormat,
)
from dnn.options import flag, mentions, option, spell


class NotFound(DnnError):
    """There is no such model, version, alias, job or dataset."""


class SchemaConflict(DnnError):
    """A new version would break the callers of the name's newest one."""


class VersionInUse(DnnError):
    """An alias points at the version."""


class AliasMoved(DnnError):
    """Someone else moved the alias first."""


class NewerVersion(DnnError):
    """A version was published after the caller looked."""


class RequestConflict(InvalidSetting):
    """The request_id was used for a job with another name, other data or other settings."""


class NotBetter(DnnError):
    """The evidence did not allow a promotion, and the alias stays where it was."""


class ReadOnly(DnnError):
    """The server only serves predictions."""


class Unauthenticated(DnnError):
    """The token is missing or wrong."""


class PermissionDenied(DnnError):
    """The token's role may not make this call."""


class DiskFull(DnnError):
    """The server's disk has no room."""


class MissingFile(DnnError):
    """A dataset or a folder that a job needs was removed from the server's disk."""


class WorkerDied(DnnError):
    """A job's worker process ended without a result."""


class Unavailable(DnnError):
    """The server cannot be reached, or is shutting down."""


class TimedOut(DnnError):
    """The call did not finish in time."""


class Internal(DnnError):
    """A fault in the server. Its log has the details, under the id in the message."""


CODES: dict[type[DnnError], str] = {
    InvalidInput: "INVALID_ARGUMENT",
    InvalidSetting: "INVALID_ARGUMENT",
    NotFound: "NOT_FOUND",
    SchemaConflict: "FAILED_PRECONDITION",
    VersionInUse: "FAILED_PRECONDITION",
    NotBetter: "FAILED_PRECONDITION",
    ReadOnly: "FAILED_PRECONDITION",
    NewerFormat: "FAILED_PRECONDITION",
    MissingExtra: "FAILED_PRECONDITION",
    EncoderUnavailable: "FAILED_PRECONDITION",
    LimitExceeded: "RESOURCE_EXHAUSTED",
    DiskFull: "RESOURCE_EXHAUSTED",
    DamagedFile: "DATA_LOSS",
    MissingFile: "DATA_LOSS",
    Diverged: "ABORTED",
    WorkerDied: "ABORTED",
    AliasMoved: "ABORTED",
    NewerVersion: "ABORTED",
    RequestConflict: "ALREADY_EXISTS",
    Unauthenticated: "UNAUTHENTICATED",
    PermissionDenied: "PERMISSION_DENIED",
    Unavailable: "UNAVAILABLE",
    TimedOut: "DEADLINE_EXCEEDED",
    Internal: "INTERNAL",
}
REASONS = {kind: re.sub("(?<=.)(?=[A-Z])", "_", kind.__name__).upper() for kind in CODES}
BY_REASON = {reason: kind for kind, reason in REASONS.items()}
# Options that requests have under another name.
FIELDS = {"target": "target_columns"}
LONGEST_OPTIONS = 500  # gRPC's trailers are small


def as_field(name: str, value: Any) -> str:
    """An option as a request has it. A limit is the server's own."""
    if (limit := name.removeprefix("reading.")).startswith("max_"):
        return f"dnn serve {flag(limit)}"
    field = FIELDS.get(name, name)
    return f"`{field}`" if value is None else f"`{field}: {json.dumps(value)}`"


def describe(error: DnnError) -> tuple[str, dict[str, str]]:
    """The message, and ErrorInfo's metadata: the options in it, for a client that spells them otherwise."""
    options = json.dumps(mentions(error.template))
    return spell(error.template, as_field), {"options": options} if 2 < len(options) <= LONGEST_OPTIONS else {}


def to_template(message: str, metadata: Mapping[str, str]) -> str:
    """Undoes `describe`."""
    for name, value in json.loads(metadata.get("options", "[]")):
        if (spelled := as_field(name, value)).startswith("`"):
            message = message.replace(spelled, option(name, value))
    return message


def expected(error: BaseException) -> DnnError | None:
    """The error as a caller should hear of it. None for a fault of ours."""
    if isinstance(error, DnnError):
        return error
    no_room = isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
    if no_room or getattr(error, "sqlite_errorname", None) == "SQLITE_FULL":
        return DiskFull("the server's disk is full: free some space in its data folder, then try again")
    if isinstance(error, MemoryError):
        return LimitExceeded("the server ran out of memory: use less data or a smaller network")
    return None

"""Errors to and from gRPC's status: a code, a message and one ErrorInfo."""

from collections.abc import Iterable
from typing import Any

import grpc
from google.rpc import error_details_pb2, status_pb2

from dnn.errors import DnnError
from dnn_api.errors import BY_REASON, CODES, REASONS, describe, to_template

DOMAIN = "dnn"
DETAILS_KEY = "grpc-status-details-bin"
# A message goes out twice, once percent-encoded, and clients refuse trailers above 8 KiB.
LONGEST_MESSAGE = 1400


def to_status(error: DnnError) -> tuple[grpc.StatusCode, str, tuple[tuple[str, bytes], ...]]:
    """The arguments of `context.abort`."""
    code = grpc.StatusCode[CODES[type(error)]]
    whole, metadata = describe(error)
    message = whole.encode(errors="replace")[:LONGEST_MESSAGE].decode(errors="ignore")
    status = status_pb2.Status(code=code.value[0], message=message)
    status.details.add().Pack(
        error_details_pb2.ErrorInfo(reason=REASONS[type(error)], domain=DOMAIN, metadata=metadata)
    )
    return code, message, ((DETAILS_KEY, status.SerializeToString()),)


def from_trailers(trailers: Iterable[tuple[str, Any]] | None) -> DnnError | None:
    """The error that a dnn server sent. None if the failure came from gRPC itself."""
    for key, value in trailers or ():
        if key == DETAILS_KEY:
            status, info = status_pb2.Status.FromString(value), error_details_pb2.ErrorInfo()
            if any(detail.Unpack(info) for detail in status.details) and info.domain == DOMAIN:
                return BY_REASON.get(info.reason, DnnError)(to_template(status.message, info.metadata))
    return None

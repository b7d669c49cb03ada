"""Tokens, and which role may call what."""

import hmac
import secrets
from collections.abc import Awaitable, Callable, Iterable
from pathlib import Path
from typing import Any

import grpc

from dnn.errors import DnnError, InvalidSetting
from dnn.files import write_atomically
from dnn_api.errors import PermissionDenied, Unauthenticated
from dnn_api.names import check_token
from dnn_api.status import to_status
from dnn_server.folder import make_folder
from dnn_server.settings import CannotStart, ServerSettings

ADMIN, PREDICT = "admin", "predict"

# A method that is in neither set needs the admin token, so a new one cannot be left open.
OPEN = {
    "/grpc.health.v1.Health/Check",
    "/grpc.health.v1.Health/Watch",
    "/inference.GRPCInferenceService/ServerLive",
    "/inference.GRPCInferenceService/ServerReady",
}
FOR_PREDICT = {
    "/dnn.v1.DnnService/Predict",
    "/dnn.v1.DnnService/PredictStream",
    "/dnn.v1.DnnService/GetModel",
    "/inference.GRPCInferenceService/ServerMetadata",
    "/inference.GRPCInferenceService/ModelReady",
    "/inference.GRPCInferenceService/ModelMetadata",
    "/inference.GRPCInferenceService/ModelInfer",
    "/grpc.reflection.v1.ServerReflection/ServerReflectionInfo",
    "/grpc.reflection.v1alpha.ServerReflection/ServerReflectionInfo",
}


def token_file(data_dir: Path, role: str) -> Path:
    # A folder each, so that a replica can be given one without the other.
    return data_dir / "tokens" / role / "token"


def find_token(settings: ServerSettings, role: str) -> str | None:
    """The configured token, or else the stored one."""
    if given := getattr(settings, f"{role}_token"):
        return check_token(given)
    path = token_file(settings.data_dir, role)
    try:
        return check_token(path.read_text("latin-1").strip())
    except FileNotFoundError:
        return None
    except PermissionError:
        if settings.read_only and role == ADMIN:  # a replica need not be trusted with it
            return None
        raise
    except InvalidSetting as error:
        raise CannotStart(f"{path} is damaged ({error}): delete it to have a new token made") from None


def load_tokens(settings: ServerSettings) -> dict[str, str]:
    """By role. Empty if none is needed."""
    if not settings.needs_tokens:
        return {}
    found = {role: find_token(settings, role) for role in (ADMIN, PREDICT)}
    if not settings.read_only:
        found = {role: token or _make_token(settings.data_dir, role) for role, token in found.items()}
    tokens = {role: token for role, token in found.items() if token}
    if not tokens:
        raise CannotStart(
            f"a replica on {settings.listen} needs a token: give --predict-token, which "
            "`dnn token --role predict` prints on the server that writes the registry"
        )
    if found[ADMIN] == found[PREDICT]:
        raise InvalidSetting("the admin token and the predict token must differ")
    return tokens


def _make_token(data_dir: Path, role: str) -> str:
    token, path = f"dnn1_{secrets.token_urlsafe(32)}", token_file(data_dir, role)
    make_folder(path.parent, 0o700)
    write_atomically(path, f"{token}\n".encode(), 0o600)
    return token


class Access(grpc.aio.ServerInterceptor):
    """As an interceptor, it refuses a call before its message is read."""

    def __init__(self, tokens: dict[str, str]) -> None:
        self.headers = {role: f"Bearer {token}".encode() for role, token in tokens.items()}
        self.denied = 0

    def role(self, metadata: Iterable[tuple[str, str | bytes]] | None) -> str | None:
        if not self.headers:
            return ADMIN
        given = next((str(value) for key, value in metadata or () if key == "authorization"), "")
        header = given[:7].title().encode(errors="replace") + given[7:].encode(errors="replace")
        matches = [role for role, expected in self.headers.items() if hmac.compare_digest(header, expected)]
        return matches[0] if matches else None

    async def intercept_service(
        self, continuation: Callable[[grpc.HandlerCallDetails], Awaitable[Any]], details: grpc.HandlerCallDetails
    ) -> Any:
        role = self.role(details.invocation_metadata)
        if role == ADMIN or details.method in OPEN or (role == PREDICT and details.method in FOR_PREDICT):
            return await continuation(details)
        self.denied += 1
        if role == PREDICT:
            return _refusal(PermissionDenied("this token may only predict: use the admin token"))
        return _refusal(
            Unauthenticated(
                "the token is missing or wrong: `dnn token` on the server prints one, for DNN_TOKEN or --token"
            )
        )


def _refusal(error: DnnError) -> Any:
    async def refuse(_: object, context: Any) -> None:
        await context.abort(*to_status(error))

    return grpc.stream_stream_rpc_method_handler(refuse)

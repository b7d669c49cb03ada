"""Tokens, and which role may call what."""

import hmac
import re
from collections.abc import Callable, Iterable
from enum import IntEnum
from typing import Any, TypeVar

from dnn.errors import InvalidSetting
from dnn_api.names import check_token
from dnn_server.settings import CannotStart, ServerSettings
from dnn_server.storage.tokens import make_token, read_token

PROXY_HEADER = re.compile("forwarded|x-forwarded-.*|via|x-real-ip", re.IGNORECASE)
BEHIND_PROXY = (
    "a server with no tokens refuses a request that came through a proxy or by HTTP/1.0, since anyone could have "
    "sent it: give the server --admin-token and --predict-token"
)

Handler = TypeVar("Handler", bound=Callable[..., Any])


class Role(IntEnum):
    """Each may do all that those before it may."""

    ANYONE = 0
    PREDICT = 1
    ADMIN = 2

    def __str__(self) -> str:
        return self.name.lower()


def allow(role: Role) -> Callable[[Handler], Handler]:
    def mark(handler: Handler) -> Handler:
        vars(handler)["least_role"] = role
        return handler

    return mark


def least_role(handler: Callable[..., Any]) -> Role:
    """A handler with no mark needs the admin token, so a new one cannot be left open."""
    return getattr(handler, "least_role", Role.ADMIN)


class Tokens:
    def __init__(self, settings: ServerSettings) -> None:
        self._headers = {role: f"Bearer {token}".encode() for role, token in _load_tokens(settings).items()}

    def role(self, headers: Iterable[tuple[str, str | bytes]]) -> Role:
        """From a call's headers or metadata. Without tokens, a caller is trusted for being on this machine."""
        if not self._headers:
            return Role.ANYONE if any(PROXY_HEADER.fullmatch(name) for name, _ in headers) else Role.ADMIN
        given = next((str(value) for name, value in headers if name.lower() == "authorization"), "")
        header = (given[:7].title() + given[7:]).encode(errors="replace")
        return max(
            (role for role, own in self._headers.items() if hmac.compare_digest(header, own)), default=Role.ANYONE
        )


def find_token(settings: ServerSettings, role: Role) -> str | None:
    """The configured token, or else the stored one."""
    if given := getattr(settings, f"{role}_token"):
        return check_token(given)
    try:
        return read_token(settings.data_dir, str(role))
    except PermissionError:
        if settings.read_only and role is Role.ADMIN:  # a replica need not be trusted with it
            return None
        raise


def _load_tokens(settings: ServerSettings) -> dict[Role, str]:
    """By role. Empty if none is needed."""
    if not settings.needs_tokens:
        return {}
    found = {role: find_token(settings, role) for role in (Role.ADMIN, Role.PREDICT)}
    if not settings.read_only:
        found = {role: token or make_token(settings.data_dir, str(role)) for role, token in found.items()}
    tokens = {role: token for role, token in found.items() if token}
    if not tokens:
        raise CannotStart(
            f"a replica on {settings.public_addresses[0]} needs a token: give --predict-token, which "
            "`dnn token --role predict` prints on the server that writes the registry"
        )
    if found[Role.ADMIN] == found[Role.PREDICT]:
        raise InvalidSetting("the admin token and the predict token must differ")
    return tokens

"""Who may call a server with no tokens: neither a proxy, nor a page that the user visits, even by DNS rebinding."""

from contextlib import suppress

from aiohttp import HttpVersion11
from aiohttp.web import BaseRequest

from dnn.errors import InvalidSetting, quoted
from dnn_api.errors import PermissionDenied
from dnn_api.names import Address
from dnn_server.operations.access import BEHIND_PROXY, Role
from dnn_server.settings import ServerSettings

PREFLIGHT = {
    "Access-Control-Allow-Methods": "GET, POST, PUT, DELETE",
    "Access-Control-Allow-Headers": "Authorization, *",  # the star leaves that one out
    "Access-Control-Max-Age": "600",
}


class Guard:
    def __init__(self, settings: ServerSettings) -> None:
        self.origins = set(settings.origins)
        self.has_tokens = settings.needs_tokens
        self._known_host = "localhost"

    def check(self, request: BaseRequest, role: Role) -> None:
        """With tokens it adds nothing, and would refuse the names that proxies use."""
        if self.has_tokens:
            return
        # A bare nginx proxy_pass adds no header and rewrites the Host, but in 1.22 it speaks HTTP/1.0.
        if role is Role.ANYONE or request.version < HttpVersion11:
            raise PermissionDenied(BEHIND_PROXY)
        host, origin = request.headers.get("Host", ""), request.headers.get("Origin")
        if host != self._known_host:
            if not _is_loopback(host):
                raise PermissionDenied(
                    f"a server with no tokens answers only to localhost, and not to {quoted(host)}: "
                    "to reach it by another name, give it --admin-token"
                )
            self._known_host = host
        if origin is not None and origin != f"{request.scheme}://{host}" and origin not in self.origins:
            raise PermissionDenied(f"a page from {quoted(origin)} may not call this server (dnn serve --cors-origins)")

    def cors_headers(self, request: BaseRequest) -> dict[str, str]:
        if not self.origins:
            return {}
        if (origin := request.headers.get("Origin")) not in self.origins:
            return {"Vary": "Origin"}
        headers = {"Vary": "Origin", "Access-Control-Allow-Origin": str(origin), "Access-Control-Expose-Headers": "*"}
        return headers | PREFLIGHT if request.method == "OPTIONS" else headers


def _is_loopback(host: str) -> bool:
    with suppress(InvalidSetting):
        address = Address.parse(host)
        return address.is_loopback
    return False

"""What both transports listen with: sockets and certificates."""

import errno
import socket
import ssl
from contextlib import ExitStack

from dnn_api.names import Address
from dnn_server.faults import log
from dnn_server.settings import CannotStart, ServerSettings


def bind(address: Address, flag: str, stack: ExitStack, is_shared: bool = False) -> tuple[Address, list[socket.socket]]:
    """On each of a name's addresses. The address comes back with the port that was chosen, if it was 0."""
    sockets, flags = [], 0 if address.is_numeric else socket.AI_ADDRCONFIG
    try:
        found = socket.getaddrinfo(*address, type=socket.SOCK_STREAM, flags=flags)
        for family, where in dict.fromkeys((family, where) for family, _, _, _, where in found):
            place, takes_ipv4_too = (where[0], address.port, *where[2:]), address.host == "::"
            bound = socket.create_server(place, family=family, reuse_port=is_shared, dualstack_ipv6=takes_ipv4_too)
            sockets.append(stack.enter_context(bound))
            address = address._replace(port=bound.getsockname()[1])
    except OSError as error:
        cause = str(error.strerror).partition(" (")[0].lower()
        raise CannotStart(
            f"cannot listen on {address} ({cause}): stop what holds it, or choose another with {flag}"
        ) from error
    return address, sockets


def check_free(address: Address) -> None:
    """gRPC's own failure to bind has no cause in it, and it settles for one of a name's addresses."""
    with ExitStack() as stack:
        bind(address, "--listen", stack)


def bind_http(
    settings: ServerSettings, stack: ExitStack, is_shared: bool = False
) -> tuple[Address | None, list[socket.socket]]:
    """Only a port that the user did not name gives way, so that several servers can run with no thought of HTTP."""
    if not (address := settings.http_address):
        return None, []
    try:
        return bind(address, "--http", stack, is_shared)
    except CannotStart as error:
        if settings.http or getattr(error.__cause__, "errno", None) != errno.EADDRINUSE:
            raise
    chosen, sockets = bind(address._replace(port=0), "--http", stack, is_shared)
    log.warning("port %d is taken, so HTTP has port %d: to choose one, give --http", address.port, chosen.port)
    return chosen, sockets


def tls_context(settings: ServerSettings) -> ssl.SSLContext | None:
    """It also checks the files for gRPC, which would only say that it cannot bind."""
    if not settings.tls_cert:
        return None
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    try:
        context.load_cert_chain(settings.tls_cert, settings.tls_key, password="")
        if settings.tls_client_ca:
            context.load_verify_locations(settings.tls_client_ca)
            context.verify_mode = ssl.CERT_REQUIRED
    except OSError as error:
        raise CannotStart(
            f"cannot use the TLS files ({error.strerror}): --tls-cert and --tls-key must be a certificate and its "
            "own unencrypted key, and --tls-client-ca a certificate, all in PEM"
        ) from None
    return context

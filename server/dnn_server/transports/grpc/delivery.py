"""An answer that its caller does not take. gRPC cannot withdraw it, and frees it only with its connection."""

import asyncio
import socket
import time
from contextlib import suppress
from ipaddress import IPv4Address, IPv6Address, ip_address
from urllib.parse import unquote

from dnn_server.execution.budget import STALL_SECONDS
from dnn_server.settings import MIB

LEAST_RATE = 4 * MIB  # bytes a second, while other calls wait for the memory
Endpoint = tuple[IPv4Address | IPv6Address, int]


class Delivery:
    """`peer` is as gRPC names it, such as ipv4:127.0.0.1:40000."""

    def __init__(self, peer: str, size: int) -> None:
        self.peer, self.due = peer, time.monotonic() + STALL_SECONDS + size / LEAST_RATE

    def close_if_overdue(self) -> None:
        if (now := time.monotonic()) > self.due:
            self.due = now + STALL_SECONDS
            asyncio.get_running_loop().run_in_executor(None, _close_connection, self.peer)


def _close_connection(peer: str) -> None:
    import psutil  # which a server with only small calls never needs

    host, _, port = unquote(peer).partition(":")[2].rpartition(":")
    if not port.isdecimal():  # its call has ended
        return
    caller = _endpoint(host.strip("[]"), int(port))
    for each in psutil.Process().net_connections("tcp"):
        if each.raddr and _endpoint(*each.raddr) == caller:
            with suppress(OSError), socket.fromfd(each.fd, each.family, each.type) as connection:
                if _endpoint(*connection.getpeername()[:2]) == caller:  # or the number now means another
                    connection.shutdown(socket.SHUT_RDWR)


def _endpoint(host: str, port: int) -> Endpoint:
    address = ip_address(host.partition("%")[0])
    return getattr(address, "ipv4_mapped", None) or address, port

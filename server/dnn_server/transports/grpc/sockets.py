"""The TCP connections under gRPC's calls, which alone know how much a caller has sent or taken. Linux only."""

import socket
import struct
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from ipaddress import IPv4Address, IPv6Address, ip_address
from typing import NamedTuple
from urllib.parse import unquote

from dnn_server.execution.budget import STALL_SECONDS

TCP_COUNTS = struct.Struct("=120xQQ")  # tcpi_bytes_acked and tcpi_bytes_received
STALL_BYTES = 2**15  # a caller who takes less in STALL_SECONDS has stopped reading

Peer = tuple[IPv4Address | IPv6Address, int]


class Traffic(NamedTuple):
    taken: int
    sent: int  # by the caller


class Sockets:
    """A peer is as gRPC names it, such as ipv4:127.0.0.1:40000."""

    def __init__(self) -> None:
        self._descriptors: dict[Peer, int] = {}

    def refresh(self) -> None:
        if sys.platform == "linux":
            import psutil  # which a server with only small calls never needs

            connections = psutil.Process().net_connections("tcp")
            self._descriptors = {_peer(*each.raddr): each.fd for each in connections if each.raddr}

    def traffic(self, peer: str) -> Traffic | None:
        """None if the connection has gone, or came since `refresh`."""
        with suppress(OSError, KeyError, struct.error), self._borrow(peer) as connection:
            return Traffic(
                *TCP_COUNTS.unpack(connection.getsockopt(socket.IPPROTO_TCP, socket.TCP_INFO, TCP_COUNTS.size))
            )
        return None

    def hold_back(self, peer: str, is_held: bool) -> None:
        """Our few bytes then leave every 200 ms. Among them is HTTP/2's leave to send more, which the caller awaits."""
        with suppress(OSError, KeyError), self._borrow(peer) as connection:
            connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_CORK, is_held)

    def cut(self, peer: str) -> None:
        with suppress(OSError, KeyError), self._borrow(peer) as connection:
            connection.shutdown(socket.SHUT_RDWR)

    @contextmanager
    def _borrow(self, name: str) -> Iterator[socket.socket]:
        host, _, port = unquote(name).partition(":")[2].rpartition(":")
        if not port.isdecimal():  # its call has ended
            raise KeyError(name)
        connection = socket.socket(fileno=self._descriptors[peer := _peer(host.strip("[]"), int(port))])
        try:
            if _peer(*connection.getpeername()[:2]) != peer:  # the number now means another connection
                raise KeyError(name)
            yield connection
        finally:
            connection.detach()


class Delivery:
    """An answer on its way. gRPC cannot take one back, so its memory is freed only with its connection."""

    def __init__(self, sockets: Sockets, peer: str) -> None:
        self.sockets, self.peer = sockets, peer
        self._taken: int | None = None
        self._due = 0.0

    def cut_if_stalled(self) -> None:
        if (now := time.monotonic()) < self._due:
            return
        if not self.sockets.traffic(self.peer):
            self.sockets.refresh()
        if traffic := self.sockets.traffic(self.peer):
            if self._taken is not None and traffic.taken < self._taken + STALL_BYTES:
                self.sockets.cut(self.peer)
            self._taken = traffic.taken
        self._due = now + STALL_SECONDS


def _peer(host: str, port: int) -> Peer:
    address = ip_address(host.partition("%")[0])
    return getattr(address, "ipv4_mapped", None) or address, port

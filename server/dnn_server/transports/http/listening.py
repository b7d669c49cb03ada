"""The HTTP port, from its opening to its last answer."""

import asyncio
import logging
import socket
import ssl
import time
from collections.abc import Sequence

from aiohttp import web

from dnn_server.transports.http.body import PATIENCE_SECONDS
from dnn_server.transports.http.transport import HttpTransport

BACKLOG = 1024
RECEIVING_SHARE = 0.8  # of the grace period

# Only callers' malformed requests would be in it: the transport logs the server's own faults.
UNHEARD = logging.Logger("http", logging.CRITICAL)


class Listener:
    def __init__(self, transport: HttpTransport, sockets: Sequence[socket.socket], tls: ssl.SSLContext | None) -> None:
        self.transport, self.sockets, self.tls = transport, sockets, tls
        self.connections = web.Server(
            transport,
            handler_cancellation=True,
            keepalive_timeout=PATIENCE_SECONDS,
            auto_decompress=False,  # it would set no limit
            lingering_time=0,  # the transport discards an unread body
            access_log=None,
            logger=UNHEARD,
        )
        self.servers: list[asyncio.Server] = []

    async def start(self) -> None:
        for each in self.sockets:
            server = await asyncio.get_running_loop().create_server(
                self.connections,
                sock=each,
                backlog=BACKLOG,
                ssl=self.tls,
                ssl_handshake_timeout=PATIENCE_SECONDS if self.tls else None,
            )
            self.servers.append(server)

    async def stop(self, grace_seconds: float) -> None:
        for server in self.servers:
            server.close()
        self.transport.is_stopping = True
        deadline, receiving = time.monotonic() + grace_seconds, self.transport.receiving
        # A connection that aiohttp is closing reads no more, so one whose body is still arriving must end first.
        for connection in set(self.connections.connections) - set(receiving.values()):
            connection.close()
        if receiving:
            await asyncio.wait(list(receiving), timeout=RECEIVING_SHARE * grace_seconds)
        self.connections.pre_shutdown()
        await self.connections.shutdown((deadline - time.monotonic()) / 2)  # it waits so long, cancels, and waits again

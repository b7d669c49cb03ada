"""A training process. It talks to the server in JSON lines, over the socket that is its standard input."""

import logging
import os
import signal
import socket
import threading
from contextlib import suppress
from typing import BinaryIO

from dnn._system.lazy import importing

with importing():
    import msgspec

    from dnn_server.workers.reports import to_line
    from dnn_server.workers.work import Work, perform


def listen(orders: BinaryIO, stop: threading.Event) -> None:
    """A line asks for a checkpoint and a stop. The end of input means that the server is gone."""
    with suppress(OSError):
        for _ in orders:
            stop.set()
    os._exit(1)


def main() -> None:
    stop = threading.Event()
    # Ctrl-C reaches the whole process group, and it is for the server to act on it.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, lambda *_: stop.set())
    logging.basicConfig(format="%(message)s")
    server = socket.socket(fileno=0)
    orders = server.makefile("rb")
    with suppress(ConnectionError):
        if line := orders.readline():
            threading.Thread(target=listen, args=(orders, stop), daemon=True).start()
            for report in perform(msgspec.json.decode(line, type=Work), stop.is_set):
                server.sendall(to_line(report))
    os._exit(0)  # an orderly exit would wait for the listening thread's buffer


if __name__ == "__main__":
    main()

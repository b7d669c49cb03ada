"""A training process. It talks to the server in JSON lines, over the socket that is its standard input."""

import ctypes
import logging
import os
import signal
import socket
import sys
import threading
from contextlib import suppress
from typing import BinaryIO

from dnn._system.lazy import importing

with importing():
    import msgspec

    from dnn_server.workers.reports import STOP, to_line
    from dnn_server.workers.work import Work, perform
    from dnn_server.workers.yielding import Yielding

PR_SET_PDEATHSIG = 1


def listen(orders: BinaryIO, stop: threading.Event) -> None:
    """The end of input means that the server is gone."""
    yielding = Yielding()
    with suppress(OSError):
        for order in orders:
            if order == STOP:
                stop.set()
            else:
                yielding.go_on()
    os._exit(1)


def die_with_parent() -> None:
    """Even while this process is stopped, or one thread keeps the others from running."""
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(PR_SET_PDEATHSIG, int(signal.SIGKILL), 0, 0, 0)


def main() -> None:
    stop = threading.Event()
    die_with_parent()
    os.umask(0o077)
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

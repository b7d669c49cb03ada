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

    from dnn_server.execution.orphans import die_with_parent
    from dnn_server.execution.training.reports import STOP, to_line
    from dnn_server.execution.training.work import Orders, Work, perform


def listen(lines: BinaryIO, orders: Orders) -> None:
    """The end of input means that the server is gone."""
    with suppress(OSError):
        for line in lines:
            if line == STOP:
                orders.should_stop = True
            else:
                orders.cpus = int(line)
    os._exit(1)


def main() -> None:
    orders = Orders(cpus=1)
    die_with_parent()
    os.umask(0o077)
    signal.signal(signal.SIGTERM, lambda *_: setattr(orders, "should_stop", True))
    logging.basicConfig(format="%(message)s")
    server = socket.socket(fileno=0)
    lines = server.makefile("rb")
    with suppress(ConnectionError):
        if line := lines.readline():
            threading.Thread(target=listen, args=(lines, orders), daemon=True).start()
            for report in perform(msgspec.json.decode(line, type=Work), orders):
                server.sendall(to_line(report))
    os._exit(0)  # an orderly exit would wait for the listening thread's buffer


if __name__ == "__main__":
    main()

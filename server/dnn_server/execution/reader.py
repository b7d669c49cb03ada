"""A process that runs one task. It takes it from the socket that is its standard input, and replies there."""

import os
import pkgutil
import socket
import sys
import warnings

from dnn._system.lazy import importing
from dnn_server.execution.orphans import die_with_parent


def main(task_class: str) -> None:
    die_with_parent()
    with importing():
        import msgspec

        from dnn.data.reporting import Collector
        from dnn_api.errors import REASONS, expected
        from dnn_server.execution.tasks import Refusal, Reply

        task_type = pkgutil.resolve_name(task_class)
    os.umask(0o077)
    warnings.simplefilter("ignore")  # callers' odd files must not fill the server's log
    server, reporter = socket.socket(fileno=0), Collector()
    task = msgspec.msgpack.decode(server.makefile("rb").read(), type=task_type)
    reply: Reply[object] | Refusal
    try:
        reply = Reply(task.run(reporter), reporter.notices)
    except Exception as error:
        if not (known := expected(error)):
            raise
        reply = Refusal(REASONS[type(known)], known.template)
    server.sendall(msgspec.msgpack.encode(reply))
    os._exit(0)  # an orderly exit would free every cell first


if __name__ == "__main__":
    main(sys.argv[1])

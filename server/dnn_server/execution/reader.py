"""A process that runs one file task. It takes it from the socket that is its standard input, and replies there."""

import os
import socket
import warnings

from dnn._system.lazy import importing

with importing():
    import msgspec

    from dnn_api.errors import REASONS, expected
    from dnn_server.execution.orphans import die_with_parent
    from dnn_server.execution.tasks import AnyFileTask, Refusal, Reply, Report


def main() -> None:
    die_with_parent()
    os.umask(0o077)
    warnings.simplefilter("ignore")  # callers' odd files must not fill the server's log
    server, report = socket.socket(fileno=0), Report()
    task = msgspec.msgpack.decode(server.makefile("rb").read(), type=AnyFileTask)
    reply: Reply[object] | Refusal
    try:
        reply = Reply(task.run(report), list(dict.fromkeys(report.notices)))
    except Exception as error:
        if not (known := expected(error)):
            raise
        reply = Refusal(REASONS[type(known)], known.template)
    server.sendall(msgspec.msgpack.encode(reply))
    os._exit(0)  # an orderly exit would free every cell first


if __name__ == "__main__":
    main()

"""A process that runs tasks in turn. It takes each from the socket that is its standard input, and replies there."""

import gc
import os
import pkgutil
import resource
import socket
import sys
import warnings

from dnn._system.lazy import importing
from dnn_server.execution.orphans import die_with_parent

MOST_DESCRIPTORS = 32  # of one task
LENGTH_BYTES = 8  # before each message


def main(most_file_bytes: int) -> None:
    die_with_parent()
    with importing():
        import msgspec

        from dnn._system.resources import return_free_memory
        from dnn_server.execution.tasks import Assignment, run_task
    os.umask(0o077)
    _, hard_limit = resource.getrlimit(resource.RLIMIT_FSIZE)
    if hard_limit == resource.RLIM_INFINITY:
        resource.setrlimit(resource.RLIMIT_FSIZE, (most_file_bytes, hard_limit))
    warnings.simplefilter("ignore")  # callers' odd files must not fill the server's log
    server = socket.socket(fileno=0)
    while True:
        length, received, _, _ = socket.recv_fds(server, LENGTH_BYTES, MOST_DESCRIPTORS)
        if not length:
            os._exit(0)
        assignment = msgspec.msgpack.decode(server.makefile("rb").read(int.from_bytes(length)), type=Assignment)
        for own, number in zip(received, assignment.descriptors, strict=True):
            os.dup2(own, number)  # so that /dev/fd/NUMBER means what it does in the server
            os.close(own)
        reply = run_task(msgspec.msgpack.decode(assignment.task, type=pkgutil.resolve_name(assignment.task_class)))
        for number in assignment.descriptors:
            os.close(number)
        server.sendall(len(reply).to_bytes(LENGTH_BYTES) + reply)
        gc.collect()  # which closes the last files of the task
        return_free_memory()


if __name__ == "__main__":
    main(int(sys.argv[1]))

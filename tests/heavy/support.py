"""A server with default settings and a cap on its memory."""

import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import grpc

from tests.support import ServerProcess, blobs, capped, memory_mb

MIB = 2**20
X = blobs()[0]


def channel(server, *options):
    own = [("grpc.use_local_subchannel_pool", 1), ("grpc.max_receive_message_length", -1), ("grpc.enable_retries", 0)]
    return grpc.insecure_channel(server.address, [*own, *options])


@contextmanager
def serving(files, folder, *flags):
    with ServerProcess(folder, *flags, command=capped(2560)) as server, server.client() as client:
        for file in files.iterdir():
            client.import_model(file.name, file)
        client.predict("small", X)
        server.idle_mb = memory_mb(server.process.pid, "VmRSS")
        yield server
        assert len(client.predict("small", X).labels) == len(X)
        assert not any("Traceback" in line for line in server.log), "".join(server.log)


def growth_mb(server):
    print(f"the server grew by {(growth := memory_mb(server.process.pid, 'VmHWM') - server.idle_mb):.0f} MiB")
    return growth


@contextmanager
def asking_all_along(question):
    done = threading.Event()

    def ask():
        while not done.wait(0.05):
            question()

    with ThreadPoolExecutor() as pool:
        asking = pool.submit(ask)
        try:
            yield
        finally:
            done.set()
    asking.result()

"""grpc.aio against grpcio's threaded server, and what batching and read-ahead each gain."""

import sys
import threading
from contextlib import ExitStack, contextmanager, nullcontext

import grpc
import numpy as np

import dnn
from benchmarks.load import Load
from benchmarks.measuring import judge, mnist, show, take_turns
from benchmarks.serving import PEERS, PREDICT, mixed_table, ours, started
from tests.support import blobs, free_port

THREADED = ("threads", "threads, SCHED_BATCH")
VARIANTS = ("aio", "no batching", "no read-ahead", *THREADED)
STREAM, OPEN_STREAMS, WORTH_KEEPING = f"{PREDICT}Stream", 500, 1.15


@contextmanager
def open_streams(address, request):
    def messages():
        yield request
        done.wait()

    done = threading.Event()
    with grpc.insecure_channel(address) as channel:
        try:
            calls = [channel.stream_stream(STREAM)(messages()) for _ in range(OPEN_STREAMS)]
            assert all(map(next, calls))
            yield
        finally:
            done.set()


@contextmanager
def heavy_callers(address, _):
    """Two callers who keep the server busy, and whose work ends soon after they do."""

    def call():
        while not done.is_set():
            channel.unary_unary(PREDICT)(request)

    done, request = threading.Event(), ours("heavy", np.zeros((2000, 4), np.uint8))
    with grpc.insecure_channel(address) as channel, ExitStack() as stack:
        for _ in range(2):
            (thread := threading.Thread(target=call)).start()
            stack.callback(thread.join)
        stack.callback(done.set)
        yield


def grpc_servers(scratch):
    table = mixed_table()
    models = {
        "digits": dnn.fit(*mnist("test"), image="28x28", hidden=100, epochs=1),
        "table": dnn.fit(table, table["n0"] > 0, epochs=2),
        "heavy": dnn.fit(*blobs(), hidden=[2000, 2000], epochs=1, members=1),
    }
    for name, model in models.items():
        (scratch / "data/models" / name).mkdir(parents=True)
        model.save(scratch / "data/models" / name / "1.safetensors")
    image = ours("digits", mnist("test")[0][:1].astype(np.float32))
    record = ours("table", {name: cells[:1] for name, cells in table.items()})
    for cores, prefix in {"one core": None, "all cores": []}.items():
        with ExitStack() as stack:
            at = {variant: f"127.0.0.1:{free_port()}" for variant in VARIANTS}
            for variant, address in at.items():
                command = [sys.executable, PEERS / "grpc_variants.py", variant, scratch / "data", address]
                stack.enter_context(started(command, address, PREDICT, image, prefix))
            _compare(cores, at, image, record, scratch)


def _compare(cores, at, image, record, scratch):
    def rates(title, variants, method, request, in_flight, messages=1, beside=lambda *_: nullcontext()):
        def rate(load):
            with beside(load.address, image):
                return load.rate()

        loads = {
            variant: Load(at[variant], method, request, scratch / "body", in_flight, messages, seconds=0.5)
            for variant in variants
        }
        found = take_turns({variant: lambda load=load: rate(load) for variant, load in loads.items()}, 3)
        show(f"{cores}, {title}", found, "messages a second")
        judge("aio over the faster threaded server", found["aio"] / max(found[name] for name in THREADED))
        for variant in found.keys() - {"aio", *THREADED}:
            judge(f"aio over {variant}", found["aio"] / found[variant], least=WORTH_KEEPING)

    both = ("aio", *THREADED)
    rates("one call at a time", both, PREDICT, image, 1)
    rates("64 calls in flight", (*both, "no batching"), PREDICT, image, 64)
    rates("64 calls of a table in flight", (*both, "no batching"), PREDICT, record, 64)
    rates(f"64 calls beside {OPEN_STREAMS} open streams", both, PREDICT, image, 64, beside=open_streams)
    rates("64 calls beside two heavy callers", both, PREDICT, image, 64, beside=heavy_callers)
    rates("one stream", (*both, "no read-ahead"), STREAM, image, 1, 200)
    rates("64 streams", both, STREAM, image, 64, 50)

"""Heavy callers, against a server with default settings and a cap on its memory."""

import socket
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from functools import partial
from itertools import chain, repeat

import numpy as np
import psutil
import pytest

from dnn_api.v1 import dnn_pb2 as pb
from dnn_client import Client
from dnn_server import Server
from tests.heavy.support import MIB, X, asking_all_along, channel, growth_mb, serving
from tests.support import DNN, ServerProcess, capped, environment, limited, memory_mb, refusal, tensor, until

pytestmark = pytest.mark.full
PREDICT, HEALTH = "/dnn.v1.DnnService/Predict", "/grpc.health.v1.Health/Check"


def field(number, content):
    """In protobuf's wire format."""
    length, size = bytearray(), len(content)
    while size > 127:
        length.append(size & 127 | 128)
        size >>= 7
    return bytes([number << 3 | 2, *length, size]) + content


def unread(server):
    return channel(server, ("grpc.http2.bdp_probe", 0), ("grpc.http2.lookahead_bytes", 1024))


def staying_healthy(server, seconds=1):
    (check := channel(server).unary_unary(HEALTH))(b"")
    return asking_all_along(partial(check, b"", timeout=seconds))


@pytest.mark.alone
@pytest.mark.parametrize(
    "cells",
    [
        lambda size: b"\x1a\x00" * (size // 2),
        lambda size: field(1, field(1, field(6, b"\x0a\x00" * (size // 2)))),
        lambda size: field(5, field(4, bytes(size))),
        lambda size: field(4, field(2, bytes(size))),
    ],
    ids=["values", "nested", "codes", "a shape"],
)
def test_a_message_is_judged_before_it_is_expanded(server, cells):
    size = 31
    request = field(1, b"small") + field(2, cells(size * MIB))
    with staying_healthy(server):
        code, message = refusal(lambda: channel(server).unary_unary(PREDICT)(request))
    assert (code, "at most 2,000,000 cells" in message) == ("RESOURCE_EXHAUSTED", True)
    assert growth_mb(server) < 5 * size


@pytest.mark.parametrize(("size", "callers"), [(200, 6), (31, 40)])
def test_large_health_checks_with_no_token(tmp_path, size, callers):
    with ServerProcess(tmp_path, "--admin-token", "secret", command=capped(1024)) as server:
        server.idle_mb, request = memory_mb(server.process.pid, "VmRSS"), field(1, bytes(size * MIB))
        for _ in range(3):
            calls = [channel(server).unary_unary(HEALTH).future(request) for _ in range(callers)]
            assert {call.code().name for call in calls} == {"RESOURCE_EXHAUSTED"}
        assert growth_mb(server) < 400
        server.client().check_health()


@pytest.mark.parametrize("method", [PREDICT, f"{PREDICT}Stream"])
@pytest.mark.alone
def test_many_large_requests_at_once(server, method):
    request = pb.PredictRequest(model="absent", inputs=tensor(np.zeros((31 * MIB // 4, 4), np.uint8)))
    content = request.SerializeToString()
    calls = [channel(server).stream_unary(method).future(iter([content])) for _ in range(80)]
    assert {call.code().name for call in calls} - {"RESOURCE_EXHAUSTED"} == {"NOT_FOUND"}
    assert growth_mb(server) < 1400  # --max-calls-mib and the reads. They sent 2,480.


@pytest.mark.alone
def test_idle_streams_that_all_send_a_large_message_at_once(server):
    def messages():
        yield small
        sending.wait()
        yield large

    small, large = (
        pb.PredictRequest(model=model, inputs=tensor(x)).SerializeToString()
        for model, x in (("small", X), ("absent", np.zeros((31 * MIB // 4, 4), np.uint8)))
    )
    sending = threading.Event()
    calls = [channel(server).stream_stream(f"{PREDICT}Stream")(messages()) for _ in range(80)]
    try:
        assert all(map(next, calls))
    finally:
        sending.set()
    assert {call.code().name for call in calls} <= {"RESOURCE_EXHAUSTED", "NOT_FOUND"}
    assert growth_mb(server) < 1400


@pytest.mark.parametrize("method", [PREDICT, HEALTH])
def test_callers_who_send_nothing_hold_up_nobody_and_are_not_ended(server, method):
    request = pb.PredictRequest(model="small", inputs=tensor(X)).SerializeToString() if method == PREDICT else b""
    done, shared = threading.Event(), channel(server)
    waiting = [shared.stream_unary(method).future(late(request, done)) for _ in range(1000)]
    try:
        for _ in range(20):
            assert shared.unary_unary(method)(request, timeout=5)
    finally:
        done.set()
    assert {call.code().name for call in waiting} == {"OK"}


def test_silent_callers_hold_up_nobody_after_descriptors_ran_out(tmp_path):
    done = threading.Event()
    with ServerProcess(tmp_path, command=limited("NOFILE", 128)) as server, ExitStack() as stack:
        stack.callback(done.set)
        call = (shared := channel(server)).unary_unary(HEALTH)
        silent = [shared.stream_unary(HEALTH).future(late(b"", done)) for _ in range(10)]
        call(b"", timeout=5)
        with ExitStack() as connections:
            for _ in range(140):
                connections.enter_context(socket.create_connection(("127.0.0.1", int(server.url.rpartition(":")[2]))))
            until(lambda: psutil.Process(server.process.pid).num_fds() >= 128)
            silent += [shared.stream_unary(HEALTH).future(late(b"", done)) for _ in range(10)]
            call(b"", timeout=5)
        assert not any(each.done() for each in silent)


def test_the_memory_of_a_host_program_ends_no_stream_of_its_server(files):
    request, done = pb.PredictRequest(model="small", inputs=tensor(X)).SerializeToString(), threading.Event()
    with Server() as server, Client(server.address) as client:
        client.import_model("small", files / "small")
        silent = [channel(server).stream_unary(PREDICT).future(late(request, done)) for _ in range(10)]
        client.predict("small", X)
        held = np.ones(600 * MIB, np.uint8)
        silent += [channel(server).stream_unary(PREDICT).future(late(request, done)) for _ in range(10)]
        client.predict("small", X)  # which waits for a slot, and so for a poll
        del held
        done.set()
        assert {call.code().name for call in silent} == {"OK"}


def late(message, done):
    done.wait()
    yield message


@pytest.mark.parametrize(
    ("method", "callers", "rows"),
    [(PREDICT, 12, 1500), (f"{PREDICT}Stream", 12, 1500), (f"{PREDICT}Stream", 40, 200)],
)
def test_answers_that_nobody_takes_make_way_for_other_calls(server, method, callers, rows):
    request = pb.PredictRequest(model="wide", inputs=tensor(np.zeros((rows, 1), np.uint8))).SerializeToString()
    with ExitStack() as stack:
        for _ in range(callers):
            stack.callback(unread(server).stream_stream(method)(iter([request] * 2)).cancel)
        until(lambda: memory_mb(server.process.pid) > server.idle_mb + 150)
        assert server.client().predict("wide", np.zeros((200, 1))).probabilities.shape == (200, 5000)
        call = partial(channel(server).unary_unary(PREDICT).future, request)
        until(lambda: not call().exception(), 60)  # it may first be refused, behind the others who wait
        assert growth_mb(server) < 1400


def test_large_calls_end_no_other_callers_slow_or_idle_ones(server):
    done, large = threading.Event(), np.zeros((31 * MIB // 4, 4), np.uint8)

    waiting = [
        channel(server).stream_unary(HEALTH).future(late(b"", done)),
        channel(server)
        .stream_unary(PREDICT)
        .future(late(field(1, b"small") + field(2, tensor(X).SerializeToString()), done)),
    ]
    try:
        for model, x in [("absent", large), ("wide", np.zeros((1500, 1), np.uint8))] * 2:
            request = pb.PredictRequest(model=model, inputs=tensor(x)).SerializeToString()
            assert channel(server).unary_unary(PREDICT).future(request).code().name in ("OK", "NOT_FOUND")
    finally:
        done.set()
    assert [call.code().name for call in waiting] == ["OK", "OK"]


def test_an_idle_stream_keeps_nothing_of_its_last_call(server):
    request = pb.PredictRequest(model="wide", inputs=tensor(np.zeros((1500, 1), np.uint8))).SerializeToString()
    done = threading.Event()
    with ExitStack() as stack:
        stack.callback(done.set)
        for _ in range(20):
            call = channel(server).stream_stream(f"{PREDICT}Stream")(once_then_wait(request, done))
            stack.callback(call.cancel)
            assert len(next(call)) > 28 * MIB
        until(lambda: memory_mb(server.process.pid) < server.idle_mb + 150)


def test_an_unread_stream_is_not_read_far_ahead(server):
    tiny, large = (
        pb.PredictRequest(model="wide", inputs=tensor(np.zeros((rows, 1), np.uint8))).SerializeToString()
        for rows in (1, 20 * MIB)
    )
    with ExitStack() as stack, server.client() as client:
        for messages in (repeat(tiny, 100_000), chain([tiny] * 8, repeat(large, 100))):
            call = unread(server).stream_stream(f"{PREDICT}Stream")(messages)
            stack.callback(call.cancel)
            next(call)
        for _ in range(1000):
            client.predict("wide", np.zeros((1, 1)))
        assert growth_mb(server) < 150


def once_then_wait(request, done):
    yield request
    done.wait()


def test_models_in_use_count_towards_the_limit(files, tmp_path):
    with serving(files, tmp_path, "--max-loaded-mib", 40) as server, server.client() as client:
        names = [f"deep{index}" for index in range(12)]  # each of 16 MiB
        for name in names:
            client.import_model(name, files / "deep")
        with ThreadPoolExecutor(len(names)) as pool:
            answers = pool.map(lambda name: client.predict(name, np.zeros((1000, 4))), names * 2)
            assert [len(answer.labels) for answer in answers] == [1000] * 24
        assert growth_mb(server) < 130


@pytest.mark.alone
def test_heavy_calls_share_the_threads(server):
    heavy = pb.PredictRequest(model="deep", inputs=tensor(np.zeros((1_000_000, 4), np.uint8)))  # a minute or more
    with ExitStack() as stack, server.client(timeout=2) as client, staying_healthy(server):
        calls = [channel(server).unary_unary(PREDICT).future(heavy.SerializeToString()) for _ in range(6)]
        for call in calls:
            stack.callback(call.cancel)
        for _ in range(20):
            assert len(client.predict("deep", np.zeros((100, 4))).labels) == 100
        assert not any(call.done() for call in calls)


MEASURED = "import resource, subprocess, sys; subprocess.run(sys.argv[1:], check=True);"
MEASURED += "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss // 1024)"


@pytest.mark.parametrize("flags", [[], ["--json"]])
def test_the_cli_sizes_its_parts_by_their_answers(server, flags, tmp_path):
    (tmp_path / "rows.csv").write_text("3\n" * 2000)
    command = [sys.executable, "-c", MEASURED, *DNN, "predict", "wide", "rows.csv", "-o", "out", *flags]
    peak = int(subprocess.check_output(command, cwd=tmp_path, env=environment(DNN_SERVER=server.address)))
    print(f"the client took {peak} MiB")
    assert peak < 300
    with (tmp_path / "out").open() as lines:
        assert sum(1 for _ in lines) == 2000 + (not flags)

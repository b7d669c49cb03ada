"""As test_grpc.py, through HTTP, and with what only this interface can be sent."""

import gzip
import json
import select
import time
from contextlib import ExitStack, contextmanager, suppress
from itertools import chain, repeat

import httpx
import numpy as np
import pytest

from dnn._system.resources import usable_cpus
from dnn_server.transports.http.body import PATIENCE_SECONDS
from tests.heavy.support import MIB, asking_all_along, growth_mb, serving
from tests.http.support import begun, problem
from tests.support import memory_mb, until, zipped

pytestmark = pytest.mark.full
AS_JSON = {"Content-Type": "application/json"}
SMALL, WIDE = "/v1/models/small/predict", "/v1/models/wide/predict"


@contextmanager
def staying_healthy(server, seconds=1):
    with (
        server.web() as web,
        asking_all_along(lambda: web.get("/health", timeout=seconds).raise_for_status()),
    ):
        yield


def binary(rows):
    """The pieces and the headers of a request in the Open Inference Protocol."""
    tensor = {"name": "input", "shape": [rows, 4], "datatype": "UINT8", "parameters": {"binary_data_size": 4 * rows}}
    head = json.dumps({"inputs": [tensor], "parameters": {"binary_data_output": True}}).encode()
    headers = {"Inference-Header-Content-Length": str(len(head)), "Content-Length": str(len(head) + 4 * rows)}
    return {"content": chain([head], repeat(bytes(MIB), 4 * rows // MIB)), "headers": headers}


@pytest.mark.alone
def test_json_is_judged_before_it_is_expanded(server):
    with staying_healthy(server), server.web() as web:
        for path in (SMALL, "/v2/models/small/infer"):
            for cell in (b"0,", b"[", b"{},", b'{"a":'):
                response = web.post(path, content=b"[" + cell * (31 * MIB // len(cell)), headers=AS_JSON)
                assert "at most 2,000,000 cells" in problem(response, 413)
        records = [{f"c{index}": 1} for index in range(20_000)]
        assert "at most 2,000,000 cells" in problem(web.post(f"{SMALL}?keep=*", json=records), 413)
        assert len(web.post(SMALL, json=[[1, 2, 3, 4]] * 490_000).json()["predictions"]) == 490_000
    assert growth_mb(server) < 400


def test_what_is_too_large_or_packed_too_well_is_refused_at_once(server):
    for path, media, flag in ((SMALL, "application/json", "message"), ("/v1/outline", "text/csv", "dataset")):
        with begun(server.url, path, 2**40, Content_Type=media) as connection:
            assert f"--max-{flag}-mib".encode() in until(lambda c=connection: c.recv(9999))
    zeros, web = bytes(100 * MIB), server.web()
    bombs = [
        {"content": gzip.compress(zeros), "headers": {"Content-Encoding": "gzip", **AS_JSON}},
        {"content": gzip.compress(zeros), "headers": {"Content-Encoding": "gzip"}},
        {"content": gzip.compress(b"0,0,0,0\n" * (10 * MIB))},
        {"content": zipped({"a/1.png": zeros})},
        {"content": zipped({"a.csv.gz": (mild := gzip.compress(b"1,2,3,4\n" * 999) * 20_000)})},
        {"content": gzip.compress(mild), "headers": {"Content-Encoding": "gzip"}},
    ]
    for bomb in bombs:
        assert "dnn serve --max-expansion" in problem(web.post(f"{SMALL}?format=csv", **bomb), 413)
    sparse = "\u00a0\n" + "".join(f'{{"{index:x}":1}}\n' for index in range(3000))
    problem(web.post(f"{SMALL}?filename=a.json", content=sparse), 400)
    assert growth_mb(server) < 100


def test_a_small_file_does_not_wait_for_large_ones(server):
    large, readers = b"1,2,3,4\n" * 10**6, min(4, max(2, usable_cpus()))
    with ExitStack() as stack:
        for _ in range(readers + 1):
            stack.enter_context(begun(server.url, "/v1/models/deep/predict", len(large))).sendall(large)
        until(lambda: len(server.children()) >= 2)
        assert len(server.web().post(SMALL, content=gzip.compress(large[:80]), timeout=15).json()["predictions"]) == 10


@pytest.mark.alone
def test_many_large_requests_at_once(server):
    """None ends until some have been refused, so they are in the server together however fast it is."""
    request = binary(31 * MIB // 4)
    body, length = b"".join(request["content"]), request["headers"]["Inference-Header-Content-Length"]
    with ExitStack() as stack, staying_healthy(server, 3):
        path = "/v2/models/absent/infer"
        calls = [
            stack.enter_context(begun(server.url, path, len(body), Inference_Header_Content_Length=length))
            for _ in range(40)
        ]
        for call in calls:
            call.sendall(body[:-1])
        assert select.select(calls, [], [], 60)[0]
        for call in calls:
            call.sendall(body[-1:])
        assert {call.recv(12) for call in calls} == {b"HTTP/1.1 404", b"HTTP/1.1 429"}
    assert growth_mb(server) < 1400


def test_answers_that_nobody_takes_make_way_for_other_calls(server):
    body = json.dumps([[0]] * 400).encode()
    with ExitStack() as stack:
        for _ in range(20):
            stack.enter_context(begun(server.url, WIDE, len(body), Content_Type="application/json")).sendall(body)
        until(lambda: memory_mb(server.process.pid) > server.idle_mb + 150, 60)
        assert len(server.web().post(WIDE, json=[[0]] * 20).json()["predictions"]) == 20
        until(lambda: server.web().post(WIDE, content=body, headers=AS_JSON).is_success, 90)
        assert growth_mb(server) < 1400


def test_slow_callers_are_sent_away_and_hold_up_nobody(server):
    with ExitStack() as stack:
        silent, dripping = (
            stack.enter_context(begun(server.url, SMALL, 10**6, Content_Type=t))
            for t in ("text/csv", "application/json")
        )
        headless = [stack.enter_context(begun(server.url, "/health", 0, "GET")) for _ in range(200)]
        for connection in headless:
            connection.recv(9999)
            connection.sendall(b"GET /health HTTP/1.1\r\nX-Slow: ")
        began = time.monotonic()
        while not select.select([dripping], [], [], 0.5)[0]:
            assert time.monotonic() < began + 2 * PATIENCE_SECONDS
            dripping.sendall(b" ")
            assert server.web().post(SMALL, json=[1, 2, 3, 4], timeout=5).is_success
        assert [connection.recv(12) for connection in (silent, dripping)] == [b"HTTP/1.1 408"] * 2
        assert {connection.recv(1) for connection in headless} == {b""}


def test_a_large_csv_takes_no_memory_of_the_servers_and_little_of_a_readers(server):
    block, peaks = (
        b"".join(b"%.6f,%.6f,%.6f,%.6f\n" % tuple(row) for row in np.random.default_rng(0).random((10_000, 4))),
        [0],
    )

    def look():
        with suppress(OSError, TypeError, pytest.skip.Exception, pytest.fail.Exception):  # the reader has just ended
            peaks.extend(memory_mb(reader, "VmHWM") for reader in server.children())

    with (
        asking_all_along(look),
        server.web().stream("POST", f"{SMALL}?format=csv", content=repeat(block, 300)) as answer,
    ):
        assert sum(piece.count(b"\n") for piece in answer.iter_bytes()) == 1 + 3_000_000
    assert growth_mb(server) < 60  # the file has 103 MiB
    assert 0 < max(peaks) < 200
    until(lambda: not list((server.data_dir / "incoming").iterdir()))


def test_a_reader_ends_with_its_caller_and_at_its_limits(files, tmp_path):
    with serving(files, tmp_path, "--max-training-mib", 256, "--max-dataset-mib", 64) as server, server.web() as web:
        with pytest.raises(httpx.TimeoutException):
            web.post("/v1/models/deep/predict", content=b"1,2,3,4\n" * 10**6, timeout=1.5)
        until(lambda: not server.children(), 5)
        greedy = json.dumps([{f"c{index}": 1} for index in range(20_000)])
        assert "--max-training-mib" in problem(web.post("/v1/models/m/train?target=c1", content=greedy), 413)
        assert "--max-dataset-mib" in problem(web.post("/v1/outline", content=repeat(bytes(MIB), 65)), 413)
        assert "--max-dataset-mib" in problem(web.post(WIDE, content=b"1\n" * 40_000), 413)
        assert growth_mb(server) < 50
        until(lambda: not list((server.data_dir / "incoming").iterdir()))


@pytest.mark.alone
def test_heavy_calls_share_the_threads(server):
    request = binary(MIB)  # a minute or more
    body, length = b"".join(request["content"]), request["headers"]["Inference-Header-Content-Length"]
    with ExitStack() as stack, server.web() as web, staying_healthy(server):
        path = "/v2/models/deep/infer"
        calls = [
            stack.enter_context(begun(server.url, path, len(body), Inference_Header_Content_Length=length))
            for _ in range(6)
        ]
        for call in calls:
            call.sendall(body)
        for _ in range(20):
            assert (
                len(web.post("/v1/models/deep/predict", json=[[0] * 4] * 100, timeout=2).json()["predictions"]) == 100
            )
        assert not select.select(calls, [], [], 0)[0]

"""The processes that read callers' files, beside kills and deletions."""

import gzip
import os
import signal
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import pytest

from tests.http.support import begun
from tests.support import ServerProcess, is_alive, require, until

PACKED = gzip.compress(b"1,2,3,4\n" * 10, mtime=0)  # which takes a process, however small it is


def test_a_reader_that_is_starting_does_not_outlive_a_killed_server(tmp_path, model_files):
    # It waits for the server's death before any of its own code runs.
    (tmp_path / "sitecustomize.py").write_text(
        "import os, sys, time\n"
        "if 'dnn_server.execution.reader' in sys.orig_argv:\n"
        "    server = os.getppid()\n"
        f"    open({str(tmp_path / 'waiting')!r}, 'w').close()\n"
        "    while os.getppid() == server: time.sleep(0.01)\n"
    )
    require(sys.platform == "linux", "Linux")
    with ServerProcess(tmp_path / "data", PYTHONPATH=str(tmp_path)) as server:
        server.client().import_model("m", model_files[0])
        body = b"1,2,3,4\n" * 4_000_000  # many seconds of work
        with begun(server.url, "/v1/models/m/predict?explain", len(body)) as connection:
            connection.sendall(body)
            until((tmp_path / "waiting").exists)
            (reader,) = server.children()
            server.kill()
        try:
            until(lambda: not is_alive(reader), 10)
        finally:
            with suppress(ProcessLookupError):
                os.kill(reader, signal.SIGKILL)


def test_a_killed_replica_leaves_no_file_of_a_callers(server, model, tmp_path):
    require(sys.platform == "linux", "Linux")
    with ServerProcess(server.data_dir, "--read-only", TMPDIR=str(tmp_path)) as replica:
        assert len(replica.web().post(f"/v1/models/{model}/predict", content=PACKED).json()["predictions"]) == 10
        with begun(replica.url, f"/v1/models/{model}/predict", 10**7) as connection:
            connection.sendall(b"1,2,3,4\n" * 100_000)
            descriptors = Path(f"/proc/{replica.process.pid}/fd")
            until(lambda: any(os.path.realpath(each).startswith(str(tmp_path)) for each in descriptors.iterdir()))
            replica.kill()
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize(
    ("verb", "path", "content"),
    [("POST", "m@prod/predict", PACKED), ("POST", "m/predict", PACKED), ("GET", "m@prod/onnx", None)],
)
def test_deleting_the_old_version_fails_no_call_that_waits_for_its_reader(verb, path, content, tmp_path, model_files):
    with ServerProcess(tmp_path) as server, server.client() as client, ThreadPoolExecutor() as pool:
        for file in model_files:
            client.import_model("m", file)
        client.set_alias("m:1", "prod")
        call = pool.submit(server.web().request, verb, f"/v1/models/{path}", content=content)
        os.kill(reader := until(server.children)[0], signal.SIGSTOP)
        client.set_alias("m:2", "prod")
        client.delete_model("m:1")
        os.kill(reader, signal.SIGCONT)
        assert call.result().status_code == 200


def test_one_reader_serves_one_call_after_another_and_ends_with_the_server(tmp_path, model_files):
    with ServerProcess(tmp_path) as server, server.web() as web:
        server.client().import_model("m", model_files[0])
        answer = web.post("/v1/models/m/predict", content=PACKED).json()
        (reader,) = server.children()
        assert web.post("/v1/models/m/predict", content=gzip.compress(b"1,2\n")).status_code == 400
        assert web.post("/v1/models/m/predict", content=PACKED).json() == answer
        assert server.children() == [reader]
        os.kill(reader, signal.SIGKILL)
        until(lambda: not is_alive(reader))
        assert web.post("/v1/models/m/predict", content=PACKED).json() == answer
        (reader,) = server.children()
        assert server.stop() == 0 and not is_alive(reader)

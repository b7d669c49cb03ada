"""Refusals come before allocations: the server here has a cap on its memory, and every call a deadline."""

import hashlib
import json
import threading
from contextlib import ExitStack

import grpc
import numpy as np
import pytest
from google.protobuf.json_format import ParseDict
from grpc_health.v1.health_pb2 import HealthCheckRequest
from grpc_health.v1.health_pb2_grpc import HealthStub

import dnn
from dnn.formats.model_file import MODEL
from dnn_api.v1 import dnn_pb2 as pb
from dnn_client import Client, InvalidInput, LimitExceeded
from dnn_server import Server
from tests import support
from tests.support import ENDLESS, QUICK, XOR, ServerProcess, blobs, memory_mb, refusal, stub_of, tensor, until


@pytest.fixture(scope="module")
def capped(tmp_path_factory):
    flags = ["--max-dataset-mib", 2, "--max-columns", 100, "--max-classes", 50, "--max-queued-jobs", 2]
    flags += ["--max-message-mib", 1, "--max-streams", 5]
    with ServerProcess(tmp_path_factory.mktemp("data"), *flags, command=support.capped(1024)) as server:
        yield server


@pytest.mark.parametrize(
    ("x", "y", "settings", "flag"),
    [
        (np.random.default_rng(0).random((40_000, 10)), np.arange(40_000) % 2, {}, "--max-dataset-mib"),
        (np.eye(101), np.arange(101) % 2, {}, "--max-columns"),
        (np.eye(51), [f"c{index}" for index in range(51)], {}, "--max-classes"),
        (*XOR, {"hidden": [2**30, 2**30]}, "--max-parameters"),
        (*blobs(5000), {"hidden": [1_000_000], "batch_size": 5000}, "--max-training-mib"),
    ],
)
def test_a_job_past_a_limit_is_refused_by_name(capped, x, y, settings, flag):
    with capped.client(timeout=5) as client, pytest.raises(LimitExceeded, match=flag):
        client.train("m", x, y, **settings)


def test_queued_jobs_and_open_streams(capped):
    stub = stub_of(capped.address)
    with capped.client() as client, ExitStack() as stack:
        jobs = [client.train("m", *XOR, **ENDLESS) for _ in range(2)]
        for job in jobs:
            stack.callback(job.cancel)
        with pytest.raises(LimitExceeded, match="--max-queued-jobs"):
            client.train("m", *XOR)
        for _ in range(5):
            next(health := HealthStub(grpc.insecure_channel(capped.address)).Watch(HealthCheckRequest()))
            stack.callback(health.cancel)
            next(watcher := stub.WatchJob(pb.WatchJobRequest(job=jobs[0].id)))
            stack.callback(watcher.cancel)
        code, message = refusal(lambda: stub.WatchJob(pb.WatchJobRequest(job=jobs[0].id), timeout=5))
        assert (code, "--max-streams" in message) == ("RESOURCE_EXHAUSTED", True)


def test_idle_prediction_streams_do_not_lock_out_the_admin(capped, model_files):
    client, stub, done = capped.client(), stub_of(capped.address), threading.Event()
    client.import_model("idle", model_files[0])

    def requests():
        yield pb.PredictStreamRequest(model="idle", inputs=tensor(blobs()[0]))
        done.wait()

    with ExitStack() as stack:
        stack.callback(done.set)
        for _ in range(5):
            next(call := stub.PredictStream(requests()))
            stack.callback(call.cancel)
        assert "--max-streams" in refusal(lambda: stub.PredictStream(requests(), timeout=5))[1]
        assert client.get_weights("idle")
        assert client.train("idle", *blobs(), **QUICK).wait().version == 2


def test_a_large_message_is_weighed_and_still_answered(stub, model):
    rows = blobs(12_000)[0]
    request = ParseDict({"model": model, "inputs": {"rows": rows.tolist()}}, pb.PredictRequest())
    assert stub.Predict(request).labels == stub.Predict(pb.PredictRequest(model=model, inputs=tensor(rows))).labels


def test_a_message_and_its_answer(capped):
    with capped.client() as client:
        client.train("wide", np.arange(50)[:, None], np.arange(50), task="classification", **QUICK).wait()
        for rows in (2**20, 2**13):
            request = pb.PredictRequest(model="wide", inputs=tensor(np.zeros((rows, 1), np.uint8)))
            assert refusal(lambda r=request: stub_of(capped.address).Predict(r, timeout=5))[0] == "RESOURCE_EXHAUSTED"
        assert len(client.predict("wide", np.zeros((2**15, 1))).labels) == 2**15


@pytest.mark.full
def test_cells_are_counted_before_they_are_read(stub, model):
    inputs = pb.Data.FromString(b"\x1a\x00" * 2_000_001)  # empty values
    assert "at most 2,000,000 cells" in refusal(lambda: stub.Predict(pb.PredictRequest(model=model, inputs=inputs)))[1]


def test_files_that_lie_about_their_size_or_shape(capped, model_files, tmp_path):
    stub = stub_of(capped.address)
    huge = {"size": 2**50, "sha256": "0" * 64}
    assert (
        refusal(lambda: stub.UploadDataset(iter([pb.UploadDatasetRequest(header=huge)]), timeout=5))[0]
        == "RESOURCE_EXHAUSTED"
    )
    assert (
        refusal(lambda: stub.ImportModel(iter([pb.ImportModelRequest(name="m", header=huge)]), timeout=5))[0]
        == "RESOURCE_EXHAUSTED"
    )
    entries = json.dumps({"inputs": {"dtype": "F32", "shape": [2**20, 2**20], "data_offsets": [0, 2**42]}}).encode()
    content = len(entries).to_bytes(8, "little") + entries
    piece = pb.UploadDatasetRequest(
        header={"size": len(content), "sha256": hashlib.sha256(content).hexdigest()}, chunk=content
    )
    assert refusal(lambda: stub.UploadDataset(iter([piece]), timeout=5))[0] == "INVALID_ARGUMENT"
    header, weights = MODEL.unpack(model_files[0], "")
    header["recipe"]["hidden"] = [2**30, 2**30]
    (tmp_path / "m").write_bytes(MODEL.pack(header, weights))
    with capped.client() as client, pytest.raises(InvalidInput, match="do not match the layer sizes"):
        client.import_model("m", tmp_path / "m")


def test_the_least_recently_used_model_leaves_memory_first(tmp_path):
    dnn.fit(*blobs(), hidden=[220, 220], epochs=1, validation=0.1).save(tmp_path / "m")  # 0.4 MiB when it is loaded
    with Server(tmp_path / "data", max_loaded_mib=1) as server, Client(server.address) as client:
        for name in "abc":
            client.import_model(name, tmp_path / "m")
        for name in "abac":
            client.get_model(name)
        for file in (tmp_path / "data" / "models").rglob("*.safetensors"):
            file.write_text("only what is still in memory can answer now")
        assert [client.get_model(name).name for name in "ac"] == ["a", "c"]
        with pytest.raises(dnn.errors.DamagedFile):
            client.get_model("b")


def test_a_fault_is_logged_and_the_caller_gets_only_its_id(tmp_path, caplog):
    with Server(tmp_path) as server:
        (tmp_path / "models" / "loop").symlink_to("loop")
        code, message = refusal(lambda: stub_of(server.address).ListModels(pb.ListModelsRequest()))
    assert (code, str(tmp_path) in message) == ("INTERNAL", False)
    assert message.split()[-1] in caplog.text
    assert "OSError" in caplog.text


@pytest.mark.full
def test_idle_stalled_and_cancelled_watchers_cost_little(tmp_path, model_files):
    with ServerProcess(tmp_path, "--job-slots", 1) as server, server.client() as client:
        client.import_model("m", model_files[0])
        busy, queued = client.train("busy", *XOR, hidden=[2], epochs=10_000_000), client.train("idle", *XOR)
        stub, x = stub_of(server.address), blobs()[0]
        client.predict("m", x)
        before = memory_mb(server.process.pid)
        options = [
            ("grpc.use_local_subchannel_pool", 1),
            ("grpc.http2.bdp_probe", 0),
            ("grpc.http2.lookahead_bytes", 1024),
        ]
        stalled = type(stub)(grpc.insecure_channel(server.address, options)).WatchJob(pb.WatchJobRequest(job=busy.id))
        idle = [stub.WatchJob(pb.WatchJobRequest(job=queued.id)) for _ in range(500)]
        assert all(next(watcher).sequence == 1 for watcher in idle)
        for _ in range(100):
            for watcher in [stub.WatchJob(pb.WatchJobRequest(job=queued.id)) for _ in range(100)]:
                next(watcher)
                watcher.cancel()
            assert len(client.predict("m", x).labels) == 120
        until(lambda: busy.info().latest_epoch.number > 100_000, 120)  # 5 MB of events, which nobody has read
        growth = memory_mb(server.process.pid) - before
        print(f"the server grew by {growth:.1f} MB")
        assert growth < 30
        assert next(stalled).sequence == 1
        assert not any("Traceback" in line for line in server.log)


def test_a_long_text_among_nested_cells_is_not_multiplied(capped, model_files):
    capped.client().import_model("nested", model_files[0])
    request = ParseDict(
        {"model": "nested", "inputs": {"rows": [[["a" * 50_000, *[""] * 50_000]]]}}, pb.PredictRequest()
    )
    assert refusal(lambda: stub_of(capped.address).Predict(request, timeout=5))[0] == "INVALID_ARGUMENT"

"""Real processes, really killed."""

import hashlib
import os
import signal
import subprocess
import sys
import threading
from itertools import count

import grpc
import numpy as np
import pytest
from grpc_health.v1 import health_pb2, health_pb2_grpc

import dnn
from dnn_api.v1 import dnn_pb2 as pb
from dnn_client import JobFailed, Unavailable
from dnn_server.runtime.process import LATEST_EXIT_SECONDS
from tests.e2e.support import DATA
from tests.support import (
    ENDLESS,
    QUICK,
    Recorder,
    ServerProcess,
    blobs,
    dataset_bytes,
    is_alive,
    read_dataset,
    refusal,
    require,
    same_weights,
    stub_of,
    tensor,
    until,
)

LONG = {"hidden": [32], "epochs": 300, "dropout": 0.1, "batch_size": 6}


@pytest.fixture(scope="module")
def undisturbed():
    return dnn.fit(*DATA, **LONG).weights


def restart(server):
    workers = server.children()
    server.kill()
    server.start()
    until(lambda: not any(map(is_alive, workers)))


def restart_gently(server):
    assert server.stop() == 0
    server.start()


def kill_worker(server):
    os.kill(*server.children(), signal.SIGKILL)


@pytest.mark.full
@pytest.mark.parametrize(("disturb", "seconds"), [(restart, 0), (kill_worker, 0), (restart_gently, 1000)])
def test_a_disturbed_job_ends_as_an_undisturbed_one(disturb, seconds, undisturbed, tmp_path):
    with (
        ServerProcess(tmp_path, "--checkpoint-seconds", seconds) as server,
        server.client(reporter=Recorder()) as client,
    ):
        job, events = client.train("m", *DATA, request_id="once", **LONG), []
        for event in job.events():
            events.append(event)
            if event.epoch and event.epoch.number == 40:
                disturb(server)
        assert [event.sequence for event in events] == list(range(1, len(events) + 1))
        assert [event.epoch.number for event in events if event.epoch] == list(range(1, 301))
        starts = [event.details for event in events if event.type == "started"]
        assert len(starts) == 2
        assert starts[1]["resumed_after"] >= (40 if seconds else 1)
        assert same_weights(client.get_weights("m"), undisturbed)
        assert client.train("m", *DATA, request_id="once", **LONG).id == job.id
        assert client.list_models()[0].versions == [1]
        assert not list((tmp_path / "jobs").iterdir())


@pytest.mark.full
def test_a_job_that_keeps_killing_its_worker_fails_and_the_next_runs(tmp_path):
    with ServerProcess(tmp_path, "--job-slots", 1, "--checkpoint-seconds", 1000) as server, server.client() as client:
        doomed, following = client.train("m", *DATA, **ENDLESS), client.train("m", *DATA, **QUICK)
        for event in doomed.events():
            if event.type == "started":
                kill_worker(server)
        with pytest.raises(JobFailed, match=r"5 tries.*killed by signal 9"):
            doomed.wait()
        assert following.wait().version == 1


@pytest.mark.full
@pytest.mark.parametrize("victim", ["worker", "server"])
def test_deaths_after_a_checkpoint_or_with_the_server_do_not_count(victim, tmp_path):
    with ServerProcess(tmp_path, "--checkpoint-seconds", 0 if victim == "worker" else 1000) as server:
        client = server.client(reporter=Recorder())
        job, starts = client.train("m", *DATA, **ENDLESS), 0
        checkpoint = tmp_path / "jobs" / job.id / "checkpoint.safetensors"
        for event in job.events():
            assert not event.is_last
            if event.type == "started":
                if (starts := starts + 1) == 7:
                    break
                if victim == "server":
                    restart(server)
                else:
                    until(
                        lambda e=event: checkpoint.exists() and checkpoint.stat().st_mtime > e.time.timestamp() - 0.02
                    )
                    kill_worker(server)


@pytest.mark.full
def test_a_damaged_checkpoint_starts_the_job_over(undisturbed, tmp_path):
    with ServerProcess(tmp_path) as server, server.client(reporter=Recorder()) as client:
        job = client.train("m", *DATA, **LONG)
        next(iter(job))
        server.stop()
        checkpoint = tmp_path / "jobs" / job.id / "checkpoint.safetensors"
        checkpoint.write_bytes(checkpoint.read_bytes()[:-4000] + bytes(4000))
        server.start()
        assert [epoch.number for epoch in job] == list(range(1, 301))
        assert same_weights(client.get_weights("m"), undisturbed)


# A real server that kills itself just before its Nth file operation in the registry, or after the last.
DYING = """
import os, signal, sys
from dnn_client.__main__ import main
left, armed = int(os.environ["STEPS"]), False
def hook(event, arguments):
    global left, armed
    if event in ("open", "os.link", "os.mkdir", "os.remove", "os.rename", "shutil.rmtree"):
        armed = armed or (event == "open" and "/.drafts/" in str(arguments[0]))
        left -= armed
        if armed and (left < 0 or event == "shutil.rmtree"):
            print("last step" if left >= 0 else "", file=sys.stderr, flush=True)
            os.kill(os.getpid(), signal.SIGKILL)
sys.addaudithook(hook)
main()
"""


@pytest.mark.full
def test_a_kill_at_any_step_of_a_save_publishes_exactly_one_whole_version(tmp_path):
    expected = dnn.fit(*blobs(), **QUICK).weights
    for steps in count():
        folder = tmp_path / str(steps)
        with ServerProcess(folder, command=[sys.executable, "-c", DYING], STEPS=str(steps)) as dying:
            job = dying.client().train("m", *blobs(), **QUICK)
            assert dying.process.wait(30) == -signal.SIGKILL
        with ServerProcess(folder) as server, server.client() as client:
            assert client.job(job.id).wait().version == 1
            assert client.list_models()[0].versions == [1]
            assert same_weights(client.get_weights("m"), expected)
        if "last step\n" in dying.log:
            break
    assert steps >= 5


def test_sigterm_turns_health_off_and_lets_a_running_prediction_finish(tmp_path, model_files):
    with ServerProcess(tmp_path) as server, server.client() as client:
        client.import_model("m", model_files[0])
        next(iter(client.train("other", *DATA, **ENDLESS)))
        channel, told = grpc.insecure_channel(server.address), threading.Event()
        health = health_pb2_grpc.HealthStub(channel).Watch(health_pb2.HealthCheckRequest())
        assert next(health).status == health_pb2.HealthCheckResponse.SERVING

        def requests():
            yield (request := pb.PredictStreamRequest(model="m", inputs=tensor(blobs()[0])))
            told.wait()
            yield request

        answers = stub_of(server.address).PredictStream(requests())
        next(answers)
        server.process.terminate()
        assert next(health).status == health_pb2.HealthCheckResponse.NOT_SERVING
        told.set()
        assert [len(answer.prediction.labels) for answer in answers] == [120]
        assert server.process.wait(10) == 0


@pytest.mark.full
def test_an_abandoned_prediction_does_not_hold_up_the_exit(tmp_path):
    dnn.fit(*blobs(), hidden=[2000, 2000], epochs=1).save(tmp_path / "large")
    with ServerProcess(tmp_path / "data") as server, server.client() as client:
        client.import_model("m", tmp_path / "large")
        request = pb.PredictRequest(model="m", inputs=tensor(np.zeros((2_000_000, 4), np.uint8)))  # minutes of work
        assert refusal(lambda: stub_of(server.address).Predict(request, timeout=1))[0] == "DEADLINE_EXCEEDED"
        server.process.terminate()
        assert server.process.wait(LATEST_EXIT_SECONDS - 1) == 0


@pytest.mark.parametrize("ending", ["closed", "cancelled", "altered"])
def test_an_upload_that_is_cut_short_creates_nothing(server, stub, ending):
    x, y = blobs(seed=99)
    content, release = dataset_bytes(read_dataset(x, y)), threading.Event()
    dataset, incoming = hashlib.sha256(content).hexdigest(), server.data_dir / "incoming"

    def pieces():
        yield pb.UploadDatasetRequest(header={"size": len(content), "sha256": dataset}, chunk=content[:-1])
        release.wait()
        if ending == "altered":
            yield pb.UploadDatasetRequest(chunk=b"?")

    call = stub.UploadDataset.future(pieces())
    until(lambda: any(incoming.iterdir()))
    if ending == "cancelled":
        call.cancel()
    release.set()
    assert call.code().name == ("CANCELLED" if ending == "cancelled" else "INVALID_ARGUMENT")
    until(lambda: not any(incoming.iterdir()))
    assert refusal(lambda: stub.GetDataset(pb.GetDatasetRequest(dataset_id=dataset)))[0] == "NOT_FOUND"


@pytest.mark.full
def test_clean_up_takes_leftovers_and_old_datasets_that_no_job_needs(tmp_path):
    with ServerProcess(tmp_path) as server, server.client() as client:
        client.train("done", *blobs(), **QUICK).wait()
        unused = tmp_path / "datasets" / f"{client.get_model('done').origin['dataset']}.safetensors"
        job = client.train("m", *DATA, **ENDLESS)
        server.stop()
        for path in tmp_path.rglob("*.safetensors"):
            os.utime(path, (0, 0))
        leftovers = [
            tmp_path / "incoming" / f"{'0' * 16}.upload",
            tmp_path / "jobs" / ("0" * 12),
            tmp_path / "models" / ".drafts" / "x",
        ]
        own = [tmp_path / folder / "mine.csv" for folder in ("incoming", "jobs", "datasets")]
        tombstone = tmp_path / "models" / "done" / "7.deleted"
        for path in (*leftovers, *own, tombstone):
            path.write_text("x")
            os.utime(path, (0, 0))
        server.start()
        until(lambda: not unused.exists())
        assert not any(path.exists() for path in leftovers)
        assert all(path.exists() for path in own)
        assert tombstone.read_text() == ""
        assert len(list(tmp_path.glob("datasets/*.safetensors"))) == 1
        assert next(iter(client.job(job.id))).number == 1
        assert client.get_model("done").version == 1


@pytest.mark.full
def test_a_full_disk_fails_that_job_and_harms_nothing_else(tmp_path):
    # A small file system that only the server sees.
    mount = [
        "unshare",
        "--map-root-user",
        "--mount",
        "sh",
        "-c",
        'mount -t tmpfs -o size=24m tmpfs "$0" && exec "$@"',
        tmp_path,
    ]
    require(
        sys.platform == "linux" and not subprocess.run([*mount, "true"], capture_output=True).returncode,
        "mount namespaces",
    )
    with (
        ServerProcess(tmp_path, command=[*mount, sys.executable, "-m", "dnn_client"]) as server,
        server.client() as client,
    ):
        client.train("kept", *blobs(), **QUICK).wait()
        for _ in range(3):
            client.set_alias(f"moved:{client.import_model('moved', dnn.fit(*blobs(), **QUICK))}", "prod")
        with pytest.raises(JobFailed, match="disk is full") as failure:
            client.train("large", *blobs(), hidden=[2500, 2500], epochs=1, learning_rate=1e-5).wait()
        assert failure.value.reason == "DISK_FULL"

        running = client.train("running", *blobs(), hidden=[8], epochs=100_000)
        next(iter(running))
        filler = f"/proc/{server.process.pid}/root{tmp_path}/filler"
        subprocess.run(["dd", "if=/dev/zero", f"of={filler}", "bs=4k"], capture_output=True)
        assert client.predict("kept", blobs()[0]).version == 1
        for version in (2, 1):
            subprocess.run(
                ["dd", "if=/dev/zero", f"of={filler}", "bs=4k", "oflag=append", "conv=notrunc"], capture_output=True
            )
            assert client.rollback("moved@prod").version == client.predict("moved", blobs()[0]).version == version
        assert [move.is_rollback for move in client.history("moved")[-2:]] == [True, True]
        assert running.cancel().state in ("cancelled", "failed")
        with pytest.raises(dnn.DnnError, match="disk is full"):
            client.train("more", np.random.default_rng(0).random((200_000, 20)), np.arange(200_000) % 2)
        subprocess.run(["rm", filler], check=True)
        assert client.train("kept", *blobs(), **QUICK).wait().version == 2
        assert [model.name for model in client.list_models()] == ["kept", "moved"]


def test_a_watcher_gives_up_after_its_time_and_says_how_to_return(tmp_path):
    with ServerProcess(tmp_path) as server, server.client(reconnect_seconds=0.3, reporter=Recorder()) as client:
        job = client.train("m", *DATA, **ENDLESS)
        server.kill()
        with pytest.raises(Unavailable, match=f"dnn jobs watch {job.id}"):
            job.wait()

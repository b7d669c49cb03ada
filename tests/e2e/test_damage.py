"""Files that rot or vanish under a server, and file systems that lack what most have."""

import errno
import os
import shutil
import signal
import sqlite3
import stat

import grpc
import pytest
from grpc_health.v1 import health_pb2, health_pb2_grpc

from dnn_client import Client, JobFailed, NotFound, Unavailable
from dnn_server import Server
from tests.support import ENDLESS, QUICK, Cli, Recorder, ServerProcess, blobs, limited, until

DATA = blobs(2000, 20)
PAGE = 4096


def zero(path, start):
    with path.open("r+b") as file:
        file.seek(start)
        file.write(bytes(PAGE))


def datasets(folder):
    return sorted((folder / "datasets").iterdir(), key=lambda path: -path.stat().st_size)


@pytest.mark.parametrize(
    ("harm", "reason", "words"),
    [
        (lambda folder, job: zero(datasets(folder)[0], 5 * PAGE), "DAMAGED_FILE", "dataset .* was damaged"),
        (lambda folder, job: zero(datasets(folder)[1], 5 * PAGE), "DAMAGED_FILE", "dataset .* was damaged"),
        (lambda folder, job: shutil.rmtree(folder / "datasets"), "MISSING_FILE", "dataset .* was removed"),
    ],
    ids=["training", "validation", "missing"],
)
@pytest.mark.full
def test_a_job_does_not_resume_on_a_damaged_dataset(harm, reason, words, tmp_path):
    held = blobs(1000, 20, seed=1)
    with Server(tmp_path) as server, Client(server.address) as client:
        job = client.train("m", *DATA, validation_data=held, **ENDLESS)
    harm(tmp_path, job.id)
    with Server(tmp_path) as server, Client(server.address) as client:
        with pytest.raises(JobFailed, match=words) as failure:
            client.job(job.id).wait()
        assert failure.value.reason == reason
        assert client.train("m", *DATA, validation_data=held, **QUICK).wait().version == 1


@pytest.mark.full
def test_damage_during_training_publishes_nothing(tmp_path):
    with Server(tmp_path) as server, Client(server.address) as client:
        next(iter(job := client.train("m", *DATA, hidden=[8], epochs=400, batch_size=16)))
        zero(datasets(tmp_path)[0], 5 * PAGE)
        client.train("again", *DATA, **ENDLESS).cancel()  # which uploads a sound file in its place
        with pytest.raises(JobFailed, match="was damaged"):
            job.wait()
        assert client.list_models() == []


def test_a_job_whose_folder_is_removed_says_so(tmp_path):
    with Server(tmp_path, checkpoint_seconds=0.05) as server, Client(server.address) as client:
        next(iter(job := client.train("m", *DATA, **ENDLESS)))
        (tmp_path / "jobs").rename(tmp_path / "elsewhere")
        with pytest.raises(JobFailed, match=f"jobs/{job.id} was removed") as failure:
            job.wait()
        assert failure.value.reason == "MISSING_FILE"
        assert client.train("m", *DATA, **QUICK).wait().version == 1


@pytest.fixture(scope="module")
def history(tmp_path_factory):
    """A data folder with an ended job of many events, and an unfinished one."""
    folder = tmp_path_factory.mktemp("history")
    with Server(folder) as server, Client(server.address) as client:
        (ended := client.train("m", *blobs(), hidden=[2], epochs=300)).wait()
        unfinished = client.train("other", *DATA, **ENDLESS)
    return folder, ended.id, unfinished.id


@pytest.mark.full
def test_any_damaged_page_of_the_job_log_is_survived(history, tmp_path, caplog):
    original, ended, unfinished = history
    with sqlite3.connect(shutil.copy(original / "jobs.sqlite", tmp_path)) as db:
        (jobs_page,) = db.execute("SELECT rootpage FROM sqlite_master WHERE name = 'jobs'").fetchone()
    for page in range(1, (original / "jobs.sqlite").stat().st_size // PAGE + 1):
        folder = shutil.copytree(original, tmp_path / str(page), ignore=shutil.ignore_patterns("reserve"))
        zero(folder / "jobs.sqlite", (page - 1) * PAGE)
        damaged = (folder / "jobs.sqlite").read_bytes()
        with Server(folder) as server, Client(server.address) as client:
            assert client.predict("m", blobs()[0]).version == 1
            (aside,) = folder.glob("jobs.sqlite.damaged-*[0-9]")
            assert aside.read_bytes() == damaged
            assert str(aside) in caplog.text
            if page in (1, jobs_page):
                assert client.list_jobs() == []
            else:
                assert client.job(ended).wait().version == 1
                assert client.job(unfinished).cancel().state == "cancelled"


@pytest.mark.parametrize("garbage", [b"\0", b"\xff"])
def test_a_damaged_record_fails_its_own_job_alone(garbage, history, tmp_path):
    original, ended, unfinished = history
    log = shutil.copytree(original, tmp_path / "data") / "jobs.sqlite"
    log.write_bytes(log.read_bytes().replace(b'{"name":"other"', garbage * 15))
    with Server(log.parent) as server, Client(server.address) as client:
        assert client.job(ended).wait().version == 1
        with pytest.raises(JobFailed, match="record is damaged"):
            client.job(unfinished).wait()


def test_a_writer_without_its_models_keeps_a_finished_job_until_they_return(tmp_path, model_files):
    with Server(tmp_path) as server, Client(server.address) as client:
        client.import_model("m", model_files[0])
        job = client.train("m", *blobs(), **QUICK)
        (tmp_path / "models").rename(tmp_path / "away")  # while its worker starts
        until(lambda: "lost its models" in job.info().message)
        with pytest.raises(Unavailable, match="lost its models"):
            client.import_model("m", model_files[0])
        (tmp_path / "away").rename(tmp_path / "models")
        assert job.wait().version == 2


@pytest.mark.parametrize("files", ["jobs.sqlite*", "jobs.sqlite-wal"])
@pytest.mark.full
def test_a_job_log_that_is_deleted_under_the_server_loses_no_job(files, tmp_path):
    with ServerProcess(tmp_path) as server, server.client(reporter=Recorder()) as client:
        first = client.train("m", *DATA, **ENDLESS)
        for file in list(tmp_path.glob(files)):
            file.unlink()
        second = client.train("m", *DATA, **ENDLESS)
        server.kill()
        server.start()
        assert [job.id for job in client.list_jobs()] == [second.id, first.id]
        assert any("was deleted" in line for line in server.log)


def test_publishing_needs_no_hard_links(tmp_path, model_files, monkeypatch):
    def refuse(*_):
        raise OSError(errno.EPERM, "no hard links here")

    monkeypatch.setattr(os, "link", refuse)
    with Server(tmp_path) as server, Client(server.address) as client:
        assert client.import_model("m", model_files[0]) == 1
        assert client.train("m", *blobs(), **QUICK).wait().version == 2
        assert client.predict("m", blobs()[0]).version == 2


@pytest.mark.parametrize("remove", [lambda name: (name / "2.safetensors").unlink(), shutil.rmtree])
@pytest.mark.parametrize("is_upgraded", [False, True])
def test_a_number_is_not_given_out_again_when_files_are_removed_by_hand(remove, is_upgraded, tmp_path, model_files):
    with Server(tmp_path) as server, Client(server.address) as client:
        assert [client.import_model("m", file) for file in model_files] == [1, 2]
    if is_upgraded:
        shutil.rmtree(tmp_path / "models/.numbers")
    with Server(tmp_path) as server, Client(server.address) as client:
        remove(tmp_path / "models/m")
        assert client.import_model("m", model_files[0]) == 3
        with pytest.raises(NotFound, match="m:2 was deleted"):
            client.get_model("m:2")


@pytest.mark.parametrize("leaves_the_folder", [False, True])
def test_a_replica_without_its_models_is_not_serving(leaves_the_folder, server, model, tmp_path):
    shutil.copytree(server.data_dir / "models" / model, tmp_path / "models" / model)
    with Server(tmp_path, read_only=True, health_socket=tmp_path / "s") as replica, Client(replica.address) as client:
        watch = health_pb2_grpc.HealthStub(grpc.insecure_channel(replica.address)).Watch(
            health_pb2.HealthCheckRequest()
        )
        assert next(watch).status == health_pb2.HealthCheckResponse.SERVING
        (tmp_path / "models").rename(tmp_path / "away")
        if leaves_the_folder:  # as a lost mount does
            (tmp_path / "models").mkdir()
            assert "lost its models" in Cli("", tmp_path).error("health", "--socket", "s")
        assert next(watch).status == health_pb2.HealthCheckResponse.NOT_SERVING
        with pytest.raises(Unavailable, match="lost its models"):
            client.check_health()
        with Client([replica.address, server.address]) as both:
            assert [both.predict(model, blobs()[0]).version for _ in range(2)] == [1, 1]
        (tmp_path / "away").rename(tmp_path / "models")
        until(lambda: client.check_health() is None)


def open_to(folder, bits):
    return {str(path.relative_to(folder)) for path in folder.rglob("*") if path.stat().st_mode & bits}


@pytest.mark.parametrize("is_shared", [False, True])
def test_what_is_stored_is_private_in_a_folder_that_is_not(is_shared, tmp_path):
    tmp_path.chmod(0o755)
    (tmp_path / "models").mkdir()
    (tmp_path / "models").chmod(0o755 | stat.S_ISGID * is_shared)
    with Server(tmp_path, checkpoint_seconds=0) as server, Client(server.address) as client:
        client.train("m", *blobs(), **QUICK).wait()
        client.set_alias("m", "prod")
        job = client.train("m", *blobs(), from_model="m", epochs=10_000_000)
        until((tmp_path / "jobs" / job.id / "checkpoint.safetensors").exists)
        assert (tmp_path / "jobs.sqlite-wal").stat().st_mode & 0o077 == 0
    assert open_to(tmp_path, stat.S_IRWXO) == set()
    shared = {"models", "models/m", "models/m/1.safetensors", "models/m/prod.alias", "models/m/history.json"}
    assert {name for name in open_to(tmp_path, stat.S_IRWXG) if "/." not in name} == (shared if is_shared else set())


@pytest.mark.full
def test_a_job_ends_even_if_its_files_cannot_be_examined(tmp_path):
    with ServerProcess(tmp_path) as server, server.client() as client:
        next(iter(job := client.train("m", *DATA, **ENDLESS)))
        (tmp_path / "datasets").rename(tmp_path / "moved")
        (tmp_path / "datasets").touch()
        for worker in server.children():
            os.kill(worker, signal.SIGKILL)
        until(lambda: job.info().state == "failed")


@pytest.mark.full
def test_models_are_served_even_if_the_job_log_cannot_be_written(tmp_path):
    with ServerProcess(tmp_path) as server, server.client() as client:
        client.train("m", *DATA, **QUICK).wait()
        next(iter(client.train("m", *DATA, **ENDLESS)))
    with ServerProcess(tmp_path, command=limited("FSIZE", PAGE)) as server, server.client() as client:
        assert len(client.predict("m", DATA[0])) == len(DATA[0])

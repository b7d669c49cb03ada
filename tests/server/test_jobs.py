import sys
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np
import psutil
import pytest
from google.protobuf.json_format import MessageToDict, ParseDict

import dnn
from dnn_api.v1 import dnn_pb2 as pb
from dnn_client import Client, InvalidInput, JobCancelled, JobFailed, NotFound, Reading, SchemaConflict
from dnn_server import Server
from dnn_server.execution.training.runner import CpuAllocator
from tests.support import (
    ENDLESS,
    PENGUINS,
    QUICK,
    XOR,
    Recorder,
    ServerProcess,
    blobs,
    refusal,
    require,
    same_weights,
    until,
)


def test_a_job_streams_its_epochs_and_gives_the_weights_of_a_local_fit(client, name):
    x, y = blobs()
    job = client.train(name, x, y, hidden=[16], epochs=30)
    epochs = list(job)
    assert [epoch.number for epoch in epochs] == list(range(1, 31))
    assert epochs[-1].loss < epochs[0].loss
    assert (client.predict(name, x).labels == y).mean() > 0.95
    assert same_weights(client.get_weights(name), dnn.fit(x, y, hidden=[16], epochs=30).weights)
    assert client.get_model(name).origin["job"] == job.id
    assert (job.info().state, job.wait().reference) == ("succeeded", f"{name}:1")


def test_json_that_a_person_would_type(stub, name):
    request = {"name": name, "inputs": {"rows": XOR[0].tolist()}, "targets": {"values": ["no", "yes", "yes", "no"]}}
    events = list(stub.Train(ParseDict(request, pb.TrainRequest())))
    assert events[-1].succeeded.version == 1
    answer = stub.Predict(ParseDict({"model": name, "inputs": {"rows": [[0, 1], [1, 1]]}}, pb.PredictRequest()))
    assert answer.labels == ["yes", "no"]
    assert np.shape(MessageToDict(answer)["probabilities"]["rows"]) == (2, 2)


def test_every_watcher_gets_every_one_of_many_epochs_from_where_it_starts(client, name):
    job = client.train(name, *XOR, hidden=[4], epochs=3000)
    with ThreadPoolExecutor() as pool:
        logs = list(pool.map(lambda after: list(job.events(after)), [0, 0, 1500]))
    assert [event.sequence for event in logs[0]] == list(range(1, 3004))
    assert [event.type for event in logs[0]] == ["queued", "started", *["epoch"] * 3000, "succeeded"]
    assert logs[1] == logs[0]
    assert logs[2] == logs[0][1500:]
    assert list(job.events(3003)) == []
    assert len({event.time for event in logs[0]}) < 1000  # a commit has one time: they were not one for each


def test_jobs_queue_for_a_slot_and_outlive_their_client():
    with Server(job_slots=1) as server:
        with Client(server.address) as client:
            first, second, third = (client.train("m", *blobs(), **settings) for settings in (ENDLESS, ENDLESS, QUICK))
            next(iter(first))  # an epoch arrives while the job is far from its end
            assert [job.info().state for job in (first, second, third)] == ["running", "queued", "queued"]
        with Client(server.address) as client:
            assert client.job(second.id).cancel().state == "cancelled"
            assert client.job(first.id).cancel().state == "cancelled"
            assert client.job(third.id).wait().version == 1
            assert client.job(third.id).cancel().state == "succeeded"
            with pytest.raises(JobCancelled):
                list(client.job(first.id))
            assert [job.id for job in client.list_jobs()] == [third.id, second.id, first.id]


def test_a_diverging_job_says_so_and_publishes_nothing(client, name):
    job = client.train(name, *blobs(), learning_rate=1e9)
    with pytest.raises(JobFailed, match="Lower the learning rate") as failure:
        job.wait()
    assert failure.value.reason == "DIVERGED"
    with pytest.raises(NotFound):
        client.get_model(name)


def test_other_inputs_or_another_task_need_new_schema(client, model):
    with pytest.raises(SchemaConflict, match=r"takes 4 features, not 5.*new_schema=True"):
        client.train(model, *blobs(features=5))
    with pytest.raises(SchemaConflict, match="task is classification, not regression"):
        client.train(model, *blobs(), task="regression")
    assert client.train(model, *blobs(features=5), new_schema=True, **QUICK).wait().version == 2


@pytest.mark.parametrize(("old", "new"), [("target_1", "target_2"), ("target", "price")])
def test_a_column_that_is_called_target_is_no_unnamed_target(client, name, old, new):
    table = {"x": [1.5, 2.5, 3.5], old: [10.5, 20.5, 30.5], new: [1.5, 2.5, 4.5]}
    client.train(name, table, target=old, reading=Reading(ignore=[new]), **QUICK).wait()
    with pytest.raises(SchemaConflict, match=f"it predicts '{old}', not '{new}'"):
        client.train(name, table, target=new, reading=Reading(ignore=[old]))


def test_another_target_or_a_lost_class_needs_new_schema(client, name):
    table = {"x": [1.5, 2.5, 3.5], "grams": [10.5, 20.5, 30.5], "mm": [1.5, 2.5, 4.5], "kind": ["a", "b", "c"]}
    only = {target: {"x": table["x"], target: table[target]} for target in table}
    client.train(name, only["grams"], target="grams", **QUICK).wait()
    with pytest.raises(SchemaConflict, match="it predicts 'grams', not 'mm'"):
        client.train(name, only["mm"], target="mm")
    assert client.train(name, {"x": table["x"]}, table["mm"], **QUICK).wait().version == 2
    client.train(name, only["kind"], target="kind", new_schema=True, **QUICK).wait()
    with pytest.raises(SchemaConflict, match="it can also answer 'c'"):
        client.train(name, {"x": table["x"]}, ["a", "b", "b"])
    assert client.train(name, {"x": [1.5, 2, 3, 4]}, ["a", "b", "c", "d"], **QUICK).wait().version == 4


def test_a_job_that_has_not_ended_holds_its_schema_too(client, name):
    job = client.train(name, *blobs(), **ENDLESS)
    with pytest.raises(SchemaConflict):
        client.train(name, *blobs(features=5))
    job.cancel()


def test_a_repeated_request_id_gives_the_same_job(client, name):
    with ThreadPoolExecutor() as pool:
        jobs = list(pool.map(lambda _: client.train(name, *blobs(), request_id=name, **QUICK), range(4)))
    jobs[0].wait()
    jobs.append(client.train(name, *blobs(), request_id=name, **QUICK))
    assert len({job.id for job in jobs}) == 1
    assert client.get_model(name).version == 1


def test_the_same_data_is_uploaded_once(client, name):
    data = blobs(seed=int(name[1:], 16))
    client.train(name, *data, **QUICK).cancel()
    client.reporter.stages.remove("uploading")
    client.train(name, *data, **QUICK).cancel()
    assert "uploading" not in client.reporter.stages


def test_continuing_keeps_the_schema_and_starts_from_the_weights(client, name):
    x, y = blobs(300)
    client.train(name, x, y, hidden=[16], epochs=40).wait()
    rows = y != 2
    client.train(name, x[rows] + 0.1, y[rows], from_model=name, epochs=1, learning_rate=1e-6).wait()
    info = client.get_model(name)
    assert (info.version, info.classes, info.layers, info.origin["parent"]) == (
        2,
        ["0", "1", "2"],
        [4, 16, 3],
        f"{name}:1",
    )
    np.testing.assert_allclose(
        client.predict(name, x).probabilities, client.predict(f"{name}:1", x).probabilities, atol=1e-3
    )
    with pytest.raises(InvalidInput, match="'7' is not among the model's classes"):
        client.train(name, x, np.where(y == 2, 7, y), from_model=name)
    with pytest.raises(InvalidInput, match="takes 4 features, got 3"):
        client.train(name, x[:, :3], y, from_model=name)


def test_lists_are_paged(client, stub, name, model_files):
    for index in range(3):
        client.train(name, *XOR, **QUICK).cancel()
        client.import_model(f"{name}-{index}", model_files[0])
    first = stub.ListJobs(pb.ListJobsRequest(page_size=2))
    second = stub.ListJobs(pb.ListJobsRequest(page_size=1, page_token=first.next_page_token))
    assert [job.id for job in [*first.jobs, *second.jobs]] == [job.id for job in client.list_jobs(3)]
    first = stub.ListModels(pb.ListModelsRequest(page_size=2))
    rest = stub.ListModels(pb.ListModelsRequest(page_size=1000, page_token=first.next_page_token))
    assert [model.name for model in [*first.models, *rest.models]] == [model.name for model in client.list_models()]
    assert not rest.next_page_token


def test_an_unknown_job(stub):
    assert refusal(lambda: stub.WatchJob(pb.WatchJobRequest(job="nope")))[0] == "NOT_FOUND"


def test_idle_slots_are_lent_and_taken_back():
    cpu_allocator, cpus = CpuAllocator(8), {}
    with cpu_allocator.joined(5, partial(cpus.__setitem__, "first")):
        assert cpus == {"first": 5}
        with (
            cpu_allocator.joined(1, partial(cpus.__setitem__, "small")),
            cpu_allocator.joined(5, partial(cpus.__setitem__, "last")),
        ):
            assert cpus == {"first": 3, "small": 1, "last": 4}
        assert cpus["first"] == 5


def test_a_job_that_borrows_a_slot_keeps_no_other_waiting(tmp_path):
    with ServerProcess(tmp_path, "--job-slots", 2) as server, server.client() as client:
        wide = client.train("wide", *blobs(), members=2, threads=2, **ENDLESS)
        next(iter(wide))
        worker = psutil.Process(*server.children())
        until(lambda: worker.num_threads() == 3)  # its own, its helper, and the one that listens to the server
        assert client.train("m", *blobs(), **QUICK).wait().version == 1
        assert wide.info().state == "running"


@pytest.mark.full
def test_a_job_says_which_kernels_it_uses_and_only_its_worker_loads_them(tmp_path):
    require(sys.platform == "linux", "Linux")
    with ServerProcess(tmp_path) as server, server.client() as client:
        for settings, kernels in [({}, "numba"), ({"fast": False, "epochs": 2}, "numpy"), (QUICK, "numpy")]:
            job = client.train("m", PENGUINS, target="species", **settings)
            assert [event.details["kernels"] for event in job.events() if event.type == "started"] == [kernels]
            assert client.get_model("m").origin["kernels"] == kernels
        client.predict("m:1", PENGUINS)
        libraries = Path(f"/proc/{server.process.pid}/maps").read_text()
        assert "numpy" in libraries
        assert "llvmlite" not in libraries


@pytest.mark.full
def test_a_job_that_loses_numba_starts_over_and_sends_no_epoch_twice(tmp_path):
    data, settings = blobs(2000, 20), {"hidden": [32], "epochs": 200, "batch_size": 4}
    (tmp_path / "numba.py").write_text("raise ImportError")
    with ServerProcess(tmp_path / "data") as server, server.client(reporter=Recorder()) as client:
        next(iter(job := client.train("m", *data, **settings)))
        server.stop()
        server.environment["PYTHONPATH"] = str(tmp_path)
        server.start()
        assert [epoch.number for epoch in job] == list(range(1, 201))
        starts = [event.details for event in job.events() if event.type == "started"]
        assert [(start["kernels"], "resumed_after" in start) for start in starts] == [
            ("numba", False),
            ("numpy", False),
        ]
        assert same_weights(client.get_weights("m"), dnn.fit(*data, fast=False, **settings).weights)

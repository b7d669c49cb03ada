"""The contract of a job queue. Each implementation is a parameter of `reopen`."""

import asyncio
from asyncio import run
from contextlib import closing

import pytest

from dnn_api.errors import NotFound
from dnn_api.v1 import dnn_pb2 as pb
from dnn_server.storage.sqlite_queue import SqliteJobQueue


@pytest.fixture(params=[SqliteJobQueue])
def reopen(request, tmp_path):
    return lambda: closing(request.param(tmp_path))


@pytest.fixture
def queue(reopen):
    """With the job "a"."""
    with reopen() as queue:
        add(queue, "a")
        yield queue


def add(queue, job, request_id=""):
    run(queue.add(pb.Job(id=job, name="m"), f"spec of {job}", request_id, pb.JobEvent(queued={})))


def epochs(*numbers):
    return [pb.JobEvent(epoch={"number": number}) for number in numbers]


def test_unfinished_jobs_outlast_the_process_oldest_first(reopen):
    with reopen() as queue:
        for job in "cab":
            add(queue, job)
        run(queue.append("a", [pb.JobEvent(cancelled={})]))
    with reopen() as queue:
        assert [(job.id, spec) for job, spec in run(queue.unfinished())] == [("c", b"spec of c"), ("b", b"spec of b")]


def test_events_are_numbered_and_summed_up(queue):
    added = run(queue.append("a", [pb.JobEvent(started={}), *epochs(1, 2)]))
    assert [(event.job, event.sequence) for event in added] == [("a", 2), ("a", 3), ("a", 4)]
    assert (run(queue.events("a", 1, -1)), run(queue.events("a", 2, 1))) == (added, added[1:2])
    job = run(queue.job("a"))
    assert (job.state, job.sequence, job.latest_epoch.number) == ("running", 4, 2)


def test_a_resumed_runs_epochs_are_not_logged_again(queue):
    run(queue.append("a", epochs(1, 2)))
    assert [event.epoch.number for event in run(queue.append("a", epochs(1, 2, 3)))] == [3]


def test_nothing_follows_an_ending(queue):
    run(queue.append("a", [pb.JobEvent(succeeded={"version": 7})]))
    assert run(queue.append("a", [*epochs(1), pb.JobEvent(cancelled={})])) == []
    assert run(queue.job("a")).succeeded.version == 7


def test_concurrent_events_each_get_a_number_of_their_own(queue):
    async def append_all():
        return await asyncio.gather(*(queue.append("a", [pb.JobEvent(started={})]) for _ in range(20)))

    assert sorted(event.sequence for (event,) in run(append_all())) == list(range(2, 22))


def test_a_job_is_found_by_its_request_id(queue):
    add(queue, "b", request_id="once")
    job, spec = run(queue.requested("once"))
    assert (job.id, spec, run(queue.requested("never")), run(queue.requested(""))) == ("b", b"spec of b", None, None)


def test_pages_go_from_the_newest(queue):
    for job in "bcd":
        add(queue, job)
    pages = [run(queue.page(before, 3)) for before in ("", "b", "a")]
    assert [[job.id for job in page] for page in pages] == [["d", "c", "b"], ["a"], []]


def test_an_unknown_job_is_not_found(queue):
    for call in (queue.job("x"), queue.events("x", 0, 1), queue.append("x", epochs(1)), queue.page("x", 1)):
        with pytest.raises(NotFound):
            run(call)

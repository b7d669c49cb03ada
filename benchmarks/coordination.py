"""What the one writing server spends on jobs and events. Training itself can be moved to other machines."""

import asyncio
import os
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from benchmarks.measuring import judge
from dnn_api.v1 import dnn_pb2 as pb
from dnn_server.storage.sqlite_queue import SqliteJobQueue
from tests.support import QUICK, XOR, ServerProcess, stub_of

JOBS, EPOCHS, WATCHERS, COMMITS = 60, 20_000, 4, 2000


def cpu_seconds(pid):
    """Of all its threads, and not of its children."""
    fields = Path(f"/proc/{pid}/stat").read_text().split()
    return (int(fields[13]) + int(fields[14])) / os.sysconf("SC_CLK_TCK")


async def commit_rate(folder):
    store = SqliteJobQueue(folder)
    await store.add(pb.Job(id="job", name="m"), "{}", "", pb.JobEvent(queued={}))
    began = time.perf_counter()
    for number in range(COMMITS):
        await store.append("job", [pb.JobEvent(epoch={"number": number + 1})])
    seconds = time.perf_counter() - began
    store.close()
    return COMMITS / seconds


def coordination(scratch):
    def per_cpu_second(count, work):
        before = cpu_seconds(server.process.pid)
        result = work()
        return count / (cpu_seconds(server.process.pid) - before), result

    def run_job(number):
        return list(client.train(f"m{number}", *XOR, **QUICK))

    def watch(_):
        return sum(1 for _ in stub_of(server.address).WatchJob(pb.WatchJobRequest(job=job.id)))

    def run_unwatched():
        job = client.train("long", *XOR, hidden=8, epochs=EPOCHS)
        while job.info().state != "succeeded":
            time.sleep(0.2)
        return job

    with ServerProcess(scratch / "data") as server, server.client() as client, ThreadPoolExecutor(WATCHERS) as pool:
        run_job("first")
        began = time.perf_counter()
        jobs, _ = per_cpu_second(JOBS, lambda: list(pool.map(run_job, range(JOBS))))
        local = JOBS / (time.perf_counter() - began)
        stored, job = per_cpu_second(EPOCHS, run_unwatched)
        sent, counts = per_cpu_second(EPOCHS * WATCHERS, lambda: list(pool.map(watch, range(WATCHERS))))
        assert min(counts) > EPOCHS
    print("\nOne server, for each second of its own CPU time:")
    judge("jobs submitted, run, watched and published", jobs)
    judge("events stored, in batches", stored)
    judge("events sent to watchers", sent)
    print("By the clock:")
    judge("synced commits a second, one after another", asyncio.run(commit_rate(scratch)))
    judge("tiny jobs a second, with this machine's workers", local)

"""A data folder with many models and jobs."""

import asyncio
import os
from concurrent.futures import ThreadPoolExecutor

import dnn
from dnn_api.v1 import dnn_pb2 as pb
from dnn_server.storage.sqlite_queue import SqliteJobQueue
from tests.support import QUICK, XOR


def stock(folder, models, jobs):
    folder.mkdir(exist_ok=True)
    dnn.fit(*XOR, **QUICK).save(folder / "model")
    for number in range(models):
        (folder / f"models/m{number}").mkdir(parents=True)
        os.link(folder / "model", folder / f"models/m{number}/1.safetensors")
    with ThreadPoolExecutor() as thread:  # Playwright has a loop running on this one
        thread.submit(asyncio.run, _log_jobs(folder, jobs)).result()


async def _log_jobs(folder, count):
    store = SqliteJobQueue(folder)
    store.db.execute("PRAGMA synchronous = OFF")
    for number in range(count):
        await store.add(pb.Job(id=f"job{number}", name="m0"), "{}", "", pb.JobEvent(queued={}))
        await store.append(
            f"job{number}", [*(pb.JobEvent(epoch={"number": n + 1}) for n in range(20)), pb.JobEvent(succeeded={})]
        )
    store.close()

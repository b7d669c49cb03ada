"""Kills and stops a server and its workers, and damages their files, under mixed load. Nothing may be lost or wrong.

python -m tests.chaos --kills 200 --seed 0
"""

import argparse
import os
import random
import signal
import tempfile
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import cache, partial
from itertools import count, takewhile
from pathlib import Path

import numpy as np

import dnn
from dnn_client import JobFailed, NotFound, Unavailable
from tests.support import Recorder, ServerProcess, blobs, is_alive, same_weights, until

VARIANTS = 6
X = blobs(features=12)[0][:4]


def task(variant):
    return blobs(1500, 12, seed=variant), {
        "hidden": [24],
        "epochs": 10 + 25 * variant,
        "dropout": 0.1,
        "batch_size": 16,
    }


@cache
def undisturbed(variant):
    data, settings = task(variant)
    return dnn.fit(*data, **settings)


def persist(call, *also):
    def attempt():
        with suppress(Unavailable, *also):
            return [call()]

    return until(attempt, 120)[0]


def train(client, who, done):
    """Returns {version: (job, variant)}."""
    published = {}
    for number in takewhile(lambda _: not done.is_set(), count()):
        data, settings = task(variant := (number + who) % VARIANTS)
        submit = partial(client.train, "m", *data, request_id=f"{who}-{number}", **settings)
        job = persist(submit, NotFound)  # another caller may have found its dataset damaged, and dropped it
        events = list(job.events())
        assert [event.sequence for event in events] == list(range(1, len(events) + 1))
        epochs = [event.epoch.number for event in events if event.epoch]
        assert epochs == list(range(1, len(epochs) + 1))
        try:
            published[job.wait().version] = job.id, variant
        except JobFailed as error:  # five kills in a row can hit one job, and so can a damaged dataset
            assert error.reason in ("WORKER_DIED", "DAMAGED_FILE", "MISSING_FILE"), error
        else:
            assert len(epochs) == settings["epochs"]
    return published


def predict(client, done):
    """Returns {version: probabilities}."""
    answers = {}
    while not done.wait(0.02):
        persist(lambda: client.set_alias("m", "prod"))
        for reference in ("m", "m@prod"):
            answer = persist(lambda r=reference: client.predict(r, X))
            np.testing.assert_array_equal(
                answers.setdefault(answer.version, answer.probabilities), answer.probabilities
            )
    return answers


def damage(files, rng):
    with suppress(IndexError, FileNotFoundError), rng.choice(sorted(files)).open("r+b") as file:
        file.seek(file.seek(0, os.SEEK_END) // 2)
        file.write(bytes(512))


def delete_the_job_log(server, client):
    (server.data_dir / "jobs.sqlite").unlink(missing_ok=True)
    persist(lambda: client.list_jobs(1))  # a kill before the server has looked would lose it


def disturb(server, client, workers, rng):
    """One kill, and now and then another fault before it. Returns their names."""
    others = {
        "stopped workers": lambda: os.kill(rng.choice(workers), signal.SIGSTOP),
        "damaged checkpoints": lambda: damage(server.data_dir.glob("jobs/*/checkpoint.safetensors"), rng),
        "damaged datasets": lambda: damage(server.data_dir.glob("datasets/*.safetensors"), rng),
        "deleted job logs": lambda: delete_the_job_log(server, client),
    }
    faults = [name for name in others if rng.random() < 0.1]
    for name in faults:
        with suppress(ProcessLookupError, FileNotFoundError):
            others[name]()
    if rng.random() < 0.5:
        with suppress(ProcessLookupError):
            os.kill(rng.choice(workers), signal.SIGKILL)
        return [*faults, "killed workers"]
    server.kill()
    server.start()
    return [*faults, "killed servers"]


def run(folder, kills, seed):
    rng, done, workers = random.Random(seed), threading.Event(), set()
    flags, faults = ("--checkpoint-seconds", 0.1, "--job-slots", 2, "--stall-seconds", 0.5), Counter()
    with ServerProcess(folder, *flags) as server, ThreadPoolExecutor() as pool:
        client = server.client(reporter=Recorder())
        data, settings = task(0)
        first = client.train("m", *data, **settings)
        published = {first.wait().version: (first.id, 0)}
        trainers = [pool.submit(train, client, who, done) for who in range(3)]
        caller = pool.submit(predict, client, done)
        try:
            for _ in range(kills):
                time.sleep(rng.uniform(0, 1))
                workers.update(children := until(server.children))
                faults.update(disturb(server, client, children, rng))
        finally:
            done.set()
        for trainer in trainers:
            assert not published.keys() & trainer.result().keys()
            published |= trainer.result()

        (listed,) = client.list_models()
        jobs = client.list_jobs()
        assert listed.versions == sorted(published) == list(range(1, len(published) + 1))
        assert {job.id for job in jobs if job.state != "failed"} == {job for job, _ in published.values()}
        for version, (job, variant) in published.items():
            assert client.get_model(f"m:{version}").origin["job"] == job
            assert same_weights(client.get_weights(f"m:{version}"), undisturbed(variant).weights)
        for version, probabilities in caller.result().items():
            np.testing.assert_array_equal(probabilities, undisturbed(published[version][1]).predict(X).probabilities)
        assert not any(map(is_alive, workers))
        assert not [*(folder / "jobs").iterdir(), *(folder / "incoming").iterdir(), *folder.glob("models/.drafts/*")]
        assert not any("Traceback" in line for line in server.log), "".join(server.log)
        print(", ".join(f"{times} {name}" for name, times in faults.most_common()))
        print(f"{len(published)} of {len(jobs)} jobs published once each, with the undisturbed weights")
        print("the others failed as", dict(Counter(reason_of(client, job) for job in jobs if job.state == "failed")))


def reason_of(client, job):
    try:
        client.job(job.id).wait()
    except JobFailed as error:
        return error.reason


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=200)
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        run(Path(scratch), arguments.kills, arguments.seed)

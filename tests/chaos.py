"""Kills a server and its workers at random moments under mixed load, then checks that nothing was lost.

python -m tests.chaos --kills 200 --seed 0
"""

import argparse
import os
import random
import signal
import tempfile
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import cache
from itertools import count, takewhile
from pathlib import Path

import numpy as np

import dnn
from dnn_client import JobFailed, Unavailable
from tests.conftest import Recorder
from tests.support import ServerProcess, blobs, is_alive, same_weights, until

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


def persist(call):
    def attempt():
        with suppress(Unavailable):
            return [call()]

    return until(attempt, 120)[0]


def train(client, who, done):
    """Returns {version: (job, variant)}."""
    published = {}
    for number in takewhile(lambda _: not done.is_set(), count()):
        data, settings = task(variant := (number + who) % VARIANTS)
        job = persist(lambda d=data, s=settings, n=number: client.train("m", *d, request_id=f"{who}-{n}", **s))
        events = list(job.events())
        assert [event.sequence for event in events] == list(range(1, len(events) + 1))
        epochs = [event.epoch.number for event in events if event.epoch]
        assert epochs == list(range(1, len(epochs) + 1))
        try:
            published[job.wait().version] = job.id, variant
        except JobFailed as error:  # five kills in a row can hit one job
            assert error.reason == "WORKER_DIED", error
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


def run(folder, kills, seed):
    rng, done, workers = random.Random(seed), threading.Event(), set()
    with ServerProcess(folder, "--checkpoint-seconds", 0.1, "--job-slots", 2) as server, ThreadPoolExecutor() as pool:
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
                if rng.random() < 0.5:
                    with suppress(ProcessLookupError):
                        os.kill(rng.choice(children), signal.SIGKILL)
                else:
                    server.kill()
                    server.start()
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
        print(f"{kills} kills: {len(published)} of {len(jobs)} jobs published once each, with the undisturbed weights")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=200)
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        run(Path(scratch), arguments.kills, arguments.seed)

"""Jobs beside other programs, and a small call beside heavy ones."""

import subprocess
import sys
from contextlib import ExitStack
from functools import partial

import numpy as np

import dnn
from benchmarks.measuring import CORES, judge, show, take_turns, timed
from benchmarks.serving import PREDICT, ours
from tests.heavy.support import channel
from tests.support import PUBLIC_DATA, SAMPLES, ServerProcess, blobs

JOBS = {
    "a table": (PUBLIC_DATA / "tables/concrete_train.csv.gz", {"target": "compressive_strength"}),
    "the digits preset": (SAMPLES / "mnist_test_1000.csv.gz", {"preset": "digits", "epochs": 40}),
}


def with_every_core_busy(call):
    with ExitStack() as stack:
        for _ in CORES:
            stack.callback(stack.enter_context(subprocess.Popen([sys.executable, "-c", "while True: pass"])).kill)
        return timed(call)


def sharing(scratch):
    with ServerProcess(scratch / "sharing") as server, server.client() as client:
        for name, hidden in (("light", [256, 128]), ("heavy", [2000, 2000])):
            dnn.fit(*blobs(), hidden=hidden, epochs=1).save(scratch / name)
            client.import_model(name, scratch / name)
        for name, (file, settings) in JOBS.items():

            def job(file=file, settings=settings):
                client.train("m", file, new_schema=True, **settings).wait()

            seconds = take_turns({"idle": partial(timed, job), "busy": partial(with_every_core_busy, job)}, 3)
            show(f"A job on {name}, with a busy program for each core", seconds, "seconds")
            judge("time over idle", seconds["busy"] / seconds["idle"], most=4)

        heavy = ours("heavy", np.zeros((1_000_000, 4), np.uint8))

        def small_calls():
            return np.median([timed(partial(client.predict, "light", np.zeros((1000, 4), "f"))) for _ in range(20)])

        def beside_heavy_calls():
            with ExitStack() as stack:
                for _ in range(2):
                    stack.callback(channel(server).unary_unary(PREDICT).future(heavy).cancel)
                return small_calls()

        show(
            "A call of 1,000 rows",
            take_turns({"alone": small_calls, "beside two heavy": beside_heavy_calls}),
            "seconds",
        )

"""What happens with ten times the data, and with a hundred times the models and jobs."""

import gzip
import subprocess
import time
from contextlib import ExitStack, suppress
from functools import partial

import numpy as np

from benchmarks.measuring import judge, mnist, show, take_turns, timed
from dnn_api.v1 import dnn_pb2 as pb
from tests.catalogue import stock
from tests.support import DNN, PUBLIC_DATA, ServerProcess, environment, memory_mb, read_dataset, stub_of


def peak_mb(command, variables):
    """Of private memory, sampled."""
    peak = 0
    with subprocess.Popen(command, env=variables, stdout=subprocess.DEVNULL) as process:
        while process.poll() is None:
            with suppress(TypeError):  # it has just ended
                peak = max(peak, memory_mb(process.pid))
            time.sleep(0.02)
    assert process.returncode == 0
    return peak


def rows(scratch):
    (x, y), worker = mnist("train"), {}

    def per_row(times):
        job = client.train("m", np.tile(x, (times, 1)), np.tile(y, times), image="28x28", hidden=100, epochs=1000)
        ends = []
        for event in job.events():
            ends += [event.time] * bool(event.epoch)
            if len(ends) == 1 + 10 // times:
                break
        worker[f"{times}x"] = memory_mb(*server.children())
        job.cancel()
        return (ends[-1] - ends[0]).total_seconds() / 600_000 * 1e6

    with ServerProcess(scratch / "rows") as server, server.client() as client:
        client.train("digits", x, y, image="28x28", hidden=100, epochs=1).wait()
        before = memory_mb(server.process.pid)
        micros = take_turns({"60,000 rows": partial(per_row, 1), "600,000 rows": partial(per_row, 10)})
        show("Training time a row", micros, "microseconds")
        judge("at ten times the rows", micros["600,000 rows"] / micros["60,000 rows"], most=1.2)
        judge("the worker's private memory, MiB", worker["10x"], most=300)
        judge("the server's growth over the 470 MB upload, MiB", memory_mb(server.process.pid) - before)
        peaks, content = {}, (PUBLIC_DATA / "mnist/mnist_test.csv.gz").read_bytes()
        for times in (2, 20):
            (scratch / "rows.csv.gz").write_bytes(content * times)
            peaks[f"{times}0,000 rows"] = peak_mb(
                [*DNN, "predict", "digits", scratch / "rows.csv.gz"], environment(DNN_SERVER=server.address)
            )
        show("dnn predict's private memory", peaks, "MiB")


def reading(scratch):
    file = scratch / "mnist.csv"
    file.write_bytes(gzip.decompress((PUBLIC_DATA / "mnist/mnist_train.csv.gz").read_bytes()))
    read = partial(read_dataset, file, settings={"image": (28, 28)})
    loadtxt = partial(np.loadtxt, file, np.uint8, delimiter=",")  # told the type, it is at its fastest
    seconds = take_turns({"dnn": partial(timed, read), "np.loadtxt": partial(timed, loadtxt)})
    show("Reading the MNIST CSV", seconds, "seconds")
    judge("time over np.loadtxt's", seconds["dnn"] / seconds["np.loadtxt"], most=2)


def catalogue(scratch):
    servers = {}
    for size, (models, jobs) in {"few": (10, 10), "many": (1000, 10_000)}.items():
        stock(scratch / size, models, jobs)
        servers[size] = ServerProcess(scratch / size)

    def start(server):
        seconds = timed(server.start)
        server.stop()
        return seconds

    def repeat(call, request):
        return timed(lambda: [call(request) for _ in range(200)])

    results = {"start-up": take_turns({size: partial(start, server) for size, server in servers.items()}, 3)}
    predict = pb.PredictRequest(model="m5", inputs={"tensor": {"shape": [1, 2], "data": bytes(8)}})
    with ExitStack() as stack:
        stubs = {size: stub_of(stack.enter_context(server).address) for size, server in servers.items()}
        for method, request in {
            "Predict": predict,
            "ListModels": pb.ListModelsRequest(page_size=10),
            "ListJobs": pb.ListJobsRequest(page_size=10),
        }.items():
            results[method] = take_turns(
                {size: partial(repeat, getattr(stub, method), request) for size, stub in stubs.items()}
            )
    print("\nWith 1,000 models and 10,000 jobs, over ten of each:")
    for what, seconds in results.items():
        judge(what, seconds["many"] / seconds["few"], most=2)

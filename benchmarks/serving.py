"""Serving speed. Servers take turns on one core, and h2load has another."""

import os
import subprocess
import sys
import time
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace
from functools import partial

import grpc
import msgspec
import numpy as np

import dnn
from benchmarks.load import JsonLoad, Load
from benchmarks.measuring import (
    CORES,
    ONE_THREAD,
    judge,
    mnist,
    on_core,
    peer_program,
    run_time,
    show,
    take_turns,
)
from dnn.data.frames import to_sheet
from dnn_api import data as wire
from dnn_api.oip import open_inference_pb2 as oip
from dnn_api.v1 import dnn_pb2 as pb
from dnn_client import Client
from tests.support import DNN, ROOT, XOR, ServerProcess, free_port, memory_mb, until

PEERS = ROOT / "benchmarks" / "peers"
PREDICT, INFER = "/dnn.v1.DnnService/Predict", "/inference.GRPCInferenceService/ModelInfer"


def ours(model, inputs):
    request = pb.PredictRequest(model=model)
    wire.write(inputs if isinstance(inputs, np.ndarray) else to_sheet(inputs).columns, request.inputs)
    return request.SerializeToString()


def standard(x):
    tensor = {"name": "input", "datatype": "FP32", "shape": x.shape}
    return oip.ModelInferRequest(
        model_name="digits", inputs=[tensor], raw_input_contents=[x.tobytes()]
    ).SerializeToString()


def answers(address, method, request):
    with grpc.insecure_channel(address, [("grpc.use_local_subchannel_pool", 1)]) as channel, suppress(grpc.RpcError):
        return channel.unary_unary(method)(request, timeout=5)


@contextmanager
def started(command, address, method, request, prefix=None):
    """Yields the process, and the seconds until it answered a prediction. It has one core, unless `prefix` is []."""
    prefix = on_core(0) if prefix is None else prefix
    began, quiet = time.perf_counter(), {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    with subprocess.Popen([*prefix, *map(str, command)], env=os.environ | ONE_THREAD, **quiet) as process:
        try:
            until(lambda: answers(address, method, request), 60)
            yield process, time.perf_counter() - began
        finally:
            process.kill()


def mixed_table():
    rng = np.random.default_rng(0)
    table = {f"n{index}": rng.normal(size=3000) for index in range(12)}
    return table | {f"c{index}": rng.choice(list("abcdefgh"), 3000) for index in range(8)}


def serving(scratch):
    x, table = mnist("test")[0][:256].astype(np.float32), mixed_table()
    model = dnn.fit(*mnist("train"), image="28x28", hidden=100, epochs=2)
    np.savez(scratch / "weights.npz", *model.weights.values())
    for name, fitted in {"digits": model, "table": dnn.fit(table, table["n0"] > 0, epochs=2)}.items():
        (scratch / "data/models" / name).mkdir(parents=True)
        fitted.save(scratch / "data/models" / name / "1.safetensors")
    at = {name: f"127.0.0.1:{free_port()}" for name in ("dnn", "bare", "mlserver", "http", "rest")}
    folder = [scratch / "weights.npz", scratch / "mlserver", *(at[name].split(":")[1] for name in ("mlserver", "rest"))]
    subprocess.run([peer_program("mlserver"), PEERS / "mlserver_folder.py", *folder], check=True)
    one = ours("digits", x[:1])
    start = {
        "dnn": partial(
            started,
            [*DNN, "serve", "--data-dir", scratch / "data", "--listen", at["dnn"], "--http", at["http"]],
            at["dnn"],
            PREDICT,
            one,
        ),
        "mlserver": partial(
            started,
            [peer_program("mlserver", "mlserver"), "start", scratch / "mlserver"],
            at["mlserver"],
            INFER,
            standard(x[:1]),
        ),
        "bare": partial(
            started,
            [sys.executable, PEERS / "bare_server.py", scratch / "weights.npz", at["bare"]],
            at["bare"],
            PREDICT,
            one,
        ),
    }
    _starting(start)
    with ExitStack() as stack:
        for each in start.values():
            stack.enter_context(each())
        _in_json(at, x[:1], {name: cells[0].item() for name, cells in table.items()}, model, scratch)
        for rows, in_flight in ((1, 64), (256, 4)):
            wanted = {
                "dnn": (at["dnn"], PREDICT, ours("digits", x[:rows])),
                "bare": (at["bare"], PREDICT, ours("digits", x[:rows])),
                "mlserver": (at["mlserver"], INFER, standard(x[:rows])),
                "dnn by OIP": (at["dnn"], INFER, standard(x[:rows])),
            }
            if rows == 1:
                wanted["table"] = (
                    at["dnn"],
                    PREDICT,
                    ours("table", {name: cells[:1] for name, cells in table.items()}),
                )
            loads = {name: Load(*call, scratch / f"{name}.body", in_flight) for name, call in wanted.items()}
            if rows == 1:
                loads["stream"] = Load(at["dnn"], f"{PREDICT}Stream", one, scratch / "stream", in_flight, messages=50)
            _check_labels(loads, model.predict(x[:rows]).labels.tolist())
            _judge_rates(rows, in_flight, take_turns({name: load.rate for name, load in loads.items()}, 7))


def _in_json(at, x, record, model, scratch):
    tensors = {"inputs": [{"name": "input", "datatype": "FP32", "shape": x.shape, "data": x.ravel().tolist()}]}
    wanted = {
        "dnn": (at["http"], "/v1/models/digits/predict", x.tolist()),
        "mlserver": (at["rest"], "/v2/models/digits/infer", tensors),
        "dnn by OIP": (at["http"], "/v2/models/digits/infer", tensors),
        "table": (at["http"], "/v1/models/table/predict", record),
    }
    loads = {name: JsonLoad(*call, scratch / f"{name}.json", 64) for name, call in wanted.items()}
    (label,) = model.predict(x).labels.tolist()
    assert loads["dnn"].reply["predictions"][0]["prediction"] == label
    assert [int(loads[name].reply["outputs"][0]["data"][0]) for name in ("mlserver", "dnn by OIP")] == [label] * 2
    rate = take_turns({name: load.rate for name, load in loads.items()}, 7)
    show("HTTP with JSON, 1 x 784, 64 in flight", rate, "calls a second")
    judge("rate over MLServer's", rate["dnn"] / rate["mlserver"], least=4)


def _starting(start):
    memory = {}

    def once(name):
        with start[name]() as (process, seconds):
            memory[name] = memory_mb(process.pid, "VmRSS")
        return seconds

    seconds = take_turns({name: partial(once, name) for name in ("dnn", "mlserver")}, 3)
    show("From start to a first prediction", seconds, "seconds")
    judge("time over MLServer's", seconds["dnn"] / seconds["mlserver"], most=0.5)
    show("Idle memory", memory, "MiB")
    judge("memory over MLServer's", memory["dnn"] / memory["mlserver"], most=0.5)


def _check_labels(loads, expected):
    for name in ("dnn", "bare"):
        assert list(map(int, pb.PredictResponse.FromString(loads[name].reply).labels)) == expected
    raw = oip.ModelInferResponse.FromString(loads["mlserver"].reply).raw_output_contents[0]
    assert np.frombuffer(raw, np.int64).tolist() == expected


def _judge_rates(rows, in_flight, rate):
    show(f"Predict, {rows} x 784, {in_flight} in flight", rate, "messages a second")
    judge("rate over MLServer's", rate["dnn"] / rate["mlserver"], least=3.5 if rows == 1 else 7)
    judge("rate over the bare handler's", rate["dnn"] / rate["bare"], least=1.0 if rows == 1 else None)
    if rows == 1:
        judge("PredictStream over MLServer's unary rate", rate["stream"] / rate["mlserver"], least=8)
        judge("a 20-column table over our tensor rate", rate["table"] / rate["dnn"], least=0.85)


def latency(scratch):
    x, y = (part[:5000] for part in mnist("train"))
    settings = {"image": "28x28", "hidden": 100}

    def busy():
        jobs = [client.train("busy", x, y, epochs=1_000_000, **settings) for _ in CORES]
        for job in jobs:
            next(iter(job))
        try:
            return load.p99()
        finally:
            for job in jobs:
                job.cancel()

    def first_epoch():
        began = time.perf_counter()
        next(iter(job := client.train("xor", *XOR)))
        seconds = time.perf_counter() - began
        job.wait()
        return seconds

    with ServerProcess(scratch / "latency") as server, Client(server.address) as client:
        client.train("digits", x, y, epochs=1, **settings).wait()
        load = Load(server.address, PREDICT, ours("digits", x[:1].astype(np.float32)), scratch / "body", 1)
        p99 = take_turns({"idle": load.p99, "every core training": busy})
        show("Predict's p99, one call at a time", p99, "ms")
        judge("p99 while training over idle", p99["every core training"] / p99["idle"], most=3)
        imports = partial(run_time, [sys.executable, "-c", "import numpy, grpc"])
        seconds = take_turns(
            {"imports": imports, "first epoch": first_epoch, "--help": partial(run_time, [*DNN, "--help"])}, 9
        )
    show("Waits", seconds, "seconds")
    judge("from submitting to a first epoch, over the imports", seconds["first epoch"] / seconds["imports"], most=3)
    judge("dnn --help over the imports", seconds["--help"] / seconds["imports"], most=1.5)


def counting(scratch):
    """What the counts for drift cost: each model beside itself without its histograms."""
    table, x = mixed_table(), mnist("test")[0].astype(np.float32)
    models = {
        "table": dnn.fit(table, table["n0"] > 0, epochs=2),
        "digits": dnn.fit(*mnist("test"), image="28x28", hidden=100, epochs=1),
    }
    with ServerProcess(scratch / "counting", command=[*on_core(0), *DNN]) as server, server.client() as client:
        for name, model in models.items():
            client.import_model(name, model)
            client.import_model(
                name, replace(model, statistics=msgspec.structs.replace(model.statistics, profile=None))
            )
            for rows, in_flight in ((1, 1), (1, 64), (256, 4)):
                inputs = x[:rows] if name == "digits" else {column: cells[:rows] for column, cells in table.items()}
                counted, plain = (
                    Load(
                        server.address,
                        PREDICT,
                        ours(f"{name}:{n}", inputs),
                        scratch / f"{n}.body",
                        in_flight,
                        seconds=0.5,
                    )
                    for n in (1, 2)
                )
                ratio = take_turns({"ratio": lambda a=counted, b=plain: a.rate() / b.rate()}, 20)["ratio"]
                judge(f"{name}, {rows} a call, {in_flight} in flight: rate with counts over without", ratio, least=0.95)

"""Scoring a table of 12 columns, beside default CatBoost that was trained on the same 20,000 rows."""

import subprocess
import sys
from contextlib import ExitStack
from functools import partial

import grpc
import httpx
import numpy as np
import pandas as pd
import pyarrow.csv
from catboost import CatBoostClassifier, Pool

import dnn
from benchmarks.load import JsonLoad, Load
from benchmarks.measuring import CORES, Quiet, judge, peer_program, run_time, show, take_turns, timed
from benchmarks.serving import INFER, PEERS, PREDICT, started
from dnn_api.oip import open_inference_pb2 as oip
from dnn_api.v1 import dnn_pb2 as pb
from dnn_api.v1.dnn_pb2_grpc import DnnServiceStub
from tests.support import DNN, ServerProcess, environment, free_port

LEVELS = (2, 4, 6, 9, 14, 30)
CATEGORIES = [f"category{index}" for index in range(len(LEVELS))]


def customers(count, seed):
    """Six numbers, some skewed, whole or with missing values, and six categories. The class depends on most."""
    rng, fixed = np.random.default_rng(seed), np.random.default_rng(0)
    x = rng.normal(size=(6, count))
    logits = np.sin(2 * x[0]) + x[1] * x[2] + (x[3] > 0.5) - np.abs(x[4])
    columns = [np.exp(x[0] + 4).round(2), x[1].round(3), (40 + 9 * x[2]).round(), x[3].round(1), *(x[4:] > 1) * 1.0]
    columns[4] = np.where(rng.random(count) < 0.05, np.nan, (5 * x[4]).round())
    table = {f"number{index}": values for index, values in enumerate(columns)}
    for index, (name, levels) in enumerate(zip(CATEGORIES, LEVELS, strict=True)):
        codes = (levels * rng.random(count) ** 2).astype(int)
        logits += fixed.normal(0, 0.5, levels)[codes] * (1 if index % 3 else x[1])
        table[name] = np.array([f"type {level}" for level in range(levels)])[codes]
    return pd.DataFrame(table | {"y": np.where(rng.logistic(size=count) < logits, "yes", "no")})


def contenders(scratch):
    """Both models. Ours is `m` in the data folder, and the peer's is `catboost.cbm`."""
    x = customers(20_000, 1)
    y = x.pop("y")
    peer = CatBoostClassifier(
        cat_features=CATEGORIES, thread_count=len(CORES), verbose=False, allow_writing_files=False
    )
    peer.fit(x, y).save_model(scratch / "catboost.cbm")
    model = dnn.fit(x, y, reporter=Quiet())
    (scratch / "data/models/m").mkdir(parents=True)
    model.save(scratch / "data/models/m/1.safetensors")
    return model, peer


def against(title, calls, rounds, most, unit="seconds"):
    """The last of the calls is the one to beat."""
    times = take_turns(calls, rounds)
    show(title, times, unit)
    *ours, other = times
    for name in ours:
        judge(f"{name} over {other}", times[name] / times[other], most=most)


def milliseconds(call, repeats=500):
    return 1000 * timed(lambda: [call() for _ in range(repeats)]) / repeats


def timers(calls):
    return {name: partial(timed, call) for name, call in calls.items()}


def bulk(scratch):
    model, peer = contenders(scratch)
    labelled, rows, answers = (scratch / f"{name}.csv" for name in ("labelled", "rows", "answers"))
    frame = customers(1_000_000, 2)
    frame.to_csv(labelled, index=False)
    (frame := frame.drop(columns="y")).to_csv(rows, index=False)
    with ServerProcess(scratch / "data") as server, httpx.Client(base_url=server.url, trust_env=False) as web:

        def curl(path, file, *flags):
            return run_time(["curl", "-fsS", "--noproxy", "*", "-X", "POST", "-T", file, server.url + path, *flags])

        def post(content):
            web.post("/v1/models/m/predict?format=csv", content=content).raise_for_status()

        variables = environment(DNN_SERVER=server.address)
        script = [sys.executable, PEERS / "score_csv.py", scratch / "catboost.cbm", rows, answers]
        calls = {
            "the CLI": partial(run_time, [*DNN, "predict", "m", rows, "-o", answers], env=variables),
            "HTTP": partial(curl, "/v1/models/m/predict?format=csv", rows, "-o", answers),
            "pandas with CatBoost": partial(run_time, script),
        }
        against("1,000,000 rows from CSV to CSV", calls, 3, most=1.0)
        calls = {"dnn": partial(model.predict, frame), "CatBoost": partial(peer.predict_proba, frame)}
        against("The same rows as a frame, in process", timers(calls), 3, most=2.0)
        calls = {
            "a dry run by HTTP": partial(curl, "/v1/models/new/train?target=y&dry_run", labelled),
            "pyarrow.csv": partial(timed, partial(pyarrow.csv.read_csv, labelled)),
        }
        against("Reading them for training", calls, 3, most=4)
        lines = rows.read_bytes()[: 114 * 1024]
        files = {f"{size} KiB": lines[: lines.rindex(b"\n", 0, size * 1024) + 1] for size in (114, 38)}
        against("A CSV by HTTP", timers({name: partial(post, file) for name, file in files.items()}), 15, most=4)
    some = frame[:1000]
    calls = {
        "dnn": partial(model.predict, some, explain=True),
        "CatBoost": lambda: peer.get_feature_importance(Pool(some, cat_features=CATEGORIES), type="ShapValues"),
    }
    against("Explaining 1,000 rows", timers(calls), 3, most=3)


def records(scratch):
    model, peer = contenders(scratch)
    (record,) = customers(100, 2).drop(columns="y").dropna()[:1].to_dict("records")
    calls = {"dnn": partial(model.predict, record), "CatBoost": partial(peer.predict_proba, list(record.values()))}
    against("One record in process", {name: partial(milliseconds, call) for name, call in calls.items()}, 9, 1.0, "ms")
    request = pb.PredictRequest(model="m")
    request.inputs.records.add().update(record)
    with (
        ServerProcess(scratch / "data") as server,
        server.client() as client,
        grpc.insecure_channel(server.address) as channel,
    ):
        stub = DnnServiceStub(channel)
        calls = {"the client": partial(client.predict, "m", record), "a raw stub": partial(stub.Predict, request)}
        calls = {name: partial(milliseconds, call) for name, call in calls.items()}
        against("One record from Python", calls, 9, most=1.3, unit="ms")
    _rates(scratch, record, request, peer.predict_proba(list(record.values())), model.predict(record).labels[0])


def _rates(scratch, record, request, peer_answer, label):
    at = {name: f"127.0.0.1:{free_port()}" for name in ("dnn", "http", "mlserver", "rest")}
    ports = [at[name].split(":")[1] for name in ("mlserver", "rest")]
    folder = [scratch / "catboost.cbm", scratch / "mlserver", *ports]
    subprocess.run([peer_program("mlserver"), PEERS / "mlserver_folder.py", *folder], check=True)
    numbers, texts = ([cell for cell in record.values() if isinstance(cell, kind)] for kind in (float, str))
    tensors = [
        {"name": "numbers", "datatype": "FP64", "shape": [6]},
        {"name": "texts", "datatype": "BYTES", "shape": [6]},
    ]
    standard = oip.ModelInferRequest(model_name="table", inputs=tensors)
    standard.inputs[0].contents.fp64_contents.extend(numbers)
    standard.inputs[1].contents.bytes_contents.extend(map(str.encode, texts))
    in_json = {"inputs": [tensor | {"data": data} for tensor, data in zip(tensors, (numbers, texts), strict=True)]}
    ours, theirs = (
        (at["dnn"], PREDICT, request.SerializeToString()),
        (at["mlserver"], INFER, standard.SerializeToString()),
    )
    with ExitStack() as stack:
        flags = ["--data-dir", scratch / "data", "--listen", at["dnn"], "--http", at["http"]]
        stack.enter_context(started([*DNN, "serve", *flags], *ours))
        stack.enter_context(started([peer_program("mlserver", "mlserver"), "start", scratch / "mlserver"], *theirs))
        loads = {
            "dnn by gRPC": Load(*ours, scratch / "1.body", 64),
            "MLServer by gRPC": Load(*theirs, scratch / "2.body", 64),
            "dnn by HTTP": JsonLoad(at["http"], "/v1/models/m/predict", record, scratch / "3.body", 64),
            "MLServer by HTTP": JsonLoad(at["rest"], "/v2/models/table/infer", in_json, scratch / "4.body", 64),
        }
        assert pb.PredictResponse.FromString(loads["dnn by gRPC"].reply).labels == [label]
        assert loads["dnn by HTTP"].reply["predictions"][0]["prediction"] == label
        assert np.allclose(loads["MLServer by HTTP"].reply["outputs"][0]["data"], peer_answer)
        rate = take_turns({name: load.rate for name, load in loads.items()}, 5)
    show("One record, 64 in flight; MLServer has CatBoost", rate, "calls a second")
    for transport, least in (("gRPC", 3), ("HTTP", 4)):
        ratio = rate[f"dnn by {transport}"] / rate[f"MLServer by {transport}"]
        judge(f"rate over MLServer's, by {transport}", ratio, least=least)

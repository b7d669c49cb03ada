"""Every operation but prediction, as each interface spells it.

A case runs against a name that has three versions, with prod moved from 3 to 1. Each of its functions gives what the
interfaces must agree on. What an operation changes is compared apart.
"""

import hashlib
import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from google.protobuf.json_format import MessageToDict, ParseDict

from dnn_api.evaluation import Promotion, read_comparison, read_summary
from dnn_api.v1 import dnn_pb2 as pb
from tests.production.data import loans

ROWS = loans(300, 1).astype({"opened": str})
CSV, RECORDS = ROWS.to_csv(index=False), json.loads(ROWS.to_json(orient="records"))
INPUTS = {"records": RECORDS}
SETTINGS, FLAGS = {"hidden": [4], "epochs": 2, "members": 1}, ["--hidden", 4, "--epochs", 2, "--members", 1]
SPACE = {"dropout": [0.3]}
JOBS = {}  # by name: a job, for the cases that are about one


@dataclass
class Case:
    """`python` takes a client of either kind. The others take a Cli, a Web and a Stub. Then comes the name."""

    python: Any
    cli: Any
    http: Any
    grpc: Any


class Web:
    def __init__(self, web, name):
        self.web, self.path = web, f"/v1/models/{name}"

    def __call__(self, verb, tail="", content=None, **params):
        """Under the name, unless `tail` is a whole path."""
        path = tail if tail.startswith("/v1") else self.path + tail
        return self.web.request(verb, path, content=content, params=params).raise_for_status()

    def json(self, *arguments, **options):
        return self(*arguments, **options).json()

    def events(self, job):
        lines = self("GET", f"/v1/jobs/{job}/events").text.splitlines()
        return [json.loads(line.removeprefix("data: ")) for line in lines if line.startswith("data: ")]

    def finish(self, route, **params):
        return self.events(self.json("POST", route, CSV, target="outcome", **SETTINGS, **params)["job"])[-1]


class Stub:
    """Requests are written in JSON, as for grpcurl."""

    def __init__(self, stub):
        self.stub = stub

    def __call__(self, method, **fields):
        contract = pb.DESCRIPTOR.services_by_name["DnnService"].methods_by_name[method]
        request = ParseDict(fields, getattr(pb, contract.input_type.name)())
        response = getattr(self.stub, method)(iter([request]) if contract.client_streaming else request)
        return list(response) if contract.server_streaming else response


def training(name):
    # Columns keep the file's order, which records lack.
    columns = [{"name": key, "texts": ROWS[key].astype(str).where(ROWS[key].notna(), "").tolist()} for key in ROWS]
    return {"name": name, "inputs": {"columns": columns}, "target_columns": ["outcome"], "settings": SETTINGS}


def pick(found, *keys):
    return [found[key] if isinstance(found, dict) else getattr(found, key) for key in keys]


def each(items, *keys):
    return [pick(item, *keys) for item in items]


def named(items, name, *keys):
    return each([item for item in items if pick(item, "name") == [name]], *keys)


def sha256(content):
    return hashlib.sha256(content).hexdigest()


def exported(export):
    export("out.safetensors")
    return sha256(Path("out.safetensors").read_bytes())


def first_weights(cli, name):
    cli("weights", name, "-o", "w.npz")
    return np.load(cli.folder / "w.npz")["members.0.layers.1.weight"].ravel().tolist()


def importing(name):
    content = Path("model.safetensors").read_bytes()
    request = pb.ImportModelRequest(name=name, header={"size": len(content), "sha256": sha256(content)}, chunk=content)
    return content, MessageToDict(request)


def thresholds(found):
    return each(pick(found, "thresholds")[0], "of", "at", "recall")


LAYER = "members.0.layers.1.weight"
MODEL, MOVE = ("version", "aliases", "layers", "parameters"), ("version", "previous")
ENCODER = ("name", "modality", "repository", "revision", "licence", "size", "stored")
CASES = {
    "Evaluate": Case(
        lambda c, m: c.evaluate(f"{m}:2", "rows.csv").to_dict(),
        lambda c, m: c.json("evaluate", f"{m}:2", "rows.csv"),
        lambda w, m: w.json("POST", ":2/evaluate", CSV),
        lambda s, m: read_summary(s("Evaluate", model=f"{m}:2", data={"inputs": INPUTS})[0].evaluation).to_dict(),
    ),
    "Compare": Case(
        lambda c, m: c.compare([f"{m}@prod", f"{m}:2", m], "rows.csv").to_dict(),
        lambda c, m: c.json("compare", f"{m}@prod", f"{m}:2", m, "rows.csv"),
        lambda w, m: w.json("POST", "@prod/compare", CSV, **{"with": [f"{m}:2", m]}),
        lambda s, m: read_comparison(
            s("Compare", models=[f"{m}@prod", f"{m}:2", m], data={"inputs": INPUTS}).comparison
        ).to_dict(),
    ),
    "Promote": Case(
        lambda c, m: c.promote(f"{m}:2", "prod", "rows.csv").to_dict(),
        lambda c, m: c.json("models", "alias", f"{m}:2", "prod", "--if-better", "rows.csv"),
        lambda w, m: w.json("POST", ":2/promote", CSV, alias="prod", filename="rows.csv"),
        lambda s, m: Promotion.of(
            s("Promote", model=f"{m}:2", alias="prod", filename="rows.csv", data={"inputs": INPUTS})
        ).to_dict(),
    ),
    "Train": Case(
        lambda c, m: c.train(m, "rows.csv", target="outcome", **SETTINGS).wait().metrics,
        lambda c, m: c.lines("train", "rows.csv", "--name", m, "--target", "outcome", *FLAGS)[-1]["metrics"],
        lambda w, m: w.finish("/train")["succeeded"]["metrics"],
        lambda s, m: dict(s("Train", **training(m))[-1].succeeded.metrics),
    ),
    "Sweep": Case(
        lambda c, m: (
            list(c.sweep(m, "rows.csv", target="outcome", trials=2, space=SPACE, **SETTINGS).events())[-1].ranking
        ),
        lambda c, m: c.lines(
            "sweep", "rows.csv", "--name", m, "--target", "outcome", "--trials", 2, "--space", "space.toml", *FLAGS
        )[-1]["ranking"],
        lambda w, m: w.finish("/sweep", trials=2, space=json.dumps(SPACE))["ranking"],
        lambda s, m: s("Sweep", train=training(m), trials=2, space=SPACE)[-1].ranking[:],
    ),
    "WatchJob": Case(
        lambda c, m: each(c.job(JOBS[m]).events(), "sequence", "type"),
        lambda c, m: each(c.lines("jobs", "watch", JOBS[m]), "sequence", "type"),
        lambda w, m: each(w.events(JOBS[m]), "sequence", "type"),
        lambda s, m: [[event.sequence, event.WhichOneof("event")] for event in s("WatchJob", job=JOBS[m])],
    ),
    "GetJob": Case(
        lambda c, m: pick(c.job(JOBS[m]).info(), "name", "state"),
        lambda c, m: pick(c.json("jobs", "show", JOBS[m]), "name", "state"),
        lambda w, m: pick(w.json("GET", f"/v1/jobs/{JOBS[m]}"), "name", "state"),
        lambda s, m: pick(s("GetJob", job=JOBS[m]).job, "name", "state"),
    ),
    "ListJobs": Case(
        lambda c, m: named(c.list_jobs(), m, "state"),
        lambda c, m: named(c.json("jobs", "list"), m, "state"),
        lambda w, m: named(w.json("GET", "/v1/jobs")["jobs"], m, "state"),
        lambda s, m: named(s("ListJobs").jobs, m, "state"),
    ),
    "CancelJob": Case(
        lambda c, m: c.job(JOBS[m]).cancel().state,
        lambda c, m: c.json("jobs", "cancel", JOBS[m])["state"],
        lambda w, m: w.json("POST", f"/v1/jobs/{JOBS[m]}/cancel")["state"],
        lambda s, m: s("CancelJob", job=JOBS[m]).job.state,
    ),
    "GetModel": Case(
        lambda c, m: pick(c.get_model(f"{m}@prod"), *MODEL),
        lambda c, m: pick(c.json("models", "show", f"{m}@prod"), *MODEL),
        lambda w, m: pick(w.json("GET", "@prod"), *MODEL),
        lambda s, m: pick(s("GetModel", model=f"{m}@prod").model, *MODEL),
    ),
    "ListModels": Case(
        lambda c, m: named(c.list_models(), m, "versions", "aliases"),
        lambda c, m: named(c.json("models", "list"), m, "versions", "aliases"),
        lambda w, m: named(w.json("GET", "/v1/models", page_size=1000)["models"], m, "versions", "aliases"),
        lambda s, m: named(s("ListModels", page_size=1000).models, m, "versions", "aliases"),
    ),
    "ListVersions": Case(
        lambda c, m: each(c.list_versions(m), "version", "aliases", "metrics"),
        lambda c, m: each(c.json("models", "list", m), "version", "aliases", "metrics"),
        lambda w, m: each(w.json("GET", "/versions")["versions"], "version", "aliases", "metrics"),
        lambda s, m: each(s("ListVersions", name=m).versions, "version", "aliases", "metrics"),
    ),
    "GetWeights": Case(
        lambda c, m: c.get_weights(m)[LAYER].ravel().tolist(),
        first_weights,
        lambda w, m: w.json("GET", "/weights")[LAYER]["values"],
        lambda s, m: next(np.frombuffer(a.chunk, "<f4").tolist() for a in s("GetWeights", model=m) if a.name == LAYER),
    ),
    "SetAlias": Case(
        lambda c, m: pick(c.promote(f"{m}:2", "prod"), *MOVE),
        lambda c, m: pick(c.json("models", "alias", f"{m}:2", "prod"), *MOVE),
        lambda w, m: pick(w.json("PUT", ":2/aliases/prod"), *MOVE),
        lambda s, m: pick(s("SetAlias", model=f"{m}:2", alias="prod"), *MOVE),
    ),
    "DeleteAlias": Case(
        lambda c, m: c.delete_alias(m, "prod"),
        lambda c, m: c.json("models", "alias", m, "prod", "--remove")["version"],
        lambda w, m: w.json("DELETE", "/aliases/prod").get("version"),
        lambda s, m: MessageToDict(s("DeleteAlias", name=m, alias="prod")).get("version"),
    ),
    "RollBackAlias": Case(
        lambda c, m: pick(c.rollback(f"{m}@prod"), *MOVE),
        lambda c, m: pick(c.json("models", "rollback", f"{m}@prod"), *MOVE),
        lambda w, m: pick(w.json("POST", "@prod/rollback"), *MOVE),
        lambda s, m: pick(s("RollBackAlias", model=f"{m}@prod"), *MOVE),
    ),
    "ListAliasMoves": Case(
        lambda c, m: each(c.history(m), "number", *MOVE),
        lambda c, m: each(c.json("models", "history", m), "number", *MOVE),
        lambda w, m: each(w.json("GET", "/history")["moves"][::-1], "number", *MOVE),
        lambda s, m: each(s("ListAliasMoves", model=m).moves[::-1], "number", *MOVE),
    ),
    "DeleteModel": Case(
        lambda c, m: c.delete_model(f"{m}:2"),
        lambda c, m: c.json("models", "delete", f"{m}:2")["versions"],
        lambda w, m: w.json("DELETE", ":2")["versions"],
        lambda s, m: s("DeleteModel", model=f"{m}:2").versions,
    ),
    "ExportModel": Case(
        lambda c, m: exported(lambda file: c.export_model(m, file)),
        lambda c, m: exported(lambda file: c("export", m, "-o", file)),
        lambda w, m: sha256(w("GET", "/export").content),
        lambda s, m: sha256(b"".join(piece.chunk for piece in s("ExportModel", model=m))),
    ),
    "ImportModel": Case(
        lambda c, m: c.import_model(m, "model.safetensors"),
        lambda c, m: c.json("models", "import", "model.safetensors", "--name", m)["version"],
        lambda w, m: w.json("POST", "/import", importing(m)[0])["version"],
        lambda s, m: s("ImportModel", **importing(m)[1]).version,
    ),
    "ExplainModel": Case(
        lambda c, m: c.explain(f"{m}:2", "rows.csv").importance,
        lambda c, m: c.json("explain", f"{m}:2", "rows.csv")["importance"],
        lambda w, m: dict(each(w.json("POST", ":2/explain", CSV)["columns"], "name", "importance")),
        lambda s, m: dict(
            each(s("ExplainModel", model=f"{m}:2", data={"inputs": INPUTS}).columns, "name", "importance")
        ),
    ),
    "SetThreshold": Case(
        lambda c, m: thresholds(c.set_threshold(f"{m}:2", "rows.csv", recall=0.8)),
        lambda c, m: thresholds(c.json("models", "threshold", f"{m}:2", "rows.csv", "--recall", 0.8)),
        lambda w, m: thresholds(w.json("POST", ":2/threshold", CSV, recall=0.8)),
        lambda s, m: thresholds(s("SetThreshold", model=f"{m}:2", recall=0.8, data={"inputs": INPUTS})),
    ),
    "ValidateModel": Case(
        lambda c, m: c.validate_model(f"{m}:2", "rows.csv").version,
        lambda c, m: c.json("models", "validate", f"{m}:2", "rows.csv")["version"],
        lambda w, m: w.json("POST", ":2/validate", CSV)["version"],
        lambda s, m: s("ValidateModel", model=f"{m}:2", data={"inputs": INPUTS}).version,
    ),
    "ListEncoders": Case(
        lambda c, m: each(c.list_encoders(), *ENCODER),
        lambda c, m: each(c.json("encoders", "list"), *ENCODER),
        lambda w, m: each(w.json("GET", "/v1/encoders")["encoders"], *ENCODER),
        lambda s, m: each(s("ListEncoders").encoders, *ENCODER),
    ),
    "GetDrift": Case(
        lambda c, m: each(c.drift(m, "rows.csv").columns, "name", "now"),
        lambda c, m: each(c.json("drift", m, "rows.csv")["columns"], "name", "now"),
        lambda w, m: each(w.json("POST", "/drift", CSV)["columns"], "name", "now"),
        lambda s, m: each(s("GetDrift", model=m, inputs=INPUTS).columns, "name", "now"),
    ),
}

import json
import shutil
import subprocess
import urllib.parse
import urllib.request
from contextlib import ExitStack, suppress

import pytest
from google.protobuf.json_format import ParseDict

from dnn_api.v1 import dnn_pb2 as pb
from dnn_client import Client, InvalidInput
from dnn_server import Server
from dnn_server.operations import model_metrics
from tests.production.data import lender, loans
from tests.support import QUICK, ROOT, ServerProcess, blobs, free_port, require, scrape, stub_of, until, web_of

NEW = loans(300, 1)
FRACTIONS = NEW.assign(rate=NEW.rate / 100)
X = blobs()[0][:3]


def test_each_version_has_its_own_figures_and_the_log_its_fields(tmp_path):
    port = free_port()
    with ServerProcess(tmp_path, "--metrics-port", port, "--log-format", "json") as server:
        client = server.client()
        job = client.train("m", *blobs(), **QUICK)
        client.set_alias(job.wait().reference, "prod")
        errors = {key[1:]: value for key, value in scrape(port).items() if key[0] == "dnn_errors_total"}
        assert (errors["INTERNAL", "Predict"], sum(errors.values())) == (0, 0)
        client.predict("m@prod", X)
        with pytest.raises(InvalidInput):
            client.predict("m", X[:, :2])
        request = ParseDict({"model": "m", "inputs": {"rows": X[:1].tolist()}}, pb.PredictStreamRequest())
        assert len(list(stub_of(server.address).PredictStream(iter([request] * 20)))) == 20
        client.import_model("risk", lender())
        client.predict("risk", FRACTIONS)
        found = scrape(port)
        assert server.stop() == 0
    expected = {
        ("dnn_model_calls_total", "1", "m"): 22,
        ("dnn_model_seconds_count", "1", "m"): 22,
        ("dnn_model_rows_total", "1", "m"): 23,
        ("dnn_model_errors_total", "1", "INVALID_ARGUMENT", "m"): 1,
        ("dnn_model_errors_total", "1", "INTERNAL", "m"): 0,
        ("dnn_model_drifted_columns", "1", "m"): 0,
        ("dnn_model_drifted_columns", "1", "risk"): 1,
        ("dnn_model_drift", "1", "rate", "risk"): pytest.approx(3.14, abs=0.01),
    }
    assert {key: found[key] for key in expected} == expected
    fields = [(entry.get("job"), entry.get("model"), entry.get("version")) for entry in map(json.loads, server.log)]
    assert {(job.id, "m", None), (job.id, "m", 1), (None, "m", 1), (None, "risk", 1)} <= set(fields)


def test_a_file_is_counted_and_not_timed(model_files):
    with Server(metrics_port=(port := free_port())) as server, Client(server.address) as client:
        client.import_model("m", model_files[0])
        web_of(server.url).post("/v1/models/m/predict", content=b"1,2,3,4\n" * 10_000).raise_for_status()
        found = scrape(port)
    assert (found["dnn_model_calls_total", "1", "m"], found["dnn_model_seconds_count", "1", "m"]) == (1, 0)


def test_the_labels_are_bounded_and_an_idle_version_gives_up_its_own(model_files, monkeypatch):
    def calls():
        return {key[1:]: value for key, value in scrape(port).items() if key[0] == "dnn_model_calls_total"}

    monkeypatch.setattr(model_metrics, "MOST_VERSIONS", 2)
    with Server(metrics_port=(port := free_port())) as server, Client(server.address) as client:
        for _ in range(5):
            client.predict(f"m:{client.import_model('m', model_files[0])}", X)
        assert calls() == {("1", "m"): 1, ("2", "m"): 1, ("0", "_others"): 3}
        monkeypatch.setattr(model_metrics, "IDLE_SECONDS", 0)
        client.predict("m:5", X)
        assert calls() == {("2", "m"): 1, ("0", "_others"): 3, ("5", "m"): 1}


@pytest.mark.full
def test_promtool_accepts_the_alerts_and_each_fires_when_it_should():
    require(shutil.which("promtool"), "promtool")
    subprocess.run(["promtool", "check", "rules", ROOT / "examples/alerts.yml"], check=True)
    subprocess.run(["promtool", "test", "rules", ROOT / "tests/production/alerts_test.yml"], check=True)


@pytest.mark.full
def test_a_real_prometheus_adds_up_the_replicas_and_sees_drift(tmp_path):
    def query(expression):
        url = f"http://{web}/api/v1/query?{urllib.parse.urlencode({'query': expression})}"
        with suppress(OSError), urllib.request.build_opener(urllib.request.ProxyHandler({})).open(url) as answer:
            return [(each["metric"], float(each["value"][1])) for each in json.load(answer)["data"]["result"]]

    require(shutil.which("prometheus"), "Prometheus")
    ports, web = [free_port(), free_port()], f"127.0.0.1:{free_port()}"
    config = {
        "global": {"scrape_interval": "200ms", "evaluation_interval": "200ms"},
        "rule_files": [str(ROOT / "examples/alerts.yml")],
        "scrape_configs": [{"job_name": "dnn", "static_configs": [{"targets": [f"127.0.0.1:{n}" for n in ports]}]}],
    }
    (tmp_path / "prometheus.yml").write_text(json.dumps(config))
    command = ["prometheus", f"--web.listen-address={web}", f"--storage.tsdb.path={tmp_path / 'series'}"]
    command.append(f"--config.file={tmp_path / 'prometheus.yml'}")
    with ExitStack() as stack:
        writer = stack.enter_context(ServerProcess(tmp_path / "data", "--metrics-port", ports[0]))
        writer.client().import_model("risk", lender())
        replica = stack.enter_context(ServerProcess(tmp_path / "data", "--metrics-port", ports[1], "--read-only"))
        process = stack.enter_context(subprocess.Popen(command))
        stack.callback(process.kill)
        writer.client().predict("risk", NEW)
        replica.client().predict("risk", FRACTIONS)
        total = [({"model": "risk", "version": "1"}, 600)]
        until(lambda: query("sum by (model, version) (dnn_model_rows_total)") == total, 60)
        ((alert, _),) = until(lambda: query("ALERTS"))
        assert (alert["alertname"], alert["model"], alert["column"]) == ("DnnDrift", "risk", "rate")
        with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(f"http://127.0.0.1:{ports[1]}") as page:
            subprocess.run(["promtool", "check", "metrics"], input=page.read(), check=True)

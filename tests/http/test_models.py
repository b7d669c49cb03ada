import numpy as np
import onnxruntime
import pandas as pd
import pytest
from sklearn.metrics import confusion_matrix, precision_score

import dnn
from dnn.data.frames import flatten
from dnn_api.v1 import dnn_pb2 as pb
from dnn_server.transports.http.routes import ROUTES
from tests.http.support import FILE, NEW_FILE, problem
from tests.support import PENGUINS, QUICK, Recorder, refusal, same_weights

# What HTTP does by a file's own route, or by calling again.
OTHERWISE = {"Train", "Sweep", "UploadDataset", "GetDataset", "Predict", "PredictStream"}


def test_every_method_has_a_route():
    assert (
        set(pb.DESCRIPTOR.services_by_name["DnnService"].methods_by_name) - {r.operation for r in ROUTES} == OTHERWISE
    )


def test_an_error_has_grpcs_reason_and_message(web, stub, name):
    response = web.get(f"/v1/models/{name}")
    assert (response.json()["code"], problem(response, 404, "NOT_FOUND")) == refusal(
        lambda: stub.GetModel(pb.GetModelRequest(model=name))
    )


def test_aliases_move_return_and_keep_a_version(web, publish, name):
    path, _ = publish("species"), publish("species")
    assert web.put(f"{path}:1/aliases/prod").json() == {"version": 1, "previous": 0}
    problem(web.put(f"{path}:2/aliases/prod?if_version=2"), 409, "ALIAS_MOVED")
    assert "in the query" in problem(web.put(f"{path}:2/aliases/prod", json={"if_version": 2}), 400)
    assert web.put(f"{path}:2/aliases/prod?if_version=1").json() == {"version": 2, "previous": 1}
    assert web.post(f"{path}@prod/rollback").json() == {"version": 1, "previous": 2}
    assert [move["version"] for move in web.get(f"{path}/history").json()["moves"]] == [1, 2, 1]
    first = web.get(f"{path}/versions?page_size=1").json()
    (second,) = web.get(f"{path}/versions", params={"page_token": first["next_page_token"]}).json()["versions"]
    assert (first["versions"][0]["version"], second["version"], second["aliases"]) == (2, 1, ["prod"])
    problem(web.delete(f"{path}:1"), 409, "VERSION_IN_USE")
    assert "`all_versions=true`" in problem(web.delete(path), 400)
    web.delete(f"{path}/aliases/prod").raise_for_status()
    assert web.delete(f"{path}?all_versions=true").json() == {"versions": [1, 2]}


@pytest.mark.full
def test_weights_and_files(web, publish, fitted, name, tmp_path):
    path, model = publish("digits"), fitted["digits"]
    arrays = web.get(f"{path}/weights").json()
    assert same_weights({key: np.float32(a["values"]).reshape(a["shape"]) for key, a in arrays.items()}, model.weights)
    assert list(web.get(f"{path}/weights?array=layers.0.bias").json()) == ["layers.0.bias"]
    problem(web.get(f"{path}/weights?array=other"), 404)
    exported = web.get(f"{path}/export")
    assert exported.headers["content-disposition"] == f'attachment; filename="{name}.safetensors"'
    (tmp_path / "m").write_bytes(exported.content)
    assert same_weights(dnn.load(tmp_path / "m").weights, model.weights)
    assert web.post(f"{path}/import", content=exported.content).json() == {"version": 2}
    problem(web.post(f"{path}/import", content=exported.content[:-9]), 400, "INVALID_INPUT")
    x = np.full((1, 784), 9, np.float32)
    (chances,) = onnxruntime.InferenceSession(web.get(f"{path}/onnx").content).run(["probabilities"], {"input": x})
    np.testing.assert_allclose(chances, model.predict(x).outputs, atol=1e-4)


def test_weights_of_several_chunks(web, client, name):
    client.import_model(name, model := dnn.fit(np.eye(600), np.arange(600) % 2, hidden=[500], epochs=1, members=1))
    values = web.get(f"/v1/models/{name}/weights").json()["layers.0.weight"]["values"]
    np.testing.assert_array_equal(values, model.weights["layers.0.weight"].ravel())


@pytest.mark.full
def test_scores_and_promotion_are_those_of_the_command_line(web, cli, client, publish, fitted, name):
    client.import_model(name, dnn.fit(PENGUINS, target="species", reporter=Recorder(), **QUICK))
    path = publish("species")
    found, printed = web.post(f"{path}/evaluate", content=FILE).json(), cli.json("evaluate", name, PENGUINS)
    assert dict(flatten({key: found[key] for key in printed})) == pytest.approx(dict(flatten(printed)))
    truth = pd.read_csv(PENGUINS)["species"]
    assert found["confusion"]["counts"] == confusion_matrix(truth, fitted["species"].predict(PENGUINS).labels).tolist()
    (cli.folder / "new.csv").write_bytes(NEW_FILE)
    compared = web.post(f"{path}:1/compare?with={name}:2", content=NEW_FILE).json()
    printed = cli.json("compare", f"{name}:1", f"{name}:2", "new.csv")
    assert dict(flatten({key: compared[key] for key in printed})) == pytest.approx(dict(flatten(printed)))
    assert web.post(f"{path}:1/promote?alias=prod", content=NEW_FILE).json()["version"] == 1
    assert web.post(f"{path}:2/promote?alias=prod&filename=t.csv", content=NEW_FILE).json()["previous"] == 1
    assert "is worse" in problem(web.post(f"{path}:1/promote?alias=prod", content=NEW_FILE), 409, "NOT_BETTER")
    *_, last = client.history(name)
    assert (last.version, last.evidence.data, last.evidence.verdict) == (2, "t.csv", "better")


@pytest.mark.full
def test_importance_and_drift_are_those_of_the_client(web, client, publish, name):
    path, frame = publish("mass"), pd.read_csv(PENGUINS)
    for found, own in ((web.get(f"{path}/explain"), None), (web.post(f"{path}/explain", content=FILE), PENGUINS)):
        ranked = {column["name"]: column["importance"] for column in found.json()["columns"]}
        assert ranked == pytest.approx(client.explain(name, own).importance)
    moved = frame.assign(bill_depth_mm=frame["bill_depth_mm"] / 10).to_csv(index=False)
    assert web.post(f"{path}/drift", content=moved).json()["drifted"] == ["bill_depth_mm"]
    points = np.array(web.post(f"{path}/evaluate", content=FILE).json()["points"])
    assert sorted(points[:, 0]) == sorted(frame["body_mass_g"].dropna())
    assert web.get(f"{path}/drift").json()["rows"] == 0
    assert web.post(f"{path}/validate", content=FILE).json()["version"] == 2


@pytest.mark.full
def test_a_threshold_is_tried_before_it_is_set(web, client, publish, fitted, name):
    path, frame = publish("sex"), pd.read_csv(PENGUINS).dropna()
    tried = web.post(f"{path}/threshold?at=0.3&dry_run", content=frame.to_csv(index=False)).json()
    (threshold,), answers = tried["thresholds"], fitted["sex"].predict(frame)
    chances = answers.outputs[:, answers.class_names.index(threshold["of"])]
    assert threshold["precision"] == pytest.approx(precision_score(frame["sex"] == threshold["of"], chances >= 0.3))
    assert (tried["version"], tried["curve"][29] | {"rule": "at 0.3"}, len(client.list_versions(name))) == (
        0,
        threshold,
        1,
    )
    assert web.post(f"{path}/threshold?recall=0.9").json()["thresholds"][0]["recall"] >= 0.9
    assert client.get_model(name).version == 2
    assert "no file for 'weight'" in problem(web.post(f"{path}/threshold?at=0.5&weight=year"), 400)

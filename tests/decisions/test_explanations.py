import io

import numpy as np
import pandas as pd
import pytest
from google.protobuf.json_format import ParseDict
from PIL import Image

import dnn
from dnn.explain import shapley
from dnn_api.v1 import dnn_pb2 as pb
from dnn_client import Client, InvalidSetting, PermissionDenied
from dnn_server import Server
from tests.decisions.data import SMALL, classifier, first, regressor, rows
from tests.models import KINDS, NEW_ROWS, TABLE as AWKWARD
from tests.support import SAMPLES, mnist

TABLE, OUTCOME, AMOUNT = rows(2000, seed=1)


def shares(explanation):
    return np.array(list(explanation.contributions.values()))


@pytest.mark.parametrize("model", [classifier, regressor])
def test_planted_signal_ranks_first_and_noise_last(model):
    found = model().explain()
    assert list(found.importance)[:3] == ["a", "kind", "b"]
    assert abs(found.importance["noise"]) < 0.02 * found.importance["a"]
    by_a, by_type = found.effects[:2]
    assert (np.diff(*by_a.answers.values()) > 0).all()
    assert by_type.values[np.argmax(*by_type.answers.values())] == "y"
    sizes = np.abs([shares(each) for each in model().predict(first(TABLE, 40), explain=True).explanations]).mean(axis=0)
    assert sizes[0] > sizes[1] > 3 * sizes[3]


def test_importance_is_the_rise_that_shuffling_a_files_column_gives():
    model, rng = regressor(), np.random.default_rng(1)
    found = model.explain(TABLE, AMOUNT)
    before = model.evaluate(TABLE, AMOUNT).metrics["rmse"] ** 2
    for name in ("a", "kind", "b"):
        shuffled = [model.evaluate(TABLE | {name: rng.permutation(TABLE[name])}, AMOUNT) for _ in range(4)]
        rise = np.mean([each.metrics["rmse"] ** 2 for each in shuffled]) - before
        assert found.importance[name] == pytest.approx(rise / model.target.scaling.scale[0] ** 2, rel=0.1)


@pytest.mark.full
@pytest.mark.parametrize(("features", "tolerance"), [(7, 1e-4), (14, 0.04)])
def test_contributions_are_the_shapley_values_of_the_shap_package(features, tolerance):
    import shap

    x = np.random.default_rng(0).normal(size=(1500, features))
    model = dnn.fit(x, x[:, 0] * x[:, 1] * x[:, 2] + np.abs(x[:, 3]) + x[:, 4] > 1, hidden=[32, 32])
    average = x.mean(axis=0, keepdims=True)
    theirs = shap.explainers.Exact(lambda rows: model.predict(rows).probabilities[:, 1], average)(x[:5])
    ours = model.predict(x[:5], explain=True).explanations
    np.testing.assert_allclose(list(map(shares, ours)), theirs.values, atol=tolerance)
    np.testing.assert_allclose([each.baseline for each in ours], theirs.base_values, atol=1e-4)


@pytest.mark.parametrize("kind", KINDS)
def test_every_method_adds_up_and_they_agree(kind, monkeypatch):
    x, y, settings = KINDS[kind]
    model, found = dnn.fit(x, y, hidden=[8, 6], epochs=10, **settings), []
    for most_sampled in (64, -1):
        monkeypatch.setattr(shapley, "MOST_SAMPLED", most_sampled)
        answer = model.predict(NEW_ROWS if x is AWKWARD else x[:5], explain=True)
        names = answer.class_names or answer.targets
        for outputs, own in zip(answer.outputs, answer.row_explanations, strict=True):
            totals = [each.baseline + shares(each).sum() for each in own]
            np.testing.assert_allclose(totals, [outputs[names.index(each.of)] for each in own], rtol=1e-4, atol=1e-4)
        found.append(np.ravel([[shares(each) for each in own] for own in answer.row_explanations]))
    assert np.corrcoef(found)[0, 1] > 0.8  # they treat interactions differently
    assert np.abs(found[1]).sum() == pytest.approx(np.abs(found[0]).sum(), rel=0.3)


@pytest.mark.parametrize(
    "settings", [{}, {"optimizer": "classic"}, {"task": "regression"}, {"task": "multilabel", "members": 2}], ids=str
)
def test_integrated_gradients_match_finite_differences_along_the_path(settings):
    x = np.random.default_rng(0).normal(size=(300, 70))
    smooth = {"activation": "sigmoid", "hidden": [8, 6], "epochs": 10, "validation": 0, "learning_rate": 0.03}
    model = dnn.fit(x, (x[:, 0] + x[:, 1] > 0.5).astype(int), **smooth, **settings)
    average = x.mean(axis=0)
    path = average + np.linspace(0.01, 0.99, 50)[:, None, None] * (x[0] - average)
    above, below = (
        model.predict((path + step * np.diag(x[0] - average)).reshape(-1, 70)).outputs[:, -1] for step in (0.05, -0.05)
    )
    wanted = (above - below).reshape(50, 70).mean(axis=0) / 0.1
    found = shares(model.predict(x[:1], explain=True).explanations[0])
    np.testing.assert_allclose(found, wanted, atol=0.02 * np.abs(wanted).max())


@pytest.mark.full
def test_a_texts_share_goes_to_the_word_that_matters(client, cli, name):
    rng = np.random.default_rng(0)
    fillers = ["the", "parcel", "came", "on", "monday", "with", "a", "note", "and", "box"]
    y = rng.random(600) < 0.3
    texts = [" ".join(rng.permutation([*rng.choice(fillers, 6), "broken" if bad else "fine"])) for bad in y]
    client.import_model(name, dnn.fit({"review": texts, "shop": rng.integers(90, size=600).astype(str)}, y, **SMALL))
    new = {"review": ["The PARCEL came broken, zzzz", "", "包裹 broken " + "box " * 5], "shop": ["1", "2", ""]}
    pd.DataFrame(new).to_csv(cli.folder / "d.csv", index=False)
    broken, empty, mixed = cli.lines("predict", name, "d.csv", "--explain", "--plot", "r.png")
    for line in (broken, mixed):
        words = line["words"]["review"]
        assert max(words, key=words.get) == "broken"
        assert sum(words.values()) == pytest.approx(line["contributions"]["review"])
        assert line["baseline"] + sum(line["contributions"].values()) == pytest.approx(
            line["probabilities"]["true"], 1e-4
        )
    assert list(broken["words"]["review"]) == ["the", "parcel", "came", "broken"]
    assert (empty["words"], empty["contributions"]["review"]) == ({}, 0)
    assert next(iter(client.explain(name).importance)) == "review"


def test_every_interface_gives_the_same_reasons(client, stub, cli, name):
    client.import_model(name, classifier())
    frame = pd.DataFrame(first(TABLE, 40))
    frame.to_csv(cli.folder / "d.csv", index=False)
    here = classifier().predict(frame, explain=True)
    written = pd.read_csv(io.StringIO(cli("predict", name, "d.csv", "--explain")))
    for table in (client.predict(name, frame, explain=True).to_frame(), written):
        pd.testing.assert_frame_equal(table, here.to_frame(), atol=1e-5, check_dtype=False)
    request = {"model": name, "inputs": {"records": frame[:1].to_dict("records")}, "explain": True}
    response = stub.Predict(ParseDict(request, pb.PredictRequest()))
    assert (response.input_names, response.explanations[0].of) == (list(TABLE), "bad")
    np.testing.assert_allclose(response.explanations[0].contributions, shares(here.explanations[0]), atol=1e-5)
    assert client.explain(name) == classifier().explain()
    assert client.explain(name, TABLE, OUTCOME) == classifier().explain(TABLE, OUTCOME)
    assert cli.json("explain", name, "--plot", "i.png")["importance"] == classifier().explain().importance
    assert Image.open(cli.folder / "i.png").width > 1000


@pytest.mark.full
def test_a_picture_is_explained_by_its_pixels_and_the_worst_mistakes_are_kept(client, cli, name):
    x, y = mnist(SAMPLES / "mnist_train_1000.csv.gz")
    client.import_model(name, model := dnn.fit(x[:800], y[:800], hidden=[32], epochs=10))
    (explanation,) = client.predict(name, x[900], explain=True).explanations
    assert np.abs(shares(explanation)[x.max(axis=0).ravel() == 0]).sum() == 0
    assert shares(explanation)[x[900].ravel() > 128].sum() > 0
    with pytest.raises(InvalidSetting, match=r"lacks a ranking.*give a labelled file"):
        dnn.fit(x, y, hidden=[32], epochs=1, validation=0.5).explain()
    evaluation = model.evaluate(x[800:], y[800:])
    chances = evaluation.prediction.probabilities[np.arange(200), y[800:]]
    np.testing.assert_allclose(255 * evaluation.mistakes[0].pixels, x[800 + chances.argmin()])
    cli("evaluate", name, SAMPLES / "mnist_test_1000.csv.gz", "--mistakes", "m.png")
    assert Image.open(cli.folder / "m.png").height > 500


def test_the_predict_role_gets_its_own_reasons_and_nothing_of_the_training_rows():
    with Server(admin_token="admin-secret", predict_token="predict-secret") as server:
        with Client(server.address, "admin-secret") as admin:
            admin.import_model("m", regressor())
        with Client(server.address, "predict-secret") as caller:
            answer = caller.predict("m", first(TABLE, 1), explain=True, interval=0.9)
            assert answer.explanations[0].baseline and answer.lower < answer.upper
            with pytest.raises(PermissionDenied):
                caller.explain("m")

import numpy as np
import onnxruntime
import pandas as pd
import pytest
import tritonclient.grpc as triton
from sklearn import metrics

import dnn
from dnn_api.v1 import dnn_pb2 as pb
from dnn_client import InvalidSetting
from dnn_server.jobs.sweeps.ranking import Leaderboard
from tests.decisions.data import SMALL, classifier, first, regressor, rows
from tests.interfaces import Interfaces
from tests.support import blobs, public, same_weights

TABLE, OUTCOME, _ = rows(6000, seed=1)
IS_BAD = OUTCOME == "bad"


def test_an_asked_recall_and_precision_hold_on_new_rows():
    model = classifier()
    assert (model.schema.positive, model.thresholds) == ("bad", [])
    for name, score in (("recall", metrics.recall_score), ("precision", metrics.precision_score)):
        decided = model.with_threshold(**{name: 0.8})
        assert 0.8 <= getattr(decided.thresholds[0], name) < 0.82
        assert score(IS_BAD, decided.predict(TABLE).labels == "bad") == pytest.approx(0.8, abs=0.06)


@pytest.mark.parametrize("metric", ["f1", "balanced_accuracy", "accuracy"])
def test_a_metrics_threshold_is_the_best_of_all(metric):
    table, truth = first(TABLE, 150), IS_BAD[:150]
    model = classifier().validated(table, OUTCOME[:150]).with_threshold(metric=metric)
    answer, score = model.predict(table), getattr(metrics, f"{metric}_score")
    best = max(score(truth, answer.probabilities[:, 0] >= at) for at in answer.probabilities[:, 0])
    assert score(truth, answer.labels == "bad") == pytest.approx(best) == model.metrics[f"validation_{metric}"]
    assert model.thresholds[0].precision == pytest.approx(metrics.precision_score(truth, answer.labels == "bad"))


def test_the_other_class_can_be_the_positive_one():
    model = classifier().with_threshold(recall=0.6, positive="GOOD")
    assert model.thresholds[0].of == "good"
    assert metrics.recall_score(~IS_BAD, model.predict(TABLE).labels == "good") == pytest.approx(0.6, abs=0.04)
    assert model.metrics["validation_average_precision"] > model.metrics["baseline_average_precision"] > 0.8
    assert dnn.fit(TABLE, IS_BAD, positive=False, epochs=1, hidden=2).schema.positive == "false"


def test_every_interface_and_onnx_use_the_threshold(server, client, stub, cli, name, tmp_path):
    client.import_model(name, classifier())
    said = cli.json("models", "threshold", name, "--recall", 0.95)
    assert (said["model"], said["recall"]) == (f"{name}:2", pytest.approx(0.95, abs=0.01))
    assert same_weights(client.get_weights(f"{name}:1"), client.get_weights(name))
    assert client.get_model(name).origin["parent"] == f"{name}:1"
    table = first(TABLE, 60)
    chances = classifier().predict(table).probabilities[:, 0]
    wanted = np.where(chances >= said["threshold"], "bad", "good").tolist()
    assert wanted != client.predict(f"{name}:1", table).labels.tolist()
    interfaces = Interfaces(server, client, stub, cli, name).for_records(pd.DataFrame(table).to_dict("records"))
    assert {interface: labels for interface, (labels, _, _) in interfaces.items()} == dict.fromkeys(interfaces, wanted)
    client.export_model(name, tmp_path / "m.onnx")
    inputs = {column: cells[:, None] for column, cells in table.items()}
    assert onnxruntime.InferenceSession(tmp_path / "m.onnx").run(["label"], inputs)[0].tolist() == wanted


def test_multilabel_has_one_for_each_target(server, client, name, tmp_path):
    x = np.random.default_rng(0).normal(size=(900, 3)).astype(np.float32)
    y = x[:, :2] + x[::-1, :2] > [2, -0.5]
    published = client.train(name, x, y, metric="balanced_accuracy", validation=0.5, **SMALL).wait()
    rare, common = (each.at for each in published.thresholds)
    assert rare < 0.35 < common
    revision = client.set_threshold(name, at=0.9, only="target_2")
    assert [each.at for each in revision.thresholds] == [rare, 0.9]
    answer = client.predict(name, x)
    np.testing.assert_array_equal(answer.labels, answer.values >= [rare, 0.9])
    client.export_model(name, tmp_path / "m.onnx")
    session = onnxruntime.InferenceSession(tmp_path / "m.onnx")
    np.testing.assert_array_equal(session.run(["decisions"], {"input": x})[0], answer.labels)
    given = triton.InferInput("input", x.shape, "FP32").set_data_from_numpy(x)
    found = triton.InferenceServerClient(server.address).infer(name, [given]).as_numpy("decisions")
    np.testing.assert_array_equal(found, answer.labels)
    client.train(name, x, y, from_model=name, epochs=1).wait()
    assert client.get_model(name).thresholds == [rare, 0.9]  # it has no new rows to derive them from
    again = client.train(name, x[::-1], y[::-1], validation=0.4, **SMALL).wait().thresholds
    assert [each.rule for each in again] == ["best balanced_accuracy", "at 0.9"]
    assert rare != again[0].at < 0.35


def test_a_version_without_validation_rows_takes_a_file(client, name):
    client.import_model(name, dnn.fit(*rows(500)[:2], validation=0, **SMALL))
    with pytest.raises(InvalidSetting, match=r"lacks validation answers.*give a labelled file"):
        client.set_threshold(name, recall=0.8)
    assert client.set_threshold(name, at=0.2).thresholds[0].recall is None
    revision = client.set_threshold(name, TABLE, OUTCOME, recall=0.8)
    assert client.evaluate(name, TABLE, OUTCOME).details["bad"]["recall"] == revision.thresholds[0].recall >= 0.8


@pytest.mark.parametrize(
    ("rule", "message"),
    [
        ({}, "give one of"),
        ({"at": 0.5, "recall": 0.5}, "give one of"),
        ({"recall": 80}, "at most 1"),
        ({"at": float("nan")}, "at most 1"),
        ({"metric": "auc"}, "one of 'f1'"),
        ({"at": 0.5, "positive": "ugly"}, "must be one of 'bad', 'good'"),
        ({"at": 0.5, "only": "x"}, "must be one of 'bad'"),
    ],
)
def test_a_wrong_rule_is_explained(rule, message):
    with pytest.raises(InvalidSetting, match=message):
        classifier().with_threshold(**rule)


def test_what_cannot_have_a_threshold_says_so():
    for model in (regressor(), dnn.fit(*blobs(), epochs=1)):
        with pytest.raises(InvalidSetting, match="for two classes or for multilabel"):
            model.with_threshold(at=0.5)
    with pytest.raises(InvalidSetting, match="the most is 0"):
        classifier().validated(TABLE, np.where(TABLE["a"] < 0, "bad", "good")).with_threshold(precision=0.9)
    with pytest.raises(InvalidSetting, match="show no threshold"):
        classifier().validated(first(TABLE, 50), ["good"] * 50).with_threshold(metric="f1")
    with pytest.raises(InvalidSetting, match="needs validation rows"):
        dnn.fit(TABLE, OUTCOME, metric="f1", validation=0)


def test_a_validated_version_has_the_figures_of_its_new_rows():
    table, shuffled = first(TABLE, 1000), OUTCOME[1000:2000]
    model = classifier().validated(table, shuffled)
    chances = model.predict(table).probabilities
    assert model.metrics["validation_auc"] == pytest.approx(metrics.roc_auc_score(shuffled == "bad", chances[:, 0]))
    assert model.metrics["validation_loss"] == pytest.approx(metrics.log_loss(shuffled, chances), rel=1e-4)


def test_a_sweep_is_ranked_by_its_metric(client, name):
    def trial(number, loss, score):
        return pb.Trial(number=number, state="finished", validation_loss=loss, score=score, score_standard_error=0.01)

    assert Leaderboard([trial(1, 0.1, 0.5), trial(2, 0.9, 0.52), trial(3, 0.01, 0.51)]).ranking() == [2, 3, 1]
    assert Leaderboard([trial(1, 0.1, 0.5), trial(2, 0.01, 0.505)]).ranking() == [1, 2]
    job = client.sweep(name, *blobs(), metric="f1", trials=2, space={"learning_rate": [0.1]}, hidden=4, epochs=5)
    assert job.wait().metrics["validation_f1"] == job.trials()[2].score > job.trials()[1].score


@pytest.mark.full
def test_lending_gets_the_recall_that_was_asked_for():
    train, test = (public(f"tables/lending_{part}.csv.gz") for part in ("train", "test"))
    model = dnn.fit(train, target="Class")
    assert model.statistics.neglected == ["bad"]
    bad = model.with_threshold(recall=0.8).evaluate(test).details["bad"]
    assert bad["recall"] == pytest.approx(0.8, abs=2.5 * (0.8 * 0.2 / bad["rows"]) ** 0.5)

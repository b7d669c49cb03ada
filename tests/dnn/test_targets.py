"""What is made of a target: its task, its outliers, its missing values, and a column that gives it away."""

import hashlib

import numpy as np
import pandas as pd
import pytest

import dnn
from dnn.nn.losses import MaskedLoss, SigmoidCrossEntropy, SigmoidSquaredError, SquaredError
from dnn_api.v1 import dnn_pb2 as pb
from tests.support import QUICK, Recorder, dataset, dataset_bytes, public, read_dataset

RNG = np.random.default_rng(0)
X = RNG.normal(size=(600, 3))
TABLE = pd.DataFrame(X, columns=list("abc"))
COUNTS = RNG.poisson(np.exp(0.6 * X[:, 0] - 0.3))
SCORES = (5.5 + 2 * X[:, 0] + X[:, 1]).round().clip(1, 10)


def understood(y, name="y", **options):
    read_dataset(TABLE.assign(**{name: y}), target=name, reporter=(reporter := Recorder()), **options)
    return reporter


@pytest.mark.parametrize(
    ("name", "y", "task"),
    [
        ("y", COUNTS, "regression"),
        ("y", RNG.poisson(3, 600) * (RNG.random(600) < 0.5), "regression"),
        ("y", RNG.geometric(0.35, 600), "regression"),
        ("n_children", np.arange(600) % 4, "regression"),
        ("nights", 1 + np.random.default_rng(1).poisson(1.5, 600), "regression"),
        ("goals", np.random.default_rng(1).poisson(4, 600), "regression"),
        ("stars", SCORES // 2, "classification"),
        ("number_shown", np.arange(600) % 10, "classification"),
        ("label", COUNTS, "classification"),
        ("y", np.arange(600) % 10, "classification"),
        ("y", SCORES, "classification"),
        ("y", SCORES - 1, "classification"),
        ("y", RNG.choice(5, 600, p=[0.5, 0.25, 0.12, 0.08, 0.05]), "classification"),
        ("y", RNG.choice([200, 201, 404, 500], 600, p=[0.9, 0.06, 0.035, 0.005]), "classification"),
    ],
)
def test_counts_are_a_regression_and_digits_codes_and_ratings_are_classes(name, y, task):
    summary = understood(y, name).understood
    assert (summary.task, summary.rows) == (task, 600)
    assert ("classification" if task == "regression" else "regression") in summary.task_reason


def test_predicted_counts_add_up_and_a_name_keeps_its_task(cli, client, name):
    TABLE.assign(y=COUNTS).to_csv(cli.folder / "t.csv", index=False)
    told = cli.run("train", "t.csv", "--name", name, "--target", "y", "--epochs", 15).stderr
    assert "'y' looks like a count, so it is a regression; for classes, give --task classification" in told
    assert client.predict(name, TABLE).values.sum() == pytest.approx(COUNTS.sum(), rel=0.1)
    client.train(name, TABLE.assign(y=SCORES), target="y", **QUICK).wait()
    assert client.get_model(name).task == "regression"
    client.train(name, TABLE, COUNTS, task="classification", new_schema=True, **QUICK).wait()
    client.train(name, TABLE, COUNTS, **QUICK).wait()
    assert client.get_model(name).task == "classification"


@pytest.mark.full
@pytest.mark.parametrize(("table", "target"), [("visits", "visits"), ("articles", "art")])
def test_real_counts_add_up(table, target):
    model = dnn.fit(public(f"small/{table}_train.csv.gz"), target=target, reporter=Recorder())
    test = pd.read_csv(public(f"small/{table}_test.csv.gz"))
    assert model.predict(test).values.sum() == pytest.approx(test[target].sum(), rel=0.15)


@pytest.mark.parametrize(("code", "rows"), [(999999, 1), (-999, 60), (99, 30), (98, 5), (-9, 20), (770, 1)])
def test_a_sentinel_among_scores_is_no_class(code, rows):
    y = np.r_[[code] * rows, SCORES[rows:]]
    reporter = understood(y)
    assert (reporter.understood.task, reporter.understood.rows) == ("classification", 600 - rows)
    assert f"row 1, column 'y': {code} is far from all the rest" in reporter.notices[0]
    assert understood(y, kinds={"y": "category"}).understood.rows == 600


def test_a_sentinel_is_found_among_scores_that_were_saved_with_a_point():
    content = TABLE.assign(y=np.r_[[99] * 10, SCORES[10:]]).to_csv(index=False).encode()
    assert len(read_dataset(content, target="y", reporter=Recorder())) == 590


@pytest.mark.parametrize(
    ("codes", "real", "are_codes"),
    [
        ([-999] * 80, np.exp(10 + X[:, 0]), True),
        ([-200] * 270, 10 + 8 * X[:, 0], True),
        ([-99.9] * 80, 10 + 8 * X[:, 0], True),
        ([-7, -8, -9] * 30, np.exp(3 + X[:, 0]), True),
        ([-10] * 200, 9 + X[:, 0] / 3, False),
        ([999] * 80, (450 + 90 * X[:, 0]).round(), False),
    ],
    ids=["incomes", "temperatures", "a fraction", "three codes", "a lost stake", "a price"],
)
def test_sentinels_are_told_from_values_that_repeat(codes, real, are_codes):
    assert understood(np.r_[codes, real[len(codes) :]]).understood.rows == 600 - len(codes) * are_codes


def test_sentinels_do_not_decide_a_comparison():
    y = np.where(np.arange(600) % 10, 20 + X[:, 0], -200)
    good, low = (dnn.fit(X[:300], y[:300] - bias, epochs=30, reporter=Recorder()) for bias in (0, 2))
    comparison = dnn.compare([model.evaluate(X[300:], y[300:]) for model in (good, low)])
    assert (comparison.outliers, comparison.differences[0].verdict) == (30, "worse")


def test_outliers_that_a_version_foresees_stay_in_a_comparison():
    y, options = np.where(X[:, 1] > 1.1, 500, 10 + X[:, 0]), {"reporter": Recorder(), "epochs": 60}
    real = dnn.fit(TABLE[:300].assign(y=y[:300]), target="y", reading=dnn.Reading(kinds={"y": "number"}), **options)
    blind = dnn.fit(TABLE[:300].assign(y=y[:300]), target="y", **options)
    comparison = dnn.compare([model.evaluate(TABLE[300:].assign(y=y[300:])) for model in (real, blind)])
    assert (blind.origin.rows < 300, comparison.outliers, comparison.differences[0].verdict) == (True, 0, "worse")


def test_a_fractional_sentinel_is_found_in_float32():
    assert understood(np.r_[[999.9] * 9, 100 + 30 * X[9:, 0]].astype(np.float32)).understood.rows == 591


def test_an_uploaded_dataset_loses_its_outliers_as_a_file_does(stub, client, name):
    content = dataset_bytes(dataset(X, np.r_[999999, X[1:, 0]]))
    header = {"size": len(content), "sha256": hashlib.sha256(content).hexdigest()}
    stub.UploadDataset(iter([pb.UploadDatasetRequest(header=header, chunk=content)]))
    request = pb.TrainRequest(name=name, dataset_id=header["sha256"], settings={"hidden": [16], "epochs": 15})
    first, *_ = stub.Train(request)
    assert "row 1, column 'target': 999999 is far from all the rest" in first.queued.notices[0]
    assert client.evaluate(name, X, X[:, 0]).metrics["rmse"] < 0.3
    request.reading.kinds["target"] = "number"
    assert list(stub.Train(request))[1].started.rows == 600


def test_the_positive_class_is_the_rarer_by_rows_whatever_the_weights():
    y = np.where(X[:, 0] + X[:, 1] > 1, "fraud", "fine")
    weights = np.where(y == "fraud", 10, 1)
    model = dnn.fit(X, y, sample_weight=weights, **QUICK)
    assert model.schema.positive == model.evaluate(X, y, sample_weight=weights).positive == "fraud"


IS_BAD = X[:, 0] + X[:, 1] + X[:, 2] > 1.5
SLIPPED = IS_BAD ^ (np.arange(600) < 2)


@pytest.mark.parametrize(
    ("y", "after"),
    [
        (IS_BAD, np.where(SLIPPED, "open", "settled")),
        (IS_BAD, np.where(SLIPPED, 50 + X[:, 2], 0)),
        (IS_BAD, np.where(SLIPPED, np.datetime64("2024-01-01") + np.arange(600) % 90, np.datetime64("NaT"))),
        (X.sum(axis=1), 1.19 * X.sum(axis=1)),
        (np.exp(X.sum(axis=1)), 0.2 * np.exp(X.sum(axis=1))),
    ],
    ids=["a status", "a refund", "a date or none", "a total", "a long tail"],
)
def test_a_column_that_gives_the_target_away_is_named(y, after):
    assert understood(y).notices == []
    read_dataset(TABLE.assign(y=y, after=after), target="y", reporter=(reporter := Recorder()))
    (notice,) = reporter.notices
    assert notice.startswith("'after' alone predicts 'y' almost perfectly, so it is likely a leak")


@pytest.mark.parametrize("settings", [{"fast": False}, {"fast": True}, {"preset": "classic", "epochs": 40}])
def test_a_row_that_lacks_one_target_trains_the_others(settings):
    truth = np.column_stack([10 * X[:, 0], 100 + X[:, 1]])
    y = np.where(np.arange(600)[:, None] % 2 == [0, 1], truth, np.nan)  # no row has both
    model = dnn.fit(X, y, **{"hidden": [32], "epochs": 30} | settings)
    assert model.origin.rows == 600
    for each in (truth, y):
        assert [own["r2"] > 0.85 for own in model.evaluate(X, each).details.values()] == [True, True]
    if "preset" not in settings:
        answer = model.predict(X, interval=0.9)
        assert np.mean((answer.lower <= truth) & (truth <= answer.upper), axis=0) == pytest.approx(0.92, abs=0.08)


def test_a_missing_label_counts_neither_way():
    truth = (X[:, :2] > 0).astype(float)
    y = np.where((np.arange(600)[:, None] % 3 == 0) & [True, False], np.nan, truth)
    good, poor = (dnn.fit(X[:400], y[:400], hidden=[16], epochs=epochs) for epochs in (30, 1))
    assert good.schema.task == "multilabel"
    assert [each.precision > 0.95 for each in good.with_threshold(recall=0.9).thresholds] == [True, True]
    assert dnn.compare([each.evaluate(X, y) for each in (poor, good)]).differences[0].verdict == "better"


@pytest.mark.parametrize("inner", [SquaredError(), SigmoidCrossEntropy(), SigmoidSquaredError()], ids=type)
def test_the_masked_gradient_is_that_of_the_masked_loss(inner):
    loss, z = MaskedLoss(inner), X[:4].T.copy()
    y = np.where(np.eye(3, 4), np.nan, X[4:8].T > 0)
    loss.gradient(z, y, found := np.empty_like(z))
    steps = 1e-6 * np.eye(12).reshape(12, 3, 4)
    expected = [(loss.total(z + step, y) - loss.total(z - step, y)) / 2e-6 / 4 for step in steps]
    np.testing.assert_allclose(found.ravel(), expected, atol=1e-7)


def test_a_small_array_is_cross_validated_and_publishes_one_network():
    model = dnn.fit(X, X[:, 0] > 0, **QUICK)
    assert (model.config.folds, len(model.statistics.answers.scores), model.origin.rows) == (5, 600, 600)
    assert "layers.0.weight" in model.weights
    assert dnn.fit(X, X[:, 0] > 0, validation=0.1, **QUICK).config.folds == 0

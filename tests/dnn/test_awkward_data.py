"""Data that would teach the wrong thing, or flatter a model."""

from itertools import product

import numpy as np
import onnxruntime
import pandas as pd
import pytest
from sklearn import metrics

import dnn
from dnn.data.outliers import regression_outliers
from dnn.formats.onnx_file import to_onnx
from tests.dnn.support import trainer
from tests.support import QUICK, XOR, Recorder, blobs, public, read_dataset, same_weights

rng = np.random.default_rng(0)
NOISE = rng.normal(size=(200, 5)).round(2)


def rows_of(x, indices):
    return set(map(tuple, x[indices].tolist()))


@pytest.mark.parametrize(
    "rows",
    [
        np.tile(np.arange(200), 2),
        np.repeat(np.arange(200), 10),
        np.r_[np.arange(200), np.tile(np.arange(0, 200, 20), 18)],
    ],
    ids=["twice", "ten times", "oversampled"],
)
@pytest.mark.parametrize("width", [1, 5])
def test_copies_stay_in_one_fold(rows, width):
    x, y = np.random.default_rng(1).normal(size=(200, width))[rows], (np.arange(200) % 20 == 0)[rows]
    run = trainer(x, y, members=5, validation=0.2)
    for training, held in zip(run.orders, run.scorer.held_out, strict=True):
        assert not rows_of(x, training) & rows_of(x, held)
        assert len(held) == pytest.approx(len(x) / 5, rel=0.1)


PEOPLE = np.column_stack([rng.integers(most, size=1000) for most in (50, 5, 4, 4)])


@pytest.mark.parametrize(
    ("x", "rows", "noise"),
    [
        (PEOPLE, np.r_[np.arange(1000), rng.choice(np.arange(0, 1000, 20), 900)], 0),
        (PEOPLE, np.tile(np.arange(1000), 3), 0),
        (NOISE, np.repeat(np.arange(30), 10), 0),
        (NOISE, np.tile(np.arange(200), 3), 0.01),
    ],
    ids=["oversampled categories", "categories three times", "a few rows ten times", "noise on the target"],
)
def test_copies_are_known_where_chance_or_noise_could_hide_them(x, rows, noise):
    y = (rows % 20 == 0) + noise * np.sin(np.arange(len(rows)))
    run = trainer(x[rows], y, members=5, validation=0.2)
    for training, held in zip(run.orders, run.scorer.held_out, strict=True):
        assert len(held)
        assert not set(rows[training]) & set(rows[held])


def test_repeated_rows_with_random_labels_score_as_chance():
    frame = pd.DataFrame(NOISE).assign(y=rng.integers(2, size=200))
    assert dnn.fit(pd.concat([frame] * 3), target="y", members=2, keep_best=False).metrics["validation_accuracy"] < 0.65


@pytest.mark.parametrize(
    "x",
    [
        np.tile(XOR[0], (100, 1)),
        np.tile(list(product([0, 1], repeat=7)), (3, 1)),
        np.column_stack([rng.integers(8, size=300), rng.integers(9, size=300)]),
        np.eye(40)[rng.integers(40, size=400)],
        rng.integers(60, size=(500, 1)),
        np.column_stack([np.arange(100), np.arange(100) // 7, 50 + 9 * NOISE[:100, 0]])[rng.integers(100, size=900)],
        np.repeat(np.arange(40)[:, None] / 8, 10, axis=0),
        np.repeat(NOISE[:40], 30, axis=0),
    ],
    ids=["xor", "bits", "two categories", "one-hot", "one category", "shops", "doses", "a plan"],
)
@pytest.mark.parametrize("members", [1, 5])
def test_no_case_that_repeats_by_nature_is_hidden_from_training(x, members):
    run = trainer(x, (x @ np.arange(1, x.shape[1] + 1)) // 1 % 2, members=members, validation=0.2)
    for training, held in zip(run.orders, run.scorer.held_out, strict=True):
        assert rows_of(x, training) == rows_of(x, slice(None))
        assert len(held) > len(x) / 10


@pytest.mark.parametrize(("sentinel", "count"), [(999999, 1), (-9999, 20), (999, 3), (31337.5, 1), (2147483647, 30)])
def test_a_wild_target_is_named_and_left_out(sentinel, count):
    y, reporter = 50 + 20 * NOISE[:, 0], Recorder()
    model = dnn.fit(NOISE, np.r_[y[:7], [sentinel] * count, y[7 + count :]], hidden=[16], reporter=reporter)
    assert model.evaluate(NOISE, y).metrics["rmse"] < 5
    assert f"row 8, column target: {sentinel} is far from all the rest" in reporter.notices[0].replace("'", "")


@pytest.mark.parametrize(
    ("tame", "wild"),
    [
        (50 + 20 * NOISE[:, 0], [999998, 999999] * 3),
        (50 + 20 * NOISE[:, 0], [41000, 52000, 38000, 67000, 71000, 90000]),
        (np.arange(200) % 9 / 2 + 1, [999999]),
        (np.r_[np.linspace(19, 289, 290), [999] * 60], []),
        (5 + NOISE[:, 0], [-200] * 40),
        (np.abs(300 * NOISE[:, 0]), [-200] * 40),
        (5 + NOISE[:, 0], [888] * 20),
        (np.r_[1000 + NOISE[:, 0], [0] * 40], []),
        (np.arange(200) % 40 - 1, []),
    ],
    ids=[
        "two sentinels",
        "typos",
        "among ratings",
        "an honest price",
        "a code",
        "a lone negative",
        "a high code",
        "no sale",
        "from minus one",
    ],
)
def test_which_values_are_wild(tame, wild):
    values = np.r_[tame, wild]
    assert values[regression_outliers(values)].tolist() == wild


def test_a_wild_target_is_kept_for_one_who_says_so():
    x = {"x": NOISE[:, 0], "y": np.r_[1e6, NOISE[1:, 1]]}
    assert len(read_dataset(x, None, "y", Recorder())) == 199
    assert len(read_dataset(x, None, "y", Recorder(), kinds={"y": "number"})) == 200


@pytest.mark.parametrize(
    "draw",
    [
        lambda rng: rng.lognormal(0, 2, 2000),
        lambda rng: rng.pareto(1.5, 2000),
        lambda rng: rng.lognormal(9, 1, 2000) * (rng.random(2000) < 0.02),
        lambda rng: rng.normal(10, 2, 2000) * np.where(rng.random(2000) < 0.02, 1000, 1),
    ],
    ids=["lognormal", "pareto", "mostly zero", "two scales"],
)
def test_a_heavy_tail_is_not_wild(draw):
    lost = [regression_outliers(draw(np.random.default_rng(seed))).sum() for seed in range(100)]
    assert np.count_nonzero(lost) <= 5
    assert max(lost) <= 2


@pytest.mark.parametrize("wrap", [np.asarray, pd.DataFrame])
@pytest.mark.parametrize(
    ("value", "other"),
    [(0.3, 0.1 + 0.2), (0.3, float(np.float32(0.3))), (0.3, 0.3 + 1e-11 * NOISE[:, 4]), (0, 0.1 + 0.2 - 0.3)],
)
def test_a_column_that_differs_by_rounding_alone_is_constant(wrap, value, other):
    x, y = NOISE[:, :3].copy(), 2 * NOISE[:, 0] + NOISE[:, 1]
    x[:, 2] = np.where(NOISE[:, 3] > 0, other, value)
    model = dnn.fit(wrap(x), y, members=1)
    for rows in (x, x.astype(np.float32), np.add(x, [0, 0, 1e-6])):
        assert model.evaluate(rows, y).metrics["r2"] > 0.98


@pytest.mark.parametrize(("offset", "scale"), [(0, 1e-19), (1.7e9, 1), (52.5, 1e-5)])
def test_a_small_spread_that_is_no_rounding_is_learned(offset, scale):
    plain, fine = (
        dnn.fit(x, NOISE[:, 0], hidden=[8]).predict(x).values for x in (NOISE[:, :1], offset + scale * NOISE[:, :1])
    )
    np.testing.assert_allclose(fine, plain, atol=1e-3)


def test_a_target_that_was_never_negative_is_never_predicted_so():
    y = np.column_stack([np.maximum(0, NOISE[:, 0]), NOISE[:, 0]])
    model, far = dnn.fit(NOISE, y, hidden=0), np.float32(-10 * np.eye(5)[:1])
    (exported,) = onnxruntime.InferenceSession(to_onnx(model)).run(["values"], {"input": far})
    for values in (model.predict(far).values, exported):
        assert values[0, 0] == 0 > values[0, 1]
    assert dnn.fit(NOISE, y - 1, from_model=model, epochs=1).predict(far).values[0, 0] < 0


@pytest.mark.parametrize(
    ("labels", "classes"),
    [
        (["1", "1.0", "0", "0.0"], [0, 1]),
        (["007", "7", "7.0"], ["007", "7"]),
        (["Yes", "Yes", "yes", "NO"], ["NO", "Yes"]),
        (["AA", "Aa", "aa"], ["AA", "Aa", "aa"]),
        (["a", "A"], ["A", "a"]),
        (["AaBb", "AABB", "aabb", "Aabb"], ["AABB", "AaBb", "Aabb", "aabb"]),
        (["Co", "CO", "Ni"], ["CO", "Co", "Ni"]),
        (["iPhone", "iPhone", "iphone", "Pixel"], ["Pixel", "iPhone"]),
        (["1", "1.000", "0", "0.000000e+00"], [0, 1]),
        (["1", "1.000", "other", "other"], ["1", "1.000", "other"]),
        (["True", "1", "False", "0"], [0, 1]),
    ],
)
def test_one_class_in_several_spellings(labels, classes):
    content = "x,y\n" + "".join(f"{row % 5},{label}\n" for row, label in enumerate(labels * 3))
    model = dnn.fit(content.encode(), target="y", reporter=Recorder(), **QUICK)
    assert model.predict([0]).classes.tolist() == classes


@pytest.mark.parametrize("wrap", [np.array, list, pd.Series, lambda y: np.array(y, np.uint64)])
def test_labels_beyond_a_floats_digits_come_back_as_given(client, name, wrap):
    x, y = blobs(classes=4)
    labels = [812345678901234560 + int(label) for label in y]
    client.train(name, x, wrap(labels), hidden=[16], epochs=40).wait()
    assert client.predict(name, x[:4]).labels.tolist() == labels[:4]
    assert client.evaluate(name, x, wrap(labels)).metrics["accuracy"] > 0.9


def test_a_continued_model_keeps_its_parents_weights_unless_it_beats_them():
    y = NOISE[:, 0] + NOISE[:, 1]
    parent = dnn.fit(NOISE, y, hidden=[16])
    spoiled = dnn.fit(NOISE, y, from_model=parent, epochs=1, learning_rate=0.2)
    assert spoiled.origin.kept_epoch == 0
    assert same_weights(spoiled.weights, parent.weights)
    moved = dnn.fit(NOISE, y + NOISE[:, 2], from_model=parent)
    assert moved.evaluate(NOISE, y + NOISE[:, 2]).metrics["r2"] > 0.97


@pytest.mark.full
@pytest.mark.parametrize("epochs", [1, 5, None])
def test_continuing_on_concrete_does_no_harm(epochs):
    train, test = (public(f"tables/concrete_{part}.csv.gz") for part in ("train", "test"))
    parent = dnn.fit(train, target="compressive_strength")
    child = dnn.fit(train, from_model=parent, epochs=epochs)
    assert child.evaluate(test).metrics["rmse"] < 1.01 * parent.evaluate(test).metrics["rmse"]


def test_the_final_figures_match_scikit_learn():
    y = NOISE[:, 0] + NOISE[:, 1] + rng.normal(size=200) > 1.5
    model = dnn.fit(NOISE, y, validation_data=(NOISE, y), hidden=[8], epochs=30)
    answer = model.predict(NOISE)
    losses = -np.log(answer.probabilities[np.arange(200), y.astype(int)])
    expected = {
        "validation_auc": metrics.roc_auc_score(y, answer.probabilities[:, 1]),
        "validation_recall": metrics.recall_score(y, answer.labels),
        "validation_loss_standard_error": losses.std() / 200**0.5,
        "baseline_accuracy": 1 - y.mean(),
        "baseline_loss": metrics.log_loss(y, np.full(200, y.mean())),
    }
    assert {name: model.metrics[name] for name in expected} == pytest.approx(expected, rel=1e-4)
    amounts = dnn.fit(NOISE, 100 * NOISE[:, 0], validation_data=(NOISE, 100 * NOISE[:, 0]), **QUICK)
    assert amounts.metrics["baseline_rmse"] == pytest.approx(100 * NOISE[:, 0].std(), rel=1e-4)

"""A model knows its training rows again, however they are saved, and takes no new row for one."""

import io
import pickle

import numpy as np
import pandas as pd
import pytest

import dnn
from dnn.evaluation.comparison import _margin
from dnn.evaluation.curves import effective_rows
from tests.support import Recorder

TINY = {"hidden": [4], "epochs": 1, "members": 1, "reporter": Recorder()}


def orders(count, seed):
    rng = np.random.default_rng(seed)
    table = {f"x{n}": rng.normal(size=count) * 10.0**n for n in range(3)}
    table["gappy"] = np.where(rng.random(count) < 0.3, np.nan, rng.integers(100, size=count))
    table["town"] = rng.choice(["Köln", "Bonn", "007", None], count)
    table["day"] = np.datetime64("2024-01-01") + rng.integers(300, size=count)
    return pd.DataFrame(table | {"paid": rng.random(count) < 0.5, "y": rng.normal(50, 10, count)})


def grid(count, seed, levels):
    """Few enough cases that they repeat by nature."""
    rng = np.random.default_rng(seed)
    table = {f"c{n}": np.char.add("v", (rng.zipf(1.6, count) % size).astype(str)) for n, size in enumerate(levels)}
    return pd.DataFrame(table | {"y": rng.choice(["a", "b"], count)})


def as_workbook(frame):
    frame.to_excel(file := io.BytesIO(), index=False)
    return file.getvalue()


TRAINED, NEW = orders(400, 0), orders(400, 1)
FORMS = {
    "German CSV": lambda frame: frame.to_csv(sep=";", decimal=",", date_format="%d.%m.%Y", index=False).encode(),
    "ten digits": lambda frame: frame.to_csv(float_format="%.10g").encode(),
    "float32": lambda frame: frame.astype(dict.fromkeys(["x0", "x1", "x2", "y"], "float32")).to_parquet(),
    "three decimals": lambda frame: frame.to_csv(float_format="%.3f").encode(),
    "workbook": as_workbook,
    "capitals": lambda frame: frame.assign(town=frame.town.str.upper(), more=1),
}


@pytest.fixture(scope="module")
def model():
    return pickle.loads(pickle.dumps(dnn.fit(TRAINED, target="y", **TINY)))


@pytest.mark.parametrize("form", FORMS)
def test_rows_are_known_in_any_order_and_form(model, form):
    mixed = pd.concat([TRAINED[:300].assign(old=True), NEW.assign(old=False)]).sample(frac=1, random_state=0)
    evaluation = model.evaluate(FORMS[form](mixed[mixed.columns[::-1]]), reporter=Recorder())
    np.testing.assert_array_equal(evaluation.trained, mixed.old)


def test_it_takes_four_bytes_for_a_row(model):
    assert model.fingerprint.hashes.nbytes == 4 * len(TRAINED)


def test_images_are_known_too():
    x = np.random.default_rng(0).integers(256, size=(90, 6, 6), dtype=np.uint8)
    model = dnn.fit(x[:60], np.arange(60) % 2, **TINY)
    assert model.evaluate(x[30:].astype(float), np.arange(60) % 2).trained.tolist() == [True] * 30 + [False] * 30


@pytest.mark.parametrize("levels", [(2, 2), (3, 4, 5), (10, 10, 10), (30, 30, 30)])
def test_rows_that_repeat_by_nature_are_new_but_the_training_file_is_not(levels):
    trained = grid(2000, 0, levels)
    model = dnn.fit(trained, target="y", **TINY)
    assert [model.evaluate(grid(rows, rows, levels)).overlap for rows in (100, 700, 1999, 6000)] == [0] * 4
    assert model.evaluate(trained[::-1]).overlap == 2000
    if len(levels) > 2:
        assert model.evaluate(trained[:1500]).overlap == 1500
        assert model.evaluate(pd.concat([grid(300, 1, levels), trained])).overlap == 2000


def test_rows_of_many_numbers_are_known_with_two_decimals():
    x = np.random.default_rng(0).normal(size=(3000, 9))
    model = dnn.fit(x[:500, 1:], x[:500, 0], validation=0, **TINY)
    assert model.evaluate(x[:, 1:].round(2), x[:, 0].round(2)).trained.tolist() == [True] * 500 + [False] * 2500


def test_columns_that_move_together_still_tell_rows_apart():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(4000, 1)) + rng.normal(0, 0.01, (4000, 30))
    model = dnn.fit(x[:2000, 1:], x[:2000, 0], **TINY)
    assert model.evaluate(x[1900:, 1:], x[1900:, 0]).overlap == 100


def test_a_common_row_does_not_hide_the_rare_ones():
    rng = np.random.default_rng(0)
    x, y = rng.normal(size=(3000, 6)) * (rng.random((3000, 1)) < 0.6), rng.integers(2, size=3000)
    model = dnn.fit(x[:600], y[:600], validation=0, **TINY)
    assert model.evaluate(x[600:], y[600:]).overlap == 0
    assert model.evaluate(x[540:], y[540:]).trained[:60][x[540:600].any(axis=1)].all()


def test_a_few_equal_rows_are_chance_where_training_had_as_many():
    x = np.random.default_rng(0).normal(size=(6000, 4)).round(1)
    model = dnn.fit(x[:3000, 1:], x[:3000, 0], **TINY)
    assert set(map(tuple, x[:3000])) & set(map(tuple, x[3000:]))
    assert model.evaluate(x[3000:, 1:], x[3000:, 0]).overlap == 0


def test_one_number_among_many_rows_has_neighbours_by_nature():
    rng = np.random.default_rng(0)
    x, y = rng.normal(size=(40_000, 1)), rng.integers(2, size=40_000)
    model = dnn.fit(x[:20_000], y[:20_000], **TINY)
    assert [model.evaluate(x[rows], y[rows]).overlap for rows in (slice(20_000), slice(20_000, None))] == [20_000, 0]


def test_a_continued_model_has_the_repeat_rate_of_all_its_rows():
    rng = np.random.default_rng(0)
    x, y = rng.integers(30, size=(1400, 2)), rng.integers(2, size=1400)
    child = dnn.fit(x[500:1000], y[500:1000], from_model=dnn.fit(x[:500], y[:500], **TINY), epochs=1)
    assert child.evaluate(x[1000:], y[1000:]).overlap == 0


def test_large_numbers_are_known_with_six_digits():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"a": rng.normal(size=400), "b": rng.normal(size=400), "y": 5e7 * rng.lognormal(0, 0.5, 400)})
    model = dnn.fit(frame, target="y", **TINY)
    assert model.evaluate(frame.to_csv(float_format="%.6g", index=False).encode()).overlap == 400


def test_copies_are_no_repeats_by_nature():
    model = dnn.fit(pd.concat([TRAINED] * 3), target="y", **TINY)
    assert model.evaluate(pd.concat([TRAINED[:40], NEW])).overlap == 40


def test_a_continued_model_is_scored_on_new_rows_alone():
    rng, reporter = np.random.default_rng(0), Recorder()
    x, y = rng.normal(size=(800, 30)), rng.integers(2, size=800)  # which can only be learned by heart
    parent = dnn.fit(x[:500], y[:500], epochs=40, validation=0)
    assert parent.evaluate(x[:500], y[:500]).metrics["accuracy"] > 0.95
    child = dnn.fit(x, y, from_model=parent, epochs=2, reporter=reporter)
    assert child.metrics["validation_accuracy"] == pytest.approx(0.5, abs=0.08)
    assert reporter.notices == [
        "the model was trained on 500 of these 800 rows, so only the other 300 are used for validation"
    ]
    assert (child.evaluate(x, y).overlap, len(child.fingerprint.hashes)) == (800, 800)
    again = dnn.fit(x[:500], y[:500], from_model=child, epochs=2, reporter=reporter)
    assert not [name for name in again.metrics if name.startswith("validation")]
    assert "there is no validation score" in reporter.notices[-1]


@pytest.mark.parametrize(
    "draw",
    [lambda rng: rng.lognormal(0, 2, 1000), lambda rng: np.where(rng.random(1000) < 0.03, 100.0, 1)],
    ids=["lognormal", "a few heavy rows"],
)
def test_uneven_weights_give_no_more_false_verdicts_than_promised(draw):
    rng, verdicts = np.random.default_rng(0), []
    for _ in range(1500):
        weights, differences = draw(rng), rng.exponential(size=1000) - 1
        if effective_rows(weights) >= 20:
            verdicts.append(abs(np.average(differences, weights=weights)) > _margin(differences, weights))
    assert 0 < np.mean(verdicts) <= 0.05

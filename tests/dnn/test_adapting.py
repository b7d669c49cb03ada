"""Training that fits the data: its length, its averaged weights and its calibration."""

from itertools import islice

import numpy as np
import pytest

import dnn
from dnn.errors import InvalidSetting
from dnn.formats import checkpoint
from tests.dnn.support import table_trainer
from tests.support import public, same_weights
from tests.tables import reviews

RNG = np.random.default_rng(0)
TABLE = {name: RNG.uniform(-2, 2, 600) for name in "abc"}
CLEAN, NOISE = np.sin(3 * TABLE["a"]) * TABLE["b"], RNG.normal(size=600)
SMALL = {"members": 2, "hidden": [32]}


def test_noise_ends_early_and_a_clean_signal_goes_on():
    noisy, clean = (table_trainer(TABLE, y, **SMALL) for y in (NOISE, CLEAN))
    noisy_epochs, clean_epochs = list(noisy), list(clean)
    assert len(noisy_epochs) < 50 < 150 < len(clean_epochs)
    assert noisy.learners[0].regularization_scale > 1 > clean.learners[0].regularization_scale
    for run, epochs in ((noisy, noisy_epochs), (clean, clean_epochs)):
        assert [epoch.number for epoch in epochs] == list(range(1, epochs[-1].epochs + 1))
        assert epochs[0].epochs == run.config.epochs
        learner = run.learners[0]
        steps, learner.steps[0] = learner.steps[0], 0
        rates = list(islice(learner.rates(), 49, steps))
        assert (np.diff(rates) <= 0).all()
        assert rates[0] == run.config.learning_rate > 100 * rates[-1] > 0


def test_a_number_of_epochs_is_run_whatever_the_loss_does():
    model = dnn.fit(TABLE, NOISE, epochs=70, **SMALL)
    assert (model.origin.epochs, model.config.schedule) == (70, "cosine")


def test_an_adaptive_run_with_every_kind_resumes_anywhere_to_the_same_weights(tmp_path):
    texts, y = reviews(200)
    x = {"said": texts, "shop_id": np.arange(200) % 70, "day": np.arange(0, 1000, 5).astype("M8[D]")}
    settings = {"members": 1, "hidden": [4], "batch_size": 1, "learning_rate": 0.03}
    whole = table_trainer(x, np.roll(y, 1), **settings)
    for number, _ in enumerate(whole.advance()):
        checkpoint.save(whole, tmp_path / str(number))
    assert whole.config.time == "day"
    assert whole.position.epoch < whole.config.epochs
    for file in [tmp_path / str(each) for each in (0, 3, number - 3, number - 1)]:
        resumed = table_trainer(x, np.roll(y, 1), **settings)
        checkpoint.restore(resumed, file)
        list(resumed)
        assert same_weights(resumed.model().weights, whole.model().weights)
        assert resumed.model().metrics == whole.model().metrics


def test_calibration_is_in_the_weights_and_in_the_reported_loss():
    labels = TABLE["a"] + 2 * NOISE > 0
    x, held = ({name: values[rows] for name, values in TABLE.items()} for rows in (slice(300), slice(300, None)))
    overfit = {"members": 1, "epochs": 60, "linear": False, "keep_best": False, "validation_data": (held, labels[300:])}
    raw, calibrated = (dnn.fit(x, labels[:300], calibrate=calibrate, **overfit) for calibrate in (False, None))
    loss = calibrated.evaluate(held, labels[300:]).metrics["log_loss"]
    assert loss == pytest.approx(calibrated.metrics["validation_loss"], rel=1e-4)
    assert loss < 0.97 * raw.metrics["validation_loss"]
    assert (calibrated.predict(held).labels == raw.predict(held).labels).all()
    with pytest.raises(InvalidSetting, match="calibrate is for probabilities"):
        dnn.fit(TABLE, CLEAN, calibrate=True)


def test_a_long_tail_is_followed_in_a_straight_line():
    delay = np.random.default_rng(0).lognormal(size=3000) ** 1.5
    model = dnn.fit({"delay": delay}, delay, **SMALL)
    far = np.quantile(delay, [0.985, 0.99, 0.995])
    np.testing.assert_allclose(model.predict({"delay": far}).values, far, rtol=0.1)


@pytest.mark.full
@pytest.mark.parametrize(
    ("table", "target", "peer", "ratio"),
    [
        ("chicago", "ridership", 1.7887, 0.75),
        ("ratings", "rating", 0.88978, 0.99),
        ("birds", "effect", 0.15599, 0.97),
    ],
)
def test_public_tables_keep_their_figures(client, name, table, target, peer, ratio, tmp_path):
    train, test = (public(f"tables/{table}_{part}.csv.gz") for part in ("train", "test"))
    client.train(name, train, target=target).wait()
    metrics = client.evaluate(name, test).metrics
    assert (metrics.get("rmse") or metrics["log_loss"]) < ratio * peer
    client.export_model(name, tmp_path / "model")
    assert (tmp_path / "model").stat().st_size < 64e6


@pytest.mark.full
def test_a_small_table_keeps_its_figure_on_average():
    train, test = (public(f"tables/concrete_{part}.csv.gz") for part in ("train", "test"))
    models = (dnn.fit(train, target="compressive_strength", seed=seed) for seed in range(8))
    assert np.mean([model.evaluate(test).metrics["rmse"] for model in models]) < 1.1 * 3.3088

import numpy as np
import pytest

import dnn
from dnn.errors import Diverged, InvalidInput, InvalidSetting
from dnn.formats import checkpoint
from dnn.training.splits import stratified_splits
from tests.dnn.support import trainer
from tests.support import QUICK, XOR, blobs, same_weights


def noise(rows=80):
    rng = np.random.default_rng(0)
    return rng.normal(size=(rows, 20)), rng.integers(2, size=rows)


@pytest.mark.parametrize("settings", [{}, {"optimizer": "sgd"}, {"activation": "tanh"}, {"hidden": [16] * 6}])
def test_learns_xor(settings):
    assert dnn.fit(*XOR, **settings).predict(XOR[0]).labels.tolist() == [0, 1, 1, 0]


def test_no_hidden_layer_is_a_linear_model():
    model = dnn.fit(*blobs(), hidden=0)
    assert {name: array.shape for name, array in model.weights.items()} == {
        "layers.0.weight": (3, 4),
        "layers.0.bias": (3,),
    }


def test_regression_answers_each_target_in_its_own_units():
    x = np.random.default_rng(0).normal(size=(400, 2))
    y = np.column_stack([1e9 + 3 * x[:, 0], 1e-15 * x[:, 1]])
    values = dnn.fit(x * [1e-15, 1] + [0, 1e9], y, hidden=[32]).predict(x * [1e-15, 1] + [0, 1e9]).values
    assert (np.sqrt(np.mean((values - y) ** 2, axis=0)) < 0.1 * y.std(axis=0)).all()


def test_independent_outputs():
    x = np.random.default_rng(0).normal(size=(400, 3))
    prediction = dnn.fit(x, x > 0, hidden=[16]).predict(x)
    assert prediction.task == "multilabel"
    assert (prediction.labels == (x > 0)).mean() > 0.97


@pytest.mark.parametrize("labels", [[3, 1, 2], ["b", "007", "7"], [True, False], [0.5, 1.5]])
def test_labels_come_back_in_their_own_type(labels):
    x, y = blobs(classes=len(labels))
    y = [labels[index] for index in y]
    assert dnn.fit(x, y, task="classification", hidden=[16], epochs=60).predict(x[:6]).labels.tolist() == y[:6]


def test_the_seed_decides_the_weights():
    first, again, other = (dnn.fit(*blobs(), dropout=0.2, seed=seed, **QUICK).weights for seed in (1, 1, 2))
    assert same_weights(first, again)
    assert not same_weights(first, other)


def test_restores_the_best_epoch():
    run, snapshots = trainer(*noise(), epochs=40, validation=0.3), []
    for epoch in run:
        snapshots.append((epoch.validation_loss, epoch.number, run.learners[0].network.parameters.copy()))
    loss, number, parameters = min(snapshots, key=lambda snapshot: snapshot[0])
    model = run.model()
    assert (model.origin.kept_epoch, model.metrics["validation_loss"]) == (number, loss)
    assert number < 40
    np.testing.assert_array_equal(model.networks[0].parameters, parameters)


def test_patience_stops_that_many_epochs_after_the_best():
    origin = dnn.fit(*noise(), epochs=500, validation=0.3, patience=4).origin
    assert origin.epochs == origin.kept_epoch + 4


def test_own_validation_data_is_scored_and_never_fitted():
    x, y = blobs()
    held = (x[:30] + 1000, (y[:30] + 1) % 3)
    model = dnn.fit(x, y, validation_data=held, keep_best=False, **QUICK)
    assert model.metrics["validation_accuracy"] == (model.predict(held[0]).labels == held[1]).mean()
    assert same_weights(model.weights, dnn.fit(x, y, validation=0, **QUICK).weights)


def test_splits_are_stratified_and_disjoint_and_keep_a_lone_row():
    strata = np.repeat([0, 1, 2], [900, 100, 1])
    splits = stratified_splits(strata, 0.2, 5, np.random.default_rng(0))
    for training, held in splits:
        assert np.bincount(strata[held], minlength=3).tolist() == [180, 20, 0]
        assert sorted([*training, *held]) == list(range(1001))
    assert len(np.unique(np.concatenate([held for _, held in splits]))) == 1000


@pytest.mark.parametrize(
    "settings", [{"optimizer": "sgd", "learning_rate": 1e4}, {"learning_rate": 100}, {"learning_rate": 1e30}]
)
def test_divergence_stops_the_first_epoch_and_says_what_to_change(settings):
    run = trainer(*noise(2000), epochs=5, schedule="constant", **settings)
    with pytest.raises(Diverged, match=r"epoch 1 .* Lower the learning rate"):
        next(iter(run))


def test_a_last_step_that_blows_up_gives_no_model():
    with pytest.raises(Diverged):
        dnn.fit(*XOR, epochs=1, learning_rate=1e6)


@pytest.mark.parametrize(
    "settings",
    [
        {"dropout": 0.2, "members": 2, "sparsity": 0.1},
        {"optimizer": "sgd"},
        {"optimizer": "pso", "hidden": 1},
        {"preset": "classic", "batch_size": 20},
        {"preset": "digits", "image": "20x20"},
    ],
)
def test_a_checkpoint_anywhere_resumes_to_the_same_weights(settings, tmp_path):
    rng = np.random.default_rng(0)
    x, y = rng.integers(256, size=(900, 400)), rng.integers(3, size=900)
    settings = {"hidden": 4, "epochs": 3} | settings
    whole = trainer(x, y, **settings)
    for number, _ in enumerate(whole.advance()):
        checkpoint.save(whole, tmp_path / str(number))
    for file in tmp_path.iterdir():
        resumed = trainer(x, y, **settings)
        checkpoint.restore(resumed, file)
        list(resumed)
        assert same_weights(resumed.model().weights, whole.model().weights)
        assert resumed.model().metrics == whole.model().metrics


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"epochs": 0}, "epochs must be a whole number from 1"),
        ({"epochs": 2.5}, "epochs must be"),
        ({"learning_rate": float("nan")}, "learning rate must be a finite number"),
        ({"hidden": [8, -1]}, "hidden must be positive"),
        ({"activation": "gelu"}, "one of relu, sigmoid, tanh"),
        ({"validation": 1}, "less than 1"),
        ({"epoch": 3}, "did you mean epochs"),
        ({"distortion": 1}, "are for images"),
        ({"preset": "classic", "dropout": 0.5}, "classic has no dropout"),
    ],
)
def test_a_bad_setting_is_named(settings, message):
    with pytest.raises(InvalidSetting, match=message):
        dnn.fit(*XOR, **settings)


@pytest.mark.parametrize(
    ("x", "y", "message"),
    [
        ([[0, 1], [np.nan, 0]], [0, 1], "row 2, feature 1 is NaN"),
        ([[0, np.inf], [1, 0]], [0, 1], "row 1, feature 2 is infinity"),
        ([[0, 1], [1]], [0, 1], "differ in length"),
        ([[0], [1]], [0, 1, 1], "2 rows of inputs and 3 of targets"),
        ([[0], [1]], [np.nan, np.nan], "no row of the data has a value for 'target'"),
        ([[0], [1]], [1, 1], "nothing to learn"),
        ([], [], "has no rows"),
        ([1, 2], [0, 1], "must be shaped"),
    ],
)
def test_bad_data_is_named(x, y, message):
    with pytest.raises(InvalidInput, match=message):
        dnn.fit(x, y)

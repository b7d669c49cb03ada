import numpy as np
import pytest

import dnn
from dnn.errors import InvalidInput, InvalidSetting
from dnn.training.distortion import ImageAugmenter
from tests.dnn.support import trainer
from tests.support import XOR


def forward(weights, x):
    activations = [x]
    for matrix in weights:
        activations.append(1 / (1 + np.exp(-matrix @ activations[-1])))
    return activations


def by_the_equations(weights, xs, ys, rate):
    """A row at a time, in float64, every change from the weights before the step."""
    weights = [matrix.astype(float) for matrix in weights]
    after = [matrix.copy() for matrix in weights]
    for x, y in zip(xs, ys, strict=True):
        a = forward(weights, x)
        error = y - a[-1]
        for layer in reversed(range(len(weights))):
            after[layer] += rate * np.outer(error * a[layer + 1] * (1 - a[layer + 1]), a[layer])
            error = weights[layer].T @ error
    return after


@pytest.mark.parametrize("rows", [1, 4])
@pytest.mark.parametrize("hidden", [7, [8, 12, 6]])
def test_a_step_of_the_tutorial_class(hidden, rows):
    network = dnn.neuralNetwork(inputnodes=5, hiddennodes=hidden, outputnodes=3, learningrate=0.5)
    x, y = np.random.default_rng(0).random((rows, 5)), np.random.default_rng(1).random((rows, 3))
    expected = by_the_equations(network.weights, x, y, 0.5)
    network.train(inputs_list=x.squeeze().tolist(), targets_list=y.squeeze().tolist())
    for found, wanted in zip(network.weights, expected, strict=True):
        np.testing.assert_allclose(found, wanted, atol=1e-6)


def test_query_prints_and_returns_the_raw_outputs(capsys):
    network = dnn.neuralNetwork(2, [3], 4, 0.1)
    outputs = network.query(XOR[0][:3])
    np.testing.assert_allclose(outputs, forward(network.weights, XOR[0][:3].T)[-1], atol=1e-6)
    assert capsys.readouterr().out == f"{outputs}\n"
    with pytest.raises(InvalidInput, match="rows of 2 inputs"):
        network.query([1, 2, 3])


def test_weights_start_normal_with_the_stated_spread():
    for matrix in dnn.neuralNetwork(400, 100, 200, 0.1).weights:
        z = matrix * matrix.shape[1] ** 0.5
        assert (z.mean(), z.std(), (z**4).mean()) == pytest.approx((0, 1, 3), abs=0.1)


@pytest.mark.parametrize(("batch_size", "rows"), [(1, 150), (6, 6)])
def test_the_preset_follows_the_equations(batch_size, rows):
    rng = np.random.default_rng(0)
    pixels, labels = rng.integers(256, size=(rows, 3, 3)), np.arange(rows) % 3
    run = trainer(pixels, labels, preset="classic", hidden=[5, 4], epochs=1, batch_size=batch_size)
    weights = [matrix.copy() for matrix in run.learners[0].network.weights]
    (epoch,) = run
    x, y, errors = pixels.reshape(rows, 9) / 255 * 0.99 + 0.01, np.eye(3)[labels] * 0.98 + 0.01, []
    for batch in run.orders[0].reshape(-1, batch_size):
        errors.append(np.mean((forward(weights, x[batch].T)[-1].T - y[batch]) ** 2))
        weights = by_the_equations(weights, x[batch], y[batch], 0.1)
    model = run.model()
    assert list(model.weights) == [f"layers.{index}.weight" for index in range(3)]
    for found, wanted in zip(model.weights.values(), weights, strict=True):
        np.testing.assert_allclose(found, wanted, atol=1e-5)
    assert (epoch.loss, epoch.validation_loss) == (pytest.approx(np.mean(errors), rel=1e-4), None)
    outputs = forward(weights, x.T)[-1]
    np.testing.assert_allclose(model.predict(pixels).probabilities, (outputs / outputs.sum(axis=0)).T, atol=1e-5)


def test_the_presets_defaults():
    config = dnn.fit(*XOR, preset="classic", epochs=1).config
    assert (config.hidden, config.learning_rate, config.batch_size, config.validation) == ((100,), 0.1, 1, 0)


@pytest.mark.full
def test_a_swarm_solves_xor_on_nine_of_ten_seeds():
    solved = [
        dnn.fit(*XOR, optimizer="pso", seed=seed).predict(XOR[0]).labels.tolist() == [0, 1, 1, 0] for seed in range(10)
    ]
    assert sum(solved) >= 9


def test_a_swarm_refuses_a_large_network():
    with pytest.raises(InvalidSetting, match="too large for a particle swarm"):
        dnn.fit(*XOR, optimizer="pso", hidden=[64, 64])


@pytest.mark.parametrize("shape", [(28, 28), (9, 20), (1, 5)])
def test_distortion_is_fresh_and_at_strength_0_changes_nothing(shape):
    rng = np.random.default_rng(0)
    images = np.tile(rng.random(shape[0] * shape[1], np.float32), (2, 1))
    unchanged, changed = images.copy(), images.copy()
    ImageAugmenter(shape, 0).apply(unchanged, rng, 0)
    ImageAugmenter(shape, 1).apply(changed, rng, 0)
    np.testing.assert_array_equal(unchanged, images)
    assert not np.allclose(changed[0], changed[1])
    assert images.min() - 1e-6 <= changed.min() <= changed.max() <= images.max() + 1e-6


def test_distortion_fades_as_a_run_goes_on():
    slope = np.tile(np.arange(400, dtype=np.float32), (50, 1))
    early, late = slope.copy(), slope.copy()
    for images, progress in ((early, 0), (late, 1)):
        ImageAugmenter((20, 20), 1).apply(images, np.random.default_rng(0), progress)
    assert np.abs(late - slope).mean() / np.abs(early - slope).mean() == pytest.approx(0.38, abs=0.03)


def test_distortion_is_for_training_only():
    rng = np.random.default_rng(0)
    x, y = rng.integers(256, size=(60, 6, 10)), np.arange(60) % 2
    model = dnn.fit(x, y, preset="digits", hidden=8, epochs=3, validation_data=(x, y))
    assert model.metrics["validation_loss"] == pytest.approx(
        -np.log(model.predict(x).outputs[range(60), y]).mean(), rel=1e-4
    )

"""The engine's arithmetic, against finite differences and against a slow, obvious version."""

import math
from functools import partial

import numpy as np
import pytest

from dnn.config import TrainConfig
from dnn.nn.activations import ACTIVATIONS
from dnn.nn.backprop import Backprop
from dnn.nn.losses import SigmoidCrossEntropy, SigmoidSquaredError, SoftmaxCrossEntropy, SquaredError
from dnn.nn.network import Network
from dnn.nn.optimizers import AdamW
from dnn.training.learners import LEARNERS
from dnn.training.learners.gates import InputGates
from tests.dnn.support import finite_differences, problem

PLAIN = {"relu": lambda z: np.maximum(z, 0), "sigmoid": lambda z: 1 / (1 + np.exp(-z)), "tanh": np.tanh}
SIGMOID = PLAIN["sigmoid"]
# The textbook forms, on (rows, outputs).
LOSSES = {
    SoftmaxCrossEntropy: lambda z, y: -(y * np.log(np.exp(z) / np.exp(z).sum(1, keepdims=True))).sum(1).mean(),
    SigmoidCrossEntropy: lambda z, y: -(y * np.log(SIGMOID(z)) + (1 - y) * np.log(1 - SIGMOID(z))).mean(),
    SquaredError: lambda z, y: ((z - y) ** 2).mean(),
    SigmoidSquaredError: lambda z, y: ((SIGMOID(z) - y) ** 2).mean(),
}


def plain_loss(network, loss, x, y):
    for index, weights in enumerate(network.weights):
        x = (PLAIN[network.activation](x) if index else x) @ weights.T + (network.biases[index] if network.bias else 0)
    return LOSSES[loss](x, y)


def backpropagate(network, loss, x, y, dropout=0.0):
    gradient, logits = np.empty_like(network.parameters), np.empty_like(y.T)
    Backprop(network, loss, gradient, len(x), dropout=dropout, rng=np.random.default_rng(5)).run(x, y.T, logits)
    return loss.total(logits, y.T) / len(x), gradient


@pytest.mark.parametrize("bias", [True, False])
@pytest.mark.parametrize("loss", LOSSES)
@pytest.mark.parametrize("activation", ACTIVATIONS)
def test_gradient_matches_finite_differences(activation, loss, bias):
    network, x, y = problem(activation, bias=bias)
    value, gradient = backpropagate(network, loss(), x, y)
    assert value == pytest.approx(plain_loss(network, loss, x, y))
    assert value == pytest.approx(loss().total(network.logits(x), y.T) / len(x))
    expected = finite_differences(lambda: plain_loss(network, loss, x, y), network.parameters)
    np.testing.assert_allclose(gradient, expected, atol=1e-8)


@pytest.mark.parametrize("activation", ACTIVATIONS)
def test_gradient_under_dropout_matches_finite_differences(activation):
    network, x, y = problem(activation)
    value, gradient = backpropagate(network, SquaredError(), x, y, 0.3)
    assert value != backpropagate(network, SquaredError(), x, y)[0]
    expected = finite_differences(lambda: backpropagate(network, SquaredError(), x, y, 0.3)[0], network.parameters)
    np.testing.assert_allclose(gradient, expected, atol=1e-7)


def test_the_gradient_of_the_input_scales_and_their_penalty_matches_finite_differences():
    network, x, y = problem("tanh")
    gradient = np.empty_like(network.parameters)
    gates = InputGates(network, gradient, partial(AdamW, momentum=0.9, weight_decay=0), penalty=0.05)
    gates.scales[:] = np.random.default_rng(2).normal(size=6)

    def objective():
        network.layers[0][...] = gates.weights * gates.scales[:, None]
        return plain_loss(network, SquaredError, x, y) + 3 * 0.05 * np.abs(gates.scales[:5]).sum()

    expected = [finite_differences(objective, values) for values in (gates.scales, gates.weights.reshape(-1))]
    objective()
    gradient[:] = backpropagate(network, SquaredError(), x, y)[1]
    gates.chain(noise=3)
    np.testing.assert_allclose(gates.scales_gradient, expected[0], atol=1e-7)
    np.testing.assert_allclose(gradient[: gates.weights.size], expected[1], atol=1e-7)


def test_dropout_drops_its_share_of_each_unit_independently_and_keeps_the_mean():
    network = Network((1, 100, 1), "relu")
    network.biases[0][:] = 1
    backprop = Backprop(
        network, SquaredError(), network.parameters.copy(), 4, dropout=0.25, rng=np.random.default_rng(0)
    )
    x, history = np.ones((4, 1), np.float32), []
    for _ in range(4000):
        backprop.run(x, x.T, np.empty_like(x.T))
        history.append(backprop.units[0].flatten())
    assert np.mean(history) == pytest.approx(1, abs=0.01)
    dropped = np.equal(history, 0)
    np.testing.assert_allclose(dropped.mean(axis=0), 0.25, atol=0.03)
    assert np.abs(np.corrcoef(dropped.T) - np.eye(400)).max() < 0.1


@pytest.mark.parametrize("loss", [SoftmaxCrossEntropy, SigmoidCrossEntropy])
def test_losses_are_exact_for_huge_logits(loss):
    z, y = np.array([[-1e4], [1e4]], np.float32), np.array([[1], [0]], np.float32)
    assert loss().total(z, y) == {SoftmaxCrossEntropy: 2e4, SigmoidCrossEntropy: 1e4}[loss]
    assert loss().outputs(z).ravel().tolist() == [0, 1]


@pytest.mark.parametrize("schedule", ["constant", "cosine"])
@pytest.mark.parametrize("optimizer", ["adam", "sgd"])
@pytest.mark.parametrize("activation", ACTIVATIONS)
def test_ten_steps_match_the_obvious_version(activation, optimizer, schedule):
    exact, x, y = problem(activation, rows=38)  # nine batches of four, and one of two
    fast = exact.with_parameters(exact.parameters.astype(np.float32))
    config = TrainConfig(
        optimizer=optimizer, schedule=schedule, epochs=1, batch_size=4, learning_rate=0.02, weight_decay=0.1
    )
    learner = LEARNERS[config.optimizer](fast, SoftmaxCrossEntropy(), config, 38, np.random.default_rng(0))
    total = learner.learn(x.astype(np.float32), y.T.astype(np.float32))

    p, m, v, expected_total = exact.parameters, 0, 0, 0
    for step in range(1, 11):
        rows = slice(4 * step - 4, 4 * step)

        def batch_loss(rows=rows):
            return plain_loss(exact, SoftmaxCrossEntropy, x[rows], y[rows])

        expected_total += batch_loss() * len(x[rows])
        g = finite_differences(batch_loss, p)
        rate = 0.02 * (1 if schedule == "constant" else math.cos(math.pi / 2 * ((step - 0.5) / 10 - 0.05) / 0.95) ** 2)
        p *= 1 - rate * 0.1
        if optimizer == "sgd":
            m = 0.9 * m + g
            p -= rate * m
        else:
            m, v = 0.9 * m + 0.1 * g, 0.999 * v + 0.001 * g**2
            p -= rate * (m / (1 - 0.9**step)) / (np.sqrt(v / (1 - 0.999**step)) + 1e-8)
    np.testing.assert_allclose(fast.parameters, p, atol=3e-5)
    assert total == pytest.approx(expected_total, rel=1e-5)


def test_moments_never_decay_into_subnormal_floats():
    parameters, gradient = np.ones(4, np.float32), np.ones(4, np.float32)
    optimizer = AdamW(parameters, gradient, 0.9, 0)
    for step in range(1, 1200):
        optimizer.step(1e-3, step)
        gradient[:] = 0
        moments = np.abs(optimizer.moments)
        assert not ((moments > 0) & (moments < np.finfo(np.float32).tiny)).any()

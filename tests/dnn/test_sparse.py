"""The sparse first layer, against the same network with every input dense."""

import tracemalloc

import numpy as np
import pytest

import dnn
from dnn.config import TrainConfig
from dnn.nn.backprop import Backprop
from dnn.nn.losses import SigmoidSquaredError, SoftmaxCrossEntropy
from dnn.nn.network import Network, parameter_count
from dnn.nn.sparse import SparseRows
from dnn.training.learners import LEARNERS
from dnn.training.learners.embeddings import FIRST_RATE_SCALE, RATE_FACTOR
from dnn.training.planning import PROCESS_BYTES, plan
from dnn.training.trainer import Trainer
from tests.dnn.support import finite_differences, sparse_of
from tests.support import read_dataset

ROWS, WIDTHS = 150, (30, 10)  # three pieces, of which the last is short


def dense_of(sparse, width):
    matrix = np.zeros((len(sparse.starts) - 1, width))
    for piece in sparse.ready().pieces:
        matrix[piece.rows, piece.used] = piece.matrix
    return matrix


def twins(dense, hidden, bias=True, activation="tanh"):
    """A network with sparse inputs, the same as a dense one, and rows for both."""
    rng, sizes = np.random.default_rng(0), (dense + sum(WIDTHS), *hidden, 3)
    plain = Network(sizes, activation, bias, rng.normal(0, 0.4, parameter_count(sizes, bias)))
    network = Network(sizes, activation, bias, np.zeros_like(plain.parameters), WIDTHS)
    network.set_first_layer(plain.weights[0])
    for own, other in zip([*network.weights[1:], *network.biases], [*plain.weights[1:], *plain.biases], strict=True):
        own[...] = other
    x = rng.normal(size=(ROWS, sizes[0])).astype(np.float32).astype(float)
    x[:, dense:] *= rng.random((ROWS, sum(WIDTHS))) < 0.04
    return network, plain, x, np.eye(3)[rng.integers(3, size=ROWS)].T


@pytest.mark.parametrize("hidden", [(), (6, 5)])
@pytest.mark.parametrize(("dense", "bias"), [(4, True), (0, True), (0, False)])
def test_logits_are_those_of_the_dense_network(dense, bias, hidden):
    network, plain, x, _ = twins(dense, hidden, bias)
    sparse = sparse_of(x[:, dense:])
    np.testing.assert_allclose(network.logits(x[:, :dense], sparse), plain.logits(x), atol=1e-9)
    stack = network.with_parameters(np.array([network.parameters] * 2))
    stack.scale_logits(3)
    np.testing.assert_allclose(stack.logits(x[:, :dense], sparse)[1], 3 * plain.logits(x), atol=1e-9)


def test_rows_are_taken_joined_and_thinned():
    x = twins(0, ())[2]
    sparse, picks = sparse_of(x), np.array([7, 7, 149, 0, 80])
    np.testing.assert_array_equal(dense_of(sparse.take(picks), 40), x[picks])
    np.testing.assert_array_equal(dense_of(SparseRows.join([sparse, sparse]), 40), np.vstack([x, x]))
    thinned = dense_of(sparse.part(slice(20, 400)).thinned(0.5, np.random.default_rng(0)), 40)
    assert set(np.unique(thinned[x[20:] != 0] / x[20:][x[20:] != 0])) == {0, 2}
    assert np.count_nonzero(thinned) == pytest.approx(np.count_nonzero(x[20:]) / 2, rel=0.2)


@pytest.mark.parametrize("hidden", [(), (6, 5)])
def test_a_step_of_sgd_follows_the_gradient_by_finite_differences(hidden):
    network, plain, x, y = twins(4, hidden)
    loss, before = SoftmaxCrossEntropy(), network.first_layer()
    slopes = plain.with_parameters(finite_differences(lambda: loss.total(plain.logits(x), y) / ROWS, plain.parameters))
    config = TrainConfig(optimizer="sgd", schedule="constant", learning_rate=0.1, batch_size=ROWS)
    learner = LEARNERS["sgd"](network, loss, config, ROWS, np.random.default_rng(0))
    learner.learn(x[:, :4], y, sparse_of(x[:, 4:]))
    rates = 0.1 * np.where(np.arange(x.shape[1]) < 4, 1, RATE_FACTOR * FIRST_RATE_SCALE)
    np.testing.assert_allclose(before - network.first_layer(), rates * slopes.weights[0], atol=1e-8)


def test_adaptive_steps_match_the_obvious_version():
    network, plain, x, y = twins(0, (6,))
    loss, squares = SoftmaxCrossEntropy(), np.zeros(sum(WIDTHS))
    config = TrainConfig(schedule="constant", learning_rate=0.01, batch_size=50, averaging=0.5)
    learner = LEARNERS["adam"](network, loss, config, ROWS, np.random.default_rng(0))
    history = []
    for step, rows in enumerate(np.split(np.arange(ROWS), 3), 1):
        plain.weights[0][...], plain.biases[0][...] = network.first_layer(), network.biases[0]
        plain.layers[1][...] = network.layers[1]
        slopes = plain.with_parameters(np.empty_like(plain.parameters))
        Backprop(plain, loss, slopes.parameters, 50).run(x[rows], y[:, rows], np.empty((3, 50)))
        gradient = slopes.weights[0]
        squares += np.square(gradient).mean(axis=0)
        means = np.repeat([squares[:30].mean(), squares[30:].mean()], WIDTHS)
        learner.learn(np.ones((50, 0)), y[:, rows], sparse_of(x[rows]))
        expected = plain.weights[0] - 0.01 * RATE_FACTOR * FIRST_RATE_SCALE * gradient / np.sqrt(
            (squares + means) / step
        )
        np.testing.assert_allclose(network.first_layer(), expected, atol=1e-8)
        history.append(network.parameters.copy())
    np.testing.assert_allclose(learner.averaged_network.parameters, np.average(history, axis=0, weights=[1, 3, 5]))


def test_the_classic_rule_moves_sparse_weights_as_it_does_dense_ones():
    network, plain, x, y = twins(4, (6,), bias=False, activation="sigmoid")
    config = TrainConfig(optimizer="classic", schedule="constant", learning_rate=0.1, batch_size=1)
    for each, inputs, sparse in ((network, x[:, :4], sparse_of(x[:, 4:])), (plain, x, None)):
        LEARNERS["classic"](each, SigmoidSquaredError(), config, ROWS, np.random.default_rng(0)).learn(
            inputs, y, sparse
        )
    np.testing.assert_allclose(network.first_layer(), plain.weights[0], atol=1e-9)


def test_a_columns_slope_is_that_of_the_validation_loss():
    rng = np.random.default_rng(0)
    shops, others = rng.integers(100, size=(2, 1000))
    data = read_dataset({"shop_id": shops, "other_id": others}, shops % 7 + rng.normal(size=1000))
    run = Trainer(data, plan(data, {"epochs": 4, "hidden": [8], "activation": "tanh"}).config)
    list(run)
    networks = [learner.network for learner in run.learners]

    def loss(column, factor):
        copies = [network.with_parameters(network.parameters.copy()) for network in networks]
        for copy in copies:
            copy.table[copy.sparse_columns() == column] *= factor
        return run.scorer.score(copies).metrics["validation_loss"] * run.scorer.rows

    expected = [(loss(column, 1.02) - loss(column, 0.98)) / 0.04 for column in (0, 1)]
    np.testing.assert_allclose(run.scorer.column_derivatives(networks), expected, rtol=0.02, atol=0.01)


@pytest.mark.full
def test_memory_follows_the_values_that_are_not_zero():
    rng = np.random.default_rng(0)
    users, items = rng.integers(20_000, size=(2, 100_000))
    x, y, settings = {"user_id": users, "item_id": items}, users % 2, {"epochs": 1, "members": 1, "hidden": [16]}
    tracemalloc.start()
    model = dnn.fit(x, y, **settings)
    model.predict(x)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert model.encoder.width > 35_000  # as a matrix, the rows would take 14 GB
    assert peak < 60e6
    assert plan(read_dataset(x, y), settings).memory - PROCESS_BYTES < 120e6


def test_a_row_costs_an_ensemble_no_copy_of_its_weights():
    sizes, sparse = (100_000, 32, 1), sparse_of(np.eye(1, 100_000, 7))
    stack = Network(sizes, "relu", True, np.zeros((3, parameter_count(sizes, True)), np.float32), [100_000])
    tracemalloc.start()
    stack.logits(np.zeros((1, 0), np.float32), sparse)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < stack.parameters.nbytes / 100

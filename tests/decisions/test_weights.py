"""A weight of 2 means what a repeated row does."""

import numpy as np
import pandas as pd
import pytest
from google.protobuf.json_format import ParseDict
from sklearn.metrics import average_precision_score

import dnn
from dnn.config import TrainConfig
from dnn.errors import InvalidInput, InvalidSetting
from dnn.nn.losses import SoftmaxCrossEntropy
from dnn.nn.network import Network
from dnn.training.learners import LEARNERS
from dnn_api.v1 import dnn_pb2 as pb
from tests.decisions.data import classifier, regressor, rows
from tests.dnn.support import problem
from tests.support import QUICK, blobs, same_weights

TABLE, OUTCOME, AMOUNT = rows(300, seed=2)
COUNTS = np.random.default_rng(0).integers(4, size=300)
UNRESTRAINED = {"weight_decay": 0, "sparsity": 0, "dropout": 0, "keep_best": False}
REPEATED = {name: cells.repeat(COUNTS) for name, cells in TABLE.items()}


@pytest.mark.parametrize("optimizer", ["sgd", "classic", "pso"])
def test_a_step_on_weighted_rows_is_that_on_repeated_ones(optimizer):
    network, x, y = problem("sigmoid", bias=optimizer != "classic")
    counts = np.array([2, 0, 1, 3, 0, 1, 0, 1])
    config, results = TrainConfig(optimizer=optimizer, batch_size=8, schedule="constant", learning_rate=0.1), []
    for own in ((x, y.T, None, counts * 1.0), (x.repeat(counts, 0), y.repeat(counts, 0).T)):
        copy = Network(network.sizes, "sigmoid", network.bias, network.parameters.copy())
        loss = LEARNERS[optimizer](copy, SoftmaxCrossEntropy(), config, 8, np.random.default_rng(0)).learn(*own)
        results.append([loss, *copy.parameters])
    np.testing.assert_allclose(*results)


@pytest.mark.parametrize("fast", [False, True])
def test_weights_set_the_probabilities(fast):
    x, y = {"group": ["p", "q"] * 200}, np.arange(400) // 2 % 2
    weights = np.where(y == 1, np.tile([3, 1 / 3], 200), 1)
    model = dnn.fit(x, y, sample_weight=weights, fast=fast, hidden=[8], epochs=60, learning_rate=0.02, **UNRESTRAINED)
    np.testing.assert_allclose(model.predict({"group": ["p", "q"]}).probabilities[:, 1], [0.75, 0.25], atol=0.04)


@pytest.mark.parametrize(("model", "y"), [(classifier, OUTCOME), (regressor, AMOUNT)])
def test_every_figure_is_that_of_repeated_rows(model, y):
    weighted, repeated = model().evaluate(TABLE, y, sample_weight=COUNTS), model().evaluate(REPEATED, y.repeat(COUNTS))
    if weighted.positive:  # rounding can part a repeated row from its twin, which moves this figure alone
        chances = weighted.prediction.probabilities[:, 0]
        theirs = average_precision_score(y[COUNTS > 0] == "bad", chances, sample_weight=COUNTS[COUNTS > 0])
        repeated.metrics["average_precision"] = theirs
    assert weighted.metrics == pytest.approx(repeated.metrics)
    assert weighted.baseline == pytest.approx(repeated.baseline)
    same = {"sample_weight": np.ones(300), "keep_best": False, **QUICK}
    weighted, repeated = (
        dnn.fit(TABLE, y, validation_data=held, **same).metrics
        for held in ((TABLE, y, COUNTS), (REPEATED, y.repeat(COUNTS)))
    )
    names = [name for name in repeated if "standard_error" not in name]
    assert [weighted[name] for name in names] == pytest.approx([repeated[name] for name in names], rel=1e-4)


def test_a_column_and_an_array_of_weights_agree_through_every_interface(client, stub, cli, name):
    frame = pd.DataFrame(TABLE | {"w": COUNTS, "outcome": OUTCOME})
    frame.to_csv(cli.folder / "d.csv", index=False)
    cli("train", "d.csv", "--name", name, "--target", "outcome", "--weight", "w", "--epochs", 2, "--hidden", 8)
    info, here = client.get_model(name), dnn.fit(TABLE, OUTCOME, sample_weight=COUNTS, **QUICK)
    assert (list(info.columns), info.origin["rows"]) == (list(TABLE), np.count_nonzero(COUNTS))
    found = cli.json("evaluate", name, "d.csv", "--weight", "w")["log_loss"]
    assert found == pytest.approx(here.evaluate(REPEATED, OUTCOME.repeat(COUNTS)).metrics["log_loss"], rel=1e-4)
    assert here.schema.layout == [*TABLE, "target"]

    (x, y), weights = blobs(), COUNTS[:120]
    wanted = dnn.fit(x.astype(float), y, sample_weight=weights, **QUICK)
    client.train(f"{name}2", x.astype(float), y, sample_weight=weights, **QUICK).wait()
    request = {"name": f"{name}3", "inputs": {"rows": x.tolist()}, "targets": {"values": y.tolist()}, "settings": QUICK}
    list(stub.Train(ParseDict(request | {"sample_weight": {"values": weights.tolist()}}, pb.TrainRequest())))
    assert all(same_weights(client.get_weights(f"{name}{number}"), wanted.weights) for number in (2, 3))
    assert dnn.fit(x, y, sample_weight=weights, from_model=wanted, epochs=1).origin.rows == np.count_nonzero(weights)


@pytest.mark.parametrize(
    ("weights", "message"),
    [
        (np.r_[1, -1, np.ones(298)], "row 2.* is -1: a weight is a number from 0 up"),
        (np.r_[np.ones(299), np.nan], "row 300.* is empty"),
        (np.r_[np.inf, np.ones(299)], "infinity"),
        (np.zeros(300), "every row has the weight zero"),
        (np.ones(299), "300 rows of inputs and 299 weights"),
        (np.ones((300, 2)), "one number for each row"),
        (["heavy"] * 300, "'heavy' is not"),
    ],
)
def test_bad_weights_are_named(weights, message):
    for call in (dnn.fit, classifier().evaluate):
        with pytest.raises(InvalidInput, match=message):
            call(TABLE, OUTCOME, sample_weight=weights)


def test_a_weight_column_must_exist_and_be_no_target():
    with pytest.raises(InvalidInput, match="has no column 'w'"):
        dnn.fit(TABLE, OUTCOME, weight="w")
    with pytest.raises(InvalidSetting, match="is the target"):
        dnn.fit(TABLE, target="a", weight="a")


def test_continuing_a_weighted_model_asks_about_the_weights(client, name):
    table = TABLE | {"count": COUNTS}
    client.import_model(name, dnn.fit(table, OUTCOME, weight="count", **QUICK))
    with pytest.raises(InvalidSetting, match="was trained with weights: give weight='count', or weight=''"):
        client.train(name, table, OUTCOME, from_model=name)
    client.train(name, table, OUTCOME, from_model=name, weight="", epochs=1).wait()
    assert client.get_model(name).settings.get("weight", "") == ""

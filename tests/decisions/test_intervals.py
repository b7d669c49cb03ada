import asyncio

import numpy as np
import pandas as pd
import pytest
from google.protobuf.json_format import MessageToDict, ParseDict

import dnn
from benchmarks.intervals import measure
from dnn.evaluation.conformal import ConformalScale
from dnn_api.v1 import dnn_pb2 as pb
from dnn_client import AsyncClient, InvalidInput, InvalidSetting
from tests.decisions.data import SMALL, classifier, first, regressor, rows
from tests.support import Recorder, public

TABLE, _, AMOUNT = rows(6000, seed=1)


def covered(answer, truth):
    return (answer.lower <= truth) & (truth <= answer.upper)


@pytest.mark.parametrize("level", [0.5, 0.9])
def test_they_cover_their_share_and_are_wider_where_the_noise_is(level):
    answer, is_wild = regressor().predict(TABLE, interval=level), TABLE["wild"] > 0
    assert covered(answer, AMOUNT).mean() == pytest.approx(level, abs=0.025)
    widths = answer.upper - answer.lower
    assert widths[is_wild].mean() > 2 * widths[~is_wild].mean()
    np.testing.assert_array_equal(answer.values, regressor().predict(TABLE).values)


def test_one_row_on_which_the_networks_differ_wildly_narrows_nothing():
    rng = np.random.default_rng(0)
    answers, errors, noise = rng.normal(size=1000), np.abs(rng.normal(size=1000)), np.zeros(1000)
    noise[0], units = 1e6, np.empty((1000, 0))
    halves = ConformalScale.fit(answers, errors, noise, units, np.ones(1000)).half_widths(answers, units, 0.9)
    assert (errors <= halves).mean() == pytest.approx(0.9, abs=0.015)


def test_several_targets_with_a_floor_and_a_constant():
    def targets(table, amount):
        return {"amount": amount, "size": np.maximum(0, amount), "one": np.ones_like(table["a"])}

    table, _, amount = rows(1500)
    model = dnn.fit(table, targets(table, amount), task="regression", **SMALL)
    answer = model.predict(TABLE, interval=0.8)
    shares = covered(answer, pd.DataFrame(targets(TABLE, AMOUNT)).to_numpy()).mean(axis=0)
    assert shares.tolist() == [pytest.approx(0.8, abs=0.04), pytest.approx(0.82, abs=0.06), 1]
    assert answer.lower[:, 1].min() == 0


def test_every_interface_gives_the_same_bounds(server, client, stub, cli, name):
    client.import_model(name, regressor())
    frame = pd.DataFrame(first(TABLE, 5))
    frame.to_csv(cli.folder / "d.csv", index=False)
    here = regressor().predict(frame, interval=0.9)

    async def call():
        async with AsyncClient(server.address) as aio:
            return await aio.predict(name, frame, interval=0.9)

    request = {"model": name, "inputs": {"records": frame.to_dict("records")}, "interval": 0.9}
    streamed = next(stub.PredictStream(iter([ParseDict(request, pb.PredictStreamRequest())]))).prediction
    cli("predict", name, "d.csv", "--interval", 0.9, "-o", "out.csv")
    tables = [
        client.predict(name, frame, interval=0.9).to_frame(),
        asyncio.run(call()).to_frame(),
        pd.DataFrame(cli.lines("predict", name, "d.csv", "--interval", 0.9)),
        pd.read_csv(cli.folder / "out.csv"),
    ]
    for table in tables:
        pd.testing.assert_frame_equal(table, here.to_frame(), atol=1e-5)
    for response in (stub.Predict(ParseDict(request, pb.PredictRequest())), streamed):
        np.testing.assert_allclose(np.ravel(MessageToDict(response)["upper"]["rows"]), here.upper, atol=1e-5)
    assert client.predict(name, first(TABLE, 0), interval=0.9).lower.shape == (0,)


def test_a_version_without_validation_rows_takes_a_file(client, cli, name):
    table, _, amount = rows(1000)
    client.import_model(name, dnn.fit(table, amount, validation=0, **SMALL))
    with pytest.raises(InvalidSetting, match=r"lacks validation errors.*dnn models validate"):
        client.predict(name, TABLE, interval=0.9)
    table, _, amount = rows(1500, seed=2)
    pd.DataFrame(table | {"target": amount}).to_csv(cli.folder / "d.csv", index=False)
    assert cli("models", "validate", name, "d.csv") == f"{name}:2\n"
    assert covered(client.predict(name, TABLE, interval=0.9), AMOUNT).mean() == pytest.approx(0.9, abs=0.03)


def test_a_continued_model_promises_nothing_from_rows_that_its_parent_may_know():
    table, _, amount = rows(400)
    parent = dnn.fit(table, amount, from_model=regressor(), epochs=1)
    assert (parent.predict(TABLE, interval=0.9).lower < parent.predict(TABLE).values).all()
    with pytest.raises(InvalidSetting, match="few validation rows that were new to it"):
        dnn.fit(table, amount, from_model=parent, epochs=1, reporter=Recorder()).predict(TABLE, interval=0.9)
    held = (first(TABLE, 100), AMOUNT[:100])
    answer = dnn.fit(table, amount, from_model=regressor(), validation_data=held, epochs=1).predict(table, interval=0.9)
    assert "rest on 100 validation rows, so the share that they hold may be off by 0.06" in answer.notices[0]


def test_what_cannot_be_given_is_explained():
    for level in (0, 90, float("nan")):
        with pytest.raises(InvalidSetting, match="a share such as"):
            regressor().predict(TABLE, interval=level)
    with pytest.raises(InvalidSetting, match=r"too few validation rows for that interval: the most is 0\.99"):
        regressor().predict(TABLE, interval=0.99999)
    with pytest.raises(InvalidInput, match="at least 10 labelled rows"):
        regressor().validated(first(TABLE, 5), AMOUNT[:5])
    with pytest.raises(InvalidSetting, match="is for regression"):
        classifier().predict(TABLE, interval=0.9)


@pytest.mark.full
@pytest.mark.parametrize("table", ["concrete", "deliveries", "checks"])
def test_public_tables_are_covered(table):
    public("tables")
    found = measure(table)
    assert found["covered"] == pytest.approx(0.9, abs=3 * found["sampling error"])
    error_of_a_fifth = 5**0.5 * found["sampling error"]
    assert found["worst fifth"] > 0.9 - max(0.05, 2 * error_of_a_fifth)


def test_a_few_heavy_rows_do_not_narrow_the_intervals():
    covered = []
    for rng in map(np.random.default_rng, range(12)):
        x = rng.normal(size=(3400, 2))
        y, weights = 2 * x[:, 0] + rng.normal(size=3400), np.where(rng.random(400) < 0.03, 100, 1)
        model = dnn.fit(x[:400], y[:400], sample_weight=weights, hidden=[16], epochs=8)
        answer = model.predict(x[400:], interval=0.8)
        covered.append(np.mean((answer.lower <= y[400:]) & (y[400:] <= answer.upper)))
        assert f"rest on {weights.sum() ** 2 / (weights @ weights):.0f} validation rows" in answer.notices[0]
    assert np.mean(covered) >= 0.79

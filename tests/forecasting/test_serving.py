"""A forecaster on a server."""

import asyncio
import io

import numpy as np
import pandas as pd
import pytest

import dnn
from dnn_api.v1 import dnn_pb2 as pb
from dnn_client import AsyncClient, Client, InvalidInput, InvalidSetting, SchemaConflict
from dnn_server import Server
from tests.forecasting.data import FAST, shops, split
from tests.interfaces import Interfaces
from tests.support import QUICK, Recorder

PAST, FUTURE = split(shops())


@pytest.fixture(scope="module")
def trained():
    return dnn.fit(PAST, target="sales", reporter=Recorder(), **FAST)


@pytest.fixture
def forecaster(client, name, trained):
    client.import_model(name, trained)
    return name


@pytest.mark.parametrize("has_history", [False, True])
def test_every_interface_gives_the_same_forecast(server, client, stub, web, cli, forecaster, trained, has_history):
    async def with_asyncio():
        async with AsyncClient(server.address) as aio:
            return await aio.forecast(forecaster, history, interval=0.8)

    history, files = (FUTURE, ["new.csv"]) if has_history else (None, [])
    FUTURE.to_csv(cli.folder / "new.csv", index=False)
    request, path = pb.ForecastRequest(model=forecaster, interval=0.8), f"/v1/models/{forecaster}/forecast?interval=0.8"
    for record in FUTURE.to_dict("records") if has_history else ():
        request.history.records.add().update(record)
    expected = trained.forecast(history, interval=0.8)
    http = web.post(path, content=FUTURE.to_csv(index=False)) if has_history else web.get(path)
    assert http.raise_for_status().json()["series"] == [vars(own) for own in expected.series]
    assert (
        client.forecast(forecaster, history, interval=0.8).series
        == asyncio.run(with_asyncio()).series
        == expected.series
    )
    assert stub.Forecast(request).series[2].upper == expected.series[2].upper
    printed = pd.read_csv(io.StringIO(cli("forecast", forecaster, *files, "--interval", 0.8)))
    pd.testing.assert_frame_equal(printed, expected.to_frame())


@pytest.mark.full
def test_every_interface_predicts_later_rows(server, client, stub, cli, forecaster, trained):
    records = FUTURE.drop(columns="sales")[::5].to_dict("records")
    for interface, found in Interfaces(server, client, stub, cli, forecaster).for_records(records).items():
        np.testing.assert_allclose(np.ravel(found[1]), trained.predict(records).values, rtol=1e-5, err_msg=interface)


def test_a_single_record_gets_its_own_error_or_notice(client, web, forecaster):
    with pytest.raises(InvalidInput, match="no history"):
        client.predict(forecaster, {"month": "2020-01", "shop": "east"})
    answer = web.post(f"/v1/models/{forecaster}/predict", json=[{"month": "2021-02", "shop": "west"}]).json()
    assert ["beyond the horizon" in notice for notice in answer["notices"]] == [True]


def test_the_predict_role_gets_no_history(trained):
    server = Server(admin_token="a" * 32, predict_token="p" * 32)
    with server, Client(server.address, "a" * 32) as admin, Client(server.address, "p" * 32) as caller:
        admin.import_model("m", trained)
        full, hidden = (each.forecast("m").series[0] for each in (admin, caller))
        rows = FUTURE.query("shop == 'north'")
        own, renamed = (caller.forecast("m", each) for each in (rows, rows.assign(shop="unknown")))
    assert own.series[0].values == renamed.series[0].values and "not joined" in own.notices[0]
    assert full.past_values == PAST.sales[24:60].tolist()
    assert (hidden.values, hidden.past_values, hidden.past_times) == (full.values, [], [])


@pytest.mark.full
def test_a_name_keeps_its_kind_of_model(client, name):
    client.train(name, PAST, target="sales", horizon=0, **QUICK).wait()
    client.train(name, PAST, target="sales", **QUICK).wait()
    assert "is no forecaster" in client.reporter.understood.validation
    with pytest.raises(InvalidSetting, match="is no forecaster"):
        client.forecast(name)
    with pytest.raises(SchemaConflict):
        client.train(name, PAST, target="sales", horizon=5, **QUICK)
    client.train(name, PAST, target="sales", horizon=5, new_schema=True, **QUICK).wait()
    client.train(name, PAST.sample(frac=0.7, random_state=0), target="sales", **QUICK).wait()
    assert client.get_model(name).forecast.horizon == 5


@pytest.mark.full
def test_the_commands(cli, client, name):
    PAST.to_csv(cli.folder / "past.csv", index=False)
    FUTURE.to_csv(cli.folder / "future.csv", index=False)
    said = cli.run("train", "past.csv", "--name", name, "--target", "sales").stderr
    assert all(words in said for words in ("3 time series", "MASE", "seasonal naive"))
    assert "seasonal naive" in cli("evaluate", name, "future.csv")
    cli("forecast", name, "--interval", 0.9, "--plot", "f.png")
    assert (cli.folder / "f.png").stat().st_size > 10_000
    assert "forecaster" in cli.error("export", name, "-o", "m.onnx")
    assert "not continued" in cli.error("train", "past.csv", "--name", name, "--from", name)
    cli("sweep", "past.csv", "--name", name, "--target", "sales", "--series", "shop", "--trials", 2, "--epochs", 2)
    assert client.compare([f"{name}:1", f"{name}:2"], FUTURE).metric == "mae"

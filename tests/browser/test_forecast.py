import pytest
from playwright.sync_api import expect

import dnn
from tests.forecasting.data import FAST, shops, split
from tests.support import Recorder

pytestmark = pytest.mark.full


def test_a_forecast_with_its_interval_and_from_newer_rows(visit, server, client, name, tmp_path):
    page, (past, future) = visit.page, split(shops())
    client.import_model(name, dnn.fit(past, target="sales", reporter=Recorder(), **FAST))
    page.goto(f"{server.url}/#/models/{name}")
    visit.sees("sales, 12 periods ahead")
    page.get_by_label("shop").select_option(label="south")
    expect(page.locator(".chart path.band")).to_be_visible()
    expect(page.get_by_role("row", name="2020-01-01")).to_contain_text("1,")
    visit.check("forecast")
    future.to_csv(file := tmp_path / "newer.csv", index=False)
    visit.choose(file)
    expect(page.get_by_role("row", name="2021-12-01")).to_be_visible()
    visit.link("Evaluate").click()
    visit.sees("seasonal naive")

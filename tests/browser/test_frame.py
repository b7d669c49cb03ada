import json
import signal
import subprocess

import pytest
from playwright.sync_api import expect

from dnn_client import Client
from dnn_server import Server
from tests.catalogue import stock
from tests.support import INTERRUPTIBLE, environment, web_of

pytestmark = pytest.mark.full
ADMIN, PREDICT = "admin-secret", "predict-secret"


def offered(visit):
    return visit.page.locator("nav a").all_inner_texts()


def test_tokens_and_what_each_may_do_by_keyboard_alone(visit, models):
    page, visit.may_be_refused = visit.page, True

    def enter(text):
        expect(page.locator("input:focus")).to_be_empty()
        page.keyboard.type(f"{text}\n")

    with Server(admin_token=ADMIN, predict_token=PREDICT) as server, Client(server.address, ADMIN) as client:
        client.import_model("penguins", models["penguins"])
        page.goto(server.url)
        enter("wrong")
        visit.sees("does not know that token")
        visit.check("token")
        enter(PREDICT)
        visit.sees("may call a model, but not list them")
        enter("penguins")
        visit.sees("An average row")
        assert offered(visit) == ["Models"]
        visit.sees("$DNN_TOKEN")
        assert not any(secret in page.content() for secret in (PREDICT, "Biscoe"))
        page.keyboard.press("Tab")
        page.keyboard.type("Atlantis")
        visit.sees("had an unseen category")
        visit.check("try-predict-role")
        page.goto(f"{server.url}/#/train")
        visit.sees("It needs the admin token")
        visit.button("Forget token").press("Enter")
        enter(ADMIN)
        visit.sees("Drop a table")
        page.reload()
        visit.sees("Drop a table")
        assert not any("secret" in url for url in [*visit.urls, page.url])


def test_a_replica_offers_nothing_that_writes(visit, stocked):
    with Server(stocked.data_dir, read_only=True) as replica:
        visit.page.goto(f"{replica.url}/#/models/risk@prod/versions")
        visit.sees("prod moved to 1")
        assert offered(visit) == ["Models", "Try it", "Versions", "What matters", "Evaluate", "Drift"]
        assert visit.page.get_by_role("button").all_inner_texts() == ["Download", "Download ONNX"]
        visit.page.goto(f"{replica.url}/#/jobs")
        visit.sees("This server is a replica")
        visit.page.goto(f"{replica.url}/#/nowhere")
        visit.sees("There is no such page")


def test_long_lists_are_shown_a_part_at_a_time(visit, tmp_path):
    page = visit.page
    stock(tmp_path, models=1000, jobs=10_000)
    with Server(tmp_path) as server:
        page.goto(server.url)
        expect(page.get_by_role("article")).to_have_count(60)
        visit.button("Show more of the 1,000 models").click()
        expect(page.get_by_role("article")).to_have_count(120)
        page.get_by_role("searchbox").fill("999")
        page.reload()
        expect(page.get_by_role("article")).to_have_count(1)
        visit.link("Jobs").click()
        expect(page.get_by_role("row")).to_have_count(51)
        first = page.locator("tbody a").first.get_attribute("href")
        visit.link("Older").click()
        expect(page.locator("tbody a").first).not_to_have_attribute("href", first)


def test_the_demo_serves_two_models_until_it_is_interrupted(visit):
    with subprocess.Popen(
        [*INTERRUPTIBLE, "demo", "--serve", "--json"], env=environment(), stdout=subprocess.PIPE
    ) as demo:
        try:
            url = json.loads(demo.stdout.readline())["url"]
            visit.page.goto(url)
            expect(visit.page.get_by_role("article").get_by_role("link")).to_have_text(["penguins", "digits"])
            assert web_of(url).get("/page/..%2F..%2Fdoor.py").status_code == 404
        finally:
            demo.send_signal(signal.SIGINT)
        assert demo.wait(20) == 0

import re

import pandas as pd
import pytest
from playwright.sync_api import expect

from dnn_client import Client
from dnn_server import Server
from tests.drawing import redraw
from tests.support import ENDLESS, PENGUINS, QUICK, SAMPLES, XOR, ServerProcess, free_port, mnist, until

pytestmark = pytest.mark.full
DROP = """([text, name]) => {
    const dataTransfer = new DataTransfer();
    dataTransfer.items.add(new File([text], name));
    document.querySelector(".drop").dispatchEvent(new DragEvent("drop", {dataTransfer, bubbles: true}));
}"""


def test_from_a_dropped_table_to_an_answer(visit):
    page, table = visit.page, pd.read_csv(PENGUINS).rename_axis("id").to_csv()
    with Server() as server:
        page.goto(f"{server.url}/#/jobs")
        visit.sees("No jobs yet")
        visit.link("Models").click()
        visit.sees("No models yet")
        visit.check("models-empty")
        visit.link("Train a model").click()
        visit.sees("Drop a table")
        visit.check("train-empty")
        page.evaluate(DROP, [table, "Palmer penguins.csv"])
        page.get_by_label("What should it predict?").select_option("species")
        visit.sees("Classification of species, from 7 columns in 344 rows")
        expect(page.get_by_role("row", name=re.compile("^id "))).to_contain_text("left out")
        page.get_by_label("Type of year").select_option("category")
        expect(page.get_by_role("row", name=re.compile("^year "))).to_contain_text("category, 3 values")
        visit.check("train-table")

        visit.may_be_refused = True
        page.get_by_text("Settings", exact=True).click()
        page.get_by_label("Epochs").fill("40")
        page.evaluate(DROP, [table + "1,2\n", "broken.csv"])
        expect(page.get_by_role("alert")).to_contain_text("broken.csv, line 346 has 2 cells")
        visit.check("train-refused")
        visit.link("Jobs").click()
        page.go_back()
        visit.sees("broken.csv, line 346")
        page.evaluate(DROP, [table, "Palmer penguins.csv"])
        visit.sees("Classification of species")
        visit.button("Train").click()

        visit.sees("Palmer-penguins:1 is ready")
        for text in ("kept epoch", "constant guess"):
            expect(page.get_by_role("img", name="The loss in each epoch")).to_contain_text(text)
        visit.check("job-done")
        with Client(server.address) as client:
            info = client.get_model("Palmer-penguins")
        assert (info.columns["year"], info.settings["epochs"]) == ("category", 40)
        visit.link("Try it").click()
        expect(page.locator(".answer")).to_have_text(re.compile("Adelie|Gentoo|Chinstrap"))
        page.go_back()
        visit.sees("is ready")


def test_a_folder_of_pictures_and_a_table_of_pixels(visit, server, client, name, tmp_path):
    page, (x, y) = visit.page, mnist(SAMPLES / "mnist_train_1000.csv.gz")
    for digit, label in ((0, "null"), (1, "één")):
        (tmp_path / name / label).mkdir(parents=True)
        redraw(x[y == digit][:12], "dark.png", tmp_path / name / label)
    page.goto(f"{server.url}/#/train")
    visit.choose(SAMPLES / "mnist_train_1000.csv.gz")
    visit.sees("from 28x28 images in 1,000 rows")
    visit.choose(tmp_path / name, nth=1)
    visit.sees("from 28x28 images in 24 rows")
    page.reload()
    box, session = page.locator(".drop").bounding_box(), page.context.new_cdp_session(page)
    dragged = {
        "x": box["x"] + 9,
        "y": box["y"] + 9,
        "data": {"items": [], "files": [str(tmp_path / name)], "dragOperationsMask": 1},
    }
    for step in ("dragEnter", "dragOver", "drop"):
        session.send("Input.dispatchDragEvent", {"type": step, **dragged})
    visit.sees("from 28x28 images in 24 rows")
    visit.check("train-pictures")
    visit.button("Train").click()
    visit.sees("is ready")
    assert client.get_model(name).classes == ["null", "één"]


def test_leave_to_replace_a_model_is_for_one_job(visit, server, client, name):
    page, visit.may_be_refused = visit.page, True
    client.train(name, PENGUINS, target="species", **QUICK).wait()
    page.goto(f"{server.url}/#/train")
    visit.choose(PENGUINS)
    page.get_by_label("Name of the model").fill(name)
    page.get_by_label("What should it predict?").select_option("sex")
    page.get_by_text("Settings", exact=True).click()
    page.get_by_label("Missing").fill("NA\n?")  # which has the file read again, while more is changed
    page.get_by_label("Epochs").fill("2")
    page.get_by_label("Bias").select_option("false")
    visit.sees("Settings epochs=2 bias=false")
    visit.button("Replace it all the same").click()
    visit.sees("in 333 rows")
    visit.button("Train").click()
    visit.sees(f"{name}:2 is ready")
    visit.link("Train").click()
    page.get_by_label("What should it predict?").select_option("island")
    visit.sees("would break the callers")
    expect(page.locator("summary", has_text="Settings")).to_have_text("Settings epochs=2 bias=false missing=NA,?")
    visit.choose(PENGUINS)
    expect(page.get_by_label("Name of the model")).to_have_value("penguins")
    expect(page.locator("summary", has_text="Settings")).to_have_text("Settings")


def test_a_sweep_has_a_leaderboard(visit, server, name):
    page = visit.page
    page.goto(f"{server.url}/#/train")
    visit.choose(PENGUINS)
    page.get_by_label("What should it predict?").select_option("body_mass_g")
    page.get_by_label("Name of the model").fill(name)
    page.get_by_text("Settings", exact=True).click()
    for setting, value in {"Trials": "4", "Epochs": "10"}.items():
        page.get_by_label(setting, exact=True).fill(value)
    visit.button("Try many settings").click()
    visit.sees("is ready")
    expect(page.get_by_role("group", name="Trials").get_by_role("row")).to_have_count(5)
    visit.sees("published")
    visit.check("job-sweep")


def test_a_job_is_followed_across_a_reload_and_a_restart_until_it_is_cancelled(visit, tmp_path):
    page, visit.may_be_refused = visit.page, True

    def epoch():
        return int(page.get_by_role("progressbar").get_attribute("value"))

    with ServerProcess(tmp_path, "--http", f"127.0.0.1:{free_port()}") as server, server.client() as client:
        job = client.train("slow", PENGUINS, target="species", schedule="cosine", **ENDLESS | {"epochs": 50_000})
        page.goto(f"{server.url}/#/jobs/{job.id}")
        visit.sees(re.compile(r"Time left\d"))
        expect(page.get_by_role("img", name="The loss in each epoch")).to_contain_text(
            re.compile("constant guess.*kept epoch")
        )
        page.reload()
        visit.sees("Time left")
        visit.check("job-running")
        server.kill()
        visit.sees("The server does not answer")
        visit.check("offline")
        before = epoch()
        server.start()
        expect(page.get_by_role("progressbar")).not_to_have_attribute("value", str(before))
        expect(page.locator("#offline")).to_be_empty()
        visit.button("Cancel").click()
        visit.check("confirm")
        page.keyboard.press("Escape")
        until(lambda: job.info().state == "running")  # after the restart it is first queued
        visit.button("Cancel").click()
        visit.button("Cancel the job").click()
        visit.sees("It was cancelled")

        failed = client.train("wild", PENGUINS, target="body_mass_g", learning_rate=1e6, optimizer="sgd", **QUICK)
        page.goto(f"{server.url}/#/jobs/{failed.id}")
        expect(page.get_by_role("alert")).to_contain_text("Lower the learning rate")
        visit.check("job-failed")
        client.train("fine", PENGUINS, target="species", **QUICK)
        visit.link("Jobs").click()
        visit.sees("fine:1")
        visit.check("jobs")
        server.kill()
        visit.link("Models").click()
        visit.sees("That did not load")
        server.start()
        visit.sees("1 version")


def test_ten_thousand_epochs_are_drawn_with_few_points(visit, server, client, name):
    job = client.train(name, *XOR, hidden=[4], epochs=10_000, schedule="cosine")
    visit.page.goto(f"{server.url}/#/jobs/{job.id}")
    visit.sees("Loss over 10,000 epochs")
    picture = visit.page.get_by_role("img", name="The loss in each epoch")
    visit.sees("is ready")
    assert 100 < picture.locator("path").first.get_attribute("d").count("L") <= 2 * picture.bounding_box()["width"]

import json
import os
import re
import shutil
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import expect

import dnn
from tests.drawing import redraw
from tests.support import PENGUINS, QUICK, SAMPLES, Recorder, mnist, require, same_weights

pytestmark = pytest.mark.full
MARKUP = "<img src=x onerror=alert(1)>'\"`$(id)"


def copied(visit, tool):
    visit.button(tool).click()
    visit.button("Copy").click()
    visit.sees("Copied")
    return visit.page.evaluate("navigator.clipboard.readText()")


def run_snippets(visit, folder):
    require(shutil.which("grpcurl"), "grpcurl")
    commands = {"curl": ["bash", "-c"], "Python": [sys.executable, "-c"], "grpcurl": ["bash", "-c"]}
    options = {"cwd": folder, "text": True, "env": os.environ | {"no_proxy": "*"}}
    return [subprocess.check_output([*command, copied(visit, tool)], **options) for tool, command in commands.items()]


def test_a_form_answers_as_one_types_and_a_file_comes_back(visit, stocked, models, tmp_path):
    page = visit.page
    page.goto(stocked.url)
    visit.sees("2 versions")
    visit.check("models")
    visit.link("penguins").click()
    typed = {"bill_length_mm": 49.0, "bill_depth_mm": 18.5, "flipper_length_mm": 195, "body_mass_g": 3700, "year": None}
    for column, value in typed.items():
        page.get_by_label(column).fill(str(value or ""))
    page.get_by_label("island").select_option("Dream")
    expected = models["penguins"].predict(typed | {"island": "Dream", "sex": "male"})
    expect(page.locator(".answer")).to_have_text("Chinstrap")
    visit.sees(f"Chinstrap{expected.outputs[0, 1]:.1%}")
    visit.check("try-table")
    assert all("Chinstrap" in printed for printed in run_snippets(visit, tmp_path))
    assert stocked.client.drift("penguins").rows == 3  # the page's own are only tries
    with page.expect_download() as download:
        visit.choose(PENGUINS)
    answers = pd.read_csv(download.value.path())
    assert download.value.suggested_filename == "penguins-answers.csv"
    assert answers["prediction"].tolist() == models["penguins"].predict(PENGUINS).labels.tolist()
    pd.testing.assert_frame_equal(answers.iloc[:, :8], pd.read_csv(PENGUINS))

    page.goto(f"{stocked.url}/#/models/mass/try")
    visit.sees(re.compile(r"90% likely between \d,\d+ and \d,\d+"))
    visit.check("try-quantity")


def test_drawing_with_a_mouse_and_a_finger_and_a_photograph(visit, stocked, tmp_path):
    page = visit.page
    page.goto(f"{stocked.url}/#/models/digits/try")
    box = page.get_by_role("img", name="A pad to draw on").bounding_box()
    seven = [
        (box["x"] + box["width"] * x, box["y"] + box["height"] * y)
        for x, y in ((0.25, 0.25), (0.75, 0.22), (0.45, 0.82))
    ]
    page.mouse.move(*seven[0])
    page.mouse.down()
    for corner in seven[1:]:
        page.mouse.move(*corner, steps=8)
    page.mouse.up()
    expect(page.locator(".answer")).to_have_text("7")
    expect(page.get_by_role("img", name="as the network saw it")).to_be_visible()
    expect(page.locator(".units canvas")).to_have_count(48)
    visit.check("try-picture")
    visit.button("Clear").click()
    expect(page.locator(".answer")).to_have_count(0)

    box, touch = page.get_by_role("img", name="A pad to draw on").bounding_box(), page.context.new_cdp_session(page)
    for kind, y in [("touchStart", 0.2), *(("touchMove", y) for y in np.linspace(0.3, 0.8, 6)), ("touchEnd", None)]:
        points = [{"x": box["x"] + box["width"] / 2, "y": box["y"] + box["height"] * y}] if y else []
        touch.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": points})
    expect(page.locator(".answer")).to_have_text("1")

    (photograph,) = redraw(mnist(SAMPLES / "mnist_test_1000.csv.gz")[0][3:4], "dark.png", tmp_path)
    visit.choose(photograph := photograph.rename(tmp_path / "picture.png"))
    expect(page.locator(".answer")).to_have_text("0")
    assert all(
        re.search(r'"prediction":0|labels=array\(\[0\]|"labels": \[\s*"0"', out)
        for out in run_snippets(visit, tmp_path)
    )
    page.goto(f"{stocked.url}/#/models/digits/evaluate")
    visit.choose(SAMPLES / "mnist_test_1000.csv.gz")
    visit.sees("On 1,000 rows")
    visit.check("evaluate-digits")


def test_from_a_comparison_to_a_promotion_a_threshold_and_back(visit, stocked, models, loans):
    page, client = visit.page, stocked.client
    page.goto(f"{stocked.url}/#/models/risk/columns")
    expect(page.locator(".bars li").first).to_contain_text(next(iter(client.explain("risk").importance)))
    visit.check("columns")
    visit.link("Evaluate").click()
    visit.sees("Drop a file with the true answers")
    visit.choose(loans / "new_loans.csv")
    visit.sees("risk:2 is better than risk:1")
    visit.sees(f"Accuracy{client.evaluate('risk', loans / 'new_loans.csv').metrics['accuracy']:.1%}")
    visit.check("evaluate")
    visit.button("Promote to prod").click()
    visit.sees("prod moved from 1 to 2, with a loss of")

    visit.link("Threshold").click()
    page.get_by_role("slider").focus()
    for _ in range(35):
        page.keyboard.press("ArrowLeft")
    (expected,) = models["risk"].with_threshold(at=0.15).thresholds
    visit.sees(f"Precision{expected.precision:.1%}of these are rightRecall{expected.recall:.1%}")
    visit.check("threshold")
    visit.button("Publish as the next version").click()
    visit.button("Promote version 3").click()
    visit.sees("prod is version 3")
    assert client.get_model("risk@prod").thresholds == [0.15]
    visit.check("versions")
    visit.may_be_refused = True
    visit.button("Delete").click()
    page.get_by_role("dialog").get_by_role("button", name="Delete").click()
    expect(page.get_by_role("alert")).to_contain_text("prod")
    client.set_alias("risk:1", "prod")
    for told in ("Someone moved risk@prod meanwhile", "prod is version 2"):
        visit.button("Roll back").click()
        page.get_by_role("dialog").get_by_role("button", name="Roll back").click()
        visit.sees(told)
        if client.get_model("risk@prod").version == 1:
            client.rollback("risk@prod")
    with page.expect_download() as download:
        visit.button("Download").click()
    assert same_weights(dnn.load(download.value.path()).weights, models["risk"].weights)
    visit.button("Delete").click()
    visit.button("Keep it").click()
    assert len(client.list_versions("risk")) == 3
    visit.button("Delete").click()
    page.get_by_role("dialog").get_by_role("button", name="Delete").click()
    expect(page.get_by_role("heading", level=1)).to_have_text("risk:2")
    page.go_back()
    visit.sees("was deleted")


def test_drift_and_a_quantitys_evaluation(visit, stocked, loans):
    page, rows = visit.page, pd.read_csv(loans / "new_loans.csv")
    page.goto(f"{stocked.url}/#/models/risk/drift")
    visit.sees("Nobody has called this version lately")
    stocked.client.predict("risk", rows.assign(rate=rows["rate"] / 100))
    page.reload()
    visit.sees("1 column moved")
    visit.check("drift")
    visit.choose(loans / "new_loans.csv")
    visit.sees("No column has moved")
    page.goto(f"{stocked.url}/#/models/mass/evaluate")
    visit.sees("Drop a file with the true answers")
    visit.choose(PENGUINS)
    visit.sees("Predicted against true")
    visit.check("evaluate-quantity")


def test_markup_stays_text_in_every_view(visit, server, name, tmp_path):
    page, rng = visit.page, np.random.default_rng(0)
    signal = rng.normal(size=300)
    columns = {MARKUP: signal, "__proto__": rng.choice([MARKUP, "b"], 300), "<b>y": np.where(signal > 0, MARKUP, "<i>")}
    pd.DataFrame(columns).to_csv(file := tmp_path / "<svg onload=alert(1)>.csv", index=False)
    assert "script-src 'self'" in page.goto(f"{server.url}/#/train").headers["content-security-policy"]
    visit.choose(file)
    page.get_by_label("What should it predict?").select_option("<b>y")
    page.get_by_label("Name of the model").fill(name)
    visit.sees("Classification of <b>y")
    visit.button("Train").click()
    visit.link("Try it").click()
    visit.sees("An average row")
    assert all("probabilities" in printed for printed in run_snippets(visit, tmp_path))
    for tab in ("Try it", "What matters", "Evaluate", "Drift"):
        visit.link(tab).click()
        expect(visit.link(tab)).to_have_attribute("aria-current", "page")
        visit.choose(file)
        visit.sees(file.name.removesuffix(".csv"))
        visit.sees(MARKUP)
        expect(page.locator("main :is(img, b, i, [onerror], [onload])")).to_have_count(0)


def test_every_other_sort_of_model_has_every_tab(visit, server, client, name):
    page, rng, visit.may_be_refused = visit.page, np.random.default_rng(0), True
    x, options = rng.normal(size=(300, 3)), {"reporter": Recorder(), **QUICK}
    notes = [
        f"the {word} parcel came on day {n} of the month" for n, word in enumerate(rng.choice(["late", "fine"], 300))
    ]
    table = {"note": notes, "day": np.datetime64("2024-01-01") + rng.integers(300, size=300), "member": x[:, 0] > 0}
    sorts = {
        "rows": dnn.fit(x, x[:, :2] * 3, validation=0, **options),
        "multilabel": dnn.fit(table, (x[:, :2] > 0).astype(int), **options),
        "colour": dnn.fit(rng.integers(256, size=(40, 8, 8, 3)), np.arange(40) % 2, **options),
    }
    for sort, model in sorts.items():
        client.import_model(f"{name}.{sort}", model)
        page.goto(f"{server.url}/#/models/{name}.{sort}")
        visit.sees("Draw something" if sort == "colour" else "An average row")
        visit.check(f"try-{sort}")
        tabs = [
            "Try it",
            "Versions",
            *["What matters"] * (sort != "colour"),
            "Evaluate",
            *["Threshold"] * (sort != "rows"),
            "Drift",
        ]
        expect(page.get_by_role("navigation", name="This model").get_by_role("link")).to_have_text(tabs)
        for tab in tabs:
            visit.link(tab).click()
            expect(visit.link(tab)).to_have_attribute("aria-current", "page")
            expect(page.locator(".loading")).to_have_count(0)
            expect(page.locator("main")).not_to_contain_text(re.compile("undefined|NaN|failed unexpectedly"))
            lacks_ranking = tab == "What matters" and not model.statistics.importance
            expect(page.get_by_role("alert")).to_have_text([re.compile("lacks a ranking")] * lacks_ranking)


def test_a_typed_row_follows_to_another_version_and_outlasts_an_outage(visit, server, client, name):
    page, x = visit.page, np.linspace(0, 1, 400)
    towns = [f"town{n % 40}" if n % 3 else None for n in range(400)]
    for seed in (0, 1):
        client.train(name, {"x": x, "town": towns}, 47.6 + x / 50, hidden=[16], epochs=30, seed=seed).wait()
    page.goto(f"{server.url}/#/models/{name}")
    page.get_by_label("town").fill("town39")
    page.get_by_label("x", exact=True).fill("0.8")
    page.get_by_label("Version").select_option(f"{name}:1")
    expect(page.get_by_role("heading", level=1)).to_have_text(f"{name}:1")
    expect(page.get_by_label("Version")).to_be_focused()
    for value in (0.8, 0.1):
        (expected,) = client.predict(f"{name}:1", {"x": value, "town": "town39"}).values
        expect(page.locator(".answer")).to_have_text(re.compile(r"47\.6\d\d"))
        assert float(page.locator(".answer").inner_text()) == pytest.approx(expected, abs=6e-4)
        page.context.set_offline(True)
        page.get_by_label("x", exact=True).fill("0.1")
        expect(page.locator("#offline")).not_to_be_empty()
        page.context.set_offline(False)


def test_what_is_typed_is_read_by_the_model_and_no_old_answer_stays(visit, stocked, models):
    page, held = visit.page, []
    page.goto(f"{stocked.url}/#/models/risk@prod/try")
    visit.sees("An average row")
    visit.sees("risk:1/predict")
    for typed, meant in (("12,5", 12.5), ("2200%", 22)):
        page.get_by_label("rate").fill(typed)
        visit.sees(f'"rate":"{typed}"')
        record = json.loads(re.search(r"--json '(.*)'", page.locator("pre code").inner_text())[1])
        visit.sees(f"bad{models['old'].predict(record | {'rate': meant}).outputs[0, 0]:.1%}")
    page.route("**/predict*", lambda route: held.append(route))
    page.get_by_label("rate").fill("30")
    visit.sees("Answering…")
    expect(page.locator(".answer")).to_have_count(0)
    held[0].continue_()
    expect(page.locator(".answer")).to_have_count(1)


def test_a_cleared_drawings_answer_does_not_appear_under_the_next(visit, stocked):
    page, held = visit.page, []
    page.goto(f"{stocked.url}/#/models/digits/try")
    page.route("**/predict*", lambda route: held.append(route))
    pad = page.get_by_role("img", name="A pad to draw on")
    with page.expect_request("**/predict*"):
        pad.click()
    visit.button("Clear").click()
    pad.click()
    visit.sees("Answering…")
    with page.expect_request("**/predict*"):
        held[0].fulfill(json={"predictions": [{"prediction": "stale"}], "notices": [], "seen": "data:,"})
    assert page.locator(".answer").count() == 0


def test_a_file_with_old_answers_comes_back_whole_and_as_it_was_saved(visit, stocked, tmp_path):
    penguins = pd.read_csv(PENGUINS).assign(prediction="old")
    penguins.to_csv(tmp_path / "p.csv", sep=";", decimal=",", index=False)
    visit.page.goto(f"{stocked.url}/#/models/mass/try")
    visit.sees("Drop a table")
    with visit.page.expect_download() as download:
        visit.choose(tmp_path / "p.csv")
    assert download.value.path().read_bytes().startswith(b"\xef\xbb\xbfspecies;island;")
    back = pd.read_csv(download.value.path(), sep=";", decimal=",")
    pd.testing.assert_frame_equal(back.iloc[:, :-1], penguins.rename(columns={"prediction": "prediction_input"}))
    assert back.prediction.between(2500, 6500).all()


def test_removing_and_deleting_hold_to_what_the_page_showed(visit, stocked, models):
    page, client, visit.may_be_refused = visit.page, stocked.client, True
    page.goto(f"{stocked.url}/#/models/risk/versions")
    visit.button("Remove").click()
    client.set_alias("risk:2", "prod")
    page.get_by_role("dialog").get_by_role("button", name="Remove").click()
    visit.sees("Someone moved risk@prod meanwhile")
    page.reload()
    visit.button("Remove").click()
    page.get_by_role("dialog").get_by_role("button", name="Remove").click()
    visit.sees("calls to risk@prod fail")
    visit.button("Delete all").click()
    visit.sees("Delete all 2 versions")
    client.import_model("risk", models["risk"])
    page.get_by_role("dialog").get_by_role("button", name="Delete").click()
    visit.sees("risk:3 was published meanwhile")
    assert len(client.list_versions("risk")) == 3


def test_training_rows_are_named_in_place_of_a_comparison(visit, stocked, loans):
    visit.may_be_refused = True
    visit.page.goto(f"{stocked.url}/#/models/risk/evaluate")
    visit.sees("Drop a file with the true answers")
    visit.choose(loans / "loans.csv")
    visit.sees("trained on every one of these rows")
    visit.sees("so the scores are too good")
    visit.check("evaluate-trained")


def test_promoting_by_hand_asks_before_it_drops_a_threshold(visit, stocked, models):
    stocked.client.import_model("risk", models["risk"].with_threshold(recall=0.8))
    stocked.client.set_alias("risk:3", "prod")
    visit.page.goto(f"{stocked.url}/#/models/risk:2/versions")
    visit.button("Promote version 2").click()
    visit.sees("Promote with no threshold?")
    assert stocked.client.get_model("risk@prod").version == 3
    visit.page.get_by_role("dialog").get_by_role("button", name="Promote").click()
    visit.sees("prod is version 2")

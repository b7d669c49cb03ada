"""A real Chromium. With DNN_SCREENSHOTS=FOLDER, each view that is checked is also saved there, in both forms."""

import os
import re
import runpy
import shutil
from contextlib import chdir
from pathlib import Path

import pytest
from playwright.sync_api import expect, sync_playwright

import dnn
from dnn_client import Client
from dnn_server import Server
from tests.browser.support import FAKE_CAMERA, QUIET
from tests.support import PENGUINS, ROOT, SAMPLES, Recorder, require

AXE = ROOT / "node_modules" / "axe-core" / "axe.min.js"
FORMS = {"phone": (375, 720, "dark"), "desktop": (1200, 800, "light")}
REFUSED = re.compile("Failed to load resource")  # the browser's own word for every status from 400

expect.set_options(timeout=60_000)


@pytest.fixture(scope="module")
def browser():
    require(shutil.which("chromium") and AXE.exists(), "Chromium, and `npm install`")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"), args=QUIET + FAKE_CAMERA)


class Visit:
    def __init__(self, page):
        self.page, self.errors, self.urls, self.may_be_refused = page, [], [], False
        page.on("console", lambda message: message.type == "error" and self.errors.append(message.text))
        page.on("pageerror", lambda error: self.errors.append(str(error)))
        page.on("request", lambda request: self.urls.append(request.url))

    def button(self, name):
        return self.page.get_by_role("button", name=name, exact=True)

    def link(self, name):
        return self.page.get_by_role("link", name=name, exact=True)

    def sees(self, text):
        expect(self.page.locator("body")).to_contain_text(text)

    def choose(self, files, nth=0):
        self.page.locator("input[type=file]").nth(nth).set_input_files(files)

    def check(self, name):
        """Accessible, and no wider than the screen: on a phone in the dark, and on a desktop in the light."""
        page = self.page
        page.evaluate(AXE.read_text())
        for form, (width, height, scheme) in FORMS.items():
            page.set_viewport_size({"width": width, "height": height})
            page.emulate_media(color_scheme=scheme)
            faults = page.evaluate("async () => (await axe.run({preload: false})).violations")
            if folder := os.environ.get("DNN_SCREENSHOTS"):
                page.screenshot(path=Path(folder) / f"{name}.{form}.png", full_page=True)
            assert [(fault["id"], fault["nodes"][0]["html"][:200]) for fault in faults] == [], (name, form)
            assert page.evaluate("document.documentElement.scrollWidth") <= width, (name, form)


@pytest.fixture
def visit(browser):
    with browser.new_context(permissions=["clipboard-read", "clipboard-write"], has_touch=True) as context:
        yield (visit := Visit(context.new_page()))
    errors = (error for error in visit.errors if "net::ERR_" not in error)  # a test's server stops before its page
    assert [error for error in errors if not (visit.may_be_refused and REFUSED.match(error))] == []
    assert [url for url in visit.urls if not url.startswith(("http://127.0.0.1:", "data:", "blob:"))] == []


@pytest.fixture(scope="session")
def loans(tmp_path_factory):
    with chdir(folder := tmp_path_factory.mktemp("loans")):
        runpy.run_path(str(ROOT / "examples" / "loans.py"))
    return folder


@pytest.fixture(scope="session")
def models(loans):
    options = {"reporter": Recorder(), "members": 2, "hidden": [32], "epochs": 20}
    return {
        "digits": dnn.fit(
            SAMPLES / "mnist_train_1000.csv.gz", preset="digits", hidden=100, epochs=40, reporter=Recorder()
        ),
        "mass": dnn.fit(PENGUINS, target="body_mass_g", **options),
        "penguins": dnn.fit(PENGUINS, target="species", **options),
        "old": dnn.fit(loans / "old_loans.csv", target="outcome", **options),
        "risk": dnn.fit(loans / "loans.csv", target="outcome", **options),
    }


@pytest.fixture
def stocked(models):
    with Server() as server, Client(server.address, reporter=Recorder()) as client:
        for name, model in models.items():
            client.import_model("risk" if name == "old" else name, model)
        client.set_alias("risk:1", "prod")
        server.client = client
        yield server

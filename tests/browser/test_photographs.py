import shutil

import pytest
from playwright.sync_api import expect

from dnn_server import Server
from tests.encoders.data import photographs

pytestmark = pytest.mark.full


def test_from_a_folder_to_the_camera_and_the_worst_mistakes(visit, encoder_files, tmp_path):
    page, folder = visit.page, photographs(tmp_path / "flowers", side=200)
    with Server(encoders_dir=encoder_files) as server:
        page.goto(f"{server.url}/#/train")
        page.get_by_text("Pretrained encoders", exact=True).click()
        page.get_by_role("row", name="all-MiniLM-L6-v2").get_by_role("button").click()
        expect(page.get_by_role("row", name="all-MiniLM-L6-v2")).to_contain_text("yes")
        visit.choose(folder, 1)
        visit.sees("from 196x196 colour images in 20 rows")
        visit.check("train-photographs")
        visit.button("Train").click()
        visit.sees("embedded by the pretrained encoder dinov2-small")
        visit.link("Try it").click()

        visit.sees("Try a photograph")
        visit.choose(min((folder / "iris").iterdir()))
        expect(page.locator(".answer")).to_have_text("iris")
        visit.button("Show where it looked").click()
        expect(page.locator(".mask span")).to_have_count(36)
        visit.check("try-photograph")

        visit.button("Use the camera").click()
        expect(page.locator("video")).to_be_visible()
        expect(page.locator(".answer")).to_be_visible()
        stream = page.evaluate_handle("document.querySelector('video').srcObject")
        visit.check("try-camera")
        visit.button("Take this picture").click()
        expect(visit.button("Show where it looked")).to_be_visible()
        assert not stream.evaluate("stream => stream.active")

        shutil.move(min((folder / "iris").iterdir()), folder / "daisy")
        visit.link("Evaluate").click()
        visit.sees("Drop a file with the true answers")
        visit.choose(folder, 1)
        expect(page.get_by_role("img", name="daisy, taken for iris")).to_be_visible()
        visit.check("evaluate-mistakes")

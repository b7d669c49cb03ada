"""Runs each page's `sh` and `python` blocks in order, against a new server.

Blocks that install something, never end or need other machines are marked `bash`, and are not run.
"""

import re
from dataclasses import fields

import pytest

from dnn.config import TrainConfig
from dnn.data.reading import Reading
from dnn.encoding.encoder import COLUMN_TYPES
from dnn.options import flag
from dnn_api.errors import REASONS, TimedOut
from dnn_server.settings import ServerSettings
from tests.examples import run_examples
from tests.support import ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCK = re.compile(r"^```(sh|python)\n(.*?)^```$", re.MULTILINE | re.DOTALL)


def text_of(page):
    return page.read_text("utf-8")


@pytest.mark.full
@pytest.mark.parametrize("page", [page for page in PAGES if BLOCK.search(text_of(page))], ids=lambda page: page.stem)
def test_the_examples_run(page, tmp_path, monkeypatch):
    run_examples(BLOCK.findall(text_of(page)), tmp_path, monkeypatch)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_links_lead_somewhere(page):
    for file, anchor in re.findall(r"\]\((?!https:)([^)#]*)#?([^)]*)\)", text_of(page)):
        target = page.parent / file if file else page
        assert target.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", text_of(target), re.MULTILINE)
            assert anchor in [heading.lower().replace(" ", "-") for heading in headings]


def test_every_limit_and_error_is_stated():
    for limit in (setting for setting in fields(ServerSettings) if setting.name.startswith("max_")):
        assert f"| `{flag(limit.name)}` | {limit.default:,} |" in text_of(ROOT / "docs/promises.md")
    for kind, reason in REASONS.items():
        assert kind is TimedOut or reason in text_of(ROOT / "docs/grpc.md")


def test_every_setting_option_and_kind_is_in_the_manual():
    manual = "".join(map(text_of, PAGES))
    names = [option.name for declared in (TrainConfig, Reading, ServerSettings) for option in fields(declared)]
    for name in {*names, *COLUMN_TYPES} - {"kinds"}:
        spellings = [flag(name), flag(f"no_{name}"), f"DNN_{name.upper()}"]
        if name == "keep_best":
            spellings.append("--keep-last")
        assert any(re.search(rf"{spelling}(?![\w-])", manual) for spelling in spellings), name

"""Runs each page's `sh` and `python` blocks in order, against a new server.

Blocks that install something, never end or need other machines are marked `bash`, and are not run.
"""

import os
import re
import shutil
import subprocess
import sys
from dataclasses import fields
from pathlib import Path

import pytest

from dnn.config import TrainConfig
from dnn.data.reading import Reading
from dnn.encoding.encoder import COLUMN_TYPES
from dnn.options import flag
from dnn_api.errors import REASONS, TimedOut
from dnn_api.names import DEFAULT_ADDRESS, DEFAULT_HTTP_PORT
from dnn_server import Server
from dnn_server.settings import ServerSettings
from tests.support import ROOT, require

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCK = re.compile(r"^```(sh|python)\n(.*?)^```$", re.MULTILINE | re.DOTALL)


def text_of(page):
    return page.read_text("utf-8")


def run_examples(blocks, folder, monkeypatch):
    require(all("grpcurl -" not in code for _, code in blocks) or shutil.which("grpcurl"), "grpcurl")
    for name in ("examples", "client"):
        (folder / name).symlink_to(ROOT / name)
    monkeypatch.chdir(folder)
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
    with Server() as server:
        monkeypatch.setenv("DNN_SERVER", server.address)
        variables = {}
        for language, written in blocks:
            code = written.replace(DEFAULT_ADDRESS, server.address)
            code = code.replace(f"localhost:{DEFAULT_HTTP_PORT}", server.url.removeprefix("http://"))
            if language == "sh":
                subprocess.run(["bash", "-euo", "pipefail", "-c", code], check=True)
            else:
                exec(code, variables)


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
        spellings = (flag(name), flag(f"no_{name}"), f"DNN_{name.upper()}", "--keep-last" * (name == "keep_best"))
        assert any(spelling and re.search(rf"{spelling}(?![\w-])", manual) for spelling in spellings), name

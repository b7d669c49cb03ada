"""Runs the examples in a page of the docs."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

from dnn_api.names import DEFAULT_ADDRESS, DEFAULT_HTTP_PORT
from dnn_server import Server
from tests.support import ROOT, require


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

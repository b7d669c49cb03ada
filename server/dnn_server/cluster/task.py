"""What runs on a cluster node, which shares no disk with the server."""

import tempfile
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

from dnn.arrays import Array
from dnn_server.jobs.work import Work, perform


def train_on_node(
    work: Work, dataset: Array, validation: Array | None, files: dict[str, bytes]
) -> Iterator[tuple[str, Any, bytes | None]]:
    """The reports of `perform`, each with the content of the file that it names."""
    with tempfile.TemporaryDirectory(prefix="dnn-") as name:
        folder = Path(name)
        for file, content in files.items():
            (folder / file).write_bytes(content)
        dataset.tofile(folder / "dataset")
        if validation is not None:
            validation.tofile(folder / "validation")
        here = replace(
            work, folder=name, dataset=f"{name}/dataset", validation=work.validation and f"{name}/validation"
        )
        for kind, report in perform(here, lambda: False):
            if kind in ("checkpoint", "model"):
                yield kind, report, (folder / report).read_bytes()
                (folder / report).unlink()
            else:
                yield kind, report, None

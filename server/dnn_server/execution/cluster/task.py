"""What runs on a cluster node, which shares no disk with the server."""

import tempfile
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

from dnn._system.arrays import Array
from dnn_server.execution.training.reports import Checkpointed, Report, Trained
from dnn_server.execution.training.work import Orders, Work, perform


def train_on_node(
    work: Work, dataset: Array, validation: Array | None, files: dict[str, bytes], cpus: int, *encoder: Array
) -> Iterator[tuple[Report, bytes | None]]:
    """The reports of `perform`, each with the content of the file that it names. `encoder` has an encoder's files."""
    with tempfile.TemporaryDirectory(prefix="dnn-") as name:
        folder = Path(name)
        for file, content in files.items():
            (folder / file).write_bytes(content)
        dataset.tofile(folder / "dataset")
        if validation is not None:
            validation.tofile(folder / "validation")
        used = [
            field for field in ("checkpoint", "parent", "embeddings", "dataset", "validation") if getattr(work, field)
        ]
        paths: dict[str, Any] = {field: str(folder / field) for field in used}
        here = replace(work, folder=name, **paths)
        for report in perform(here, Orders(cpus), lambda spec, file: encoder[spec.files.index(file)]):
            if isinstance(report, Checkpointed | Trained):
                yield report, (folder / report.file).read_bytes()
                (folder / report.file).unlink()
            else:
                yield report, None

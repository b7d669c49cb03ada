"""A model's file, to and from the server."""

import os
import tempfile
from pathlib import Path
from typing import Any

from dnn._system.files import replacing, write_atomically
from dnn.data.reporting import Reporter
from dnn.errors import InvalidInput
from dnn.paths import one_file
from dnn_api.v1 import dnn_pb2 as pb
from dnn_client.calls import Calls


def export(calls: Calls, model: str, path: Path) -> None:
    if path.suffix.lower() == ".onnx":
        from dnn.formats import model_file, onnx_file

        with tempfile.TemporaryDirectory() as folder:
            export(calls, model, own := Path(folder) / "model")
            write_atomically(path, onnx_file.to_onnx(model_file.load(own)))
        return
    with replacing(path) as file:
        for piece in calls.many(calls.stub.ExportModel, pb.ExportModelRequest(model=model)):
            file.write(piece.chunk)


def content_of(source: Any) -> bytes:
    """Of a model file, a `dnn.Model` or a fitted estimator."""
    if isinstance(source, str | os.PathLike):
        with (found := one_file(source, Reporter())).open() as file:
            if content := file.read():
                return content
        raise InvalidInput(f"{found.name} is empty")

    from dnn.formats.model_file import to_bytes
    from dnn.model import Model

    if not isinstance(model := getattr(source, "model_", source), Model):
        raise InvalidInput(f"give a model file, a dnn.Model or a fitted estimator, not this {type(source).__name__}")
    return to_bytes(model)

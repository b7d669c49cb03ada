"""Uploaded datasets, and what is far above gRPC's default limit of 4 MiB, through a stub that keeps that limit."""

import hashlib
import json

import numpy as np
import pytest
import safetensors.numpy

from dnn_api.v1 import dnn_pb2 as pb
from tests.support import XOR, refusal


@pytest.mark.full
def test_a_200_mb_dataset_a_20_mb_layer_and_60_000_rows(client, stub, name):
    rng = np.random.default_rng(0)
    x = rng.random((64_000, 784), np.float32)
    # Written as docs/grpc.md tells a caller with no Python client to write it.
    header = '{"file": "dataset", "format": 1, "targets": [{"name": "y", "kind": "number"}]}'
    content = safetensors.numpy.save({"inputs": x, "targets.0": (x[:, 0] * 30).astype(np.uint8)}, {"dnn": header})
    assert len(content) > 200e6

    def pieces():
        yield pb.UploadDatasetRequest(header={"size": len(content), "sha256": hashlib.sha256(content).hexdigest()})
        for start in range(0, len(content), 2**20):
            yield pb.UploadDatasetRequest(chunk=content[start : start + 2**20])

    settings = {"hidden": [4], "epochs": 1, "task": "classification"}
    request = pb.TrainRequest(name=name, dataset_id=stub.UploadDataset(pieces()).dataset_id, settings=settings)
    assert list(stub.Train(request))[-1].succeeded.version == 1

    answer = client.predict(name, x[:60_000])
    assert answer.probabilities.shape == (60_000, 30)
    np.testing.assert_allclose(
        answer.probabilities[-3:], client.predict(name, x[59_997:60_000]).probabilities, rtol=1e-5
    )

    client.train(name, x[:8], np.arange(8) % 2, hidden=[6400], epochs=1, learning_rate=1e-5, new_schema=True).wait()
    layer = b"".join(
        piece.chunk for piece in stub.GetWeights(pb.GetWeightsRequest(model=name)) if piece.name == "layers.0.weight"
    )
    assert len(layer) > 20e6
    assert layer == client.get_weights(name)["layers.0.weight"].tobytes()
    assert sum(len(piece.chunk) for piece in stub.ExportModel(pb.ExportModelRequest(model=name))) > len(layer)


def packed(header, tensors):
    return safetensors.numpy.save(tensors, {"dnn": json.dumps({"file": "dataset", "format": 1} | header)})


def upload(stub, content):
    declared = {"size": len(content), "sha256": hashlib.sha256(content).hexdigest()}
    return stub.UploadDataset(iter([pb.UploadDatasetRequest(header=declared, chunk=content)])).dataset_id


@pytest.mark.parametrize(
    ("dtype", "is_table"), [("bool", False), ("float16", True), ("uint16", True), ("uint32", False), ("bool", True)]
)
def test_a_dataset_in_any_type_of_number(dtype, is_table, client, stub, name):
    x, y = XOR[0].astype(dtype), XOR[1].astype(np.uint16 if dtype == "float16" else dtype)
    header, tensors = {"targets": [{"name": "y", "kind": "category", "levels": ["no", "yes"]}]}, {"inputs": x}
    if is_table:
        header["inputs"] = [{"name": "a", "kind": "number"}, {"name": "b", "kind": "boolean"}]
        tensors = {f"inputs.{index}": column.copy() for index, column in enumerate(x.T)}
    list(stub.Train(pb.TrainRequest(name=name, dataset_id=upload(stub, packed(header, tensors | {"targets.0": y})))))
    assert client.predict(name, XOR[0]).labels.tolist() == ["no", "yes", "yes", "no"]


def test_a_dataset_in_another_type_is_told_the_types(stub):
    tensors = {"inputs": XOR[0].astype(bool), "targets.0": XOR[1]}
    content = packed({"targets": [{"name": "y", "kind": "number"}]}, tensors)
    in_bfloat16 = content.replace(b'"BOOL","shape":[4,2]', b'"BF16","shape":[4,1]')  # which NumPy cannot write
    code, message = refusal(lambda: upload(stub, in_bfloat16))
    assert (code, "BOOL" in message) == ("INVALID_ARGUMENT", True)

"""What is far above gRPC's default limit of 4 MiB, through a stub that keeps that limit."""

import hashlib

import numpy as np
import pytest
import safetensors.numpy

from dnn_api.v1 import dnn_pb2 as pb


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

import numpy as np
import pytest
import tritonclient.http as triton

from tests.http.support import PENGUIN, problem
from tests.support import blobs

X = blobs()[0][:5]


@pytest.fixture
def peer(server):
    with triton.InferenceServerClient(server.url.removeprefix("http://")) as connected:
        yield connected


def test_health_and_metadata(peer, model):
    assert (peer.is_server_live(), peer.is_server_ready(), peer.is_model_ready(model, "1")) == (True,) * 3
    assert not peer.is_model_ready(model, "2")
    assert peer.get_server_metadata()["extensions"] == ["binary_tensor_data"]
    assert peer.get_model_metadata(model)["inputs"] == [{"name": "input", "datatype": "FP32", "shape": [-1, 4]}]
    with pytest.raises(triton.InferenceServerException, match="there is no model absent"):
        peer.get_model_metadata("absent")


@pytest.mark.parametrize("compression", [None, "gzip", "deflate"])
@pytest.mark.parametrize("binary", [(True, True), (True, False), (False, True), (False, False)])
def test_tensors_in_json_and_in_binary(peer, client, model, binary, compression):
    inputs = [triton.InferInput("input", X.shape, "FP32").set_data_from_numpy(X, binary[0])]
    outputs = [triton.InferRequestedOutput(*each) for each in zip(("probabilities", "label"), binary, strict=True)]
    expected = client.predict(model, X)
    for wanted in (outputs, None):
        result = peer.infer(model, inputs, "1", wanted, "id7", request_compression_algorithm=compression)
        np.testing.assert_allclose(result.as_numpy("probabilities"), expected.outputs, atol=1e-6)
        assert list(map(int, result.as_numpy("label"))) == expected.labels.tolist()
        assert result.get_response()["id"] == "id7"
        assert ("data" not in result.get_output("label")) == (wanted is None or binary[1])


def test_a_table_in_plain_json(web, publish, fitted, name):
    publish("species")
    record = PENGUIN | {"bill_depth_mm": None}
    tensors = [
        {"name": column, "shape": [1, 1], "datatype": "BYTES" if isinstance(cell, str) else "FP64", "data": [[cell]]}
        for column, cell in record.items()
    ]
    label, chances = web.post(f"/v2/models/{name}/infer", json={"inputs": tensors}).json()["outputs"]
    assert label == {"name": "label", "shape": [1], "datatype": "BYTES", "data": ["Gentoo"]}
    np.testing.assert_allclose(chances["data"], fitted["species"].predict(record).outputs[0], atol=1e-6)


@pytest.mark.parametrize(
    ("changes", "told"),
    [
        ({"data": [1, 2, 3]}, "takes 16 bytes"),
        ({"data": [1, 2, 3, "4"]}, "does not fit FP32"),
        ({"data": [[1, 2], [3], 4]}, "does not fit FP32"),
        ({"data": [1, 2, 3, 4.5], "datatype": "INT32"}, "does not fit INT32"),
        ({"data": [1, 2, 3, 400], "datatype": "UINT8"}, "does not fit UINT8"),
        ({"data": [1, 2, 3, 1e99]}, "infinity"),
        ({"datatype": "BYTES"}, "must be strings"),
        ({"datatype": "FP128"}, "none of BYTES"),
        ({"shape": [2**70]}, "not one of the Open Inference Protocol"),
        ({"shape": "1x4"}, "Expected `array`"),
        ({"data": None}, "either data or a binary_data_size"),
        ({"data": None, "parameters": {"binary_data_size": 16}}, "0 bytes are left"),
    ],
)
def test_a_bad_tensor_is_named(web, model, changes, told):
    tensor = {"name": "input", "shape": [1, 4], "datatype": "FP32", "data": [1, 2, 3, 4]} | changes
    response = web.post(f"/v2/models/{model}/infer", json={"inputs": [tensor]})
    assert told in problem(response, 400) == response.json()["error"]

"""NVIDIA's unmodified client is the reference."""

import subprocess
import sys

import grpc
import numpy as np
import onnxruntime
import pytest
import tritonclient.grpc as triton
from hypothesis import given, strategies as st
from tritonclient.grpc import service_pb2, service_pb2_grpc
from tritonclient.utils import InferenceServerException, triton_to_np_dtype

import dnn
from dnn.formats.onnx_file import to_onnx
from dnn_client import Client
from tests.models import KINDS, X, publish
from tests.server.support import accepted, accepting, answer, sizes


@pytest.fixture
def peer(server):
    with triton.InferenceServerClient(server.address) as connected:
        yield connected


def inputs_for(metadata, rows):
    inputs = []
    for port in metadata.inputs:
        array = (rows[port.name][:, None] if isinstance(rows, dict) else rows).astype(triton_to_np_dtype(port.datatype))
        assert list(port.shape) == [-1, array.shape[1]]
        inputs.append(triton.InferInput(port.name, array.shape, port.datatype).set_data_from_numpy(array))
    return inputs


@pytest.mark.parametrize("kind", KINDS)
def test_metadata_is_enough_to_get_the_services_own_answers(peer, client, name, kind, tmp_path):
    rows = publish(kind, client, name, tmp_path)
    metadata, expected = peer.get_model_metadata(name), client.predict(name, rows)
    result = peer.infer(name, inputs_for(metadata, rows), request_id="abc")
    assert (result.get_response().id, result.get_response().model_version) == ("abc", "1")
    if expected.task == "classification":
        assert [port.name for port in metadata.outputs] == ["label", "probabilities"]
        assert [label.decode() for label in result.as_numpy("label")] == list(map(str, expected.labels))
    np.testing.assert_array_equal(result.as_numpy(metadata.outputs[-1].name), expected.outputs)


def test_readiness_versions_aliases_and_chosen_outputs(peer, client, model, model_files):
    client.set_alias(model, "prod")
    client.import_model(model, model_files[1])
    assert peer.is_server_live() and peer.is_server_ready() and peer.get_server_metadata().name == "dnn"
    assert [peer.is_model_ready(model, version) for version in ("", "1", "prod", "3", "beta")] == [True] * 3 + [
        False
    ] * 2
    metadata = peer.get_model_metadata(model)
    assert (metadata.versions, metadata.inputs[0].datatype) == (["1", "2"], "FP32")
    for version, number in (("", "1"), ("2", "2"), ("prod", "1"), ("latest", "2")):
        response = peer.infer(
            model, inputs_for(metadata, X), version, [triton.InferRequestedOutput("label")]
        ).get_response()
        assert (response.model_version, [output.name for output in response.outputs]) == (number, ["label"])
    with pytest.raises(InferenceServerException, match="has no output 'x'"):
        peer.infer(model, inputs_for(metadata, X), outputs=[triton.InferRequestedOutput("x")])


@pytest.fixture(scope="module")
def infer(server, tmp_path_factory):
    with Client(server.address) as client, grpc.insecure_channel(server.address) as channel:
        for kind in ("classifier", "table"):
            publish(kind, client, f"oip-{kind}", tmp_path_factory.mktemp("m"))
        yield service_pb2_grpc.GRPCInferenceServiceStub(channel).ModelInfer


def test_typed_contents(infer, client):
    record = {"size": 0.5, "offset": 10**9, "constant": 1, "town": "Köln", "member": True}
    contents = [("FP32", "fp32"), ("INT64", "int64"), ("UINT8", "uint"), ("BYTES", "bytes"), ("BOOL", "bool")]
    record |= {"shop": "s7", "tail": 2.5}
    contents += [("BYTES", "bytes"), ("FP64", "fp64")]
    inputs = [
        {
            "name": name,
            "datatype": datatype,
            "shape": [1],
            "contents": {f"{field}_contents": [value.encode() if field == "bytes" else value]},
        }
        for (name, value), (datatype, field) in zip(record.items(), contents, strict=True)
    ]
    response = infer(service_pb2.ModelInferRequest(model_name="oip-table", inputs=inputs))
    assert response.raw_output_contents[1] == client.predict("oip-table", record).probabilities.tobytes()


tensors = st.fixed_dictionaries(
    {
        "name": st.sampled_from(["input", "town", ""]),
        "datatype": st.sampled_from(["FP32", "FP16", "BOOL", "INT8", "BYTES", "?"]),
        "shape": st.lists(sizes, max_size=3),
    },
    optional={
        "contents": st.sampled_from(
            [{"int_contents": [999] * 4}, {"bytes_contents": [b"\xff"]}, {"fp32_contents": [1] * 4}]
        )
    },
)


SOUND = {"name": "input", "datatype": "FP32", "shape": [1, 4]}


@accepting(3)
@given(
    st.sampled_from(["oip-classifier", "oip-table"]),
    st.tuples(st.lists(tensors, max_size=2), st.lists(st.binary(max_size=16), max_size=2))
    | st.tuples(st.just([SOUND]), st.binary(min_size=16, max_size=16).map(lambda raw: [raw])),
)
def test_malformed_requests_are_refused(infer, model, request_):
    inputs, raws = request_
    if response := answer(
        infer, service_pb2.ModelInferRequest(model_name=model, inputs=inputs, raw_input_contents=raws)
    ):
        assert len(response.raw_output_contents) == 2
    accepted.append(bool(response))


@pytest.mark.parametrize("order", [1, -1])
def test_both_clients_load_in_one_process(order):
    imports = ["import tritonclient.grpc", "from dnn_client import Client; from dnn_server import Server"][::order]
    assert subprocess.run([sys.executable, "-c", "; ".join(imports)]).returncode == 0


@pytest.mark.parametrize(("offset", "dtype"), [(1.7e9, "float64"), (2000, "float32")])
def test_a_model_asks_for_the_digits_that_it_needs(offset, dtype, server, client, name, tmp_path):
    x = offset + np.random.default_rng(0).normal(0, 30, (200, 2))
    (model := dnn.fit(x, x[:, 0] - offset, hidden=[8])).save(tmp_path / "m")
    client.import_model(name, tmp_path / "m")
    metadata = triton.InferenceServerClient(server.address).get_model_metadata(name)
    assert metadata.inputs[0].datatype == dtype.replace("float", "FP")
    (values,) = onnxruntime.InferenceSession(to_onnx(model)).run(["values"], {"input": x.astype(dtype)})
    np.testing.assert_allclose(values, model.predict(x).outputs, atol=0.01)
    assert bool(client.predict(name, x.astype(np.float32)).notices) == (dtype == "float64")

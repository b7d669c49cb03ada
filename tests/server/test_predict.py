import grpc
import numpy as np
import pytest
from google.rpc import error_details_pb2
from grpc_health.v1 import health_pb2, health_pb2_grpc
from grpc_reflection.v1alpha.proto_reflection_descriptor_database import ProtoReflectionDescriptorDatabase
from grpc_status import rpc_status

from dnn_api.v1 import dnn_pb2 as pb
from dnn_client import InvalidInput, NotFound
from tests.support import blobs, refusal, tensor

X = blobs()[0]


def test_a_stream_answers_each_message_in_order(client, stub, model):
    requests = [
        pb.PredictStreamRequest(model=model * (index == 0), inputs=tensor(X[index : index + 1])) for index in range(9)
    ]
    labels = [int(response.prediction.labels[0]) for response in stub.PredictStream(iter(requests))]
    assert labels == client.predict(model, X[:9]).labels.tolist()


def test_one_row_no_rows_and_lists(client, model):
    whole = client.predict(model, X)
    assert (
        client.predict(model, X[0]).labels.tolist()
        == client.predict(model, X[:1].tolist()).labels.tolist()
        == [whole.labels[0]]
    )
    assert client.predict(model, X[:0]).probabilities.shape == (0, 3)


@pytest.mark.parametrize("rows", [1, 70_000])
@pytest.mark.parametrize(("value", "word"), [(np.nan, "NaN"), (-np.inf, "infinity")])
def test_a_value_that_is_not_finite_is_located(client, model, rows, value, word):
    x = np.zeros((rows, 4))
    x[-1, 2] = value
    with pytest.raises(InvalidInput, match=f"row {rows}, feature 3 is {word}"):
        client.predict(model, x)


def test_a_huge_value_gives_a_finite_answer(client, model):
    assert np.isfinite(client.predict(model, np.full((1, 4), 1e100)).probabilities).all()


def test_an_error_has_a_code_a_reason_and_the_fix(stub, model):
    with pytest.raises(grpc.RpcError) as caught:
        stub.Predict(pb.PredictRequest(model=model, inputs=tensor(np.zeros((1, 5)))))
    assert caught.value.code() == grpc.StatusCode.INVALID_ARGUMENT
    assert caught.value.details() == f"model {model}:1 takes 4 features, got 5"
    info = error_details_pb2.ErrorInfo()
    rpc_status.from_call(caught.value).details[0].Unpack(info)
    assert (info.domain, info.reason) == ("dnn", "INVALID_INPUT")


def test_a_tensor_that_lies_about_its_shape(stub, model):
    request = pb.PredictRequest(model=model, inputs=pb.Data(tensor=pb.Tensor(shape=[2**30, 2**30], data=bytes(16))))
    code, message = refusal(lambda: stub.Predict(request))
    assert (code, "got 16 bytes" in message) == ("INVALID_ARGUMENT", True)


@pytest.mark.parametrize(
    ("suffix", "message"), [("x", "there is no model"), (":9", "newest version is 1"), ("@a", "no alias a")]
)
def test_an_unknown_model(client, model, suffix, message):
    with pytest.raises(NotFound, match=message):
        client.predict(model + suffix, X)


def test_health_and_reflection(server):
    with grpc.insecure_channel(server.address) as channel:
        for service in ("", "dnn.v1.DnnService"):
            status = health_pb2_grpc.HealthStub(channel).Check(health_pb2.HealthCheckRequest(service=service)).status
            assert status == health_pb2.HealthCheckResponse.SERVING
        mirror = ProtoReflectionDescriptorDatabase(channel)
        assert "dnn.v1.DnnService" in mirror.get_services()
        assert mirror.FindFileContainingSymbol("dnn.v1.DnnService").package == "dnn.v1"


def test_a_masked_value_is_refused_as_a_gap_is(client, model):
    with pytest.raises(InvalidInput, match="feature 2 is NaN"):
        client.predict(model, np.ma.array([[1.0, 0, 0, 0]], mask=[[0, 1, 0, 0]]))

"""Calls that are answered together get what each would get alone."""

import queue
from itertools import cycle, islice

import grpc
import numpy as np
import pytest

import dnn
from dnn.data.frames import to_sheet
from dnn.model import Model
from dnn_api import data as wire
from dnn_api.models import read_prediction
from dnn_api.v1 import dnn_pb2 as pb
from dnn_api.v1.dnn_pb2_grpc import DnnServiceStub
from dnn_client import Client
from dnn_server import Server
from tests.models import PIXELS, WORDS, X
from tests.support import tensor, until
from tests.tables import TEXTS

pytestmark = pytest.mark.filterwarnings("ignore::dnn.DnnWarning")
DAYS = np.random.default_rng(0).integers(20_000, 20_360, 200).astype("M8[D]")


def row(index, **changes):
    table = {name: cells[index : index + 1] for name, cells in (TEXTS | {"day": DAYS}).items()}
    wire.write(to_sheet(table | {name: [cell] for name, cell in changes.items()}).columns, data := pb.Data())
    return data


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    folder = tmp_path_factory.mktemp("batched")
    dnn.fit(PIXELS, X[:, 0], image="3x4", hidden=8, epochs=3).save(folder / "pixels")
    dnn.fit(TEXTS | {"day": DAYS}, WORDS, hidden=8, epochs=3).save(folder / "table")
    return folder


@pytest.fixture
def calls(client, name, files):
    """Sound ones, among others that have an error, a notice or a notation of their own."""
    pixels = [PIXELS[:1], PIXELS[1:4].astype(np.uint8), PIXELS[4:5] / 255, PIXELS[5:6] * np.nan, PIXELS[6], PIXELS[:0]]
    pixels += [PIXELS[7:8] * 1e30, PIXELS[:1, :5], PIXELS[:100]]
    rows = [row(0), row(1, town="Atlantis"), row(2, size="1,5"), row(3, size="1,500.5"), row(4, size="big"), row(5)]
    rows += [row(6, day="13/04/2025"), row(7, day="04/13/2025"), row(8, day="03/04/2025"), row(9, shop="new", town="")]
    for kind in ("pixels", "table"):
        client.import_model(name + kind, files / kind)
    return [(f"{name}pixels", tensor(x)) for x in pixels] + [(f"{name}table", data) for data in rows]


@pytest.fixture
def batches(monkeypatch):
    """The size of each that the embedded server answers."""
    sizes, answer = [], Model.answer_together

    def counted(model, *arguments):
        predictions = answer(model, *arguments)
        sizes.append(len(predictions))
        return predictions

    monkeypatch.setattr(Model, "answer_together", counted)
    return sizes


def outcome(call):
    try:
        return read_prediction(call.result())
    except grpc.RpcError as error:
        return error.details()


def assert_same(found, wanted):
    if isinstance(wanted, str):
        assert found == wanted
        return
    assert (found.model, found.notices, found.unseen) == (wanted.model, wanted.notices, wanted.unseen)
    assert found.label_texts == wanted.label_texts
    np.testing.assert_allclose(found.outputs, wanted.outputs, rtol=1e-5, atol=1e-5)


def test_no_callers_error_notice_or_notation_reaches_another(stub, calls, batches):
    requests = [pb.PredictRequest(model=model, inputs=data) for model, data in calls]
    alone = [outcome(stub.Predict.future(request)) for request in requests]
    assert not batches  # a lone call goes straight through
    assert sum(isinstance(each, str) for each in alone) == 4
    assert sum(bool(getattr(each, "notices", ())) for each in alone) == 5
    for _ in range(50):
        for call, wanted in zip([stub.Predict.future(request) for request in requests * 10], cycle(alone)):
            assert_same(outcome(call), wanted)
        if sum(size for size in batches if size > 2) > 100:
            return
    pytest.fail("the calls were never batched")


def test_a_fault_in_a_batch_is_logged_and_its_calls_are_answered_alone(stub, calls, monkeypatch, caplog):
    monkeypatch.setattr(Model, "answer_together", lambda *_: 1 / 0)
    request = pb.PredictRequest(model=calls[0][0], inputs=calls[0][1])
    alone = outcome(stub.Predict.future(request))
    for _ in range(200):
        for call in [stub.Predict.future(request) for _ in range(50)]:
            assert_same(outcome(call), alone)
        if "ZeroDivisionError" in caplog.text:
            return
    pytest.fail("no fault was logged")


def test_a_streams_waiting_messages_are_answered_together_in_order_up_to_the_first_error(stub, calls, batches):
    alone = [outcome(stub.Predict.future(pb.PredictRequest(model=model, inputs=data))) for model, data in calls]
    messages = [pb.PredictStreamRequest(model=model, inputs=data) for model, data in calls]
    sound = [pair for pair in zip(messages, alone, strict=True) if not isinstance(pair[1], str)]
    large = pb.PredictRequest(model=calls[0][0], inputs=tensor(PIXELS))
    sound.append(
        (pb.PredictStreamRequest(model=large.model, inputs=large.inputs), read_prediction(stub.Predict(large)))
    )
    sent = [pair for pair in sound for _ in range(40)] + sound * 3
    for _ in range(50):  # whether messages wait together depends on the scheduler
        stream = stub.PredictStream(iter([*(message for message, _ in sent), messages[0], messages[3], messages[0]]))
        for response, (_, wanted) in zip(islice(stream, len(sent) + 1), [*sent, sound[0]], strict=True):
            assert_same(read_prediction(response.prediction), wanted)
        with pytest.raises(grpc.RpcError) as caught:
            next(stream)
        assert caught.value.details() == alone[3]
        if max(batches) > 3:
            return
    pytest.fail("the messages were never batched")


def test_a_stream_answers_each_message_before_the_next_is_sent(stub, calls):
    outbox = queue.SimpleQueue()
    stream = stub.PredictStream(iter(outbox.get, None), timeout=30)
    for rows in (1, 200, 1, 2, 200, 200):
        outbox.put(pb.PredictStreamRequest(model=calls[0][0], inputs=tensor(PIXELS[:rows])))
        assert len(read_prediction(next(stream).prediction).outputs) == rows
    outbox.put(None)
    assert list(stream) == []


def test_callers_who_leave_take_nothing_from_those_who_stay(stub, calls):
    request = pb.PredictRequest(model=calls[0][0], inputs=calls[0][1])
    wanted, futures = outcome(stub.Predict.future(request)), [stub.Predict.future(request) for _ in range(300)]
    for staying, leaving in zip(futures[:150], futures[:149:-1], strict=True):
        leaving.cancel()
        assert_same(outcome(staying), wanted)


def test_a_call_that_is_slow_to_arrive_makes_no_lone_call_wait(server, stub, calls, batches):
    outbox, request = queue.SimpleQueue(), pb.PredictRequest(model=calls[0][0], inputs=calls[0][1])
    with grpc.insecure_channel(server.address) as channel:
        slow = channel.stream_unary("/dnn.v1.DnnService/Predict").future(iter(outbox.get, None))

        def go_straight_through():
            batches.clear()
            for _ in range(20):
                stub.Predict(request)
            return not batches

        try:
            until(go_straight_through)  # the slow call is company for its first few milliseconds
        finally:
            outbox.put(request.SerializeToString())
            outbox.put(None)
        assert slow.result()


@pytest.mark.parametrize("rows", [(1, 1000, 3000), (1000, 1000, 1000, 3000), (1, 1, 3000, 1, 3000)])
def test_reading_ahead_never_sets_a_stream_against_itself(rows, tmp_path):
    dnn.fit(np.ones((2, 1)) * [[0], [1]], np.eye(2, 500) * 2.5, hidden=0, epochs=1).save(tmp_path / "m")
    with Server(max_calls_mib=16) as server, Client(server.address) as client:
        client.import_model("m", tmp_path / "m")
        stub = DnnServiceStub(grpc.insecure_channel(server.address, [("grpc.max_receive_message_length", -1)]))
        messages = [pb.PredictStreamRequest(model="m", inputs=tensor(np.zeros((n, 1), np.float32))) for n in rows]
        answers = stub.PredictStream(iter(messages), timeout=60)
        assert tuple(answer.prediction.values.tensor.shape[0] for answer in answers) == rows

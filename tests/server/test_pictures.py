"""Picture files that the server itself prepares."""

import io

import numpy as np
import pytest
from hypothesis import given, settings, strategies as st
from PIL import Image

from dnn_api.v1 import dnn_pb2 as pb
from dnn_client import Client
from dnn_server import Server
from tests.drawing import declaring, redraw
from tests.server.support import answer
from tests.support import QUICK, SAMPLES, mnist, refusal, stub_of

X, Y = mnist(SAMPLES / "mnist_train_1000.csv.gz")


@pytest.fixture(scope="module")
def limited():
    with Server(max_pictures=40, max_megapixels=1) as server, Client(server.address) as client:
        client.train("digits", X[:100], Y[:100], **QUICK).wait()
        yield stub_of(server.address)


def file_of(image, form="PNG"):
    image.save(buffer := io.BytesIO(), form)
    return buffer.getvalue()


def predict(stub, pictures, model="digits"):
    return stub.Predict(pb.PredictRequest(model=model, inputs={"pictures": pictures}))


SEVEN = file_of(Image.fromarray(255 - X[Y == 7][0]))


@pytest.mark.parametrize(
    ("pictures", "code", "message"),
    [
        ([SEVEN] * 41, "RESOURCE_EXHAUSTED", "(dnn serve --max-pictures)"),
        ([SEVEN, declaring(1001)], "RESOURCE_EXHAUSTED", "raise dnn serve --max-megapixels"),
        ([declaring(100_000)], "RESOURCE_EXHAUSTED", "picture 1 is over the limit of 1 megapixels"),
        ([SEVEN, SEVEN[:70]], "INVALID_ARGUMENT", "cannot read picture 2"),
        ([b"%!PS-Adobe-3.0 EPSF-3.0\n%%BoundingBox: 0 0 9 9\n"], "INVALID_ARGUMENT", "none of PNG"),
        ([SEVEN, file_of(Image.new("L", (40, 40), 255))], "INVALID_ARGUMENT", "picture 2 is blank"),
    ],
)
def test_a_refusal_names_the_picture_or_the_limit(limited, pictures, code, message):
    found, text = refusal(lambda: predict(limited, pictures))
    assert found == code
    assert message in text


def test_a_model_of_numbers_takes_no_picture(stub, model):
    assert "does not take pictures" in refusal(lambda: predict(stub, [SEVEN], model))[1]


@pytest.mark.full
def test_training_from_pictures(limited, tmp_path):
    rows = np.flatnonzero(Y < 2)[:40]
    pictures = [path.read_bytes() for path in redraw(X[rows], "dark.png", tmp_path)]
    labels = [("zero", "one")[label] for label in Y[rows]]
    request = pb.TrainRequest(name="own", inputs={"pictures": pictures}, settings={"hidden": [16], "epochs": 30})
    for label in labels:
        request.targets.values.add(string_value=label)
    first, *_ = limited.Train(request)
    assert "look like writing" in first.queued.notices[0]
    assert list(predict(limited, pictures, "own").labels) == labels
    request.settings.image.extend([2**20, 2**20])
    assert "--max-columns" in refusal(lambda: limited.Train(request))[1]


def test_any_shape_format_or_damage_is_answered_or_refused(limited):
    answered = []

    @settings(max_examples=100)
    @given(
        st.sampled_from(["PNG", "JPEG", "BMP", "GIF", "TIFF", "WEBP", "PPM"]),
        st.tuples(*[st.sampled_from([90, 28, 40, 5, 2, 1])] * 2),
        st.lists(st.tuples(st.integers(0, 300), st.integers(0, 255)), max_size=2),
    )
    def send(form, size, damage):
        content = bytearray(file_of(Image.open(io.BytesIO(SEVEN)).resize(size), form))
        for place, value in damage:
            content[place % len(content)] = value
        request = pb.PredictRequest(model="digits", inputs={"pictures": [bytes(content)]})
        answered.append(bool(answer(limited.Predict, request)))
        assert answered[-1] or damage or min(size) < 28

    send()
    assert 10 < sum(answered) < len(answered)

"""Whatever arrives is answered or clearly refused: never INTERNAL, a hang or a crash.

Refusing everything would pass that, so each test also requires some acceptances.
"""

import copy
import hashlib
import math

import grpc
import numpy as np
import pytest
from google.protobuf.json_format import ParseDict
from hypothesis import given, settings, strategies as st

import dnn
from dnn.formats.dataset_file import DATASET
from dnn.formats.model_file import MODEL
from dnn_api.v1 import dnn_pb2 as pb
from dnn_client import Client
from dnn_server import Server
from tests.server.support import accepted, accepting, answer, sizes
from tests.support import QUICK, blobs, dataset_bytes, read_dataset, refusal, stub_of

TABLE = {
    "a": [1.0, 2, None, 4] * 15,
    "b": ["x", "y", "x", None] * 15,
    "c": [True, False] * 30,
    "d": np.arange(60).astype("M8[D]"),
}
GOOD = {
    "tensor": blobs(60),
    "image": (np.arange(240).reshape(60, 2, 2), np.arange(60) / 7),
    "table": (TABLE, ["p", "q"] * 30),
}


numbers = st.integers(-2, 5) | st.floats() | st.sampled_from([1e300, 2**53, 1e-320])
words = st.sampled_from(
    ["", "a", "b", "c", "d", "A", "x", "NA", "1", "1e999", "2025-01-01", "0001-01-01T00:00+23:00"]
) | st.text(max_size=3)
cells = st.none() | st.booleans() | numbers | words | st.just([1])
kinds = st.sampled_from(["", "number", "category", "boolean", "date", "?"])
tensors = st.fixed_dictionaries(
    {"dtype": st.sampled_from(["", "uint8", "float64", "int64", "object"]), "shape": st.lists(sizes, max_size=4)}
).flatmap(
    lambda t: (
        st.sampled_from([0, 4, 8, 16, 32])
        .flatmap(lambda n: st.binary(min_size=n, max_size=n))
        .map(lambda d: pb.Data(tensor=t | {"data": d}))
    )
)
columns = st.fixed_dictionaries(
    {"name": words},
    optional={
        "kind": kinds,
        "numbers": st.lists(numbers, max_size=2),
        "texts": st.lists(words, max_size=2),
        "codes": st.lists(st.integers(-2, 2), max_size=2),
    },
)
typed = st.one_of(
    st.fixed_dictionaries(
        {
            "rows": st.lists(
                st.lists(cells, min_size=3, max_size=4) | st.lists(numbers, min_size=4, max_size=4) | st.just([]),
                max_size=3,
            )
        }
    ),
    st.fixed_dictionaries(
        {
            "records": st.lists(
                st.fixed_dictionaries(dict.fromkeys("abcd", cells)) | st.dictionaries(words, cells), max_size=3
            )
        }
    ),
    st.fixed_dictionaries({"values": st.lists(cells, max_size=4)}),
).map(lambda content: ParseDict(content, pb.Data()))
named = st.tuples(*[columns] * 4).map(
    lambda four: pb.Data(columns=[each | {"name": name} for each, name in zip(four, "abcd", strict=True)])
)
data = tensors | typed | named | st.lists(columns, max_size=3).map(lambda some: pb.Data(columns=some))
# Sound data, but for one cell that may be anything.
table_rows = st.tuples(st.sampled_from([1, None, "$1,234.50"]), words, st.booleans(), st.just("23 April 2025"))
nearly_sound = st.tuples(st.lists(table_rows.map(list), min_size=4, max_size=4), st.integers(0, 7), cells).map(
    lambda drawn: ParseDict({"rows": with_cell(*drawn)}, pb.Data())
)
sound_targets = st.just(ParseDict({"values": [0, 1, 1, 0]}, pb.Data()))
junk = st.recursive(
    st.none() | st.booleans() | st.integers(-2, 5) | st.sampled_from([2**70, 1e300, 0.5, "\ud800"]) | words,
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(words, inner, max_size=1),
)


def sometimes(rare, usual):
    return st.integers(0, 9).flatmap(lambda draw: rare if draw == 5 else usual)


def with_cell(rows, column, cell):
    return [[cell if index == column else own for index, own in enumerate(rows[0])], *rows[1:]]


@pytest.fixture(scope="module")
def target(tmp_path_factory):
    folder = tmp_path_factory.mktemp("good")
    with Server(max_parameters=100_000) as server, Client(server.address) as client:
        for name, (x, y) in GOOD.items():
            dnn.fit(x, y, members=1, **QUICK).save(folder / name)
            client.import_model(name, folder / name)
            (folder / f"{name}.data").write_bytes(dataset_bytes(read_dataset(x, y)))
        yield stub_of(server.address), folder, server


def train(stub, **request):
    if events := answer(stub.Train, pb.TrainRequest(name="new", new_schema=True, **request)):
        assert events[-1].HasField("succeeded") or events[-1].failed.reason in ("DIVERGED", "INVALID_INPUT"), events[-1]
    return bool(events) and events[-1].HasField("succeeded")


def upload(call, message, content, **first):
    header = {"size": len(content), "sha256": hashlib.sha256(content).hexdigest()}
    return answer(call, iter([message(header=header, chunk=content, **first)]))


def mutate(header, draw):
    header = place = copy.deepcopy(header)
    while True:
        key = draw(st.sampled_from(sorted(place) if isinstance(place, dict) else range(len(place))))
        if not (place[key] and isinstance(place[key], dict | list) and draw(st.integers(0, 4))):
            break
        place = place[key]
    place[key] = draw(junk)
    return header


@accepting(10)
@settings(max_examples=600)
@given(st.sampled_from(sorted(GOOD)), sometimes(nearly_sound, data))
def test_predict(target, model, inputs):
    if response := answer(target[0].Predict, pb.PredictRequest(model=model, inputs=inputs)):
        outputs = response.probabilities if response.classes else response.values
        values = [cell.number_value for row in outputs.rows for cell in row.values]
        assert all(map(math.isfinite, [*values, *np.frombuffer(outputs.tensor.data, outputs.tensor.dtype or "f")]))
    accepted.append(bool(response))


@pytest.mark.full
@accepting(3)
@settings(max_examples=200)
@given(sometimes(st.tuples(nearly_sound, sound_targets), st.tuples(data, data)))
def test_training_data(target, pair):
    inputs, targets = pair
    accepted.append(train(target[0], inputs=inputs, targets=targets, settings=QUICK))


def values_of(field):
    if field.is_repeated:
        return st.lists(sizes, max_size=3)
    choices = st.sampled_from(["", "classic", "digits", "pso", "sgd", "ink", "regression", "multilabel", "tanh"])
    return {field.TYPE_STRING: choices, field.TYPE_BOOL: st.booleans(), field.TYPE_DOUBLE: numbers}.get(
        field.type, sizes
    )


@pytest.mark.full
@accepting(5)
@given(
    st.lists(st.sampled_from([f for f in pb.Settings.DESCRIPTOR.fields if f.name != "epochs"]), min_size=1, max_size=3),
    st.data(),
)
def test_settings(target, fields, draws):
    examples = ParseDict(
        {"inputs": {"rows": np.eye(4).tolist()}, "targets": {"values": [0, 1, 1, 0]}}, pb.TrainRequest()
    )
    chosen = {field.name: draws.draw(values_of(field)) for field in fields}
    accepted.append(train(target[0], inputs=examples.inputs, targets=examples.targets, settings=QUICK | chosen))


@accepting(10)
@settings(max_examples=400)
@given(st.sampled_from(sorted(GOOD)), st.data())
@pytest.mark.full
def test_model_files_with_a_good_checksum(target, name, draws):
    stub, folder, _ = target
    header, weights = MODEL.unpack(folder / name, "")
    (folder / "bad").write_bytes(MODEL.pack(mutate(header, draws.draw), weights))
    content = (folder / "bad").read_bytes()
    accepted.append(bool(upload(stub.ImportModel, pb.ImportModelRequest, content, name="imported", new_schema=True)))
    if accepted[-1]:
        assert stub.GetModel(pb.GetModelRequest(model="imported")).model.version
        row = [1, "x", True, "2025-01-01"] if name == "table" else [1, 2, 3, 4]
        answer(stub.Predict, ParseDict({"model": "imported", "inputs": {"rows": [row]}}, pb.PredictRequest()))


@pytest.mark.full
@accepting(2)
@settings(max_examples=40)
@given(st.sampled_from(sorted(GOOD)), st.data())
def test_dataset_files(target, name, draws):
    stub, folder, _ = target
    header, arrays = DATASET.unpack(folder / f"{name}.data", "")
    if draws.draw(st.booleans()):
        header = mutate(header, draws.draw)
    else:
        shape, dtype = (
            draws.draw(st.sampled_from([(), (0,), (60,), (60, 2), (3,)])),
            draws.draw(st.sampled_from("?efiBQ")),
        )
        arrays[draws.draw(st.sampled_from(sorted(arrays)))] = np.full(shape, 99, dtype)
    stored = upload(stub.UploadDataset, pb.UploadDatasetRequest, DATASET.pack(header, arrays))
    accepted.append(bool(stored) and train(stub, dataset_id=stored.dataset_id, settings=QUICK))


@pytest.mark.parametrize(
    "method", list(pb.DESCRIPTOR.services_by_name["DnnService"].methods), ids=lambda method: method.name
)
def test_every_method_checks_its_bytes_and_its_names(target, method):
    message = getattr(pb, method.input_type.name)
    texts = {
        field.name: "../jobs"
        for field in method.input_type.fields
        if field.type == field.TYPE_STRING and not field.is_repeated
    }
    more = {"ImportModel": {"header": {"size": 1, "sha256": "0" * 64}}, "Sweep": {"train": {"name": "../jobs"}}}
    header = more.get(method.name, {})
    with grpc.insecure_channel(target[2].address) as channel:
        call = channel.stream_stream(f"/dnn.v1.DnnService/{method.name}")
        named = [message(**texts, **header).SerializeToString()] if method.input_type.fields else []
        for content in (b"\xff\xff\xff", *named):
            assert refusal(lambda c=content: call(iter([c]), timeout=5))[0] == "INVALID_ARGUMENT"

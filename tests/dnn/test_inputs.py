"""With no server, a model reads all that the client does."""

import copy
import io
import pickle

import numpy as np
import pandas as pd
import pytest

import dnn
from dnn.errors import InvalidInput
from tests.support import PENGUINS, QUICK, SAMPLES, Recorder, blobs, mnist

BIRDS = pd.read_csv(PENGUINS)


def saved(model, tmp_path):
    model.save(tmp_path / "m")
    return dnn.load(tmp_path / "m")


def test_a_frames_columns_are_matched_by_name(tmp_path):
    x = BIRDS.drop(columns="species")
    model = saved(dnn.fit(x, BIRDS.species, members=1, epochs=30), tmp_path)
    assert model.schema.columns["island"] == "category"
    np.testing.assert_array_equal(model.predict(x.iloc[:, ::-1]).outputs, model.predict(x).outputs)
    assert model.evaluate(PENGUINS).metrics["accuracy"] > 0.97
    with pytest.raises(InvalidInput, match="lacks: 'year'"):
        model.predict(x.rename(columns={"year": "season"}))


def test_columns_that_pandas_numbered_are_matched_by_name_too():
    x, y = blobs()
    model, frame = dnn.fit(pd.DataFrame(x), y, **QUICK), pd.DataFrame(x)
    for same in (frame.iloc[:, ::-1], x):
        np.testing.assert_array_equal(model.predict(same).outputs, model.predict(frame).outputs)
    with pytest.raises(InvalidInput, match="lacks: '0'"):
        model.predict(frame.rename(columns={0: 9}))


def test_a_model_from_a_file_with_no_header_is_not_shifted_by_pandas_numbers(tmp_path):
    np.savetxt(file := tmp_path / "d.csv", np.column_stack(blobs()), "%.3f", ",")
    model = dnn.fit(file, target=5, **QUICK)
    np.testing.assert_array_equal(model.predict(pd.read_csv(file, header=None)).outputs, model.predict(file).outputs)


@pytest.mark.parametrize("wrap", [pd.DataFrame, pd.Series, lambda y: pd.DataFrame(y)[0], lambda y: {"0": y}])
def test_y_displaces_no_input(wrap):
    x, y = blobs()
    schema = dnn.fit(pd.DataFrame(x), wrap(y), **QUICK).schema
    assert (list(schema.columns), schema.targets) == (["0", "1", "2", "3"], ["target"])


def test_a_column_of_x_that_is_y_is_no_input_and_a_namesake_is_an_error():
    assert "species" not in dnn.fit(BIRDS, BIRDS.species, **QUICK).schema.columns
    with pytest.raises(InvalidInput, match="both have a column 'year', with other values"):
        dnn.fit(BIRDS, BIRDS.year - 2000, **QUICK)


def table(separator, weights, days):
    rows = [
        separator.join([weight, day, f"{row % 2}"]) for row, (weight, day) in enumerate(zip(weights, days, strict=True))
    ]
    return "\n".join([separator.join(["weight", "day", "y"]), *rows]).encode()


@pytest.mark.parametrize(
    ("weights", "days", "new", "meant"),
    [
        (["7.422", "8,71"], ["25/01/2024", "01/02/2024"], ["7.500", "03/02/2024"], [7500, "2024-02-03"]),
        (["7.422", "8.71"], ["01/25/2024", "01/02/2024"], ["7,500", "03/02/2024"], [7500, "2024-03-02"]),
        (["7.422", "8.710"], ["25.01.2024", "01.02.2024"], ["7.500", "03/02/2024"], [7.5, "2024-02-03"]),
        # What the new input itself shows comes first.
        (["7.422", "8,71"], ["25/01/2024", "01/02/2024"], ["7.5", "03/25/2024"], [7.5, "2024-03-25"]),
    ],
)
@pytest.mark.parametrize("separator", "\t;")
def test_the_notation_of_training_holds_where_the_input_leaves_it_open(weights, days, new, meant, separator, tmp_path):
    model = saved(dnn.fit(table("\t", weights, days), target="y", **QUICK), tmp_path)
    expected = model.predict([meant]).outputs
    for x in (table(separator, *([cell] for cell in new)), dict(zip(["weight", "day"], new, strict=True))):
        np.testing.assert_array_equal(model.predict(x).outputs, expected)


def test_a_categorys_text_is_no_evidence_of_the_notation():
    x = {"weight": ["7.422", "8,71", "9,5"], "version": ["1.2", "1.2", "x"]}
    model = dnn.fit(x, [0, 1, 0], reading=dnn.Reading(kinds={"version": "category"}), **QUICK)
    answers = [model.predict({"weight": weight, "version": "1.2"}).outputs for weight in ("7.500", 7500)]
    np.testing.assert_array_equal(*answers)


def test_inverted_pixels_get_a_notice():
    x, y = mnist(SAMPLES / "mnist_train_1000.csv.gz")
    for train, prepare, background in ((x, "auto", "dark"), (x, "plain", "dark"), (255 - x, "auto", "light")):
        model = dnn.fit(train, y, prepare=prepare, **QUICK)
        assert model.predict(train).notices == []
        (notice,) = model.predict(np.array([train[0], 255 - train[1]])).notices
        assert f"a {background} background, and some of these seem to be inverted" in notice
    noise = np.random.default_rng(0).integers(256, size=(100, 6, 6))
    assert dnn.fit(noise, y[:100], **QUICK).predict(255 - noise).notices == []


def test_each_input_of_the_network_knows_its_column():
    table = {
        "a": [1.5, None, 3, 4] * 20,
        "b": list("xyzx") * 20,
        "c": [True, False] * 40,
        "d": np.arange(80).astype("M8[D]"),
    }
    model, changes = dnn.fit(table, [0, 1] * 40, **QUICK), {"a": None, "b": "y", "c": False, "d": "1970-03-15"}
    sources, first = np.array(model.encoder.sources), {"a": 1.5, "b": "x", "c": True, "d": "1970-01-01"}
    (inputs,) = model.matcher.parts([first, *(first | {name: value} for name, value in changes.items())], Recorder())
    encoded = np.empty((5, model.ensemble.sizes[0]), np.float32)
    model.encoder.bind(inputs, dnn.prediction.Notices())(slice(5), encoded)
    assert [set(sources[row != encoded[0]]) for row in encoded[1:]] == [{name} for name in changes]


def test_a_model_continues_in_this_process():
    parent = dnn.fit(PENGUINS, target="species", members=1, epochs=20)
    child = dnn.fit(BIRDS.iloc[:, ::-1], from_model=parent, epochs=1, learning_rate=1e-9)
    np.testing.assert_allclose(child.predict(BIRDS).outputs, parent.predict(BIRDS).outputs, atol=1e-4)


def test_a_model_that_has_answered_can_be_copied():
    model = dnn.fit(PENGUINS, target="species", **QUICK)
    expected = model.predict(BIRDS).outputs
    for twin in (copy.deepcopy(model), pickle.loads(pickle.dumps(model))):
        np.testing.assert_array_equal(twin.predict(BIRDS).outputs, expected)


def test_a_text_stream_is_refused():
    with pytest.raises(InvalidInput, match="binary mode"):
        dnn.fit(io.StringIO("x,y\n1,2\n"), target="y")


@pytest.mark.parametrize("labels", [range(5), range(2019, 2024)])
def test_numbered_columns_are_names_when_the_first_is_the_target(labels):
    x, y = blobs()
    frame = pd.DataFrame(np.column_stack([y, x]), columns=labels)
    model = dnn.fit(frame, target=str(labels[0]), **QUICK)
    np.testing.assert_array_equal(model.predict(frame.iloc[:, ::-1]).outputs, model.predict(frame).outputs)
    with pytest.raises(InvalidInput, match=f"lacks: '{labels[1]}'"):
        model.predict(frame.drop(columns=labels[1]))


def test_a_files_other_columns_settle_what_the_model_leaves_open():
    model = dnn.fit({"weight": [7000.0, 8000.0]}, [0, 1], **QUICK)
    np.testing.assert_array_equal(model.predict(b"weight\tother\n7.500\t1,5\n").outputs, model.predict([7500]).outputs)


def test_an_ignored_column_is_no_evidence_of_the_notation():
    model = dnn.fit(
        b'x,tags,y\n7.125,"1,2",0\n8.125,"3,4",1\n', target="y", reading=dnn.Reading(ignore="tags"), **QUICK
    )
    assert model.schema.notation.decimal == "."


def test_a_targets_kind_may_be_named():
    records = [{"x": row % 4, "y": ["1.0", "1.1", "2.0"][row % 3]} for row in range(12)]
    model = dnn.fit(records, target="y", reading=dnn.Reading(kinds={"y": "category"}), **QUICK)
    assert model.schema.classes == ["1.0", "1.1", "2.0"]


def test_a_truth_among_numbers_is_still_its_category():
    model = dnn.fit({"answer": ["true", "false", "maybe"], "x": [1, 2, 3]}, [0, 1, 0], **QUICK)
    np.testing.assert_array_equal(model.predict([[True, 5]]).outputs, model.predict({"answer": True, "x": 5}).outputs)


def test_a_file_of_no_rows_has_no_answers(tmp_path):
    BIRDS[:0].to_parquet(tmp_path / "none.parquet")
    assert dnn.fit(BIRDS, target="species", **QUICK).predict(tmp_path / "none.parquet").outputs.shape == (0, 3)

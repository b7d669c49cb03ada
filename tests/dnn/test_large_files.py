"""A source that is read in parts, and typed by a sample, gives what it gives when it is read whole."""

import csv
import io
import json

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, strategies as st

import dnn
from dnn._system.arrays import factorize
from dnn.data import joining, parts
from dnn.data.reading import GUESS
from dnn.data.sheet import Expected
from dnn.data.sources import read_parts, read_whole
from dnn.data.streams import File, TextBlock
from dnn.data.table import PackedTexts
from dnn.data.tables import binary, delimited, documents, json_scanner, workbook
from dnn.data.tables.dialect import Dialect
from dnn.data.tables.tokens import tokenise
from dnn.errors import InvalidInput
from dnn.formats import dataset_file
from dnn.training import ordering
from dnn.training.fitting import read_training_data
from tests.production.data import lender, loans
from tests.support import Recorder, dataset_bytes, read_dataset

ROWS = 6000


@pytest.fixture
def shrink(monkeypatch):
    """Calling it makes a few thousand rows count as larger than memory."""

    def call():
        limits = {
            parts: {"WHOLE_BYTES": 0, "SAMPLE_ROWS": 1000, "PART_ROWS": 1},
            joining: {"DICTIONARY_BYTES": 50_000},
            ordering: {"MOST_COUNTED_GROUPS": 50},
            delimited: {"SAMPLE_BYTES": 20_000, "PART_CHARACTERS": 20_000},
            documents: {"PART_CHARACTERS": 20_000},
            json_scanner: {"PART_CHARACTERS": 1001},
            workbook: {"PART_CELLS": 1000},
            binary: {"PART_BYTES": 20_000, "MEMORY_BYTES": 1000},
        }
        for module, values in limits.items():
            for name, value in values.items():
                monkeypatch.setattr(module, name, value)

    return call


def contents(data):
    inputs = {"": data.inputs.tolist()} if isinstance(data.inputs, np.ndarray) else data.inputs
    tables = (inputs, data.targets, data.extras)
    return [
        {name: each if name == "" else each.texts() for name, each in table.items()} for table in tables
    ], data.column_types


def both_ways(content, shrink, target="outcome", **options):
    """The dataset and the notices from the sample, once they have proved equal to those from the whole."""
    found = []
    for _ in range(2):
        data = read_dataset(content, target=target, reporter=(reporter := Recorder()), **options)
        found.append((contents(data), reporter.notices, reporter.understood.rows, reporter.understood.left_out))
        shrink()
    assert found[0] == found[1]
    return data, reporter.notices


def saved(write, **options):
    write(buffer := io.BytesIO(), **options)
    return buffer.getvalue()


FRAME = loans(ROWS, 3).astype({"opened": str})
FORMS = {
    "csv": lambda: FRAME.to_csv(index=False).encode(),
    "german": lambda: FRAME.to_csv(index=False, sep=";", decimal=",", quoting=csv.QUOTE_NONNUMERIC).encode(),
    "parquet": FRAME.to_parquet,
    "xlsx": lambda: saved(FRAME[:600].to_excel, index=False),
    "lines": lambda: FRAME.to_json(orient="records", lines=True).encode(),
    "envelope": lambda: b'{"count": 1, "tags": ["a"], "rows": %s}' % FRAME.to_json(orient="records").encode(),
    "lists": lambda: json.dumps(FRAME.to_dict("list")).encode(),
    **{
        orient: lambda orient=orient: FRAME.to_json(orient=orient, indent=1).encode()
        for orient in ("records", "columns", "split")
    },
}


@pytest.mark.parametrize("form", FORMS)
def test_each_format(form, shrink):
    data, _ = both_ways(content := FORMS[form](), shrink)
    assert len(list(read_parts(File.of(content, "file"), GUESS, Expected(), Recorder()))) > 3
    assert data.inputs["note"].texts() == FRAME["note"][: len(data)].tolist()


def test_arrays(shrink):
    x, y = np.asfortranarray(np.random.default_rng(0).random((ROWS, 5), np.float32)), np.arange(ROWS) % 3
    data, _ = both_ways(saved(np.savez, x=x, y=y, names=np.arange(3)), shrink, target=None)
    assert np.array_equal(data.inputs, x)


def test_rare_rows_that_the_sample_lacks(shrink):
    frame = FRAME.assign(weight=np.arange(ROWS) % 9)
    frame.loc[[1234, 2345, 3457, 4567], "outcome"] = ["fraud", "Good", "", "#DIV/0!"]
    content = frame.to_csv(index=False) + "1,1,1,1,,Total,,,,,1\n"
    data, notices = both_ways(content.encode(), shrink, settings={"weight": "weight"})
    assert set(data.targets["outcome"].texts()) == {"good", "bad", "fraud"}
    assert [word for word in ("Total", "one class", "2 rows with no") if word not in str(notices)] == []


def test_an_outlier_and_a_stray_word_are_named_by_their_lines(shrink):
    frame = FRAME.astype({"rate": object})
    frame.loc[[4000, 5001], "rate"] = 1e6
    _, notices = both_ways(frame.to_csv(index=False).encode(), shrink, target="rate")
    assert "line 4002, column 'rate': 1000000 is far from all the rest, so this row and 1 more" in str(notices)
    frame.loc[5555, "rate"] = "high"
    for target in ("rate", "outcome"):
        with pytest.raises(InvalidInput, match="line 5557, column 'rate': 'high'"):
            read_dataset(frame.to_csv(index=False).encode(), target=target, reporter=Recorder())


def test_a_single_value_decides_a_type_as_it_does_in_a_small_file(shrink):
    rows = np.arange(ROWS)
    frame = FRAME.assign(
        agreed=np.where(rows == 3001, "maybe", np.where(rows % 2, "yes", "no")),
        seldom=np.where(rows % 2000 == 1234, rows / 7, np.nan),
        size=np.where((rows > 3000) & (rows % 2), "big", np.where(rows % 3, "1,5", "2,5")),
    )
    data, _ = both_ways(frame.to_csv(index=False, sep=";", decimal=",").encode(), shrink)
    assert [data.column_types[name] for name in ("agreed", "seldom", "size")] == ["category", "number", "category"]


def test_a_longer_list_beside_the_records_adds_no_rows(shrink):
    content = json.dumps({"records": FRAME[:300].to_dict("records"), "words": ["word"] * 50_000})
    assert len(both_ways(content.encode(), shrink)[0]) == 300


@pytest.mark.parametrize("rows", [[[1, 2]] * 9000 + [[1]] * 9000, [{"x": [1], "y": 1}] * 9000 + [{"x": [1]}]])
def test_json_that_changes_its_form_far_down(rows, shrink):
    shrink()
    with pytest.raises(InvalidInput, match=r"rows (from )?\d,\d{3}"):
        read_whole(File.of(json.dumps(rows).encode(), "file"), GUESS, Expected(), Recorder())


def test_few_labels_among_many_rows(shrink):
    frame = FRAME.assign(outcome=FRAME["outcome"].where(np.arange(ROWS) % 40 == 7))
    assert len(both_ways(frame.to_csv(index=False).encode(), shrink)[0]) == ROWS / 40


def test_ids_that_repeat_are_kept_though_a_sample_has_each_once(shrink):
    frame = FRAME.assign(user_id=[f"u{row % 1000}" for row in range(ROWS)], order_id=[f"o{row}" for row in range(ROWS)])
    data, _ = both_ways(frame.to_csv(index=False).encode(), shrink)
    assert "user_id" in data.inputs and "order_id" not in data.inputs


def test_groups_stay_whole_across_parts(shrink):
    shrink()
    frame = FRAME.assign(who=[f"{'Pp'[row % 7 == 0]}{row % 900}" for row in range(ROWS)])
    data = read_dataset(
        frame.to_csv(index=False).encode(), target="outcome", reporter=Recorder(), settings={"group": "who"}
    )
    assert np.array_equal(pd.factorize(data.extras["who"].values)[0], np.arange(ROWS) % 900)


def test_texts_beyond_the_dictionary_train_the_same_model(shrink, tmp_path):
    content = pd.concat([FRAME[:2000]] * 2).to_csv(index=False).encode()
    settings = {"target": "outcome", "hidden": [4], "epochs": 1, "members": 2, "reporter": Recorder()}
    whole = dnn.fit(content, **settings)
    shrink()
    dataset_file.save(data := read_dataset(content, target="outcome", reporter=Recorder()), tmp_path / "data")
    assert isinstance(data.inputs["note"].levels, PackedTexts)
    assert contents(dataset_file.load(tmp_path / "data")) == contents(data)
    assert dnn.fit(content, **settings).metrics == whole.metrics


def test_a_continued_model_and_its_validation_file(shrink):
    content, found = FRAME.assign(day=np.arange(ROWS)).to_csv(index=False).encode(), []
    for _ in range(2):
        options = {"parent": lender().schema, "settings": {"time": "day"}, "reading": GUESS, "reporter": Recorder()}
        found.append(
            list(map(contents, read_training_data(content, None, target=None, validation_data=content, **options)[:2]))
        )
        shrink()
    assert found[0] == found[1]


def test_a_json_error_far_down_has_its_place(shrink):
    shrink()
    text = FRAME[:500].to_json(orient="records", indent=1)
    broken = text[: (at := text.rindex('"rate":'))] + "rate" + text[at + 6 :]
    with pytest.raises(json.JSONDecodeError) as expected:
        json.loads(broken)
    with pytest.raises(InvalidInput, match=f"line {expected.value.lineno}, column {expected.value.colno} "):
        read_whole(File.of(broken.encode(), "file"), GUESS, Expected(), Recorder())


@given(st.lists(st.text('ab,; "\n§', max_size=12), max_size=8), st.sampled_from(",§"), st.integers(1, 3))
def test_the_tokeniser_agrees_with_the_csv_module(texts, separator, width):
    """Wherever the text is cut into blocks."""
    blocks, line = [], 1
    for text in texts:
        blocks.append(TextBlock(f"{text}\n", line, line := line + text.count("\n") + 1))
    lines = [*io.StringIO("".join(block.text for block in blocks)), "\0"]
    reader, expected, start = Dialect(separator).reader(lines), {}, 1
    for row in reader:
        expected[start], start = [cell.strip() for cell in row], reader.line_num + 1
    found, others = {}, []
    if expected.popitem() != (len(lines), ["\0"]):
        with pytest.raises(InvalidInput, match="never closed"):
            list(tokenise(blocks, Dialect(separator), width, "file"))
        return
    for tokens in tokenise(blocks, Dialect(separator), width, "file"):
        columns = [[cell.strip() for cell in tokens.grid.column(index).to_pylist()] for index in range(width)]
        found |= dict(zip(tokens.grid.lines.tolist(), map(list, zip(*columns, strict=True)), strict=True))
        others += tokens.other_lines().tolist()
    assert found == {start: row for start, row in expected.items() if len(row) == width}
    assert others == [start for start, row in expected.items() if len(row) != width]


@given(st.lists(st.sampled_from([np.nan, -0.0, 0.0, 1.5, 2, np.inf]), min_size=1))
def test_factorizing_agrees_with_numpy(values):
    _, firsts, codes, counts = np.unique(values, return_index=True, return_inverse=True, return_counts=True)
    assert [each.tolist() for each in factorize(np.array(values))] == [codes.tolist(), firsts.tolist(), counts.tolist()]


def test_a_callers_own_map_keeps_its_changes(tmp_path):
    np.save(tmp_path / "x.npy", np.zeros((600_000, 2)))
    x = np.load(tmp_path / "x.npy", mmap_mode="c")
    x[:, 0] = np.arange(len(x))
    dataset_bytes(read_dataset(x, np.arange(len(x)) % 2, reporter=Recorder()))
    assert x[-1, 0] == len(x) - 1

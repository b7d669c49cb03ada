"""Layouts and formats beyond a plain CSV, each with the right values."""

import gzip
import io
import struct
import subprocess
import sys
import zipfile
from datetime import UTC, datetime, time

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import dnn
from dnn.data.dates import read_date
from dnn.errors import InvalidInput
from tests.support import QUICK, Recorder, read_dataset

ROWS = [(f"{10 + 1.5 * row}", f"{row % 4}", ["red barn", "pond"][row % 2], "ab"[row % 3 > 0]) for row in range(24)]
COLUMNS = [[cell.removesuffix(".0") for cell in column] for column in zip(*ROWS, strict=True)]


def read(content, target, **options):
    source = content.encode() if isinstance(content, str) else content
    data = read_dataset(source, None, target, Recorder(), **options)
    return {name: column.texts() for name, column in (data.inputs | data.targets).items()}


def lines(form, head=""):
    return head + "".join(form.format(*row, n=number) + "\n" for number, row in enumerate(ROWS))


ARFF = """% plots
@RELATION p
@attribute 'x 1' real
@attribute n integer
@attribute p {pond,'red barn'}
@attribute y{a,b}
@data
"""


@pytest.mark.parametrize(
    "content",
    [
        lines('  {}   {}  "{}" {}'),
        lines('{}    {}\t"{}"\t{}'),
        lines('{} {} "{}" {}', "x n p y\n"),
        lines("{}\t{}\t{}\t{}"),
        lines("{},{},'{}','{}'"),
        lines("{}; {}; '{}'; '{}'", "'x'; 'n'; 'p'; 'y'\n"),
        lines("{},{},{},{}", "x,n,p,y\nkg,-,,-\n"),
        lines("{},{},{},{}", "x,n,p,y\nResponse,Response,Response,Response\n"),
        lines("{},{},{},{}", "x,n,p,y\nHow deep?,How many?,Where?,Which?\nQ1,Q2,Q3,Q4\n"),
        lines("{},{},{},{}", "x,n,p,y\n,,Response,a\n"),
        lines("{},{},{},{}", "x,n,p,y\nfloat,%,text,class\n"),
        lines('{} {} "{}" {}', "# x n p y\n"),
        lines("{}\t{}\t'{}'\t{}", ARFF),
        lines("{} {} '{}' {}, % a remark", ARFF),
        lines("{}|{}|{}|{}", "x|n|p|y\n---|---|---|---\n"),
        lines("{},{},'{}',{} % a remark", ARFF),
        lines("{{0 {}, 1 {}, 2 '{}', 3 {}}}", ARFF).replace(", 1 0,", ",").replace(", 2 'pond'", ""),
    ],
)
def test_the_same_four_columns(content):
    assert list(read(content, 4).values()) == COLUMNS


@pytest.mark.parametrize("form", ['"Plot {n}",{},{},"{}","{}"', "Plot {n},{},{},{},{}", '"{n}" {} {} "{}" "{}"'])
def test_rs_row_names_are_left_out(form):
    separator = "," if "," in form else " "
    assert read(lines(form, separator.join("xnpy") + "\n"), "y") == dict(zip("xnpy", COLUMNS, strict=True))


@pytest.mark.parametrize("form", ["P{n},{0},{3},other", "1{n},184,{0},{3}", "Smith{n}, John,{0},{3}"])
def test_a_cell_too_many_in_every_row_is_no_row_name(form):
    with pytest.raises(InvalidInput, match="line 2 has 4 cells"):
        read(lines(form, "name,x,y\n"), "y")


def test_rs_names_for_rows_that_were_drawn_twice():
    assert read('"x","y"\n"1",2.5,"a"\n"1.1",2.5,"a"\n"2",3.5,"b"\n', "y")["x"] == ["2.5", "2.5", "3.5"]


@pytest.mark.parametrize(
    ("form", "head", "first"),
    [
        ("Smith, John\t{0}\t{3}", "", "Smith, John"),
        ("Room {1}, floor 2\t{0}\t{3}", "", "Room 0, floor 2"),
        ("{1} 37\t{0}\t{3}", "", "0 37"),
        ("{1} 22 44 61,{0},{3}", "box,x,y\n", "0 22 44 61"),
        ('"it\'s fine, ok",{0},{3}', "t,x,y\n", "it's fine, ok"),
        ("\"['a', 'b']\",{0},{3}", "", "['a', 'b']"),
    ],
)
def test_spaces_and_apostrophes_within_cells_divide_nothing(form, head, first):
    found = list(read(lines(form, head), 3, kinds={"1": "category"}).values())
    assert (found[0][0], found[1:]) == (first, [COLUMNS[0], COLUMNS[3]])


@pytest.mark.parametrize("first", ["Bob,Unknown,rare", "-,-,rare", "purple,,rare"])
def test_an_odd_first_row_is_no_second_header(first):
    assert read(lines("{2},{0},{3}", f"p,x,y\n{first}\n"), "y")["y"] == ["rare", *COLUMNS[3]]


def test_units_with_that_of_a_ratio():
    assert read(lines("{0},{1},{0}", "x,n,y\nkg,1,m\n"), "y")["n"] == COLUMNS[1]


def test_arff_weights_are_refused_by_name():
    with pytest.raises(InvalidInput, match="line 8 ends with the weight"):
        read(lines("{},{},'{}',{},{{2}}", ARFF), "y")


def test_spaces_with_a_gap_in_the_last_row_and_at_prediction():
    content = lines("{0} {1} {3}") + "47.0 ? a\n"
    assert read(content, 3)["2"][-2:] == ["3", ""]
    model = dnn.fit(content.encode(), target=3, **QUICK)
    np.testing.assert_array_equal(model.predict(b" 47.0  ?\n").outputs, model.predict([[47, None]]).outputs)


def test_a_tab_outranks_the_spaces_within_its_cells():
    assert list(read(lines("{0} {1}\t{2}\t{3}", "at\tplace\ty\n"), "y", kinds={"at": "category"})) == [
        "at",
        "place",
        "y",
    ]


def test_one_column_of_words_stays_one_column():
    model = dnn.fit({"town": ["New York", "San Diego"] * 3}, [0, 1] * 3, epochs=50)
    assert model.predict(b"New York\nSan Diego\n", reading=dnn.Reading(header=False)).labels.tolist() == [0, 1]


def test_a_second_header_of_words_alone():
    body = "".join(
        f"{'Yes' if row % 2 else 'No'},{'high' if row % 3 else 'low'},{'Yes' if row % 5 else 'No'}\n"
        for row in range(40)
    )
    content = "Smokes?,Region,Car?\nResponse,Response,Response\n" + body
    assert set(read(content, "Car?")["Car?"]) == {"Yes", "No"}
    assert read(content, "Car?", header_rows=1, kinds={"Smokes?": "category"})["Car?"][0] == "Response"


@pytest.mark.parametrize("first", [b"new,other", b"new,new", b",-"])
def test_a_first_row_of_unseen_categories_is_still_answered(first):
    model = dnn.fit({"a": list("xy") * 9, "b": list("pq") * 9}, [0, 1] * 9, **QUICK)
    assert len(model.predict(b"a,b\n" + first + b"\n" + b"x,p\ny,q\n" * 9).outputs) == 19


def test_unknown_is_a_gap_among_numbers_and_a_value_among_words():
    found = read(lines("{0},{2},{3}", "x,p,y\n") + "Unknown,Unknown,a\n", "y")
    assert (found["x"][-1], found["p"][-1]) == ("", "Unknown")


def test_a_cell_with_a_line_break_and_a_comma():
    assert read('x,y\n3.5,"line one\nred,green"\n4.5,b\n', "y")["y"] == ["line one\nred,green", "b"]
    assert len(read('x,y\n3.5,"one\n4,green"\n4.5,b\n', "y", separator=",")["y"]) == 2


@pytest.mark.parametrize(
    "written",
    [
        "04/03/2025 10:00:00 AM +0000",
        "04/03/2025 05:00 -05:00",
        "Thu, 3 Apr 2025 15:30:00 +0530",
        "2025-04-03 12:00:00 CEST",
        "2025-04-03 06:30:00 -0330",
        "Thu Apr 03 10:00:00 +0000 2025",
        "03/Apr/2025:03:00:00 -0700",
    ],
)
def test_a_date_with_a_zone(written):
    assert read_date(written, "mdy") == datetime(2025, 4, 3, 10, tzinfo=UTC).timestamp()


def workbook(rows, merges=()):
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    for cells in merges:
        book.active.merge_cells(cells)
    book.save(buffer := io.BytesIO())
    return buffer.getvalue()


@pytest.mark.parametrize(
    "content",
    [b"x\n10\n\n90\n\n", b"x\r\n10\r\n\r\n90", b"x,z\n10,1\n,\n\n90,2\n", workbook([["x"], [10], [], [90]])],
    ids=["blank", "returns", "separators", "xlsx"],
)
def test_an_empty_row_within_the_table_gets_its_answer(content):
    model = dnn.fit({"x": [1.5, None, 90]}, [1.5, 2.5, 3.5], **QUICK)
    np.testing.assert_array_equal(model.predict(content).outputs, model.predict({"x": [10, None, 90]}).outputs)


def test_a_workbook_with_no_calculation_settings():
    (book := openpyxl.load_workbook(io.BytesIO(workbook([["x", "y"], [1.5, "a"], [2.5, "b"]])))).calculation = None
    book.save(content := io.BytesIO())
    assert read(content.getvalue(), "y") == {"x": ["1.5", "2.5"], "y": ["a", "b"]}


def test_a_merged_cell_has_its_value_in_every_row():
    rows = [
        ["Sales by region"],
        ["region", "x", "y"],
        ["north", 1.5, "a"],
        [None, 2.5, "b"],
        [None, 3.5],
        ["south", 4.5, "a"],
    ]
    assert read(workbook(rows, ["A1:C1", "A3:A5", "C4:C5"]), "y") == {
        "region": ["north", "north", "north", "south"],
        "x": ["1.5", "2.5", "3.5", "4.5"],
        "y": ["a", "b", "b", "a"],
    }


@pytest.mark.parametrize("stored", [b"", b"0", b"5"])
def test_a_formula_needs_its_stored_value(stored):
    plain, content = workbook([["x", "z", "y"], [1.5, 2, "a"], [2.5, "=A3*2", "b"]]), io.BytesIO()
    with zipfile.ZipFile(io.BytesIO(plain)) as old, zipfile.ZipFile(content, "w") as new:
        for name in old.namelist():
            xml = old.read(name).replace(b"<v />", b"<v></v>").replace(b"<v/>", b"<v></v>")
            new.writestr(name, xml.replace(b"<v></v>", b"<v>%s</v>" % stored))
    if stored == b"5":
        assert read(content.getvalue(), "y")["z"] == ["2", "5"]
        return
    with pytest.raises(InvalidInput, match="cell B3 is a formula with no stored value"):
        read(content.getvalue(), "y")
    assert list(read(content.getvalue(), "y", ignore=["z"])) == ["x", "y"]


def test_parquet_lists_and_structs_are_columns_as_in_json(tmp_path):
    records = [{"v": [0.5, 1.5], "s": {"a": 1.5, "b": {"c": "p"}}, "y": "a"}, {"v": [2.5], "s": None, "y": "b"}]
    pq.write_table(pa.Table.from_pylist(records), tmp_path / "d.parquet")
    expected = {"v.1": ["0.5", "2.5"], "v.2": ["1.5", ""], "s.a": ["1.5", ""], "s.b.c": ["p", ""], "y": ["a", "b"]}
    for source in (tmp_path / "d.parquet", records, pd.DataFrame(records)):
        assert read(source, "y") == expected


def test_nanoseconds_need_no_pandas(tmp_path):
    moments = pa.array([10**18 + 1, 2 * 10**18 + 1], pa.timestamp("ns", "Europe/Berlin"))
    table = {"at": moments, "clock": pa.array([time(1), time(2)], pa.time64("ns")), "y": ["a", "b"]}
    pq.write_table(pa.table(table | {"took": pa.array([10**9 + 1, None], pa.duration("ns"))}), tmp_path / "d.parquet")
    program = (
        "import sys; sys.modules['pandas'] = None; import dnn; print(dnn.fit(sys.argv[1], target='y').schema.columns)"
    )
    printed = subprocess.check_output([sys.executable, "-c", program, tmp_path / "d.parquet"], text=True)
    assert printed == "{'at': 'date', 'clock': 'date', 'took': 'number'}\n"
    assert read(tmp_path / "d.parquet", "y")["at"][0] == "2001-09-09T01:46:40"


def test_a_folder_of_parquet_parts_is_one_table(tmp_path):
    for number, region in ((2, "north"), (10, "north"), (1, "south%20west")):
        (tmp_path / f"region={region}").mkdir(exist_ok=True)
        pq.write_table(
            pa.table({"x": [number + 0.5], "y": ["ab"[number % 2]]}),
            tmp_path / f"region={region}/part-{number}.parquet",
        )
    (tmp_path / "_SUCCESS").touch()
    assert read(tmp_path, "y") == {
        "x": ["2.5", "10.5", "1.5"],
        "region": ["north", "north", "south west"],
        "y": list("aab"),
    }
    assert len(dnn.fit(tmp_path, target="y", **QUICK).predict(tmp_path).outputs) == 3
    pq.write_table(pa.table({"z": [1]}), tmp_path / "zz.parquet")
    with pytest.raises(InvalidInput, match="not parts of one table"):
        read(tmp_path, "y")


def idx(array):
    return struct.pack(f">4B{array.ndim}I", 0, 0, 8, array.ndim, *array.shape) + array.astype(np.uint8).tobytes()


def test_idx_images_find_their_labels(tmp_path):
    images, labels = np.random.default_rng(0).integers(256, size=(60, 4, 5)), np.arange(60) % 30
    (file := tmp_path / "train-images-idx3-ubyte.gz").write_bytes(gzip.compress(idx(images)))
    with pytest.raises(InvalidInput, match=r"put train-labels-idx1-ubyte\.gz beside it"):
        dnn.fit(file)
    (beside := tmp_path / "train-labels-idx1-ubyte").write_bytes(idx(labels))
    model = dnn.fit(file, **QUICK)
    np.testing.assert_array_equal(
        model.predict(file).outputs, dnn.fit(images, labels, task="classification", **QUICK).predict(images).outputs
    )
    assert model.evaluate(file).rows == 60
    for content, message in ((idx(images)[:-1], "shorter than"), (idx(labels), "labels alone")):
        with pytest.raises(InvalidInput, match=message):
            model.predict(content)
    beside.write_bytes(idx(labels[1:]))
    with pytest.raises(InvalidInput, match="one label for each of the 60"):
        dnn.fit(file)


def test_rows_of_pixels_get_a_hint():
    content = "".join(",".join(map(str, row)) + "\n" for row in np.random.default_rng(0).integers(3, size=(9, 785)))
    with pytest.raises(InvalidInput, match=r"target=.*give image=\[28, 28\]"):
        read(content, None)
    read_dataset(content.encode(), None, 1, reporter := Recorder())
    assert "image=[28, 28]" in reporter.notices[0]

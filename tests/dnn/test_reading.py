"""A table as people really save it is the same table. The server names a dataset by its content's hash."""

import gzip
from datetime import date

import numpy as np
import pandas as pd
import pytest

from dnn.data.dates import read_date, seconds
from dnn.data.numbers import read_number
from dnn_client import InvalidInput, LimitExceeded
from tests.file_forms import FORMS, ROWS, saved, text
from tests.support import Recorder, dataset_bytes, read_dataset


def read(source, tmp_path, target="churned", reporter=None, settings=None, **options):
    if isinstance(source, str | bytes):
        (tmp_path / "file").write_bytes(source.encode() if isinstance(source, str) else source)
        source = tmp_path / "file"
    return read_dataset(source, None, target, reporter or Recorder(), settings, **options)


def cells(data):
    return [(column.type.name, column.texts()) for column in (*data.inputs.values(), *data.targets.values())]


EXPECTED = [
    (kind, ["" if row[index] is None else str(row[index]).removesuffix(".0") for row in ROWS])
    for index, kind in enumerate(["text", "number", "number", "boolean", "date", "text"])
]
EXPECTED[3] = ("boolean", [cell.lower() for cell in EXPECTED[3][1]])


@pytest.mark.parametrize("form", FORMS)
def test_the_same_table(form, tmp_path):
    assert cells(read(FORMS[form], tmp_path)) == EXPECTED


def test_the_same_table_with_no_header(tmp_path):
    assert cells(read(text(names=None), tmp_path, "6")) == EXPECTED


@pytest.mark.parametrize(
    ("content", "message", "option", "first"),
    [
        ("x,y\n03/04/2025,a\n05/06/2025,b\n", "line 2.*ambiguous.*date_order=", {"date_order": "mdy"}, "2025-03-04"),
        (
            "x,y\n24-03-15,a\n24-04-20,b\n",
            "line 2.*order='dmy'.*order='ymd'",
            {"date_order": "ymd"},
            "2024-03-15",
        ),
        ("x,y\n1.500 €,a\n2.500 €,b\n", "line 2.*ambiguous.*decimal=", {"decimal": ","}, "1500"),
        ('x,y\n"1,234",a\n"5,678",b\n', "line 2.*ambiguous.*decimal=", {"decimal": ","}, "1.234"),
        ("x;y\n1.234;a\n5.678;b\n", "line 2.*ambiguous.*decimal=", {"decimal": ","}, "1234"),
        (
            "x,y\n1.5,a\n2.5,b\noops,a\n4.5,b\n",
            "line 4, column 'x': 'oops'.*missing=",
            {"missing": ["oops"]},
            "1.5",
        ),
        ("x,y\n1.5,a\n2.5,b\noops,a\n4.5,b\n", "kinds={'x': 'category'}", {"kinds": {"x": "category"}}, "1.5"),
    ],
)
def test_doubt_is_an_error_that_names_the_option_that_settles_it(content, message, option, first, tmp_path):
    with pytest.raises(InvalidInput, match=message):
        read(content, tmp_path, "y")
    assert read(content, tmp_path, "y", **option).inputs["x"].texts()[0] == first


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("x,z,y\n1,2,a\n\n3,b\n4,5,a\n", "line 4 has 2 cells, and the table has 3"),
        ("x,z,y\n1,2,a\n3,4,5,b\n4,5,a\n", "line 3 has 4 cells"),
        ("x,z,y\n1,2,3,a\n", "line 2 has 4 cells"),
        ('x,z,y\n1,2,a\n3,4,"b\n4,5,a\n', "line 3 opens a quote"),
        ('x,z,y\n1,"p,a\n2,q,b\n3,r",a\n4,s,b\n', "line 2 opens a quote"),
        ('x,z,y\n1,p,a\n2,",b\n3,",a\n4,s,b\n', "line 3 opens a quote"),
        ("x,y,y\n1,2,a\n", "two columns called 'y'"),
        ("x,y\n" + "1,1000\n2,2000\n" * 9 + "3,tbd\n" * 2, "line 20, column 'y': 'tbd'"),
        ("x,y\n", "no rows"),
        ("", "is empty"),
        ("x,z\n1,2\n", "no column 'y'; it has 'x', 'z'"),
        ('[{"x": 1,\n "y": }]', "line 2, column 7 is not valid JSON"),
        (gzip.compress(text().encode(), mtime=0)[:-20], "incomplete gzip"),
        (b"PK\x03\x04 broken", "cannot be read as a workbook"),
        (saved(lambda file: np.savez(file, x=np.array([{}]), y=[1])), "Object arrays cannot be loaded"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_bad_file_is_named_with_its_line(content, message, tmp_path):
    with pytest.raises(InvalidInput, match=message):
        read(content, tmp_path, "y")


@pytest.mark.parametrize(
    ("line", "message"),
    [
        (b'"1,5",2,1\n', "line 300002, column 'x'.*decimal mark"),
        (b"1.5;2;1\n", "line 300002 has 1 cell"),
        (b"1.5,2,\xf6\n", "line 300002 is not utf-8"),
        (b"1.5,two,1\n", "line 300002, column 'z': 'two'"),
    ],
)
def test_a_line_after_the_first_megabyte_that_contradicts_it_is_named(line, message, tmp_path):
    with pytest.raises(InvalidInput, match=message):
        read(b"x,z,y\n" + b"1.5,2,0\n2.5,3,1\n" * 150_000 + line, tmp_path, "y")


@pytest.mark.full
def test_a_late_gap_and_a_late_label_leave_the_earlier_rows_as_they_were(tmp_path):
    data = read("x,y\n" + "1.25,07\n2.5,7\n" * 200_000 + "NA,seven\n", tmp_path, "y")
    assert [column[-3:] for _, column in cells(data)] == [["1.25", "2.5", ""], ["07", "7", "seven"]]
    assert cells(data)[1][1][:2] == ["07", "7"]


def test_a_gzip_bomb_is_refused(tmp_path):
    with pytest.raises(LimitExceeded, match="max_expansion="):
        read(gzip.compress(b"x,y\n1," + b"0" * 2**20) + gzip.compress(b"0" * 2**24) * 600, tmp_path, "y")


def test_what_is_left_out_is_said_and_never_uploaded(tmp_path):
    rng, rows = np.random.default_rng(0), range(200)
    frame = pd.DataFrame(
        {
            "customerID": [f"secret-{row}" for row in rows],
            "account": rng.permutation(200) + 5000,
            "story": [f"a secret story about number {row}" for row in rows],
            "blank": None,
            "price": rng.integers(10**6, size=200),
            "zip": [f"0{1000 + row % 7}" for row in rows],
            "plan": ["secret plan", *"ab" * 99, "a"],
            "y": [None, *"ab" * 99, "a"],
        }
    )
    reporter = Recorder()
    data = read(frame.to_csv(), tmp_path, "y", reporter)
    assert list(reporter.understood.left_out) == ["Unnamed: 0", "customerID", "account", "story", "blank"]
    assert data.column_types == {
        "price": "number",
        "zip": "category",
        "plan": "category",
    }
    assert "left out 1 row with no 'y'" in reporter.notices[0]
    assert b"secret" not in dataset_bytes(data)
    assert list(read(frame.to_csv(), tmp_path, "y", kinds={"account": "number"}, ignore=["PRICE"]).inputs) == [
        "account",
        "zip",
        "plan",
    ]


@pytest.mark.parametrize(
    ("values", "task"),
    [
        (list(range(20)), "classification"),
        (list(range(21)), "regression"),
        (["1.0", "2.0"], "classification"),
        (["1", "2", "other"], "classification"),
        (["0.5", "1.5", "NA"], "regression"),
        (["yes", "no"], "classification"),
    ],
)
def test_the_task_follows_the_target(values, task, tmp_path):
    reporter = Recorder()
    read("x,y\n" + "".join(f"{index % 3},{value}\n" for index, value in enumerate(values * 3)), tmp_path, "y", reporter)
    assert reporter.understood.task == task


@pytest.mark.parametrize(
    ("written", "value"),
    [
        ("1,234.5", 1234.5),
        ("12,34,567", 1234567),
        ("(5)", -5),
        ("5-", -5),
        ("\u22125", -5),
        ("-$1.50", -1.5),
        ("12.5%", 0.125),
        ("1'000", 1000),
        ("3 €", 3),
        ("1e3", 1000),
        ("1,23", None),
        ("1-2", None),
        ("(5", None),
        ("1_0", None),
        ("$", None),
    ],
)
def test_numbers_as_people_write_them(written, value):
    assert read_number(written, ".") == value


@pytest.mark.parametrize(
    ("written", "hours"),
    [
        ("2025/04/03", 0),
        ("3.4.2025", 0),
        ("03-Apr-25", 0),
        ("Thursday, April 3rd, 2025", 0),
        ("3/4/2025 1:30 PM", 13.5),
        ("2025-04-03T03:00:00+02:00", 1),
        ("3 April 2025 12:00 am", 0),
    ],
)
def test_dates_as_people_write_them(written, hours):
    assert read_date(written, "dmy") == seconds(date(2025, 4, 3)) + 3600 * hours


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252", "utf-16", "utf-16-be"])
@pytest.mark.parametrize("word", ["€", "São", "5 € Köln", "Île", "½"])
@pytest.mark.parametrize("rows", [1, 30])
def test_a_few_letters_settle_the_encoding(word, encoding, rows, tmp_path):
    data = read(("c;y\n" + f"{word};1\n" * rows).encode(encoding), tmp_path, "y", kinds={"c": "category"})
    assert data.inputs["c"].levels == [word]


def test_utf_16_with_hardly_any_latin_letters(tmp_path):
    word = "北京市朝阳区" * 9
    data = read(("c\ty\n" + f"{word}\t1\n" * 9).encode("utf-16"), tmp_path, "y", kinds={"c": "category"})
    assert data.inputs["c"].levels == [word]


def test_a_typed_number_is_not_read_with_the_decimal_mark_of_the_text_beside_it(tmp_path):
    frame = pd.DataFrame({"x": [1.125, "2,5", 3.25], "y": list("aba")})
    for source in (frame, frame.to_json(), saved(lambda file: frame.to_excel(file, index=False))):
        assert read(source, tmp_path, "y").inputs["x"].texts() == ["1.125", "2.5", "3.25"]


def test_dotted_dates_have_an_order_of_their_own(tmp_path):
    data = read("us,de,y\n03/25/2024,08.06.2024,a\n03/04/2024,09.06.2024,b\n", tmp_path, "y")
    assert [texts for _, texts in cells(data)[:2]] == [["2024-03-25", "2024-03-04"], ["2024-06-08", "2024-06-09"]]


@pytest.mark.parametrize(
    ("values", "kind", "first"),
    [
        ([f"2024-{month:02}" for month in range(1, 13)], "date", "2024-01-01"),
        ([f"{hour}:30" for hour in range(24)], "date", "1970-01-01T00:30:00"),
        (pd.to_timedelta(np.arange(1, 31) ** 2, "min"), "number", "60"),
        (range(0, 200, 2), "number", "0"),
    ],
)
def test_a_column_whose_values_all_differ_may_still_be_a_feature(values, kind, first, tmp_path):
    frame = pd.DataFrame({"dose": values, "other": "a", "y": ["a", "b"] * (len(values) // 2)})
    column = read(frame, tmp_path, "y").inputs["dose"]
    assert (column.type.name, column.texts()[0]) == (kind, first)


def test_a_second_column_of_one_name_is_kept(tmp_path):
    assert list(read("x,x,y\n1,2,a\n3,4,b\n", tmp_path, "y").inputs) == ["x", "x.1"]


def test_a_real_line_break_in_a_cell_is_no_stray_quote(tmp_path):
    content = 'x,z,y\n1,"Main St, 3\nBonn, DE",a\n2,q,b\n'
    assert len(read(content, tmp_path, "y")) == 2


def test_a_header_of_years(tmp_path):
    assert list(read("country,2021,2022\nPeru,1.5,2.5\nChad,2.5,3.5\n", tmp_path, "2022").inputs) == ["country", "2021"]


@pytest.mark.parametrize("first", ["c", "ID3", "BMI", "MZ", "GIF", "P1", "RIFF", "OTTO", "\x1b"])
def test_utf_8_is_known_whatever_the_header_starts_with_and_however_late_it_shows(first, tmp_path):
    for word, rows in (("a", 1), ("a" * 1000, 1100)):
        data = read(f"{first},y\n" + f"{word},1\n" * rows + "Köln,2\n", tmp_path, "y")
        assert next(iter(data.inputs.values())).levels == [word, "Köln"]

"""Files that other programs write, and that are rare only in tests."""

import io
import re
import subprocess
import sys
import zipfile

import numpy as np
import openpyxl
import pandas as pd
import pytest

import dnn
from dnn.errors import InvalidInput
from tests.support import QUICK, Recorder, read_dataset, zipped

FRAME = pd.DataFrame({"a": np.arange(40) % 7 + 0.5, "b": ["x", "y"] * 20, "y": np.arange(40) * 1.5})


def texts(source, **options):
    data = read_dataset(source, target="y", reporter=Recorder(), **options)
    return {name: column.texts() for name, column in {**data.inputs, **data.targets}.items()}


def workbook(change=lambda name, xml: (name, xml), **cells):
    FRAME.to_excel(buffer := io.BytesIO(), index=False)
    book = openpyxl.load_workbook(buffer)
    for name, value in cells.items():
        book.active[name] = value
    book.save(buffer := io.BytesIO())
    with zipfile.ZipFile(buffer) as archive:
        return zipped(dict(change(name, archive.read(name).decode()) for name in archive.namelist()))


def as_strict(name, xml):
    usual, strict = "http://schemas.openxmlformats.org/", "http://purl.oclc.org/ooxml/"
    xml = xml.replace(f"{usual}spreadsheetml/2006/main", f"{strict}spreadsheetml/main")
    xml = xml.replace(f"{usual}officeDocument/2006/relationships", f"{strict}officeDocument/relationships")
    return name, xml.replace("<workbook ", '<workbook conformance="strict" ')


def without_places(name, xml):
    return name, re.sub(r'<(c|row) r="\w+"', r"<\1", xml)


@pytest.mark.parametrize("change", [as_strict, without_places, lambda name, xml: (name.replace("/", "\\"), xml)])
def test_a_workbook_in_another_form(change):
    assert texts(workbook(change)) == texts(FRAME)


def test_a_formula_with_no_place():
    with pytest.raises(InvalidInput, match="cell C5 is a formula with no stored value"):
        texts(workbook(without_places, C5="=1+1"))

    def computed(name, xml):
        return without_places(name, re.sub(r"</f><v ?(/>|></v>)", "</f><v>4.5</v>", xml))

    assert texts(workbook(computed, C5="=3*1.5")) == texts(FRAME)


@pytest.mark.parametrize("error", ["#NV", "#DIV/0!", "#VALUE!", "#WERT!", "#N/A"])
def test_a_spreadsheets_error_is_a_missing_value(error):
    expected = texts(FRAME.assign(a=FRAME["a"].where(FRAME.index != 0)).drop(index=1))
    as_text = FRAME.astype(object)
    as_text.loc[0, "a"] = as_text.loc[1, "y"] = error
    assert texts(workbook(A2=error, C3=error)) == texts(as_text.to_csv(index=False).encode()) == expected
    classes = read_dataset(workbook(B2=error), target="b", reporter=Recorder()).targets["b"].texts()
    assert classes == FRAME["b"][1:].tolist()


def test_folders_with_backslashes_in_a_zip():
    content = zipped({"export\\": b"", "export\\rows.csv": FRAME.to_csv(index=False)})
    assert texts(content) == texts(FRAME)


@pytest.mark.parametrize(
    "frequency", ["Y", "Y-JUN", "Q", "Q-MAR", "M", "W", "W-WED", "W-THU", "W-MON", "D", "h", "min"]
)
def test_a_period_is_the_moment_at_which_it_starts(frequency):
    periods = pd.Series(pd.period_range("1965-02-03", periods=40, freq=frequency)).where(FRAME.index != 3)
    assert texts(FRAME.assign(when=periods).to_parquet()) == texts(FRAME.assign(when=periods.dt.start_time))


def test_a_period_where_pandas_has_not_registered_it(tmp_path):
    FRAME.assign(when=pd.period_range("2001-02", periods=40, freq="M")).to_parquet(file := tmp_path / "rows.parquet")
    program = (
        "import sys; sys.modules['pandas'] = None; from dnn.paths import file_at; from dnn.training.outline import *;"
        "print(outline(file_at(sys.argv[1]), Reading(), Reporter()).columns[-1].examples[0])"
    )
    assert subprocess.check_output([sys.executable, "-c", program, file], text=True) == "2001-02-01\n"


def test_a_duration_in_a_record_is_as_in_a_column():
    frame = FRAME.assign(waited=pd.to_timedelta(np.arange(40) % 9, "h"))
    model = dnn.fit(frame, target="y", reporter=Recorder(), **QUICK)
    record = {"a": 2.5, "b": "x", "waited": np.timedelta64(120, "m")}
    assert model.predict(record).values == pytest.approx(model.predict(frame[2:3]).values)


@pytest.mark.full
def test_a_header_of_over_a_megabyte():
    names = [f"expression_of_gene_{index}" for index in range(60_000)]
    x = np.random.default_rng(0).integers(9, size=(12, len(names)))
    lines = [",".join([*names, "y"]), *(",".join(map(str, [*row, number / 2])) for number, row in enumerate(x))]
    data = read_dataset("\n".join(lines).encode(), target="y", reporter=Recorder())
    assert list(data.inputs) == names
    assert np.array_equal(data.inputs[names[-1]].values, x[:, -1])

"""Tables and folders as people save them, each of which has one right reading."""

import io
import warnings
import zipfile

import numpy as np
import openpyxl
import pandas as pd
import pytest
from PIL import Image

import dnn
from dnn.data.numbers import read_number
from dnn.errors import InvalidInput
from tests.support import QUICK, Recorder, read_dataset, zipped

RNG = np.random.default_rng(0)


def read(content, target="y", **options):
    content = content.encode() if isinstance(content, str) else content
    return read_dataset(content, target=target, reporter=(reporter := Recorder()), **options), reporter.notices


def lines(header, row, count=30):
    return "\n".join([header, *map(row, range(count)), ""])


def png(level, dtype=np.uint8):
    Image.fromarray(np.broadcast_to(np.array(level, dtype), (8, 8)).copy()).save(file := io.BytesIO(), "PNG")
    return file.getvalue()


@pytest.fixture(scope="module")
def european():
    days = pd.date_range("2023-01-01", periods=60).strftime("%d/%m/%Y")
    return dnn.fit(
        lines("day;x;y", lambda n: f"{days[n]};{n % 7},5;{n},25", 60).encode(), target="y", reporter=Recorder(), **QUICK
    )


@pytest.mark.parametrize(
    ("rows", "told"),
    [
        (["07/03/2023;1", "08/03/2023;1", "03/15/2023;1"], "line 4.*'03/15/2023' is not in the order dmy"),
        (["07/03/2023;1"] * 9 + [f"03/{day}/2023;1" for day in (15, 16, 17)], "line 11.*'03/15/2023' is not in the"),
        (["07.03.2023;1"] * 3 + ["03.15.2023;1"], "line 5.*'03.15.2023' is not in the order dmy"),
        (["07/03/2023;1.250"] * 3 + ["07/03/2023;2.5"], "line 5.*'2.5' does not have the decimal mark"),
        (
            ["07/03/2023;1.250", "08/03/2023;2.5", "09/03/2023;1.750"],
            "line 3.*'2.5' does not have the decimal mark ','",
        ),
    ],
)
def test_one_cell_does_not_change_how_other_rows_are_read(european, rows, told):
    with pytest.raises(InvalidInput, match=told):
        european.predict("\n".join(["day;x", *rows]).encode())
    with pytest.raises(InvalidInput, match=told.partition(".*")[2]):
        european.predict([dict(zip(["day", "x"], row.split(";"), strict=True)) for row in rows])


def test_an_input_that_contradicts_the_model_as_a_whole_is_read_its_own_way(european):
    days = pd.date_range("2023-03-08", periods=15)
    american = {"day": days.strftime("%m/%d/%Y").tolist(), "x": [f"{n / 8}" for n in range(15)]}
    expected = european.predict({"day": days.to_numpy(), "x": np.arange(15) / 8})
    np.testing.assert_array_equal(european.predict(american).values, expected.values)


def test_one_cell_does_not_make_thousands_of_a_training_file():
    with pytest.raises(InvalidInput, match=r"line 9.*'2,5'"):
        read(lines("x\ty", lambda n: f"{'2,5' if n == 7 else f'{n + 1}.125'}\ta{n % 2}"))


def test_a_comma_among_whole_numbers_in_a_file_of_commas_marks_thousands():
    data, _ = read(lines("x,y", lambda n: f'"{n * n * 7:,}",{n % 2}'))
    assert (data.inputs["x"].values.tolist(), data.notation.decimal) == ([n * n * 7 for n in range(30)], ".")


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("$56.7M", 56.7e6),
        ("347K", 347e3),
        ("£1.2bn", 1.2e9),
        ("($3k)", -3e3),
        ("€5m", 5e6),
        ("5m", None),
        ("5 MB", None),
        ("$5 million", 5e6),
        ("$1.5T", 1.5e12),
        ("3t", None),
    ],
)
def test_a_magnitude_is_part_of_a_number(text, value):
    assert read_number(text, ".") == value


def test_takings_are_numbers_and_a_few_such_codes_are_categories():
    data, _ = read(lines("takings,screen,y", lambda n: f"${n}.5{'KM'[n % 2]},{2 ** (n % 3 + 1)}K,{n % 2}"))
    assert data.column_types == {"takings": "number", "screen": "category"}


def test_a_house_number_is_no_billion():
    assert read(lines("house,y", lambda n: f"{n % 25}{'B' * (n % 25 == 7)},{n % 2}", 90))[0].column_types == {
        "house": "category"
    }


def test_parquet_has_text_in_a_categorical_dtype_and_in_bytes():
    notes = [" ".join(RNG.choice(["late", "parcel", "door", "thanks", "broken"], 7)) for _ in range(60)]
    frame = pd.DataFrame({"note": notes, "floor": ["1", "2"] * 30, "y": [b"oak", "hêtre".encode()] * 30})
    data, _ = read(frame.astype({"note": "category", "floor": "category"}).to_parquet())
    assert (data.column_types, data.targets["y"].levels) == ({"note": "text", "floor": "category"}, ["oak", "hêtre"])


@pytest.mark.parametrize("questions", ["How do you travel?,Again?", "Travel mode,Apply again"])
def test_questions_under_the_names_are_no_row(questions):
    data, (notice,) = read(
        lines(f"x,y\n{questions}", lambda n: f"{['Bus', 'Car', 'Bike'][n % 3]},{['Yes', 'No'][n % 2]}")
    )
    assert (len(data), list(data.targets["y"].used_levels().values())) == (30, ["Yes", "No"])
    assert "second row of the header" in notice


def test_a_surveys_questions_over_several_columns_are_no_title():
    header = "id,Which did you use?,,,,,y\n,Bus,Train,Bike,Car,Tram,Response"
    data, _ = read(
        lines(header, lambda n: f"{n},{'Bus' * (n % 2)},Train,,{'Car' * (n % 3 > 0)},,{['Yes', 'No'][n % 2]}")
    )
    assert len(data) == 30


@pytest.mark.parametrize("is_short", [lambda n: n >= 15, lambda n: n > 0], ids=["as Excel does", "most"])
def test_absent_cells_at_the_end_of_a_row_are_missing(is_short):
    data, notices = read(lines("y,x,more", lambda n: f"{n % 2},{n / 4}" + ("" if is_short(n) else f",{n}.5")))
    assert data.inputs["more"].is_missing().tolist() == list(map(is_short, range(30)))
    assert "ended early" in notices[0]


def test_a_note_below_a_blank_row_is_no_data():
    rows = [["x", "z", "y"], *([n / 4, n % 5, n % 2] for n in range(30)), [None] * 3, ["Source: a survey", None, None]]
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    book.save(file := io.BytesIO())
    text = "\n".join(",".join("" if cell is None else str(cell) for cell in row) for row in rows)
    for content in (file.getvalue(), text, text.replace(",,", "")):
        data, notices = read(content)
        assert (len(data), notices[0]) == (30, "the file: skipped 1 note below the table ('Source: a survey')")
    assert len(read(text + "\n1,2,0")[0]) == 31


@pytest.mark.parametrize(
    ("encoding", "towns"),
    [
        ("cp1252", ["Köln", "Gießen"]),
        ("cp1251", ["Казань", "Самара"]),
        ("cp1253", ["Αθήνα", "Πάτρα"]),
        ("cp932", ["東京", "大阪、北"]),
        ("gb18030", ["北京", "上海"]),
        ("cp949", ["서울", "부산"]),
    ],
)
def test_a_code_page_is_found_and_named_with_an_example(encoding, towns):
    data, (notice,) = read(lines("size;y", lambda n: f"{n * 7 % 11};{towns[n % 2]}").encode(encoding))
    assert data.targets["y"].levels == towns
    assert notice.startswith(f"the file was read as {encoding}, which gives '{towns[0]}'")


def test_repeated_names_and_a_label_with_a_dot_are_kept():
    with warnings.catch_warnings(action="ignore"), zipfile.ZipFile(file := io.BytesIO(), "w") as archive:
        for label in (".22", "9mm", ".NET", ".git"):
            for level in (10, 20, 30):
                archive.writestr(f"{label}/1.png", png(level))
    data, (notice,) = read(file.getvalue(), None, settings={"prepare": "plain"})
    assert data.targets["label"].texts() == [".22"] * 3 + ["9mm"] * 3
    assert notice.startswith("passed over 3 pictures in the hidden folder '.NET':")


def test_labels_in_a_code_page_need_its_name():
    content = zipped({"AA/1.png": png(0), "BB/1.png": png(255)})
    content = content.replace(b"AA/", "猫/".encode("gbk")).replace(b"BB/", "狗/".encode("gbk"))
    with pytest.raises(InvalidInput, match=r"is not utf-8 text.*encoding='gbk'"):
        read(content, None)
    assert set(read(content, None, encoding="gbk")[0].targets["label"].levels) == {"猫", "狗"}


@pytest.mark.parametrize(
    ("train", "test"), [("train", "test"), ("seg_train/seg_train", "Validation"), ("set/train", "set/eval")]
)
@pytest.mark.parametrize("is_zipped", [True, False])
def test_a_test_folder_is_held_out_and_then_scored(train, test, is_zipped, tmp_path):
    files = {
        f"{split}/{label}/{n}.png": png(level + n + count)
        for split, count in ((train, 6), (test, 2))
        for label, level in (("dark", 0), ("light", 200))
        for n in range(count)
    }
    zipfile.ZipFile(io.BytesIO(content := zipped(files))).extractall(tmp_path)
    source, reporter = content if is_zipped else tmp_path, Recorder()
    model = dnn.fit(source, reporter=reporter, **QUICK)
    assert (model.schema.classes, model.origin.rows) == (["dark", "light"], 12)
    assert "held out" in reporter.notices[0]
    evaluation = model.evaluate(source, reporter=reporter)
    assert (evaluation.rows, evaluation.overlap) == (4, 0)


def test_a_models_deep_pictures_have_one_scale(client, name):
    files = {
        f"{label}/{n}.png": png(level + n, np.uint16) for label, level in (("a", 100), ("b", 3000)) for n in range(4)
    }
    client.train(name, zipped(files), image="8x8", hidden=[8], epochs=100).wait()
    assert client.get_model(name).image.full_scale == 4095
    assert client.predict(name, [png(100, np.uint16), png(3000, np.uint16)]).labels.tolist() == ["a", "b"]
    first, second = (client.predict(name, png([2048] * 7 + [top], np.uint16)).outputs for top in (4095, 4096))
    np.testing.assert_array_equal(first, second)


def test_json_that_is_nested_too_deeply_is_refused():
    with pytest.raises(InvalidInput, match="nested too deeply"):
        read("[" * 20_000 + "]" * 20_000)

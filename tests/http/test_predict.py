import base64
import csv
import gzip
import io
import json
import zlib
from concurrent.futures import ThreadPoolExecutor

import jsonschema
import numpy as np
import pandas as pd
import pytest
from PIL import Image

from dnn.data.frames import flatten
from dnn.data.images.preparing import prepare
from dnn.data.reading import GUESS
from tests.drawing import redraw
from tests.http.support import FILE, PENGUIN, problem
from tests.support import PENGUINS, QUICK, SAMPLES, mnist

AS_JSON, WANTS_CSV = {"Content-Type": "application/json"}, {"Accept": "text/csv"}
DIGITS = mnist(SAMPLES / "mnist_test_1000.csv.gz")[0]


def test_a_record_is_answered_as_the_command_line_answers_it(web, cli, publish, name):
    record = PENGUIN | {"species": "Gentoo", "island": "Atlantis"}
    answer = web.post(f"{publish('mass')}/predict?interval=0.9&explain", json=record).json()
    (cli.folder / "row.json").write_text(json.dumps([record]))
    assert answer["predictions"] == cli.lines("predict", name, "row.json", "--interval", 0.9, "--explain")
    assert (answer["model"], answer["version"]) == (name, 1)
    assert answer["notices"][-1] == "1 cell in 'island' had an unseen category, which counts as unknown"


@pytest.mark.parametrize("copies", [1, 10], ids=["in the server", "in a reader"])
def test_csv_is_answered_as_the_command_line_answers_it(web, cli, publish, name, copies):
    header, _, rows = FILE.partition(b"\n")
    (cli.folder / "rows.csv").write_bytes(content := header + b"\n" + rows.replace(b"Dream", b"=Dream()") * copies)
    answer = web.post(f"{publish('species')}/predict?keep=*", content=content, headers=WANTS_CSV)
    printed = cli("predict", name, "rows.csv", "--keep", "*")
    pd.testing.assert_frame_equal(*(pd.read_csv(io.StringIO(text)) for text in (answer.text, printed)))
    assert "\nAdelie,'=Dream(),39.5,16.7,178,3250,female,2007,Adelie," in answer.text
    assert (answer.headers["content-type"], answer.headers["dnn-model"]) == ("text/csv; charset=utf-8", f"{name}:1")
    assert json.loads(answer.headers["dnn-notices"]) == [
        f"{124 * copies:,} cells in 'island' had an unseen category, which counts as unknown"
    ]
    assert web.get(f"/v1/models/{name}/drift").json()["rows"] > 100


def test_a_column_name_stays_text_in_a_header(web, client, name):
    column = "größe\r\nSet-Cookie: x\x7f" + "語" * 40
    client.train(name, {column: ["a", "b"] * 10}, [0, 1] * 10, **QUICK).wait()
    (known,) = client.get_model(name).columns
    answer = web.post(f"/v1/models/{name}/predict?format=csv", json={known: "c"})
    assert "set-cookie" not in answer.headers
    assert "größe Set-Cookie" in json.loads(answer.headers["dnn-notices"])[0]


@pytest.mark.full
def test_a_bad_row_far_down_is_an_error_and_no_short_answer(web, publish):
    content = FILE + FILE.partition(b"\n")[2] * 200 + b"Adelie,Dream,long,1,1,1,male,2007\n"
    detail = problem(
        web.post(f"{publish('species')}/predict?filename=big.csv", content=content, headers=WANTS_CSV), 400
    )
    assert detail.startswith("big.csv, line 69146, column 'bill_length_mm': 'long' is not a finite number")


@pytest.mark.full
def test_every_format_of_a_table_gets_the_same_answer(web, publish, tmp_path):
    path, frame = f"{publish('species')}/predict", pd.read_csv(PENGUINS, keep_default_na=False, na_values={"sex": []})
    frame.to_excel(tmp_path / "t.xlsx", index=False)
    frame.to_parquet(tmp_path / "t.parquet")
    expected = pytest.approx(dict(flatten(web.post(path, content=FILE).json())), abs=1e-6)
    bodies = [
        {"content": (tmp_path / "t.xlsx").read_bytes()},
        {"content": (tmp_path / "t.parquet").read_bytes()},
        {"content": frame.to_json(orient="records", lines=True)},
        {"content": FILE.decode().encode("utf-16"), "headers": {"Content-Type": "text/csv; charset=utf-16"}},
        {"content": FILE, "headers": {"Content-Type": "application/octet-stream; charset=binary"}},
        {"content": iter([FILE[:100], FILE[100:]])},
        {"content": gzip.compress(FILE[:999]) + gzip.compress(FILE[999:]), "headers": {"Content-Encoding": "gzip"}},
        {"content": zlib.compress(FILE), "headers": {"Content-Encoding": "deflate"}},
        {"content": b"\xef\xbb\xbf" + frame.to_json(orient="records").encode(), "headers": AS_JSON},
    ]
    for body in bodies:
        assert dict(flatten(web.post(path, **body).json())) == expected


def test_a_picture_and_what_the_model_saw(web, publish, fitted, tmp_path):
    path, (file,) = f"{publish('digits')}/predict", redraw(DIGITS[:1], "dark.png", tmp_path)
    answer = web.post(f"{path}?seen", content=file.read_bytes(), headers={"Content-Type": "image/png"}).json()
    assert [each["prediction"] for each in answer["predictions"]] == fitted["digits"].predict(file).labels.tolist()
    seen = Image.open(io.BytesIO(base64.b64decode(answer["seen"].removeprefix("data:image/png;base64,"))))
    np.testing.assert_array_equal(seen, prepare(Image.open(file), fitted["digits"].schema.image, GUESS))
    assert "cannot read the picture" in problem(
        web.post(path, content=b"no", headers={"Content-Type": "image/png"}), 400
    )


def test_rows_of_numbers_in_each_shape(web, publish, fitted):
    path, x = f"{publish('digits')}/predict", DIGITS[:3]
    for rows, shaped in (
        (3, x),
        (3, x.reshape(3, -1)),
        (1, x[0]),
        (1, x[0].ravel()),
        (1, x[:1].reshape(1, -1).astype(str)),
    ):
        answers = web.post(path, json=shaped.tolist()).json()["predictions"]
        chances = [list(each["probabilities"].values()) for each in answers]
        np.testing.assert_allclose(chances, fitted["digits"].predict(x[:rows]).outputs, atol=1e-6)


def test_calls_at_once_keep_their_own_answers_and_errors(server, web, publish, fitted):
    path, rows = f"{publish('digits')}/predict", DIGITS[:200].reshape(200, -1).tolist()
    with ThreadPoolExecutor(16) as pool:
        answers = list(pool.map(lambda n: web.post(path, json=rows[n][: 784 - (n % 7 == 0)]).json(), range(200)))
    labels = fitted["digits"].predict(DIGITS[:200]).labels.tolist()
    got = [each.get("reason") or each["predictions"][0]["prediction"] for each in answers]
    assert got == [label if n % 7 else "INVALID_INPUT" for n, label in enumerate(labels)]


@pytest.mark.parametrize(
    ("query", "body", "told"),
    [
        ("", b"", "must be one JSON value"),
        ("", b'{"island": NaN}', "null and not NaN"),
        ("", b'{"island": "\xfc"}', "UTF-8"),
        ("", b"[]", "one or more records"),
        ("", b'"/etc/passwd"', "one or more records"),
        ("", b"[{}, 1]", "mix records"),
        ("", b"[[1], [1, 2]]", "differ in length"),
        ("", b"[" * 100_000, "nested too deeply"),
        ("", b"[" * 500 + b"]" * 500, ""),
        ("", b'{"a":' * 500 + b"1" + b"}" * 500, "nested too deeply"),
        ("", json.dumps(dict(zip("abcdefg", PENGUIN.values(), strict=True))), "needs 7 columns"),
        ("?explian", b"{}", "did you mean explain?"),
        ("?interval=wide", b"{}", "`interval` must be a number"),
        ("?interval=0.9&interval=0.8", b"{}", "given twice"),
        ("?interval=0.9", json.dumps(PENGUIN), "`interval` is for regression"),
        ("?keep=id", json.dumps(PENGUIN), "has no column 'id'"),
        ("?seen", json.dumps(PENGUIN), "`seen` is for one picture"),
    ],
    ids=lambda value: repr(value)[:30],
)
def test_bad_json_is_told_its_fault(web, publish, query, body, told):
    assert told in problem(web.post(f"{publish('species')}/predict{query}", content=body, headers=AS_JSON), 400)


@pytest.mark.full
def test_the_usual_slips_with_curl_are_named(web, publish):
    path = f"{publish('mass')}/predict"
    assert "--data-binary" in problem(web.post(path, files={"file": FILE}), 400)
    for rows in (FILE[:400], FILE + FILE[-900:] * 99):
        one_line = (
            FILE.partition(b"\n")[0] + b",unused" + rows.partition(b"\n")[2].replace(b"\n", b"").replace(b"_", b"")
        )
        assert "--data-binary" in problem(web.post(path, content=one_line), 400)
    assert "there is no file" in problem(web.post(path), 400)
    assert "cut short" in problem(
        web.post(path, content=gzip.compress(FILE)[:-9], headers={"Content-Encoding": "gzip"}), 400
    )
    assert (web.get(path).status_code, web.get(path).headers["allow"]) == (405, "POST")


def test_a_models_schema_takes_what_it_answers(web, publish, client, fitted, name):
    client.import_model(f"{name}.digits", fitted["digits"])
    row, pixels = list(PENGUIN.values()), DIGITS[0].tolist()
    cases = {
        publish("species"): ([PENGUIN, [PENGUIN | {"sex": None}], [row]], [{"island": "Dream"}, [row[1:]], []]),
        f"/v1/models/{name}.digits": ([[pixels], DIGITS[0].ravel().tolist()], [[[1, 2]], PENGUIN]),
    }
    for path, (good, bad) in cases.items():
        jsonschema.Draft202012Validator.check_schema(schema := web.get(f"{path}/schema").json())
        for body in good + bad:
            is_valid = jsonschema.Draft202012Validator(schema).is_valid(body)
            assert is_valid == web.post(f"{path}/predict", json=body).is_success == (body in good)
    columns = web.get(f"/v1/models/{name}/schema").json()["properties"]
    median = np.median([float(row["year"]) for row in csv.DictReader(io.StringIO(FILE.decode()))])
    assert (columns["island"]["examples"][0], float(columns["year"]["examples"][0])) == ("Biscoe", median)

"""The forms in which a table goes to HTTP, and comes back."""

import io

import numpy as np
import pandas as pd
import pytest

import dnn
from tests.support import QUICK

RNG = np.random.default_rng(0)
RENTS = pd.DataFrame({"Ort": RNG.choice(["Köln", "Łódź"], 80), "Größe": RNG.uniform(20, 90, 80).round(1)})


@pytest.fixture(scope="module")
def fitted():
    return dnn.fit(RENTS, 12.5 * RENTS["Größe"].to_numpy(), **QUICK)


@pytest.fixture
def path(client, name, fitted):
    client.import_model(name, fitted)
    return f"/v1/models/{name}/predict"


def predictions(answer):
    return [row["prediction"] for row in answer.json()["predictions"]]


def test_json_may_hold_a_table_as_a_file_may(web, path, fitted):
    some = RENTS[:3]
    for body in (some.to_dict("list"), some.to_dict(), some.to_dict("split"), {"rows": some.to_dict("records")}):
        assert predictions(web.post(path, json=body)) == pytest.approx(fitted.predict(some).values)
    assert len(predictions(web.post(path, json={"Ort": "Köln", "Größe": 50, "tags": ["a", "b"]}))) == 1
    assert "differ in length" in web.post(path, json={"Ort": ["Köln"], "Größe": [1, 2]}).json()["detail"]


def test_a_declared_charset_is_the_files(web, path):
    content = RENTS.to_csv(index=False).encode("cp1250")
    answer = web.post(f"{path}?keep=Ort", content=content, headers={"Content-Type": "text/csv; charset=Windows-1250"})
    assert ([row["Ort"] for row in answer.json()["predictions"]], answer.json()["notices"]) == (RENTS.Ort.tolist(), [])
    assert web.post(
        f"{path}?encoding=cp1250", content=content, headers={"Content-Type": "text/csv; charset=utf-8"}
    ).is_success


@pytest.mark.parametrize("copies", [1, 100], ids=["in memory", "in a reader"])
@pytest.mark.parametrize(("sep", "decimal"), [(";", ","), (",", "."), ("\t", ",")])
def test_answers_for_a_spreadsheet_have_the_inputs_form_and_all_its_columns(web, path, fitted, sep, decimal, copies):
    frame = pd.concat([RENTS.assign(prediction=1.5)] * copies, ignore_index=True)
    answer = web.post(f"{path}?format=input&keep=*", content=frame.to_csv(sep=sep, decimal=decimal, index=False))
    assert answer.content.count("\N{ZERO WIDTH NO-BREAK SPACE}".encode()) == 1
    back = pd.read_csv(io.BytesIO(answer.content), sep=sep, decimal=decimal)
    expected = frame.rename(columns={"prediction": "prediction_input"}).assign(prediction=fitted.predict(frame).values)
    pd.testing.assert_frame_equal(back, expected)


def test_the_command_line_writes_the_same(cli, web, name, path):
    RENTS.to_csv(file := cli.folder / "in.csv", sep=";", decimal=",", index=False)
    cli("predict", name, file, "--like-input", "--keep", "*", "-o", "out.csv")
    assert (cli.folder / "out.csv").read_bytes() == web.post(
        f"{path}?format=input&keep=*", content=file.read_bytes()
    ).content

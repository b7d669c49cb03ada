"""Answers as Parquet, as a workbook, and in the input's own form."""

import io
import shutil
import subprocess

import numpy as np
import openpyxl
import pandas as pd
import pytest

import dnn
from tests.production.data import lender, loans
from tests.support import Recorder, require

ROWS = loans(40, 5).assign(remark=["=1+1", 'Zürich; "old" <b>&', "007", "two\nlines", *"abcd"] * 5)


@pytest.fixture
def lending(client, name):
    client.import_model(name, lender())
    return name


def with_answers(frame):
    return frame.assign(**lender().predict(frame, reporter=Recorder()).to_frame())


def check_same(found, expected):
    expected = expected.astype({"opened": "datetime64[s]"})
    pd.testing.assert_frame_equal(found.astype({"opened": "datetime64[s]"}), expected, check_dtype=False, atol=1e-6)


@pytest.mark.parametrize("ending", ["parquet", "xlsx"])
def test_answers_in_the_inputs_own_format(ending, lending, web, tmp_path):
    rows = ROWS.replace("=1+1", "-x")  # which pandas would write as a formula
    write, read = (rows.to_parquet, pd.read_parquet) if ending == "parquet" else (rows.to_excel, pd.read_excel)
    write(file := tmp_path / f"rows.{ending}", index=False)
    answer = web.post(f"/v1/models/{lending}/predict?format=input&keep=*", content=file.read_bytes())
    check_same(read(io.BytesIO(answer.content)), with_answers(rows))


def test_a_parquet_column_that_starts_empty_keeps_its_type(model, web):
    frame = pd.DataFrame(np.ones((40_000, 4)), columns=list("abcd"))
    frame["late"] = pd.array([None] * 39_999 + ["here"], "string")
    path = f"/v1/models/{model}/predict?format=parquet&keep=late&target=late"
    answer = web.post(path, content=frame.to_parquet()).raise_for_status()
    assert pd.read_parquet(io.BytesIO(answer.content))["late"].dropna().tolist() == ["here"]


def test_an_input_after_a_url_is_not_overwritten(lending, cli):
    ROWS.to_csv(cli.folder / "rows.csv", index=False)
    assert "also an input" in cli.error("predict", lending, "sqlite:///a.db", "rows.csv", "-o", "rows.csv")


def test_an_outputs_ending_chooses_its_format(lending, cli):
    ROWS.to_csv(cli.folder / "rows.csv", index=False)
    for ending in ("parquet", "xlsx"):
        cli("predict", lending, "rows.csv", "--keep", "remark", "-o", f"answers.{ending}")
    expected = with_answers(ROWS)[["remark", "prediction", "probability_bad", "probability_good"]]
    for found in (pd.read_parquet(cli.folder / "answers.parquet"), pd.read_excel(cli.folder / "answers.xlsx")):
        pd.testing.assert_frame_equal(found, expected, check_dtype=False, atol=1e-6)
    assert openpyxl.load_workbook(cli.folder / "answers.xlsx").active["A2"].data_type == "s"


@pytest.mark.full
def test_a_round_trip_through_libreoffice(lending, cli):
    """As a German user would: the file is saved there, answered, and opened there again."""
    require(shutil.which("soffice"), "LibreOffice")
    german = "59,34,76,1,,1031"  # semicolons, double quotes, UTF-8, from line 1, de-DE

    def convert(file, to, *flags):
        profile = f"-env:UserInstallation={(cli.folder / 'profile').as_uri()}"
        command = ["soffice", profile, "--headless", *flags, "--convert-to", to, "--outdir", "converted", file]
        subprocess.run(command, cwd=cli.folder, check=True, capture_output=True)
        return cli.folder / "converted" / f"{file.partition('.')[0]}.{to}"

    rows = ROWS.replace({"=1+1": "x", "007": "y"}).astype({"owner": int})
    rows.to_csv(cli.folder / "rows.csv", sep=";", decimal=",", index=False)
    cli("predict", lending, "rows.csv", "--like-input", "--keep", "*", "-o", "answers.csv")
    opened = pd.read_excel(convert("answers.csv", "xlsx", f"--infilter=CSV:{german}"))
    check_same(opened, with_answers(rows))
    assert opened["probability_bad"].dtype == opened["rate"].dtype == np.float64

    saved = convert("rows.csv", "xlsx", f"--infilter=CSV:{german}")
    cli("predict", lending, saved, "--like-input", "--keep", "*", "-o", "book.xlsx")
    check_same(pd.read_excel(convert("book.xlsx", "xlsx")), with_answers(rows))


def test_a_record_by_the_short_way_is_answered_as_in_a_frame(lending, client):
    frame = ROWS.astype({"opened": str})
    expected = lender().predict(frame, reporter=Recorder()).probabilities
    records = frame.to_dict("records")
    for predict in (
        lambda record: client.predict(lending, record),
        lambda record: lender().predict(record, reporter=Recorder()),
    ):
        assert np.allclose([predict(record).probabilities[0] for record in records], expected, atol=1e-6)


def test_a_record_follows_a_new_version_with_other_columns(lending, client):
    (record,) = ROWS[:1].astype({"opened": str}).to_dict("records")
    assert [client.predict(lending, record).version for _ in range(2)] == [1, 1]
    other = dnn.fit(ROWS[["remark", "outcome"]], target="outcome", epochs=1, reporter=Recorder())
    client.import_model(lending, other, new_schema=True)
    assert np.allclose(client.predict(lending, record).probabilities, other.predict(record).probabilities)

"""Table models, from a file to its predictions."""

import csv
import io
import json

import numpy as np
import pandas as pd
import polars as pl
import pytest
from google.protobuf.json_format import MessageToDict, ParseDict
from sklearn.datasets import load_iris

import dnn
from dnn_api.v1 import dnn_pb2 as pb
from dnn_client import Client, InvalidInput, Reading
from tests.file_forms import FORMS, FRAME
from tests.support import PENGUINS, QUICK, ROOT, public, same_weights

BIRDS = pd.read_csv(PENGUINS)


@pytest.fixture(scope="module")
def penguins(server):
    with Client(server.address) as client:
        return client.train("penguins", PENGUINS, target="species").wait().reference


def table(text):
    return list(csv.DictReader(io.StringIO(text)))


@pytest.mark.full
def test_tiny_tables_learn_with_no_settings(client, name, penguins):
    assert client.get_model(penguins).metrics["validation_accuracy"] > 0.96
    assert (
        client.train(name, load_iris(as_frame=True).frame, target="target").wait().metrics["validation_accuracy"] > 0.92
    )
    bits = json.loads((ROOT / "examples" / "bit_patterns.json").read_text())
    frame = pd.DataFrame(np.hstack([bits["inputs"], bits["targets"]]), columns=list("abcdexyz"))
    client.train(name, frame, target=list("xyz"), new_schema=True).wait()
    assert client.predict(name, frame).labels.tolist() == bits["targets"]


def test_any_form_of_a_table_trains_the_same_weights(client, name, tmp_path):
    (tmp_path / "german.csv").write_bytes(FORMS["semicolons and decimal commas"].encode("cp1252"))
    for source in (FRAME, tmp_path / "german.csv"):
        client.train(name, source, target="churned", **QUICK).wait()
    assert same_weights(client.get_weights(f"{name}:1"), client.get_weights(f"{name}:2"))


@pytest.mark.full
def test_a_row_gets_the_same_answer_from_anywhere(client, stub, cli, penguins):
    expected = client.predict(penguins, PENGUINS).probabilities
    lines = PENGUINS.read_text().splitlines()
    for row in (0, 3):  # the second is nearly all gaps
        record = json.loads(BIRDS.iloc[row].to_json())
        answers = [
            client.predict(penguins, x).probabilities[0]
            for x in (record, [record], BIRDS.iloc[row], BIRDS.iloc[[row], ::-1])
        ]
        for inputs in ({"records": [record]}, {"rows": [list(record.values())[1:]]}):
            response = stub.Predict(ParseDict({"model": penguins, "inputs": inputs}, pb.PredictRequest()))
            answers.append(MessageToDict(response)["probabilities"]["rows"][0])
        for text in (f"{lines[0].upper()}\n{lines[row + 1]}\n", lines[row + 1], lines[row + 1].partition(",")[2]):
            answers.append(
                list(json.loads(cli("predict", penguins, "-", "--json", input=text))["probabilities"].values())
            )
        np.testing.assert_allclose(answers, np.tile(expected[row], (len(answers), 1)), rtol=1e-5)
    np.testing.assert_allclose(
        client.predict(penguins, pl.read_csv(PENGUINS, null_values="NA")).probabilities, expected, rtol=1e-5
    )


def test_a_missing_column_is_named(client, penguins):
    with pytest.raises(InvalidInput, match=r"lacks: 'island'"):
        client.predict(penguins, BIRDS.drop(columns="island"))


def test_an_unseen_category_is_one_counted_notice_and_another_spelling_is_none(client, penguins):
    many = pd.concat([BIRDS] * 100)
    shouted = client.predict(penguins, many.assign(island=" " + many.island.str.upper()))
    np.testing.assert_array_equal(shouted.probabilities, client.predict(penguins, many).probabilities)
    assert shouted.notices == []
    unseen = client.predict(penguins, many.assign(island="Atlantis"))
    assert np.isfinite(unseen.probabilities).all()
    assert unseen.notices == ["34,400 cells in 'island' had an unseen category, which counts as unknown"]


@pytest.mark.full
def test_labels_come_back_as_written(cli, client, name):
    labels = ["NA", "None", "007", "7"] * 15
    (cli.folder / "d.csv").write_text(
        "x,y\n" + "".join(f"{i % 4},{label}\n" for i, label in enumerate(labels)) + "9,lone\n"
    )
    assert "--missing 'NA'" in cli.run("train", "d.csv", "--name", name, "--target", "y", "--members", "2").stderr
    assert [row["prediction"] for row in table(cli("predict", name, "d.csv"))][:60] == labels
    client.train(
        name, cli.folder / "d.csv", target="y", reading=Reading(missing=["NA"]), new_schema=True, **QUICK
    ).wait()
    assert client.get_model(name).classes == ["007", "7", "None", "lone"]


def test_a_stored_kind_is_never_guessed_again(client, name, tmp_path):
    (tmp_path / "d.csv").write_text("code,y\n" + "007,a\n7,b\nx7,c\n" * 10)
    client.train(name, tmp_path / "d.csv", target="y", hidden=[8]).wait()
    (tmp_path / "new.csv").write_text("code\n007\n7\n")
    assert client.predict(name, tmp_path / "new.csv").labels.tolist() == ["a", "b"]


@pytest.mark.full
def test_output_cells_stay_text_and_json_is_exact(cli, name):
    (cli.folder / "d.csv").write_text("id,x,y\n" + "=1+1,0,@SUM(A1)\n-007,1,-5\n\x1b[2J,1,-5\n" * 5)
    cli("train", "d.csv", "--name", name, "--target", "y", "--ignore", "id", "--hidden", "8")
    rows = table(cli("predict", name, "d.csv", "--keep", "id"))
    assert list(rows[0]) == ["id", "prediction", "probability_-5", "probability_@SUM(A1)"]
    assert [(row["id"], row["prediction"]) for row in rows[:2]] == [("'=1+1", "'@SUM(A1)"), ("-007", "-5")]
    first = cli.lines("predict", name, "d.csv", "--keep", "id")[0]
    assert (first["id"], first["prediction"]) == ("=1+1", "@SUM(A1)")
    summary = cli.run("train", "d.csv", "--name", f"{name}2", "--target", "id", "--epochs", "1")
    assert "\x1b" not in summary.stderr + cli("models", "show", f"{name}2") + cli("evaluate", f"{name}2", "d.csv")


def test_a_validation_file_is_what_gets_scored(cli, name):
    BIRDS[BIRDS.year < 2009].to_csv(cli.folder / "past.csv", index=False)
    BIRDS[BIRDS.year == 2009].iloc[:, ::-1].to_csv(cli.folder / "future.csv", index=False)
    flags = ("--target", "body_mass_g", "--validation-file", "future.csv", "--members", "1", "--epochs", "30")
    reported = cli.lines("train", "past.csv", "--name", name, *flags)[-1]["metrics"]["validation_rmse"]
    scores = cli.json("evaluate", name, "future.csv")
    assert scores["rmse"] == pytest.approx(reported, rel=1e-4)
    assert scores["baseline"]["rmse"] == pytest.approx(BIRDS[BIRDS.year == 2009].body_mass_g.std(ddof=0))


def test_a_validation_file_has_the_date_order_of_the_training_file(client, name, tmp_path):
    for file, days in (("past", range(1, 29)), ("future", range(1, 9))):
        (tmp_path / file).write_text("day,y\n" + "".join(f"{day:02}/04/2024,{day % 2}\n" for day in days))
    job = client.train(name, tmp_path / "past", target="y", validation_data=tmp_path / "future", **QUICK)
    assert "validation_accuracy" in job.wait().metrics


def test_a_category_matches_in_either_unicode_form():
    model = dnn.fit({"town": ["K\u00f6ln", "Bonn"]}, [0, 1], **QUICK)
    assert model.predict({"town": ["Ko\u0308ln"]}).notices == []


def test_a_feature_called_target_is_kept_beside_y(client, name):
    client.train(name, {"target": [1.5, 2.5], "z": [1, 2]}, [0, 1], **QUICK).wait()
    assert list(client.get_model(name).columns) == ["target", "z"]


def test_the_validation_score_of_noise_is_chance():
    rng = np.random.default_rng(0)
    x, y = {str(index): rng.normal(size=600) for index in range(20)}, rng.integers(2, size=600)
    model = dnn.fit(x, y, keep_best=False, epochs=40, linear=False)
    assert (model.predict(x).labels == y).mean() > 0.7
    assert model.metrics["validation_accuracy"] < 0.57


@pytest.mark.parametrize("column", ["tiny", "offset", "gaps", "weekend"])
def test_awkward_columns_carry_their_signal(column):
    z = np.random.default_rng(0).normal(size=400)
    days = np.datetime64("2024-01-01") + 7 * np.arange(400) + np.where(z > 0, 5, 2)
    values = {"tiny": z * 1e-15, "offset": 1e9 + z * 0.01, "gaps": np.where(z > 0, np.nan, z % 0.01), "weekend": days}[
        column
    ]
    model = dnn.fit(
        {"x": values, "constant": np.full(400, 3.0), "outlier": np.append(z[::-1][1:], 1e100)},
        z > 0,
        members=1,
        epochs=40,
    )
    assert model.metrics["validation_accuracy"] > 0.92


def test_a_category_of_50_000_levels_makes_a_small_network():
    codes = np.concatenate([np.arange(50_000), np.arange(20_000) % 100])
    model = dnn.fit({"shop": [f"s{code}" for code in codes]}, codes % 2, members=1, epochs=1, hidden=[16])
    assert model.encoder.width <= 500
    known = model.predict({"shop": ["s2", "s3", "s49999"]})
    assert (known.labels[:2].tolist(), known.notices) == ([0, 1], [])


@pytest.mark.full
@pytest.mark.parametrize(
    ("file", "target", "least"), [("penguins-raw.csv", "Species", 0.97), ("winequality-white.csv", "quality", 0.53)]
)
def test_published_files_need_no_flag(cli, name, file, target, least):
    events = cli.lines("train", public("tables") / file, "--name", name, "--target", target)
    assert events[-1]["metrics"]["validation_accuracy"] > least
    assert not {"Individual ID", "Sample Number"} & cli.json("models", "show", name)["columns"].keys()

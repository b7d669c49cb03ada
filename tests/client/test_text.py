"""Free text, and categories with many values."""

import json

import numpy as np
import onnxruntime
import pandas as pd
import pytest

import dnn
from dnn.data.table import Column
from dnn.encoding.terms import letter_terms, plain, word_terms
from dnn.encoding.text import TfidfVocabulary
from dnn.training.planning import plan
from dnn_api.v1 import dnn_pb2 as pb
from dnn_client import InvalidInput, Reading, SchemaConflict
from dnn_server.settings import ServerSettings
from tests.interfaces import Interfaces
from tests.support import QUICK, Recorder, read_dataset
from tests.tables import LANGUAGES, reviews

SMALL = {"members": 1, "hidden": [16], "epochs": 15}


@pytest.mark.parametrize("language", LANGUAGES)
def test_text_alone_is_found_and_learned_in_any_script(language):
    (texts, y), (new, truth) = reviews(300, language), reviews(100, language, seed=1)
    model = dnn.fit({"said": texts}, y, **SMALL)
    assert model.schema.columns == {"said": "text"}
    answers = model.predict({"said": new})
    assert (answers.labels == truth).mean() > 0.97
    assert answers.notices == []


@pytest.mark.full
def test_text_among_other_columns_has_one_answer_through_every_interface(server, client, stub, cli, name):
    (texts, liked), rng = reviews(400), np.random.default_rng(1)
    frame = pd.DataFrame({"said": texts, "size": rng.normal(size=400).round(2), "shop": rng.integers(90, size=400)})
    frame = frame.assign(shop="s" + frame.shop.astype(str), y=10 * liked + 3 * frame["size"])
    frame.to_csv(cli.folder / "d.csv", index=False)
    assert "text, about 6 words" in cli.run("train", "d.csv", "--name", name, "--target", "y", "--members", 2).stderr
    said = ["The parcel was LOVELY!", "\uff41wful box", "lovly", None, "qqq", "fine " * 50_000]
    records = [{"said": text, "size": 1.0, "shop": "s3"} for text in said]
    expected = client.predict(name, records).values
    assert expected[0] > 10 > expected[3] > 6 > expected[1]
    assert expected[2] > expected[3] == pytest.approx(expected[4], abs=1e-5)
    for interface, (_, outputs, _) in Interfaces(server, client, stub, cli, name).for_records(records[:5]).items():
        np.testing.assert_allclose(outputs[:, 0], expected[:5], atol=1e-4, err_msg=interface)
    with pytest.raises(InvalidInput, match=r"ONNX .* 'said'"):
        client.export_model(name, cli.folder / "m.onnx")
    info = client.get_model(name)
    assert client.get_weights(name)["members.0.layers.0.weight"].shape == (128, info.layers[0])
    assert "said" not in info.common_values


def test_terms_are_weighted_as_scikit_learn_weights_them():
    from sklearn.feature_extraction.text import TfidfVectorizer

    texts = reviews(200)[0]
    lexicon = TfidfVocabulary.fit(Column.of_texts(texts), 10_000)
    (piece,) = lexicon.encode(texts[:50]).ready().pieces
    ours = {lexicon.terms[slot]: column for slot, column in zip(piece.used, piece.matrix.T, strict=True)}
    for terms in (word_terms, letter_terms):
        known = sorted({term for text in texts for term in terms(text)} & set(lexicon.terms))
        theirs = TfidfVectorizer(analyzer=terms, vocabulary=known, sublinear_tf=True).fit(texts)
        for term, column in zip(theirs.get_feature_names_out(), theirs.transform(texts[:50]).toarray().T, strict=True):
            np.testing.assert_allclose(ours.pop(term, 0), column, atol=1e-3)
    assert ours == {}


def test_terms_stay_as_stored_models_have_them():
    assert word_terms(plain("Don\u2019t, दुकान 好的")) == [
        *("don", "'", "t", ",", "दुकान", "好", "的"),
        *("don '", "' t", "t ,", ", दुकान", "दुकान 好", "好 的"),
    ]
    assert letter_terms("ab, c") == ["\t ab", "\tab ", "\t ab ", "\t c "]


def test_text_that_cannot_generalise_is_left_out():
    rng, rows, reporter = np.random.default_rng(0), range(300), Recorder()
    letters = list("abcdefghijklmnopqrstuvwxyz")
    useless = {
        "hash": [rng.bytes(16).hex() for _ in rows],
        "fingerprint": [rng.bytes(16).hex(" ", 2) for _ in rows],
        "note": [" ".join("".join(rng.choice(letters, 7)) for _ in range(5)) for _ in rows],
        "subject": [f"your ticket number {row}" for row in rows],
        "mail": [f"{''.join(rng.choice(letters, 7))}@example.org" for _ in rows],
        "customer_name": [f"Mr {rng.choice(['Al', 'Bo'])} {''.join(rng.choice(letters, 6))}" for _ in rows],
        "id_str": [str(10**18 + int(number)) for number in rng.integers(10**17, size=300)],
    }
    data = read_dataset(useless | {"said": reviews(300)[0]}, np.arange(300) % 2, reporter=reporter)
    assert (list(reporter.understood.left_out), data.column_types) == (list(useless), {"said": "text"})


def test_lists_of_tags_and_codes_are_text_and_a_few_phrases_are_a_category():
    rng, tags = np.random.default_rng(0), [f"E{code}" for code in range(10, 60)]
    table = {
        "codes": [" ".join(rng.choice(tags, 4)) for _ in range(300)],
        "tags": ["|".join(rng.choice(tags, 4)) for _ in range(300)],
        "description": rng.choice(["a small red box", "a large red box", "no box at all"], 300),
    }
    assert read_dataset(table, np.arange(300) % 2).column_types == {
        "codes": "text",
        "tags": "text",
        "description": "category",
    }


def test_a_wide_network_on_many_values_stays_within_the_default_limit():
    data = read_dataset({"shop_id": np.arange(400_000) % 100_000}, np.arange(400_000) % 2)
    assert plan(data, {}).config.hidden == (64, 128)
    assert plan(data, {"hidden": [256, 128]}).parameters < ServerSettings.max_parameters / 2


def test_the_flag_makes_text_of_single_words(cli, client, name):
    rng = np.random.default_rng(0)
    stems = ["".join(rng.choice(list("bcdfglmr"), 5)) for _ in range(200)]
    rows = [f"{stem}{('ing', 'tion')[row % 2]},{'vn'[row % 2]}" for row, stem in enumerate(stems)]
    (cli.folder / "d.csv").write_text("word,y\n" + "\n".join(rows))
    cli("train", "d.csv", "--name", name, "--target", "y", "--text", "word", "--members", 1, "--epochs", 15)
    assert client.predict(name, {"word": ["walking", "station"]}).labels.tolist() == ["v", "n"]


@pytest.mark.parametrize("column", ["userId", "USER_ID", "id_str", "user_id_str", "user.id", "itemid", "ID"])
def test_an_id_that_repeats_is_a_category(column):
    assert read_dataset({column: np.arange(600) % 150 + 1000}, np.arange(600) % 2).column_types == {column: "category"}


def test_thousands_of_values_are_learned_and_a_rare_one_stays_near_the_average(client, name, tmp_path):
    rng = np.random.default_rng(0)
    effects = rng.choice([-1.0, 1.0], 2400)
    shops = np.concatenate([np.arange(800).repeat(20), np.arange(800, 1600).repeat(2), np.arange(1600, 2400)])
    y = 10 + effects[shops] + 2 * rng.normal(size=len(shops))
    client.train(name, {"shop_id": shops}, y, members=2, hidden=[16]).wait()
    answers = client.predict(name, {"shop_id": np.arange(2401)})
    often, twice, once = np.split(answers.values[:-1] - 10, 3)
    assert np.corrcoef(often, effects[:800])[0, 1] > 0.85
    assert np.corrcoef(twice, effects[800:1600])[0, 1] > 0.3
    # The means of two rows spread by sqrt(3), and Bayes' rule takes a third of each.
    assert twice.std() == pytest.approx(3**0.5 / 3, abs=0.15)
    assert np.abs(once).max() < 0.2
    assert answers.unseen == {"shop_id": 1}
    client.export_model(name, tmp_path / "m.onnx")
    feed = {"shop_id": np.arange(2401).astype(str).astype(object)[:, None]}
    (values,) = onnxruntime.InferenceSession(tmp_path / "m.onnx").run(["values"], feed)
    np.testing.assert_allclose(values[:, 0], answers.values, atol=1e-4)


def test_a_category_that_tells_nothing_costs_little():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"x": rng.uniform(-2, 2, 3000), "till_id": rng.integers(200, size=3000)})
    y = np.sin(3 * frame.x.to_numpy()) + 0.3 * rng.normal(size=3000)
    model = dnn.fit(frame[:1500], y[:1500], members=2, hidden=[32])
    assert model.evaluate(frame[1500:], y[1500:]).metrics["rmse"] < 0.32


@pytest.mark.parametrize("optimizer", ["sgd", "classic", "pso"])
@pytest.mark.full
def test_every_optimizer_learns_sparse_inputs(optimizer):
    shops = np.arange(700) % 70
    settings = {"sgd": {"epochs": 100}, "classic": {"epochs": 20, "learning_rate": 1}, "pso": {"hidden": 0}}[optimizer]
    model = dnn.fit({"shop_id": shops}, shops % 2, optimizer=optimizer, members=1, **settings)
    assert model.encoder.sparse_widths == [70]
    assert (model.predict({"shop_id": shops}).labels == shops % 2).mean() > 0.9


def test_retraining_keeps_the_columns_that_the_name_has(client, stub, name):
    (texts, y), users = reviews(120), np.arange(120) % 9
    frame = pd.DataFrame({"said": texts, "user_id_str": users, "y": y})
    as_before = Reading(ignore=["said"], kinds={"user_id_str": "number"})
    client.train(name, frame, target="y", reading=as_before, **QUICK).wait()
    client.train(name, frame, target="y", **QUICK).wait()
    assert "does not take it" in client.reporter.understood.left_out["said"]
    inline = pb.TrainRequest(name=name, target_columns=["y"], settings=QUICK)
    for record in json.loads(frame.to_json(orient="records")):
        inline.inputs.records.add().update(record)
    assert list(stub.Train(inline))[-1].succeeded.version == 3
    assert client.get_model(name).columns == {"user_id_str": "number"}
    with pytest.raises(SchemaConflict, match="'age'"):
        client.train(name, frame.assign(age=users), target="y", **QUICK)
    with pytest.raises(InvalidInput, match="'user_id_str': it is empty"):
        client.train(name, frame.assign(user_id_str=None), target="y", **QUICK)
    client.train(name, frame, target="y", new_schema=True, **QUICK).wait()
    assert client.get_model(name).columns == {"said": "text", "user_id_str": "category"}

"""Models with a real encoder, through their whole life."""

import pickle
import shutil

import numpy as np
import pytest
from PIL import Image

import dnn
from dnn.encoding.pretrained.catalogue import DINOV2, MINILM, MULTILINGUAL_MINILM
from dnn_client import Client, DamagedFile, EncoderUnavailable, InvalidInput, InvalidSetting, LimitExceeded
from dnn_server import Server
from tests.encoders.data import photographs, remarks, texts
from tests.interfaces import Interfaces
from tests.support import QUICK, Cli, Recorder, public, stub_of, web_of, zipped

pytestmark = pytest.mark.full


def zip_of(folder):
    return zipped({str(path.relative_to(folder)): path.read_bytes() for path in folder.glob("*/*")})


@pytest.mark.parametrize(
    ("name", "train", "test", "least"),
    [
        ("waste", "photos/waste/train", "photos/waste/test", 0.89),
        ("intents", "texts/intents_train.csv.gz", "texts/intents_test.csv.gz", 0.855),
        ("emotion", None, "texts/emotion_test.csv.gz", 0.71),
    ],
)
def test_accuracy_with_the_defaults(online, name, train, test, least):
    if train:
        online.client.train(name, public(train), target="label" if name == "intents" else None).wait()
    assert online.client.evaluate(name, public(test)).metrics["accuracy"] >= least


def test_the_job_says_what_it_chose_and_why(online):
    for name, words in (("flowers", "embedded by the pretrained encoder dinov2-small"), ("emotion", "validation loss")):
        (choice,) = [event.details for event in online.events[name] if event.type == "encoder"]
        assert words in choice["reason"]
        assert choice["name"] == online.client.get_model(name).encoder != ""
        assert "embedding" in [event.details["stage"] for event in online.events[name] if event.type == "progress"]


def test_text_that_gains_nothing_goes_without(online, name):
    table = remarks(200).assign(label=np.random.default_rng(1).choice(["a", "b"], 200))
    job = online.client.train(name, table, target="label")
    (choice,) = [event.details for event in job.events() if event.type == "encoder"]
    assert (choice["name"], "no clear gain" in choice["reason"]) == ("none", True)
    assert online.client.get_model(name).encoder == ""


@pytest.mark.parametrize("model", ["flowers", "emotion"])
def test_every_interface_gives_the_same_answer(online, model, tmp_path):
    interfaces = Interfaces(online, online.client, stub_of(online.address), Cli(online.address, tmp_path), model)
    if model == "flowers":
        paths = sorted(public("photos/flowers/test/pansy").iterdir())[:3]
        found = interfaces.for_pictures(paths)
        found["Pillow"] = (None, interfaces.loaded.predict(list(map(Image.open, paths))).outputs)
    else:
        cells = ["I can't stop smiling", None, "so sad " * 400, "[SEP] 😀", "I can't stop smiling"]
        found = interfaces.for_records([{"text": cell} for cell in cells])
    first = next(iter(found.values()))[1]
    for interface, (_, outputs, *_) in found.items():
        np.testing.assert_allclose(outputs, first, atol=1e-4, err_msg=interface)


def test_an_export_holds_its_encoder_and_a_server_stores_that_once(online, tmp_path):
    online.client.export_model("emotion", path := tmp_path / "emotion.safetensors")
    row, model = {"text": "what a lovely day"}, dnn.load(path)
    wanted = online.client.predict("emotion", row).outputs
    assert path.stat().st_size > MINILM.size
    assert pickle.loads(pickle.dumps(model)).predict(row).outputs == pytest.approx(wanted, abs=1e-5)
    with Server(max_loaded_mib=250) as server, Client(server.address) as client:  # room for one encoder alone
        for name in "abc":
            client.import_model(name, path)
            assert client.predict(name, row).outputs == pytest.approx(wanted, abs=1e-5)
        sizes = [file.stat().st_size for file in (server.data_dir / "models").rglob("*") if file.is_file()]
        assert sum(sizes) < 1.4 * MINILM.size
        assert [each.name for each in client.list_encoders() if each.stored] == [MINILM.name]
    with Server(max_loaded_mib=120) as server, Client(server.address) as client:
        client.import_model("a", path)
        with pytest.raises(LimitExceeded, match="with its encoder"):
            client.predict("a", row)


def test_a_copy_of_the_models_serves_and_trains_with_no_network(online, tmp_path):
    shutil.copytree(online.data_dir / "models", tmp_path / "models")
    with Server(tmp_path, read_only=True) as replica, web_of(replica.url) as web:
        found = web.post("/v1/models/flowers/evaluate", content=zip_of(online.pictures)).json()
        assert (found["accuracy"], found["overlap"]) == (1, 40)
    with Server(tmp_path) as server, Client(server.address, reporter=Recorder()) as client:
        fewer = photographs(tmp_path / "fewer", count=3, side=300)
        for options in ({}, {"from_model": "flowers:1"}):
            client.train("flowers", fewer, epochs=2, **options).wait()
            assert (client.get_model("flowers").encoder, client.get_model("flowers").image.shape) == (
                DINOV2.name,
                (112, 112),
            )


def test_a_damaged_or_lost_encoder_is_named_and_pulled_again(online, encoder_files, tmp_path):
    shutil.copytree(online.data_dir / "models", tmp_path / "models")
    weights = tmp_path / "models" / ".encoders" / DINOV2.sha256
    with Server(tmp_path, encoders_dir=encoder_files) as server, Client(server.address) as client:
        with weights.open("r+b") as file:
            file.seek(10**6)
            file.write(b"damage")
        with pytest.raises(DamagedFile, match="dnn encoders pull dinov2-small"):
            client.export_model("flowers", tmp_path / "m")
        assert client.pull_encoder(DINOV2.name).stored
        client.export_model("flowers", tmp_path / "m")
        weights.unlink()
        with pytest.raises(EncoderUnavailable, match="is missing"):
            client.export_model("flowers", tmp_path / "m")
        with pytest.raises(EncoderUnavailable):
            client.import_model("other", tmp_path / "models" / "flowers" / "1.safetensors")
        with web_of(server.url) as web:
            assert web.post(f"/v1/encoders/{DINOV2.name}/pull").json()["stored"]
        assert Cli(server.address, tmp_path).json("encoders", "pull", DINOV2.repository)["name"] == DINOV2.name


def test_an_occlusion_map_finds_the_flower(online, tmp_path):
    flower = Image.open(min(public("photos/flowers/test/daisy").iterdir()))
    picture = Image.new("RGB", (336, 336), (90, 90, 90))
    picture.paste(flower.resize((168, 168)), (168, 0))
    prediction = online.client.predict("flowers", picture, explain=True)
    (explanation,) = prediction.explanations
    shares = np.abs(np.reshape(list(explanation.contributions.values()), (6, 6)))
    assert shares[:3, 3:].sum() > 0.5 * shares.sum()  # in a quarter of the picture
    answer = prediction.outputs[0, prediction.class_names.index(explanation.of)]
    assert explanation.baseline + sum(explanation.contributions.values()) == pytest.approx(answer, abs=1e-4)
    picture.save(tmp_path / "p.png")
    cli = Cli(online.address, tmp_path)
    assert "contribution_r1c6" in cli("predict", "flowers", "p.png", "--explain", "--plot", "map.png")
    assert "has no first layer over pixels" in cli.error("weights", "flowers", "-o", "w.png")
    with pytest.raises(InvalidSetting, match="occlusion map"):
        online.client.explain("flowers", online.pictures)


def test_a_word_that_training_never_saw_explains_an_answer(online):
    assert not texts("emotion_train")["text"].str.contains("disrespectful", case=False).any()
    rows = {"text": ["the waiter was so disrespectful", "", " ".join(map(str, range(200)))]}
    prediction = online.client.predict("emotion", rows, explain=True)
    words = prediction.explanations[0].words["text"]
    assert (prediction.labels[0], max(words, key=words.get)) == ("anger", "disrespectful")
    assert prediction.noticed.unknown_words == {}
    for explanation, outputs in zip(prediction.explanations, prediction.outputs, strict=True):
        assert explanation.baseline + explanation.contributions["text"] == pytest.approx(outputs.max(), abs=1e-4)


def test_drift_watches_the_embeddings(online, name, tmp_path):
    client, model = online.client, name
    assert client.drift("emotion", texts("emotion_test")[:400]).drifted == []
    (moved,) = client.drift("emotion", texts("intents_test")[:400]).columns
    assert "the embeddings have moved" in moved.changes

    flowers = ("daisy", "iris", "pansy", "sunflower", "bluebell")
    client.train(model, photographs(tmp_path / "old", labels=flowers, count=20)).wait()
    assert client.drift(model, photographs(tmp_path / "new", "flowers/test", flowers, 20)).drifted == []
    waste = photographs(tmp_path / "waste", "waste/test", ("glass", "paper", "metal"), 35)
    with web_of(online.url) as web:
        web.post(f"/v1/models/{model}/predict", content=zip_of(waste)).raise_for_status()
    live = client.drift(model)
    assert (live.rows, live.drifted) == (105, ["pictures"])


def test_thresholds_and_validation_take_every_photograph(online, name, tmp_path):
    online.client.export_model("flowers", tmp_path / "m")
    online.client.import_model(name, tmp_path / "m")
    (threshold,) = online.client.set_threshold(name, photographs(tmp_path / "t", "flowers/test"), recall=0.9).thresholds
    assert threshold.recall >= 0.9 and threshold.precision == 1
    assert (online.data_dir / "models" / name / "2.safetensors").stat().st_size < DINOV2.size / 10


def test_onnx_refuses_by_name(online, tmp_path):
    with pytest.raises(InvalidInput, match="encoder dinov2-small"):
        online.client.export_model("flowers", tmp_path / "m.onnx")


def test_the_multilingual_encoder_carries_labels_across_languages(encoder_files, monkeypatch):
    monkeypatch.setenv("DNN_ENCODERS_DIR", encoder_files)
    rows = texts("intents_train").query("label in ['change_pin', 'exchange_rate']")
    table, reading = rows.assign(note=rows["text"].str.upper()), dnn.Reading(kinds={"text": "text", "note": "text"})
    model = dnn.fit(table, target="label", encoder=MULTILINGUAL_MINILM.name, reading=reading)
    asked = {"text": ["Wie ändere ich meine Geheimzahl?", "¿Cuál es el tipo de cambio?"], "note": [None, None]}
    assert model.predict(asked).labels.tolist() == ["change_pin", "exchange_rate"]


def test_arrays_of_grey_images_take_a_named_encoder(encoder_files, monkeypatch):
    monkeypatch.setenv("DNN_ENCODERS_DIR", encoder_files)
    x = np.random.default_rng(0).random((8, 20, 30))
    model = dnn.fit(x, x.mean(axis=(1, 2)), encoder=DINOV2.name, **QUICK)
    assert (model.ensemble.sizes[0], model.predict(x[:2]).values.shape) == (DINOV2.width, (2,))
    assert "another scale" in model.predict(255 * x[:1]).notices[0]


def test_long_texts_count_for_what_is_embedded_of_them(online):
    table = texts("emotion_test").head(60)
    table = table.assign(text=table["text"] * 200)
    assert table["text"].str.len().sum() > 2**20
    assert online.client.drift("emotion", table).rows == 60

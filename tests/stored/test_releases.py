"""What each release stored still opens, and what it offered is still there. `record.py` made the folders."""

import json
import shutil
from dataclasses import asdict
from importlib import import_module
from pathlib import Path

import numpy as np
import pytest

import dnn
from dnn_api.v1 import dnn_pb2 as pb
from dnn_client import Client, InvalidSetting, NotFound
from dnn_server import Server
from tests.examples import run_examples
from tests.stored.record import flags_by_command
from tests.support import Recorder, stub_of

RELEASES = sorted(path.parent for path in Path(__file__).parent.glob("*/answers.json"))
ADMIN = "admin-secret"


def recorded(release, file):
    return json.loads((release / f"{file}.json").read_text())


def assert_answers(prediction, expected):
    np.testing.assert_allclose(prediction.outputs[:12], expected["outputs"], rtol=0, atol=1e-4)
    assert expected["labels"] == (None if prediction.labels is None else prediction.labels[:12].tolist())


@pytest.fixture(scope="module", params=RELEASES, ids=lambda path: path.name)
def release(request):
    return request.param


@pytest.fixture(scope="module")
def upgraded(release, tmp_path_factory):
    folder = shutil.copytree(release / "data", tmp_path_factory.mktemp("stored") / "data", copy_function=shutil.copy)
    with Server(folder, admin_token=ADMIN) as server:
        yield server


@pytest.fixture
def admin(upgraded):
    with Client(upgraded.address, ADMIN, reporter=Recorder()) as client:
        yield client


def test_every_model_gives_its_answers_to_the_stored_token(release, upgraded):
    token = (release / "data/tokens/predict/token").read_text()
    with Client(upgraded.address, token) as caller:
        for model, expected in recorded(release, "answers")["answers"].items():
            assert_answers(caller.predict(model, release / "inputs" / expected["file"]), expected)


def test_a_replica_lists_the_versions_and_aliases(release):
    with Server(release / "data", read_only=True) as replica, Client(replica.address) as client:
        for model, expected in zip(client.list_models(), recorded(release, "answers")["models"], strict=True):
            assert {name: asdict(model)[name] for name in ("name", "versions", "aliases")} == expected
            assert model.newest.task == client.get_model(model.name).task
        with pytest.raises(NotFound, match="was deleted"):
            client.get_model("words:3")


def test_a_deleted_number_does_not_return(release, admin):
    assert admin.import_model("words", release / "data/models/words/1.safetensors") == 4


def test_ended_jobs_keep_their_events_and_the_others_end(release, admin):
    for job_id, name, state, epochs in recorded(release, "answers")["jobs"]:
        job = admin.job(job_id)
        events = list(job.events())
        assert [event.sequence for event in events] == list(range(1, len(events) + 1))
        numbers = [event.epoch.number for event in events if event.epoch]
        assert numbers == list(range(1, len(numbers) + 1))
        if state in ("queued", "running"):
            assert admin.get_model(job.wait().reference).origin["job"] == job_id
        else:
            assert (job.info().name, job.info().state, len(numbers)) == (name, state, epochs)


@pytest.mark.full
def test_datasets_are_whole(release, upgraded):
    stub, metadata = stub_of(upgraded.address), [("authorization", f"Bearer {ADMIN}")]
    for file in (release / "data/datasets").iterdir():
        assert stub.GetDataset(pb.GetDatasetRequest(dataset_id=file.stem), metadata=metadata).size
        request = pb.TrainRequest(name=file.stem, dataset_id=file.stem, settings={"epochs": 1, "hidden": [2]})
        *_, last = stub.Train(request, metadata=metadata)
        assert last.succeeded.version == 1


@pytest.mark.parametrize("name", ["price", "classic", "ink", "bare"])
@pytest.mark.full
def test_a_model_continues_from_where_it_was(release, admin, name):
    expected = recorded(release, "answers")["answers"][f"{name}:1"]
    files = [release / "inputs" / expected[key] for key in ("training", "file")]
    child = admin.train(f"{name}-2", files[0], from_model=f"{name}:1", epochs=1, learning_rate=1e-9).wait()
    assert admin.get_model(child.reference).origin["parent"] == f"{name}:1"
    np.testing.assert_allclose(admin.predict(child.reference, files[1]).outputs[:12], expected["outputs"], atol=1e-3)


def test_retraining_under_a_stored_name_is_no_conflict(release, admin):
    job = admin.train("member", release / "inputs/table.json", target="member", epochs=1, members=1)
    assert job.wait().version == 2


def test_a_model_file_loads_without_a_server(release):
    expected = recorded(release, "answers")["answers"]["words:1"]
    model = dnn.load(release / "data/models/words/1.safetensors")
    assert_answers(model.predict(np.load(release / "inputs/words.npz")["x"]), expected)


def test_every_name_is_still_exported(release):
    for package, names in recorded(release, "interface")["names"].items():
        assert [name for name in names if not hasattr(import_module(package), name)] == []


@pytest.mark.full
def test_every_command_still_has_its_flags(release):
    now = flags_by_command()
    for command, flags in recorded(release, "interface")["flags"].items():
        assert set(flags) <= set(now[command])


@pytest.mark.full
@pytest.mark.parametrize(
    "blocks",
    [
        pytest.param(blocks, id=f"{release.name}-{page}")
        for release in RELEASES
        for page, blocks in recorded(release, "interface")["examples"].items()
    ],
)
def test_the_examples_in_its_docs_still_run(blocks, tmp_path, monkeypatch):
    run_examples(blocks, tmp_path, monkeypatch)


@pytest.mark.parametrize("release", RELEASES[1:2], indirect=True)
def test_a_threshold_that_was_stored_without_its_rule_is_inherited_as_its_recall(release, admin):
    notes = json.loads((release / "inputs/notes.json").read_text())
    (old,) = dnn.load(release / "data/models/notes/2.safetensors").thresholds
    published = admin.train("notes", notes, target="bad", epochs=20, members=2).wait()
    assert published.thresholds[0].rule == f"recall {old.recall:.2g}"
    assert admin.drift("notes", [{"note": "ein zwei drei vier fünf sechs"}] * 60).drifted == ["note"]
    new = [{**each, "note": f"{each['note']} please"} for each in notes]
    assert "the training rows of notes:2 are not known" in admin.compare(["notes:2", "notes"], new).notices[-1]
    admin.delete_model(published.reference)


@pytest.mark.parametrize("release", RELEASES[:1], indirect=True)
def test_an_old_model_says_what_it_lacks_and_takes_a_file(release, admin):
    answers = recorded(release, "answers")["answers"]
    prices, members = (release / "inputs" / answers[model]["training"] for model in ("price:1", "member:1"))
    for call in (
        lambda: admin.explain("price:1"),
        lambda: admin.drift("price:1"),
        lambda: admin.predict("price:1", prices, interval=0.8),
        lambda: admin.set_threshold("member:1", recall=0.8),
    ):
        with pytest.raises(InvalidSetting, match="labelled file"):
            call()
    assert "knows no average row" in admin.predict("price:1", prices, explain=True).notices[0]
    assert admin.explain("price:1", prices).importance.keys() == admin.get_model("price:1").columns.keys()
    validated = admin.validate_model("price:1", prices).reference
    answer = admin.predict(validated, prices, interval=0.8)
    np.testing.assert_array_equal(answer.values, admin.predict("price:1", prices).values)
    assert admin.drift(validated, prices).drifted == []
    assert (answer.lower < answer.upper).all()
    revision = admin.set_threshold("member:1", members, recall=0.8)
    assert revision.thresholds[0].recall >= 0.8
    for each in (validated, revision.reference):
        admin.delete_model(each)


def test_a_stored_alias_can_be_moved_and_rolled_back(release, admin):
    assert admin.promote("words:1", "prod").previous == 2 == admin.rollback("words@prod").version

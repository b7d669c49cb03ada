"""Evaluate, Compare and Promote, where they go beyond one small message."""

import io
import threading
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import dnn
from dnn_api.v1 import dnn_pb2 as pb
from dnn_client import Client, PermissionDenied
from dnn_server import Server
from tests.models import KINDS
from tests.production.data import lender, loans, novice
from tests.support import QUICK, Recorder, blobs, refusal, tensor

NEW = loans(400, 1)


def labelled(x, y, **fields):
    return pb.LabelledData(inputs=tensor(x), targets=tensor(y), **fields)


def assert_same(there, here):
    assert (there.rows, there.overlap, there.thresholds) == (here.rows, here.overlap, here.thresholds)
    assert (list(there.metrics), there.metrics) == (list(here.metrics), pytest.approx(here.metrics, rel=1e-5))
    assert there.details == {part: pytest.approx(own, rel=1e-5) for part, own in here.details.items()}
    np.testing.assert_allclose(there.prediction.outputs, here.prediction.outputs, rtol=1e-4, atol=1e-5)
    for name in ("truth", "weights", "trained"):
        np.testing.assert_array_equal(getattr(there, name), getattr(here, name))
    assert [mistake[1:3] for mistake in there.mistakes] == [mistake[1:3] for mistake in here.mistakes]


@pytest.mark.parametrize("kind", ["regression", "multilabel", "image", "table"])
def test_the_client_gets_the_evaluation_that_the_model_makes_in_process(client, name, kind):
    x, y, settings = KINDS[kind]
    client.import_model(name, model := dnn.fit(x, y, **QUICK, **settings))
    for weights in (None, np.random.default_rng(0).exponential(size=200)):
        assert_same(client.evaluate(name, x, y, sample_weight=weights), model.evaluate(x, y, sample_weight=weights))


def test_rows_of_many_messages_are_scored_in_a_process(client, model, model_files):
    x, y = blobs(400_000)
    assert_same(client.evaluate(model, x, y), dnn.load(model_files[0]).evaluate(x, y))


def test_versions_with_other_columns_each_read_the_rows_in_their_own_way(client, name):
    fewer = dnn.fit(
        loans(500, 2)[["rate", "years", "outcome"]],
        target="outcome",
        reading=dnn.Reading(kinds={"years": "category"}),
        **QUICK,
    )
    for model in (fewer, lender()):
        client.import_model(name, model, new_schema=True)
    (there,) = client.compare([f"{name}:1", f"{name}:2"], NEW).differences
    (here,) = dnn.compare([model.evaluate(NEW) for model in (fewer, lender())]).differences
    for member, value in vars(replace(here, model=f"{name}:2")).items():
        assert getattr(there, member) == (value if isinstance(value, str) else pytest.approx(value, rel=1e-5))


def test_a_stream_that_ends_early_promotes_nothing(client, stub, model):
    first = pb.PromoteRequest(model=model, alias="prod", data=labelled(*blobs(seed=1)), messages=2)
    assert "2 were declared" in refusal(lambda: stub.Promote(iter([first])))[1]
    assert client.list_versions(model)[0].aliases == []
    assert stub.Promote(iter([first, pb.PromoteRequest(data=labelled(*blobs(seed=2)))])).version == 1
    assert client.history(model)[0].evidence.rows == 240


def test_a_stale_precondition_is_refused_before_the_rows_are_sent(stub, model):
    def requests():
        yield pb.PromoteRequest(model=model, alias="prod", if_version=5)
        done.wait()

    done = threading.Event()
    try:
        assert refusal(lambda: stub.Promote(requests(), timeout=30))[0] == "ABORTED"
    finally:
        done.set()


@pytest.mark.parametrize(
    ("parts", "words"),
    [
        ([], "give the labelled rows"),
        ([{"for_model": "other:1"}], "no labelled rows for"),
        ([{}, {"sample_weight": tensor(np.ones(120))}], "others have none"),
    ],
)
def test_rows_that_cannot_be_scored_are_told_why(stub, model, parts, words):
    requests = [pb.EvaluateRequest(model=model), *(pb.EvaluateRequest(data=labelled(*blobs(), **own)) for own in parts)]
    code, message = refusal(lambda: stub.Evaluate(iter(requests)))
    assert (code, words in message) == ("INVALID_ARGUMENT", True)


def test_a_refused_promotion_by_http_has_its_comparison(client, web, name):
    for model in (lender(), novice()):
        client.import_model(name, model)
    client.set_alias(f"{name}:1", "prod")
    refused = web.post(f"/v1/models/{name}/promote?alias=prod", content=NEW.to_csv(index=False))
    found = refused.json()
    assert (refused.status_code, found["moved"], found["comparison"]["models"][1]["verdict"]) == (409, False, "worse")


def test_a_replica_scores_and_the_predict_token_still_gets_metrics(server, client, name):
    for model in (novice(), lender()):
        client.import_model(name, model)
    versions = [f"{name}:1", f"{name}:2"]
    with (
        Server(server.data_dir, read_only=True, admin_token="a", predict_token="p") as replica,
        Client(replica.address, "a") as admin,
        Client(replica.address, "p") as caller,
    ):
        assert_same(admin.evaluate(name, NEW), client.evaluate(name, NEW))
        assert caller.compare(versions, NEW).scores == admin.compare(versions, NEW).scores
        with pytest.raises(PermissionDenied):
            caller.promote(name, "prod", NEW)


@pytest.mark.full
def test_long_texts_fit_the_default_limit_on_a_message(server, name):
    rng, words = np.random.default_rng(0), np.array([f"{'long' * 12}{number}" for number in range(50)])
    rows = pd.DataFrame({"text": [" ".join(rng.choice(words, 80)) for _ in range(10_000)], "y": np.arange(10_000) % 2})
    with Client(server.address, reporter=Recorder()) as client:
        client.train(
            name, rows[:200], target="y", reading=dnn.Reading(kinds={"text": "text"}), members=1, **QUICK
        ).wait()
        assert len(client.predict(name, rows)) == client.evaluate(name, rows).rows == 10_000  # 40 MB
        assert 5000 < client.drift(name, rows).rows < 10_000
        assert client.set_threshold(name, rows, recall=0.8).version == 2


@pytest.mark.parametrize("token", ["a", "p"])
def test_a_stream_is_scored_by_the_new_version_if_the_old_one_goes_meanwhile(token):
    class Swapping(io.RawIOBase):
        def readable(self):
            return True

        def readinto(self, buffer):
            if not content.tell():
                admin.set_alias("m:2", "prod")
                admin.delete_model("m:1")
            return content.readinto(buffer)

    content, newer = io.BytesIO(NEW.to_csv(index=False).encode()), lender().with_threshold(at=0.9, positive="good")
    with Server(admin_token="a", predict_token="p") as server, Client(server.address, "a") as admin:
        for model in (lender(), newer):
            admin.import_model("m", model, new_schema=True)
        admin.set_alias("m:1", "prod")
        with Client(server.address, token) as caller:
            found = caller.evaluate("m@prod", io.BufferedReader(Swapping()))
    assert (found.positive, found.thresholds) == ("good", [0.9])
    assert found.metrics == pytest.approx(newer.evaluate(NEW).metrics, rel=1e-5)


def test_a_new_alias_gets_the_notices_of_its_evidence(client, name):
    client.import_model(name, dnn.fit(NEW[:300], target="outcome", **QUICK))
    assert "left out 300 rows that a version was trained on" in client.promote(name, "prod", NEW).notices

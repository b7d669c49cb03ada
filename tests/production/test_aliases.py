import json
import shutil
from datetime import UTC, datetime

import pytest

from dnn_api.v1 import dnn_pb2 as pb
from dnn_client import AliasMoved, Client, DamagedFile, InvalidInput, NewerFormat, NotFound, Reporter
from dnn_server import Server
from tests.production.data import lender, loans, novice
from tests.support import ServerProcess, refusal

NEW = loans(400, 1)


@pytest.fixture
def three(client, name):
    """The second version is the best."""
    for model in (novice(), lender(), novice()):
        client.import_model(name, model)
    return name


def steps(client, name):
    return [(move.previous, move.version) for move in client.history(name)]


@pytest.mark.full
def test_a_pipeline_promotes_only_what_is_better(client, cli, three):
    NEW.to_csv(cli.folder / "test.csv", index=False)
    began, flags = datetime.now(UTC), ("prod", "--if-better", cli.folder / "test.csv")
    assert client.promote(f"{three}:1", "prod", NEW).moved
    assert cli("models", "alias", f"{three}:2", *flags).endswith(f"{three}@prod is {three}:2, was {three}:1\n")
    done = cli.run("models", "alias", f"{three}:3", *flags, "--json")
    said = json.loads(done.stdout)
    assert (done.returncode, said["version"], said["moved"]) == (3, 2, False)
    assert said["comparison"]["models"][1]["verdict"] == "worse"
    assert not client.promote(f"{three}:2", "prod", NEW).moved
    first, second = client.history(f"{three}@prod")
    assert began < first.time < second.time < datetime.now(UTC)
    assert (first.evidence.previous_loss, second.evidence.previous_loss) == (None, first.evidence.loss)
    assert second.evidence.loss == client.evaluate(f"{three}:2", NEW).metrics["log_loss"]
    assert "(better), on 400 rows of test.csv" in cli("models", "history", three)
    assert client.drift(f"{three}@prod").rows == 0


@pytest.mark.parametrize("moves", [[3], [3, 1]], ids=["away", "there and back"])
def test_a_promotion_yields_to_one_who_moved_the_alias_meanwhile(server, client, three, moves):
    class Meddler(Reporter):
        def notice(self, text):
            while waiting:
                client.set_alias(f"{three}:{waiting.pop(0)}", "prod")

    waiting = list(moves)
    client.set_alias(f"{three}:1", "prod")
    with (
        Client(server.address, reporter=Meddler()) as slow,
        pytest.raises(AliasMoved, match=f"points at {three}:{moves[-1]}"),
    ):
        slow.promote(f"{three}:2", "prod", NEW.assign(outcome=[None, *NEW.outcome[1:]]))  # which gives a notice
    assert client.get_model(f"{three}@prod").version == moves[-1]


def test_rollback_undoes_one_move_after_another(client, cli, three):
    for version in (1, 2, 2, 3):
        client.set_alias(f"{three}:{version}", "prod")
    client.set_alias(f"{three}:1", "other")
    assert cli("models", "rollback", f"{three}@prod") == f"{three}@prod is {three}:2, was {three}:3\n"
    client.set_alias(f"{three}:3", "prod")
    client.delete_alias(three, "prod")
    assert [client.rollback(f"{three}@prod").version for _ in range(3)] == [3, 2, 1]
    assert client.predict(f"{three}@prod", NEW[:1]).version == 1
    with pytest.raises(NotFound, match="no earlier version"):
        client.rollback(f"{three}@prod")
    assert steps(client, f"{three}@prod") == [(0, 1), (1, 2), (2, 3), (3, 2), (2, 3), (3, 0), (0, 3), (3, 2), (2, 1)]
    assert len(client.history(three)) == 10


def test_what_cannot_be_undone_is_explained(client, stub, three):
    for version in (1, 2):
        client.set_alias(f"{three}:{version}", "prod")
    client.delete_model(f"{three}:1")
    with pytest.raises(NotFound, match=f"came from {three}:1, which was deleted"):
        client.rollback(f"{three}@prod")
    with pytest.raises(InvalidInput, match="say which alias"):
        client.rollback(three)
    for call in (client.history, client.rollback):
        with pytest.raises(NotFound, match="has no alias prdo"):
            call(f"{three}@prdo")
    request = pb.SetAliasRequest(model=three, alias="prod", evidence={"loss": float("nan")})
    assert refusal(lambda: stub.SetAlias(request))[0] == "INVALID_ARGUMENT"
    assert refusal(lambda: stub.SetAlias(pb.SetAliasRequest(model=three, alias="prod", if_version=0)))[0] == "ABORTED"
    assert steps(client, three) == [(0, 1), (1, 2)]


def test_the_history_survives_a_kill_a_backup_and_a_move_that_was_cut_short(tmp_path, model_files):
    with ServerProcess(tmp_path / "data") as server:
        client = server.client()
        for file in (*model_files, model_files[0]):
            client.set_alias(f"m:{client.import_model('m', file)}", "prod")
        before = client.history("m")
    shutil.copytree(tmp_path / "data/models", tmp_path / "copy/models")
    with Server(tmp_path / "copy", read_only=True) as replica:
        assert Client(replica.address).history("m") == before
    # As if the last move had been recorded, and the power had failed before the alias was replaced.
    (tmp_path / "data/models/m/prod.alias").write_text('{"format": 1, "version": 2}')
    with Server(tmp_path / "data") as server, Client(server.address) as client:
        assert client.history("m") == before[:2]
        assert client.rollback("m@prod").version == 1
        assert steps(client, "m") == [(0, 1), (1, 2), (2, 1)]


def test_a_removal_that_could_not_be_recorded_still_counts(tmp_path, model_files):
    with Server(tmp_path) as server, Client(server.address) as client:
        for version, file in enumerate(model_files, 1):
            client.set_alias(f"m:{client.import_model('m', file)}", "prod")
            (tmp_path / "models/m/prod.alias").unlink()  # which is all that a full disk allows
            assert client.rollback("m@prod").version == version
        assert steps(client, "m") == [(0, 1), (1, 0), (0, 1), (1, 2), (2, 0), (0, 2)]


def test_a_damaged_history_is_kept_and_stops_no_move(tmp_path, model_files):
    with Server(tmp_path) as server, Client(server.address) as client:
        for file in model_files:
            client.import_model("m", file)
        client.set_alias("m:1", "prod")
        (path := tmp_path / "models/m/history.json").write_text('{"format": 2}')
        with pytest.raises(NewerFormat):
            client.set_alias("m:2", "prod")
        path.write_text('{"format": 1, "mo')
        with pytest.raises(DamagedFile, match="the history of m"):
            client.history("m")
        client.set_alias("m:2", "prod")
        assert steps(client, "m") == [(1, 2)]
        assert [each.read_text() for each in path.parent.glob("*.damaged")] == ['{"format": 1, "mo']


def test_lists_have_scores_and_ages_in_pages(client, stub, cli, three):
    client.set_alias(f"{three}:2", "prod")
    versions = client.list_versions(three)
    assert [(each.version, each.aliases) for each in versions] == [(3, []), (2, ["prod"]), (1, [])]
    assert versions[1].metrics["validation_loss"] == lender().metrics["validation_loss"]
    assert next(each.newest for each in client.list_models() if each.name == three) == versions[0]
    first = stub.ListVersions(pb.ListVersionsRequest(name=three, page_size=2))
    rest = stub.ListVersions(pb.ListVersionsRequest(name=three, page_token=first.next_page_token))
    assert ([each.version for each in rest.versions], rest.next_page_token) == ([1], "")
    line = next(line for line in cli("models", "list").splitlines() if line.startswith(three))
    assert f"classification  accuracy {novice().metrics['validation_accuracy']:.2%}" in line
    assert line.endswith(("just now", "minute", "minutes"))
    assert f"{lender().metrics['validation_loss']:.4g}" in cli("models", "list", three).splitlines()[2]

import shlex

import numpy as np
import pytest

import dnn
from dnn_api.v1 import dnn_pb2 as pb
from dnn_client import Client, InvalidSetting, JobFailed
from dnn_server import Server
from dnn_server.jobs.sweeps.ranking import Leaderboard
from tests.support import PENGUINS, QUICK, XOR, Recorder, ServerProcess, same_weights

X = np.random.default_rng(0).normal(size=(600, 2))
RINGS = X, (X**2).sum(axis=1) > 1.4
SMALL = {"hidden": [16], "epochs": 30}


def test_the_defaults_go_first_and_keep_a_tie(client, name):
    noise = X[:300], np.arange(300) % 2
    job = client.sweep(name, *noise, trials=4, validation=0.1, **SMALL)
    assert job.wait().trial == 1
    trials = job.trials()
    assert sorted(trials) == [1, 2, 3, 4]
    assert trials[1].settings == {}
    assert trials[2].settings.keys() == {"learning_rate", "dropout", "weight_decay"}
    assert same_weights(client.get_weights(name), dnn.fit(*noise, validation=0.1, **SMALL).weights)
    assert client.get_model(name).version == 1


@pytest.mark.parametrize(("best", "expected"), [(0.091, 1), (0.089, 3)])
def test_the_defaults_lose_only_by_more_than_their_standard_error(best, expected):
    errors = enumerate([0.1, 0.095, best], 1)
    trials = [
        pb.Trial(number=number, state="finished", validation_loss=error, validation_loss_standard_error=0.01)
        for number, error in errors
    ]
    assert Leaderboard([*trials, pb.Trial(number=4, state="stopped")]).ranking()[0] == expected


def test_trials_that_tie_at_the_base_rate_are_ranked_by_their_loss(client, name):
    rare = np.random.default_rng(1).random(600) < 0.3 * (X[:, 0] > 0.8)
    job = client.sweep(name, X, rare, trials=2, space={"learning_rate": [0.03]}, hidden=0, epochs=6, validation=0.5)
    assert job.wait().trial == 2
    assert job.trials()[2].validation_loss == client.get_model(name).metrics["validation_loss"]


def test_the_standard_error_matches_a_bootstrap():
    rng = np.random.default_rng(0)
    for y in (X[:, 0] + rng.normal(size=600), X[:, 0] + rng.normal(size=600) > 0):
        model = dnn.fit(X, y, validation_data=(X, y), members=2, **SMALL)
        answer, draws = model.predict(X), rng.integers(600, size=(2000, 600))
        scores = (
            (answer.labels == y)[draws].mean(1) if y.dtype == bool else ((answer.values - y) ** 2)[draws].mean(1) ** 0.5
        )
        assert model.metrics["validation_standard_error"] == pytest.approx(scores.std(), rel=0.1)


@pytest.mark.full
def test_poor_trials_stop_early_and_diverged_ones_end_nothing(client, name):
    space = {"learning_rate": [1e-6, 0.03, 1e9], "weight_decay": {"low": 0.001, "high": 0.009}}
    job = client.sweep(name, *RINGS, trials=14, space=space, **SMALL)
    job.wait()
    assert {trial.state for trial in job.trials().values()} == {"finished", "stopped", "diverged"}
    assert any(trial.state == "stopped" and 0 < trial.epochs < 30 for trial in job.trials().values())


def test_a_trial_that_would_repeat_another_is_not_run():
    with Server(job_slots=1) as server, Client(server.address) as client:
        job = client.sweep("m", *RINGS, trials=3, space={"dropout": [0.1]}, **SMALL)
        job.wait()
        assert (job.trials()[3].epochs, job.trials()[3].message) == (0, "it would repeat trial 2")


@pytest.mark.full
def test_the_printed_command_repeats_the_winner(cli, client, name):
    np.savetxt(cli.folder / "rings.csv", np.column_stack(RINGS), "%.3f", ",", header="a,b,ring", comments="")
    (cli.folder / "space.toml").write_text(
        "epochs = {low = 20, high = 40}\nhidden = [[16], [8, 8]]\nlearning-rate = [0.02]\n"
    )
    fixed = "--members 1 --bins 0 --batch-size 200 --sparsity 0 --activation sigmoid --no-bias --token hush"
    done = cli.run(*shlex.split(f"sweep rings.csv --name {name} --target ring --trials=4 --space space.toml {fixed}"))
    assert done.stdout == f"{name}:1\n", done.stderr
    assert "the defaults" in done.stderr
    assert "hush" not in done.stderr
    command = shlex.split(done.stderr.splitlines()[-1].partition(": ")[2])
    assert cli(*command[1:]) == f"{name}:2\n"
    assert same_weights(client.get_weights(f"{name}:1"), client.get_weights(f"{name}:2"))


def test_a_better_trial_wins_and_is_published_with_its_settings(client, name):
    job = client.sweep(name, *RINGS, trials=2, space={"learning_rate": [0.1]}, hidden=[16], epochs=5)
    assert job.wait().trial == 2
    assert client.get_model(name).settings["learning_rate"] == 0.1
    assert same_weights(client.get_weights(name), dnn.fit(*RINGS, hidden=[16], epochs=5, learning_rate=0.1).weights)


def test_a_time_budget_ends_it_after_the_first_trial_at_the_earliest(client, name):
    job = client.sweep(name, PENGUINS, target="species", seconds=0.01, space={"epochs": [1_000_000]}, members=1)
    assert job.wait().trial == 1
    assert {trial.message for trial in job.trials().values()} <= {"", "the time was up"}


def test_a_sweep_shares_the_slots_and_can_be_cancelled():
    with Server(job_slots=1) as server, Client(server.address) as client:
        sweep = client.sweep("swept", *RINGS, trials=1000, **SMALL)
        next(event for event in sweep.events() if event.trial)
        client.train("other", *XOR, **QUICK).wait()
        assert sweep.cancel().state == "cancelled"
        assert [model.name for model in client.list_models()] == ["other"]
        assert not list((server.data_dir / "jobs").iterdir())


@pytest.mark.full
def test_a_kill_repeats_no_finished_trial(tmp_path):
    with ServerProcess(tmp_path) as server, server.client(reporter=Recorder()) as client:
        job, ended = client.sweep("m", *RINGS, trials=7, **SMALL), []
        for event in job.events():
            if event.trial:
                assert event.trial.number not in ended
                ended += [event.trial.number] * (event.trial.state != "running")
                if len(ended) == 3 and event.trial.state != "running":
                    server.kill()
                    server.start()
        assert sorted(ended) == list(range(1, 8))
        assert client.list_models()[0].versions == [1]
        assert len(list((tmp_path / "datasets").iterdir())) == 1


def test_a_sweep_in_which_nothing_finishes_fails(client, name):
    with pytest.raises(JobFailed, match=r"no trial finished.*diverged"):
        client.sweep(name, *RINGS, trials=2, learning_rate=1e9, **SMALL).wait()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"space": {"seed": [1, 2]}}, "cannot vary 'seed'"),
        ({"space": {"dropout": {"low": 0, "high": 2}}}, "dropout must be"),
        ({"space": {"dropout": {"low": 0, "high": 0.5, "log": True}}}, "low is above 0"),
        ({"space": {"dropout": [float("nan")]}}, "not finite"),
        ({"space": {"hidden": {"low": 1, "high": 5}}}, "list of choices"),
        ({"space": {"droput": [0]}}, "did you mean dropout"),
        ({"space": {"epochs": [1]}, "epochs": 2}, "both a setting and"),
        ({"validation": 0}, "too few validation rows"),
    ],
)
def test_a_bad_sweep_is_refused_at_once(client, name, options, message):
    with pytest.raises(InvalidSetting, match=message):
        client.sweep(name, *RINGS, **options)


def test_the_server_ranks_the_trials_with_the_published_one_first(client, name):
    job = client.sweep(name, *RINGS, trials=4, space={"weight_decay": [0.011, 0.012, 0.013]}, **QUICK)
    published, events = job.wait(), list(job.events())
    first, *rest = trials = [trial for trial in job.trials().values() if trial.state == "finished"]
    assert (first.number, len(trials) > 1) == (published.trial, True)
    assert [trial.validation_loss for trial in rest] == sorted(trial.validation_loss for trial in rest)
    assert events[-1].ranking == [trial.number for trial in trials]
    assert next(job.events(after=events[-2].sequence)).ranking == events[-1].ranking  # for one who joins late

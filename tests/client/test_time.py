"""Rows in time order, and rows that belong together."""

import calendar
from datetime import date, timedelta

import numpy as np
import pandas as pd
import pytest

import dnn
from dnn.encoding.dates import DAY, calendar_days
from dnn.training.planning import plan
from dnn.training.trainer import Trainer
from dnn_api.v1 import dnn_pb2 as pb
from dnn_client import InvalidInput, InvalidSetting, Reading
from tests.support import PENGUINS, QUICK, Recorder, read_dataset

SMALL = {"members": 2, "hidden": [32]}


def wandering(rows=600):
    """A level that drifts, and ends with a step. Neighbouring days give it away, and the past does not."""
    rng = np.random.default_rng(0)
    level = rng.normal(size=rows).cumsum() + 40 * (np.arange(rows) > 0.9 * rows)
    days = pd.Timestamp("2023-01-01") + pd.to_timedelta(rng.geometric(0.5, rows).cumsum(), "D")  # so it is no series
    return pd.DataFrame({"day": days, "x": rng.normal(size=rows), "y": level})


def customers(count=80, visits=8):
    """Each has a label of their own, which their steady `height` gives away, and nothing else does."""
    rng = np.random.default_rng(0)
    who = rng.permutation(np.arange(count).repeat(visits))
    traits = {name: rng.normal(size=count)[who] + 0.01 * rng.normal(size=len(who)) for name in ("height", "weight")}
    return pd.DataFrame({"customer": [f"c{each}" for each in who], **traits, "y": who % 2})


def trainer(frame, reporter=None, **settings):
    data = read_dataset(frame, target="y", settings=settings, reporter=reporter)
    return Trainer(data, plan(data, settings).config)


@pytest.mark.full
def test_rows_in_date_order_are_scored_on_the_latest_and_learned_to_the_end(cli, client, name):
    frame = wandering()
    frame.to_csv(cli.folder / "d.csv", index=False)
    train = ("train", "d.csv", "--name", name, "--target", "y", "--members", 2, "--hidden", 32, "--epochs", 60)
    said = cli.run(*train).stderr
    assert "by 'day', the score is that of predicting the latest 20%" in said
    assert "clearly worse than cross-validation's loss" in said
    by_time = client.get_model(name)
    assert (by_time.settings["time"], by_time.settings["members"]) == ("day", 2)
    assert by_time.metrics["validation_rmse"] > 20
    assert client.evaluate(name, frame[-40:]).metrics["rmse"] < 5
    assert "latest" not in cli.run(*train, "--time", "").stderr
    assert client.get_model(name).metrics["validation_rmse"] < 5


def test_the_published_model_learns_the_latest_rows_with_default_settings():
    frame = wandering()
    model = dnn.fit(frame, target="y", reporter=Recorder(), **SMALL)
    assert model.evaluate(frame[-40:]).metrics["rmse"] < 5


@pytest.mark.parametrize(
    ("arrange", "settings", "expected"),
    [
        (lambda frame: frame[::-1], {}, "day"),
        (lambda frame: pd.concat([frame, frame.assign(x=1.0)]), {}, "day"),  # one shop after another
        (lambda frame: frame.sample(frac=1, random_state=0), {}, "day"),
        (lambda frame: frame.assign(day=frame.day[0]), {}, ""),
        (lambda frame: frame, {"validation": 0}, ""),
        (lambda frame: frame.sample(frac=1, random_state=0), {"time": "DAY"}, "day"),
    ],
)
def test_time_is_the_default_for_a_table_with_dates(arrange, settings, expected):
    frame, reporter = arrange(wandering()).reset_index(drop=True), Recorder()
    model = dnn.fit(frame, target="y", reporter=reporter, **QUICK, **settings)
    assert (model.config.time, bool(reporter.understood.validation)) == (expected, bool(expected))


def test_row_order_never_changes_the_split():
    frame = wandering().assign(day=lambda rows: rows.day.dt.to_period("M").dt.start_time)
    runs = [(own, trainer(own, Recorder())) for own in (frame, frame.sample(frac=1, random_state=0))]
    first, second = ([sorted(own.index[order]) for order in run.orders] for own, run in runs)
    assert first == second


def test_the_backtest_is_reported_only_where_it_is_clearly_worse():
    frame = wandering()
    drifting, steady = (
        dnn.fit(own, target="y", reporter=Recorder(), epochs=20, **SMALL)
        for own in (frame, frame.assign(y=frame.x.abs() + frame.y.diff().fillna(0).clip(-2, 2)))
    )
    assert drifting.metrics["validation_loss"] > 2 * drifting.metrics["cross_validation_loss"]
    assert "cross_validation_loss" not in steady.metrics


def test_no_scout_sees_a_moment_that_it_is_scored_on():
    years = np.random.default_rng(0).choice([np.nan, *range(2000, 2010)], 500)
    run = trainer({"year": years, "y": np.arange(500) / 7}, time="year")
    assert all(2009 in years[order] for order in run.orders[:5])
    for order, held in zip(run.orders[5:], run.backtest_scorer.held_out, strict=True):
        assert set(years[held]) == {2008, 2009}
        assert sorted([*order, *held]) == list(range(500))
    assert len(run.orders) == 7


def test_a_time_column_need_not_be_an_input(client, name):
    frame = wandering()
    client.train(name, frame, target="y", time="day", reading=Reading(ignore=["day"]), **QUICK).wait()
    texts = frame.assign(day=frame.day.dt.strftime("%d/%m/%Y"), x=frame.x[::-1].to_numpy())
    assert client.train(name, texts, from_model=name, time="day", epochs=1).wait().metrics["validation_rmse"] > 20
    assert list(client.get_model(name).columns) == ["x"]


@pytest.mark.full
def test_a_groups_rows_stay_in_one_fold(cli, client, name):
    frame = customers()
    frame.to_csv(cli.folder / "d.csv", index=False)
    train = ("train", "d.csv", "--target", "y", "--hidden", 32, "--epochs", 40)
    assert cli.lines(*train, "--name", f"{name}0")[-1]["metrics"]["validation_accuracy"] > 0.9
    assert cli.lines(*train, "--name", name, "--group", "customer")[-1]["metrics"]["validation_accuracy"] < 0.7
    assert list(client.get_model(name).columns) == ["height", "weight"]
    run = trainer(
        frame.assign(customer=frame.customer.where(frame.index % 2 == 0, frame.customer.str.upper())), group="customer"
    )
    for order, held in zip(run.orders, run.scorer.held_out, strict=True):
        assert not set(frame.customer[order]) & set(frame.customer[held])
    assert run.scorer.rows == len(frame)


def test_with_time_too_the_newest_groups_are_held_out():
    frame = customers()
    frame["day"] = 10 * frame.customer.str[1:].astype(int) + np.arange(len(frame)) % 50
    run = trainer(frame, group="customer", time="day")
    earlier, later = frame.loc[run.orders[-1]], frame.loc[run.backtest_scorer.held_out[-1]]
    assert not set(earlier.customer) & set(later.customer)
    assert earlier.groupby("customer").day.min().max() < later.day.min()


@pytest.mark.full
def test_inline_data_and_sweeps_take_both(stub, cli, client, name):
    request = pb.TrainRequest(name=name, target_columns=["y"], settings=QUICK | {"group": "customer"})
    for record in customers().to_dict("records"):
        request.inputs.records.add().update(record)
    assert list(stub.Train(request))[-1].succeeded.version == 1
    assert list(client.get_model(name).columns) == ["height", "weight"]
    wandering().sample(frac=1, random_state=0).to_csv(cli.folder / "d.csv", index=False)
    flags = ("--target", "y", "--trials", 2, "--time", "5m", "--time", "day", "--members", 1, "--epochs", 2)
    repeat = cli.run("sweep", "d.csv", "--name", f"{name}s", *flags).stderr.splitlines()[-1]
    assert ("--time day" in repeat, "5m" in repeat) == (True, False)
    assert client.get_model(f"{name}s").settings["time"] == "day"


@pytest.mark.parametrize(
    ("settings", "error", "message"),
    [
        ({"time": "when"}, InvalidInput, "has no column 'when'"),
        ({"time": "customer"}, InvalidInput, "'customer'.* is not a date"),
        ({"group": [1, 2]}, InvalidSetting, "group must be a column's name"),
        ({"group": "y"}, InvalidSetting, "'y' is the target"),
        ({"time": "one"}, InvalidSetting, "every row has the same 'one'"),
        ({"group": "one"}, InvalidSetting, "every row has the same 'one'"),
        ({"group": "customer", "validation_data": customers().assign(one=1)}, InvalidSetting, "or validation data"),
    ],
)
def test_a_column_that_cannot_split_is_refused_at_once(client, name, settings, error, message):
    with pytest.raises(error, match=message):
        client.train(name, customers().assign(one=1), target="y", **settings)


def test_calendar_days_agree_with_the_standard_library():
    days = [date(1968, 1, 1) + timedelta(day) for day in range(3000)]
    found = calendar_days(np.array([(day - date(1970, 1, 1)).days * DAY + 7 for day in days]))
    after = [calendar.monthrange(day.year, day.month)[1] - day.day for day in days]
    rules = [
        [(day.month, day.day) for day in days],
        [(day.month, day.weekday(), (day.day - 1) // 7) for day in days],
        [(day.month, day.weekday(), left // 7) for day, left in zip(days, after, strict=True)],
    ]
    for numbers, rule in zip(found, rules, strict=True):
        assert len(set(numbers)) == len(set(rule)) == len(set(zip(numbers, rule, strict=True)))
    assert len(np.unique(found)) == sum(len(set(rule)) for rule in rules)


@pytest.mark.full
@pytest.mark.parametrize("horizon", [0, 366])
def test_holidays_are_foreseen(horizon):
    days = pd.date_range("2010-01-01", "2020-12-31")
    is_holiday = (days.month == 7) & (days.day == 4) | (days.month == 11) & (days.day_of_week == 3) & (
        days.day > 21
    ) & (days.day < 29)
    frame = pd.DataFrame(
        {"day": days, "y": 10 - 8 * is_holiday + 0.3 * np.random.default_rng(0).normal(size=len(days))}
    )
    model = dnn.fit(frame[days.year < 2020], target="y", reporter=Recorder(), members=1, hidden=[32], horizon=horizon)
    answers = model.predict(frame[days.year == 2020]).values
    assert answers[is_holiday[days.year == 2020]].max() < 6 < 8 < answers[~is_holiday[days.year == 2020]].min()


@pytest.mark.parametrize(("crowded", "time"), [(slice(10, None), ""), (slice(450), "day")])
def test_a_crowded_date_leaves_every_network_its_share_of_the_rows(crowded, time):
    frame = wandering()
    frame.loc[frame.index[crowded], "day"] = frame.day[crowded].iloc[0]
    assert trainer(frame, Recorder()).config.time == time
    assert [len(order) for order in trainer(frame, Recorder(), time="day").orders[:5]] == pytest.approx(
        [480] * 5, abs=5
    )


@pytest.mark.parametrize("seed", range(6))
def test_a_lone_network_learns_the_latest_month_and_a_few_groups_are_all_scored(seed):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame({"month": np.arange(500) // 100, "x": rng.normal(size=500), "y": rng.integers(10, size=500)})
    order = trainer(frame, Recorder(), time="month", members=1, seed=seed).orders[0]
    assert (frame.month[order] == 4).sum() > 60
    assert trainer(frame[:400], Recorder(), group="month", seed=seed).scorer.rows == 400


def test_a_group_stays_whole_where_it_alone_has_a_class():
    birds = pd.read_csv(PENGUINS).rename(columns={"species": "y"})
    run = trainer(birds, Recorder(), group="island")
    for order, held in zip(run.orders, run.scorer.held_out, strict=True):
        assert not set(birds.island[order]) & set(birds.island[held])
    assert birds.y[np.concatenate(run.orders)].nunique() == 3
    with pytest.raises(InvalidSetting, match="would lose a class"):
        trainer(birds.assign(kind=birds.y), Recorder(), group="kind", members=1)


def test_a_continued_model_is_scored_on_later_rows_only_if_they_are_new():
    frame, reporter = wandering(), Recorder()
    parent = dnn.fit(frame[:500], target="y", reporter=reporter, **QUICK)
    assert "validation_rmse" in dnn.fit(frame, from_model=parent, reporter=reporter, epochs=1).metrics
    assert reporter.notices[-1].startswith("the model was trained on 500 of these 600 rows")
    parent = dnn.fit(frame[100:], target="y", reporter=reporter, **QUICK)
    assert "validation_rmse" not in dnn.fit(frame, from_model=parent, reporter=reporter, epochs=1).metrics


def test_the_constant_guess_does_not_know_the_future():
    days = np.arange(500)
    frame = pd.DataFrame({"day": np.datetime64("2021-01-01") + days, "x": days % 7, "y": days / 10})
    metrics = dnn.fit(frame, target="y", reporter=Recorder(), time="day", horizon=0, **QUICK).metrics
    assert metrics["baseline_rmse"] == pytest.approx(np.sqrt(np.mean((frame.y[400:] - frame.y[:400].mean()) ** 2)))
    metrics = dnn.fit(frame.assign(y=days >= 300), target="y", reporter=Recorder(), time="day", **QUICK).metrics
    assert (metrics["baseline_accuracy"], metrics["baseline_loss"]) == (0, pytest.approx(-np.log(0.25)))

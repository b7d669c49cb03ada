"""Which tables are time series, and of what periods."""

import numpy as np
import pandas as pd
import pytest

import dnn
from dnn.data.dates import is_date
from dnn.data.table import DATE
from dnn.forecasting.frequency import Frequency
from dnn.training.planning import plan
from dnn_client import InvalidSetting
from tests.forecasting.data import FAST, shops
from tests.support import Recorder, read_dataset, same_weights


def info_of(frame, **settings):
    data = read_dataset(frame, target=frame.columns[-1], settings=settings, reporter=Recorder())
    return plan(data, settings).schema.forecast


def walk(times):
    return pd.DataFrame({"when": times, "y": np.random.default_rng(0).normal(size=len(times)).cumsum()})


@pytest.mark.parametrize(
    ("texts", "start"),
    [
        (["1998 Q2", "1998Q2", "1998-q2", "Q2 1998", "Q2/1998", "2Q1998"], "1998-04-01"),
        (
            ["2000 Sep", "Sept. 2000", "september 2000", "Sep-2000", "2000-09", "09/2000", "2000M9"],
            "2000-09-01",
        ),
        (["2020 W53", "2020-W53", "2020w53", "W53 2020", "2020 week 53"], "2020-12-28"),
        (["45292", "45292.0", "2024", "202401"], "2024-01-01"),
        (["45292.75"], "2024-01-01T18:00:00"),
    ],
)
def test_a_period_is_read_as_its_start(texts, start):
    frame = pd.DataFrame({"when": ["1990-01-01", *texts], "y": np.arange(len(texts) + 1) / 7})
    data = read_dataset(frame, target="y", reporter=Recorder(), kinds={"when": "date"})
    assert data.inputs["when"].texts()[1:] == [start] * len(texts)


@pytest.mark.parametrize(
    "text", ["1998 Q5", "2021 W53", "2000 Ford", "2000-13", "2000.01", "2001/02", "2019 M3", "1000w1", "Room 2000"]
)
def test_what_only_looks_like_one_is_not(text):
    assert not is_date(text)


@pytest.mark.parametrize(
    ("frequency", "period", "season", "horizon"),
    [
        ("YS", "year", 1, 6),
        ("QE", "quarter", 4, 8),
        ("ME", "month", 12, 12),
        ("W-WED", "week", 52, 26),
        ("D", "day", 7, 28),
        ("B", "day", 5, 28),
        ("h", "hour", 24, 48),
        ("30min", "30 minutes", 48, 50),
    ],
)
def test_the_next_periods_are_those_of_pandas(frequency, period, season, horizon):
    times = pd.date_range("1960-01-01", periods=150 + horizon, freq=frequency)
    model = dnn.fit(walk(times[:150]), target="y", reporter=Recorder(), epochs=1, members=1, linear=False)
    info = model.schema.forecast
    assert (info.period, info.season, info.horizon) == (period, season, horizon)
    assert list(pd.to_datetime(model.forecast().series[0].times, format="ISO8601")) == list(times[150:])


@pytest.mark.parametrize("zone", ["Europe/London", "Europe/Berlin", "America/New_York", "Asia/Kolkata"])
@pytest.mark.parametrize(
    ("frequency", "start"), [("B", "2022-11-01"), ("D", "2023-06-01"), ("MS", "2010-01-01"), ("ME", "2010-01-01")]
)
def test_periods_follow_local_time(zone, frequency, start):
    times = (pd.date_range(start, periods=240, freq=frequency, tz=zone) - pd.Timestamp(0, tz="UTC")).total_seconds()
    found = Frequency.of(times[:170].to_numpy(), DATE)
    periods = found.periods(times.to_numpy())
    assert (np.diff(periods) == 1).all() and found.has_day_of(times.to_numpy()).all()
    assert np.abs(found.times(periods) - times).max() <= 3600


def test_folds_need_no_time():
    frame = shops().sample(frac=0.5, random_state=0)
    assert dnn.fit(frame, target="sales", reporter=Recorder(), members=1, folds=3, epochs=1).config.time == ""


def test_row_order_plays_no_part():
    models = [
        dnn.fit(frame, target="sales", reporter=Recorder(), **FAST) for frame in (shops(), shops().sample(frac=1))
    ]
    assert models[0].schema.forecast.series == ("shop",)
    assert same_weights(models[0].weights, models[1].weights)


def test_several_columns_may_name_a_series():
    frame = pd.concat(shops().assign(item=item, size=lambda rows: rows.shop.str.len()) for item in (7, 8))
    assert info_of(frame[["month", "shop", "size", "item", "sales"]]).series == ("shop", "item")


@pytest.mark.parametrize(
    ("change", "settings"),
    [
        (lambda frame: frame.sample(frac=0.7, random_state=0), {}),
        (lambda frame: frame.drop(columns="shop"), {}),
        (lambda frame: frame.assign(sales=frame.sales > 500), {}),
        (lambda frame: pd.DataFrame(np.random.default_rng(0).random((len(frame), 6))).add_prefix("x").join(frame), {}),
        (lambda frame: frame, {"horizon": 0}),
        (lambda frame: frame, {"time": ""}),
    ],
)
def test_other_tables_stay_tables(change, settings):
    assert info_of(change(shops()), **settings) is None


def test_independent_rows_that_have_a_date_each_stay_a_table():
    x = np.random.default_rng(0).normal(size=300)
    assert (
        info_of(
            pd.DataFrame({"day": pd.date_range("2020-01-01", periods=300), "x": x, "y": 3 * x + np.arange(300) / 10})
        )
        is None
    )
    twice_a_month = pd.date_range("2020-01-01", periods=100, freq="SMS")
    assert info_of(walk(twice_a_month)) is None


def test_a_numbered_period_takes_its_season_from_the_data():
    t = np.arange(200)
    info = info_of(pd.DataFrame({"step": t, "y": np.sin(t * 2 * np.pi / 9) + t / 50}), time="step", horizon=5)
    assert (info.period, info.season, info.horizon) == ("period", 9, 5)


@pytest.mark.parametrize(
    ("frame", "settings", "message"),
    [
        (shops(), {"horizon": 40}, "can be 36 at most"),
        (shops().drop(columns="shop"), {"horizon": 4}, "several rows share one 'month'"),
        (shops().drop(columns="month"), {"horizon": 4}, "needs a column of dates"),
        (shops(5), {"horizon": 1}, "at least 8 periods"),
        (shops(), {"series": "shop", "loss": "poisson"}, "absolute, squared or quantile"),
        (shops(), {"series": "month"}, "is the time"),
    ],
)
def test_a_forecaster_that_cannot_be_is_refused(frame, settings, message):
    with pytest.raises(InvalidSetting, match=message):
        info_of(frame, **settings)

"""What a forecaster answers, in this process."""

import numpy as np
import pandas as pd
import pytest
from pandas.tseries.holiday import GoodFriday, Holiday, USMemorialDay, USThanksgivingDay

import dnn
from dnn.data.table import DATE
from dnn.forecasting.features import Lags, Queries
from dnn.forecasting.frequency import Frequency
from dnn.forecasting.holidays import holiday_effects
from dnn_client import InvalidInput, InvalidSetting
from tests.forecasting.data import FAST, shops, split
from tests.support import Recorder, public


def fit(frame, **settings):
    return dnn.fit(frame, target=frame.columns[-1], reporter=Recorder(), **settings)


@pytest.fixture(scope="module")
def model():
    return fit(split(shops(84))[0])


def test_it_beats_the_seasonal_naive_forecast_and_says_by_how_much(model):
    past, future = split(shops(84))
    found = model.evaluate(future)
    before, after = (frame.pivot(index="month", columns="shop", values="sales") for frame in (past, future))
    units = before.diff(12).abs().mean()
    assert found.naive["seasonal_naive"]["mase"] == pytest.approx(
        ((after - before[-12:].values).abs().mean() / units).mean()
    )
    assert found.naive["last_value"]["mae"] == pytest.approx((after - before.iloc[-1]).abs().mean().mean())
    assert found.metrics["mase"] < 0.7 * found.naive["seasonal_naive"]["mase"]
    assert model.metrics["validation_mase"] == pytest.approx(found.metrics["mase"], rel=0.4)


def test_a_forecast_is_the_prediction_for_the_next_rows_and_its_intervals_widen(model):
    future, table = split(shops(84))[1], model.forecast(interval=0.9).to_frame()
    assert table[["month", "shop"]].values.tolist() == future[["month", "shop"]].values.tolist()
    np.testing.assert_allclose(table.prediction, model.predict(future[::-1]).values[::-1], rtol=1e-6)
    assert (np.diff((table.upper - table.lower).to_numpy().reshape(3, 12)) > 0).all()


def test_intervals_hold_their_share_of_new_series(model):
    past, future = split(
        pd.concat(shops(84, seed).assign(shop=lambda rows, n=seed: rows.shop + str(n)) for seed in range(1, 30))
    )
    both = model.forecast(past, interval=0.9).to_frame().merge(future)
    assert both.sales.between(both.lower, both.upper).mean() == pytest.approx(0.9, abs=0.05)


def test_holidays_are_found_by_each_rule():
    days = pd.date_range("2019-01-01", "2024-12-31")
    rules = [USMemorialDay, USThanksgivingDay, GoodFriday, Holiday("", month=7, day=4)]
    is_holiday = days.isin([day for rule in rules for day in rule.dates(days[0], days[-1])])
    frequency = Frequency.of(times := (days - pd.Timestamp(0)).total_seconds().to_numpy(), DATE)
    lags, steps = Lags((10 * (days.day_of_week < 5) - 8.0 * is_holiday)[None, :-366], [7, 364]), np.arange(1, 341)
    asked = Queries(0 * steps, 0 * steps + len(days) - 367, steps)
    found = holiday_effects(lags, frequency, asked, frequency.periods(times[-366:-26]))
    assert found[is_holiday[-366:-26]] == pytest.approx([-8] * 4, abs=0.5)
    assert np.count_nonzero(found) <= 6  # the fourth Monday of May is not always the last


def test_newer_history_moves_the_origin_and_brings_new_series(model):
    frame = shops(96)
    newer = frame[(frame.month >= "2021") & (frame.month < "2022")]
    whole, added = (model.forecast(rows).to_frame() for rows in (frame[frame.month < "2022"], newer))
    pd.testing.assert_frame_equal(whole, added)
    assert added.month[0] == "2022-01-01"
    np.testing.assert_allclose(added.prediction, frame.sales[frame.month >= "2022"], rtol=0.15)
    (new,) = model.forecast(pd.DataFrame({"month": ["2020-11", "2020-12"], "shop": "east", "sales": [5, 6]})).series
    assert new.key == ["east"] and 3 < min(new.values) <= max(new.values) < 8


def test_the_unit_and_the_size_of_a_series_play_no_part(model):
    history = shops(72).query("shop == 'north'")
    small, large = (model.forecast(history.assign(shop="x", sales=history.sales * k)).series[0] for k in (1, 1e9))
    np.testing.assert_allclose(np.array(small.values) * 1e9, large.values, rtol=1e-5)


def test_rows_that_it_cannot_forecast(model):
    (notice,) = model.predict({"month": "2022-06", "shop": "NORTH"}).notices
    assert "beyond the horizon of 12 periods" in notice
    with pytest.raises(InvalidInput, match="no history of the series 'east'"):
        model.predict({"month": "2021-01", "shop": "east"})
    with pytest.raises(InvalidInput, match="forecasts the periods after 2020-12-01"):
        model.predict({"month": "2020-12", "shop": "north"})
    with pytest.raises(InvalidInput, match="has no 'month'"):
        model.predict({"month": None, "shop": "north"})


def test_an_explanation_adds_up_and_the_rest_is_refused_by_name(model):
    found = model.predict({"month": "2021-03", "shop": "south"}, explain=True)
    (explanation,) = found.explanations
    assert explanation.baseline + sum(explanation.contributions.values()) == pytest.approx(found.values[0])
    for call in (model.explain, lambda: model.drift(shops()), lambda: model.validated(shops())):
        with pytest.raises(InvalidSetting, match="is a forecaster"):
            call()


def test_features_know_nothing_after_their_origin():
    values = np.random.default_rng(0).normal(size=(1, 900)).cumsum(axis=1)
    values[0, 5::11] = np.nan
    for origin in (6, 20, 363, 400, 800):
        asked = Queries(np.zeros(30, int), np.full(30, origin), np.arange(1, 31))
        whole, known = (Lags(own, [7, 364]).describe(asked, 30) for own in (values, values[:, : origin + 1]))
        for first, second in zip(whole, known, strict=True):
            np.testing.assert_allclose(first, second)


def test_missing_periods_and_short_constant_and_zero_series():
    frame = shops(84)
    past, future = split(frame)
    late = past.query("shop == 'north'")
    odd = [late.assign(shop="shut", sales=0.0), late.assign(shop="flat", sales=4.0), late[-3:].assign(shop="new")]
    model = fit(pd.concat([past.drop(past.index[5::9]), *odd]), **FAST)
    found = {own.key[0]: own for own in model.forecast(interval=0.8).series}
    assert (found["shut"].values, found["flat"].values) == ([0] * 12, pytest.approx([4] * 12))
    assert 5 < min(found["new"].values) <= max(found["new"].upper) < 40
    np.testing.assert_allclose(model.predict(future).values, future.sales, rtol=0.25)


def test_the_shortest_series_is_forecast():
    frame = pd.DataFrame({"year": pd.date_range("2010", periods=8, freq="YS"), "y": np.arange(8) * 2.5})
    np.testing.assert_allclose(fit(frame, horizon=2).forecast().series[0].values, [20, 22.5], atol=2)


@pytest.mark.full
def test_a_promotion_that_is_known_ahead_is_used():
    rng, days = np.random.default_rng(0), pd.date_range("2022-01-01", periods=528)
    promotion = rng.random(528) < 0.15
    sales = 100 + 10 * (days.day_of_week > 4) + 30 * promotion + rng.normal(size=528).cumsum() / 2
    past, future = split(pd.DataFrame({"day": days, "promotion": promotion, "sales": sales}), 28)
    model = fit(past, horizon=28)
    assert model.evaluate(future).metrics["mae"] < 4
    assert "'promotion' is taken to be as usual" in model.forecast().notices[0]
    planned = model.forecast(future.assign(sales=None))
    assert (planned.notices, planned.series[0].values) == ([], pytest.approx(list(model.predict(future).values)))


@pytest.mark.full
@pytest.mark.parametrize(("name", "naive"), [("takings", 2.81), ("housing", 0.83), ("employment", 0.86)])
def test_public_series_with_the_defaults(name, naive):
    found = fit(pd.read_csv(public(f"series/{name}_train.csv.gz"))).evaluate(public(f"series/{name}_test.csv.gz"))
    assert found.naive["seasonal_naive"]["mase"] == pytest.approx(naive, abs=0.01)
    assert found.metrics["mase"] < 1.15 * naive

"""Holidays, found in a series itself: days that were unlike their neighbours in each earlier year."""

import numpy as np

from dnn._system.arrays import Array
from dnn.forecasting.features import Lags, Queries
from dnn.forecasting.frequency import DAY, Frequency

YEARS, FEWEST_YEARS = 5, 2
NEARBY_WEEKS = (-2, -1, 1, 2)
FROM_CARNIVAL, TO_CORPUS_CHRISTI = -48, 60  # days from Easter


def holiday_effects(lags: Lags, frequency: Frequency, asked: Queries, periods: Array) -> Array:
    """For each of these daily periods: how far it usually lies from the same weekday of nearby weeks."""
    distinct, codes = np.unique(periods, return_inverse=True)
    times = frequency.times(distinct)
    days = frequency.days(times)
    earlier = times + DAY * (_same_days(days) - days)
    back = np.where(frequency.has_day_of(earlier), distinct - frequency.periods(earlier), 0)[..., codes]
    places, week = asked.origins + asked.steps - back, lags.seasons[0]  # (rules, years, rows)
    is_known = (back > 0) & (places >= lags.starts[asked.series]) & (places + week * NEARBY_WEEKS[-1] <= asked.origins)
    own, *nearby = (lags.at(asked.series, (places + week * weeks) * is_known) for weeks in (0, *NEARBY_WEEKS))
    effects = _agreed(own - np.median(nearby, axis=0), is_known)
    # On a weekend, a holiday of a fixed date has less to change: it goes only as far as the level that it has had.
    span, series = week * len(NEARBY_WEEKS), asked.series
    levels = _agreed(own - lags.level(series, (places + span // 2) * is_known, span), is_known)
    weekdays = asked.origins + (asked.steps - 1) % week + 1 - np.arange(week, span + 1, week)[:, None]
    usual = np.median(lags.at(series, weekdays), axis=0) - lags.level(series, asked.origins, span)
    effects[0] = np.median([effects[0], levels[0] - usual, 0 * usual], axis=0)
    return np.asarray(np.take_along_axis(effects, np.abs(effects).argmax(axis=0)[None], 0)[0])


def _agreed(values: Array, is_known: Array) -> Array:
    """The median over the years. Of two middle values it is the one nearer to 0, so that most years must agree."""
    ordered, counts = np.sort(np.where(is_known, values, np.inf), axis=1), is_known.sum(axis=1)
    low, high = (np.take_along_axis(ordered, place[:, None], 1)[:, 0] for place in ((counts - 1) // 2, counts // 2))
    return np.where(counts >= FEWEST_YEARS, np.clip(0, low, high), 0)


def _same_days(days: Array) -> Array:
    """(rules, years back, days): as 4 July, the fourth Thursday of November, the last Monday of May, or Good Friday."""
    months, back = (
        days.astype("datetime64[D]").astype("datetime64[M]").astype(np.int64),
        np.arange(1, YEARS + 1)[:, None],
    )
    first, following, old_first, old_following = (
        each.astype("datetime64[M]").astype("datetime64[D]").astype(np.int64)
        for each in (months, months + 1, months - 12 * back, months - 12 * back + 1)
    )
    years = 1970 + months // 12
    from_easter = days - _easter(years)
    is_movable = (from_easter >= FROM_CARNIVAL) & (from_easter <= TO_CORPUS_CHRISTI)
    return np.array(
        [
            old_first + days - first,
            old_first + (days - old_first) % 7 + (days - first) // 7 * 7,
            old_following - 1 - (old_following - 1 - days) % 7 - (following - 1 - days) // 7 * 7,
            np.where(is_movable, _easter(years - back) + from_easter, days),
        ]
    )


def _easter(years: Array) -> Array:
    """In days since 1970: the Sunday after the paschal full moon, by Gauss's method as Lichtenberg (1997) gives it."""
    century, lunar_year = years // 100, years % 19
    age = (19 * lunar_year + 15 + (3 * century + 3) // 4 - (8 * century + 13) // 25) % 30
    march = ((years - 1970) * 12 + 2).astype("datetime64[M]").astype("datetime64[D]").astype(np.int64)
    full_moon = march + 20 + age - (age + lunar_year // 11) // 29
    return np.asarray(full_moon + 7 - (full_moon + 4) % 7)

"""A forecaster's history as rows: reading newer ones, joining them to its windows, and making those of the future."""

from dataclasses import replace
from typing import Any

import numpy as np

from dnn._system.arrays import Array
from dnn.data.reading import Reading
from dnn.data.reporting import Reporter
from dnn.data.table import NUMBER, Column, Table, row_count, take_table
from dnn.encoding.encoder import codec_of_type
from dnn.encoding.windows import Windows, name_of
from dnn.errors import InvalidInput, InvalidSetting, listed, quoted
from dnn.forecasting.features import window_length
from dnn.forecasting.panel import Panel, changes_with_time, series_of
from dnn.matching import Matcher, join_tables
from dnn.options import option
from dnn.prediction import Notices
from dnn.schema import Schema

MOST_CELLS = 20_000_000  # in the windows of one call


def no_forecaster(schema: Schema) -> InvalidSetting:
    return InvalidSetting(f"{schema.title} is no forecaster: train one with {option('settings.horizon')}")


def read_history(schema: Schema, data: Any, reading: Reading, reporter: Reporter) -> Table:
    """The model's columns and its target, which a row of the future lacks."""
    if not schema.forecast:
        raise no_forecaster(schema)
    columns = schema.columns | dict.fromkeys(schema.targets, "number")
    matcher = Matcher(replace(schema, columns=columns, features=len(columns), targets=[]), reading)
    parts = [part for part in matcher.parts(data, reporter) if not isinstance(part, np.ndarray) and row_count(part)]
    table = join_tables(parts) if parts else {}
    if (is_blank := np.all([column.is_missing() for column in table.values()], axis=0)).all():
        raise InvalidInput("the history has no rows")
    return take_table(table, ~is_blank)


def rows_of(windows: Windows, schema: Schema, series: Array, periods: Array, covariates: Array) -> dict[str, Column]:
    """In the schema's form, with the series' names as text. `covariates` are (names, rows), as in the panel."""
    panel, cells = windows.panel, {name: codec_of_type(kind).CELLS for name, kind in schema.columns.items()}
    table = {name: Column.of_texts([key[n] for key in panel.keys], series) for n, name in enumerate(windows.series)}
    table |= {name: panel.column(name, own, cells[name]) for name, own in zip(panel.names[1:], covariates, strict=True)}
    table[windows.time] = windows.column_of(periods)
    return {name: table[name] for name in schema.columns}


def with_history(windows: Windows, schema: Schema, history: Table, notices: Notices, may_see_past: bool) -> Windows:
    """For the series in these rows alone. A row takes the place of a stored one of its period."""
    stored, (target,), length = windows.panel, schema.targets, window_length(windows.seasons)
    keys, series = series_of(history, windows.series, row_count(history))
    periods, found = windows.periods_of(history[windows.time]), stored.find(keys)
    if len(keys) * length * len(stored.names) > MOST_CELLS:
        raise InvalidInput(f"{len(keys):,} series are too many for one forecast: send them in parts")
    is_known = ~history[target].is_missing()
    has_rows = np.bincount(series[is_known], minlength=len(keys)) > 0
    if empty := [name_of(key) for key, is_empty in zip(keys, (found < 0) & ~has_rows, strict=True) if is_empty]:
        raise InvalidInput(f"the series {listed(empty)} is new, and has no {quoted(target)} to forecast from")
    if new := [name_of(key) for key, place in zip(keys, found, strict=True) if place < 0]:
        notices.notes.append(f"the series {listed(new)} is new, and is forecast from these rows alone")
    if not may_see_past and (has_rows & (found >= 0)).any():  # zeros around a stored value would make it the forecast
        notices.notes.append(f"with the predict token, rows are not joined to the stored ones: send {length:,} periods")
        found = np.where(has_rows, -1, found)
    given = set(zip(series[is_known].tolist(), periods[is_known].tolist(), strict=True))
    if shared := int(is_known.sum()) - len(given):
        notices.notes.append(f"{shared:,} of the rows repeat the period of another, and were averaged with it")

    own, places = np.nonzero(stored.is_known[0, found] & (found >= 0)[:, None])
    old_periods = stored.periods_at(found[own], places)
    is_kept = np.array([cell not in given for cell in zip(own.tolist(), old_periods.tolist(), strict=True)], bool)
    own, old_periods, values = own[is_kept], old_periods[is_kept], stored.with_nan[:, found[own], places][:, is_kept]
    old = rows_of(windows, schema, found[own], old_periods, values[1:]) | {target: Column(NUMBER, values[0])}
    rows = join_tables([{name: table[name] for name in stored.names} for table in (old, take_table(history, is_known))])
    panel = Panel.of(keys, np.r_[own, series[is_known]], np.r_[old_periods, periods[is_known]], rows, length)
    return windows.with_panel(panel)


def future_rows(windows: Windows, schema: Schema, history: Table | None, notices: Notices) -> Table:
    """Every period of the horizon, by series. Covariates come from `history`, and else have their usual values."""
    panel, horizon = windows.panel, windows.horizon
    series, steps = np.divmod(np.arange(len(panel.keys) * horizon), horizon)
    usual = _usual_covariates(panel, windows.seasons[0])[:, series, steps % windows.seasons[0]]
    table, picks = rows_of(windows, schema, series, panel.ends[series] + steps + 1, usual), np.arange(len(series))
    if history is not None:
        keys, codes = series_of(history, windows.series, row_count(history))
        ahead = windows.periods_of(history[windows.time]) - panel.ends[own := panel.find(keys)[codes]]
        (rows,) = np.nonzero((ahead > 0) & (ahead <= horizon))
        picks[own[rows] * horizon + ahead[rows] - 1] = len(series) + rows
        joined = join_tables(
            [{name: own[name] for name in (windows.time, *panel.names[1:])} for own in (table, history)]
        )
        table |= {name: joined[name].take(picks) for name in panel.names[1:]}
    changing = [
        name
        for name, own in zip(panel.names[1:], panel.with_nan[1:], strict=True)
        if name in windows.spreads or changes_with_time(own)
    ]
    if changing and (picks < len(series)).any():
        notices.notes.append(
            f"the future {listed(changing)} is taken to be as usual: to set it, add rows with no "
            f"{quoted(panel.names[0])} to the history"
        )
    return table


def _usual_covariates(panel: Panel, season: int) -> Array:
    """(covariates, series, season), from the next period on: the median of the latest three seasons."""
    latest = panel.with_nan[1:, :, -3 * season :]
    latest = np.pad(latest, [(0, 0), (0, 0), (3 * season - latest.shape[2], 0)], constant_values=np.nan)
    ordered = np.sort(latest.reshape(*latest.shape[:2], 3, season), axis=2)  # with NaN last
    by_place = np.where(np.isnan(ordered[:, :, 2]), ordered[:, :, 0], ordered[:, :, 1])
    return np.where(np.isnan(by_place), panel.with_nan[1:, :, -1:], by_place)

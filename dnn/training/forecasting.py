"""Training a forecaster: one example for each origin and step, validated by rolling-origin backtests."""

from dataclasses import replace
from itertools import chain, product

import numpy as np

from dnn._system.arrays import Array
from dnn.components import ModelComponents
from dnn.data.dataset import Dataset
from dnn.data.reporting import Reporter
from dnn.data.table import NUMBER, Column
from dnn.encoding.batches import Rows
from dnn.encoding.dates import DAY, Dates
from dnn.encoding.encoder import Encoder, fit_columns
from dnn.encoding.targets import RegressionTarget, Scaling, Target
from dnn.encoding.windows import Windows
from dnn.errors import InvalidInput
from dnn.evaluation.forecasts import forecast_metrics
from dnn.evaluation.out_of_fold import OutOfFoldPredictions
from dnn.forecaster import Forecaster
from dnn.forecasting.backtests import blocked_folds, rolling_origins, sample_examples
from dnn.forecasting.features import UNSIGNED, Queries, window_length
from dnn.forecasting.intervals import ForecastIntervals
from dnn.forecasting.panel import changes_with_time
from dnn.history import rows_of
from dnn.model import Model, Origin
from dnn.nn.linear import with_linear_path
from dnn.nn.network import Network
from dnn.schema import Schema
from dnn.statistics import forecast_statistics
from dnn.training.defaults import budget_of
from dnn.training.series import TimeSeries
from dnn.training.splits import Split
from dnn.training.trainer import Examples, Trainer

SHARES, FACTORS = np.linspace(0, 1, 11).tolist(), np.linspace(0.2, 1, 9).tolist()  # of the ridge fits, and on the sum
USUAL_SHARE, USUAL_FACTOR, PRIOR_STRENGTH = 0.4, 0.7, 0.15  # estimated weights are noisy, so they are drawn to these
LARGEST_TARGET = 10  # in units of its scale


class ForecastTrainer(Trainer):
    def _examples(self, data: Dataset, schema: Schema, rng: np.random.Generator) -> Examples:
        config = self.config
        self.windows = windows = _windows_of(TimeSeries(data, config.time, tuple(config.series)), config.horizon)
        panel, lags = windows.panel, windows.target_lags
        asked = sample_examples(panel.is_known[0] > 0, lags.starts, windows.seasons[0], config.horizon, rng)
        places = asked.origins + asked.steps
        self.periods, self.truth = panel.periods_at(asked.series, places), panel.values[0, asked.series, places]
        if len(distinct := np.unique(self.periods)) < 2:
            raise InvalidInput(f"too few rows lie within {config.horizon} periods of each other to learn a forecast")
        table = rows_of(windows, schema, asked.series, self.periods, panel.with_nan[1:, asked.series, places])
        inputs = windows.described(table, asked)
        _, _, base, scale = windows.context_of(inputs)
        scaled = ((self.truth - base) / np.where(scale > 0, scale, np.inf)).clip(-LARGEST_TARGET, LARGEST_TARGET)
        examples = Dataset(
            inputs=inputs, targets={schema.targets[0]: Column(NUMBER, scaled)}, column_types=schema.columns
        )

        if not config.validation:
            return Examples(examples, [Split.of(np.zeros(len(scaled), bool)) for _ in range(config.members)])
        count = max(2, min(len(distinct), round(1 / config.validation)))
        folds = blocked_folds(self.periods, count)
        splits = [Split.of(folds == member % count) for member in range(config.members)]
        splits += [
            Split(*map(np.flatnonzero, marks)) for marks in rolling_origins(self.periods, asked.steps, config.horizon)
        ]
        return Examples(examples, splits)

    def _fit(self, schema: Schema, data: Dataset) -> tuple[Encoder, Target]:
        assert not isinstance(data.inputs, np.ndarray)
        config, time = self.config, self.config.time
        others = {name: column for name, column in data.inputs.items() if name not in self.windows.own_columns}
        codecs = fit_columns(others, schema.columns, np.arange(len(data)), budget_of(config, 1))
        if time in others:
            has_years = bool(np.ptp(others[time].values) > 2 * 365 * DAY)
            codecs = [each.as_calendar(time, has_years) if isinstance(each, Dates) else each for each in codecs]
        scaling = Scaling(offset=[0.0], scale=[1.0], loss=config.loss, quantile=config.quantile)
        return Encoder(schema, [*codecs, self.windows]), RegressionTarget(schema, scaling)

    def _new_network(self, rng: np.random.Generator) -> Network:
        network = super()._new_network(rng)
        network.scale_logits(0)  # so that it starts from the average of the simple forecasts
        return network

    def _augment(self, rows: Rows, rng: np.random.Generator, epochs: float) -> None:
        """Turns some examples upside down, so that the networks do not learn the drift of the past as a rule."""
        if self.windows.panel.names[1:] or rows.sparse or self.target.scaling.objective.quantile != 0.5:
            return  # a covariate, a holiday and a skewed error each have a sign of their own
        signs = rng.choice(np.array([-1, 1], np.float32), len(rows.x))
        rows.x[:, -self.windows.width : -UNSIGNED] *= signs[:, None]
        rows.y[...] *= signs

    def _combined(self, stack: Network) -> Network:
        """The backtests weigh the networks, the ridge fits and the simple forecast, which is an output of 0."""
        if not (scorer := self.backtest_scorer) or not scorer.rows:
            return stack
        blend = self._blend(stack, must_gain=False)

        def backtested(each: Network) -> tuple[Array, Array]:
            networks = map(each.with_parameters, each.parameters[self.config.members :])
            z, y, _ = zip(*chain.from_iterable(map(scorer.logits, networks, scorer.held_out)), strict=True)
            return np.hstack(z), np.hstack(y)

        own, y = backtested(stack)
        linear = backtested(with_linear_path(stack, blend.linear, 1))[0] if blend else own

        def penalised_loss(weights: tuple[float, float]) -> float:
            share, factor = weights
            prior = PRIOR_STRENGTH * ((share - USUAL_SHARE) ** 2 + (factor - USUAL_FACTOR) ** 2)
            return self.target.loss.total(factor * (own + share * (linear - own)), y) * (1 + prior)

        share, factor = min(product(SHARES, FACTORS), key=penalised_loss)
        stack = with_linear_path(stack, blend.linear, share) if blend else stack
        stack.scale_logits(factor)
        return stack

    def _model_of(self, stack: Network, parts: ModelComponents, origin: Origin) -> Model:
        windows, metrics, intervals = self.windows, {"loss": self.position.kept["loss"]}, None
        scorer, scored = self._scored(stack)
        held = OutOfFoldPredictions.of(scorer.batches, scored, scorer.held_out, scorer.context, Reporter())
        if len(rows := held.rows):
            asked, _, base, scale = windows.context_of(self.batches.inputs)
            asked, scale, truth = Queries(*(each[rows] for each in asked)), scale[rows], self.truth[rows]
            values = windows.floored(base[rows] + scale * held.outputs[:, 0])
            own = scorer.final_metrics(scored, self._constant_guess(scorer))
            metrics |= {name: value for name, value in own.items() if not name.startswith("baseline")}
            for whose, scores in forecast_metrics(windows, asked, values, truth).items():
                metrics |= {f"{whose}_{name}": value for name, value in scores.items()}
            intervals = ForecastIntervals.fit(
                truth, values, scale, asked.steps, np.c_[asked.series, self.periods[rows]]
            )
        latest = windows.with_panel(windows.panel.latest(window_length(windows.seasons)), windows.error_units)
        return Forecaster(
            encoder=Encoder(self.encoder.schema, [*self.encoder.codecs[:-1], latest]),
            target=self.target,
            ensemble=parts.ensemble,
            config=self.config,
            metrics=metrics,
            origin=replace(origin, rows=int(windows.panel.is_known[0].sum())),
            statistics=forecast_statistics(parts, self.batches, intervals),
        )


def _windows_of(found: TimeSeries, horizon: int) -> Windows:
    panel = found.panel
    pairs = zip(panel.names[1:], panel.with_nan[1:], strict=True)
    spreads = {
        name: float(np.nanstd(own)) for name, own in pairs if name not in panel.levels and changes_with_time(own)
    }
    windows = Windows(
        time=found.time,
        series=list(found.names),
        horizon=horizon,
        frequency=found.frequency,
        seasons=found.seasons,
        panel=panel,
        spreads={name: spread for name, spread in spreads.items() if spread > 0},
        error_units=np.zeros(len(panel.keys)),
        is_never_negative=True,
    )
    return windows.with_panel(panel, np.nan_to_num(windows.target_lags.mean_seasonal_differences()))

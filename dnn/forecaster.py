"""A model of time series. It answers rows of later periods, and makes such rows itself."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np

from dnn.data.dataset import Dataset
from dnn.data.reading import Reading
from dnn.data.reporting import Reporter
from dnn.data.table import Inputs, Table
from dnn.encoding.encoder import Encoder
from dnn.encoding.windows import Windows
from dnn.errors import InvalidSetting, LimitExceeded
from dnn.evaluation.forecasts import OWN, forecast_metrics
from dnn.evaluation.metrics import Evaluation
from dnn.explain.results import Importance
from dnn.forecasting.features import Queries
from dnn.forecasting.results import Forecast, SeriesForecast
from dnn.history import future_rows, with_history
from dnn.matching import Labelled
from dnn.model import WARNING, Checked, Model
from dnn.monitoring.histograms import ReferenceHistograms
from dnn.options import option
from dnn.prediction import Explanation, Extras, Notices, Prediction

SHOWN_HORIZONS = 3  # of the past, beside a forecast
MOST_FORECASTS = 1_000_000  # in one answer


@dataclass(frozen=True, kw_only=True)
class Forecaster(Model):
    """Its networks answer in units of each series' scale, as a difference from a simple forecast."""

    @property
    def windows(self) -> Windows:
        assert self.encoder.windows
        return self.encoder.windows

    def forecast_from(
        self, history: Table | None, extras: Extras, reporter: Reporter, shows_past: bool = True
    ) -> Forecast:
        self.check_extras(extras)
        schema, windows, notices = self.schema, self.windows, Notices()
        if history is not None:
            windows = with_history(windows, schema, history, notices, shows_past)
        panel, horizon = windows.panel, windows.horizon
        if len(panel.keys) * horizon > MOST_FORECASTS:
            raise LimitExceeded(
                f"a forecast has at most {MOST_FORECASTS:,} values: give some series' rows as the history"
            )
        model = replace(
            self, encoder=Encoder(schema, [windows if each is self.windows else each for each in self.encoder.codecs])
        )
        rows = future_rows(windows, schema, history, notices)
        prediction, times = model.answer_inputs(rows, reporter, extras), rows[windows.time].texts()
        notices.add(prediction.noticed)

        def of_series(number: int) -> SeriesForecast:
            own, (past,) = slice(number * horizon, (number + 1) * horizon), panel.is_known[0, number].nonzero()
            past = past[past >= panel.length - shows_past * max(SHOWN_HORIZONS * horizon, 2 * windows.seasons[0])]
            lower, upper = ([], []) if prediction.bounds is None else prediction.bounds[own, :, 0].T.tolist()
            return SeriesForecast(
                key=list(panel.keys[number]),
                times=times[own],
                values=prediction.outputs[own, 0].tolist(),
                lower=lower,
                upper=upper,
                past_times=windows.column_of(panel.periods_at(np.array(number), past)).texts(),
                past_values=panel.values[0, number, past].tolist(),
            )

        return Forecast(
            model=schema.reference if schema.version else "",
            target=schema.targets[0],
            time=windows.time,
            series_columns=windows.series,
            interval=extras.interval or 0.0,
            series=list(map(of_series, range(len(panel.keys)))),
            notices=notices.texts(),
        )

    def evaluate_parts(self, parts: Iterable[Labelled], reporter: Reporter) -> Evaluation:
        asked: list[Queries] = []

        def noted(part: Labelled) -> Labelled:
            assert not isinstance(part.inputs, np.ndarray)
            asked.append(self.windows.queries(part.inputs, self.schema))
            return part

        found = super().evaluate_parts(map(noted, parts), reporter)
        queries = Queries(*map(np.concatenate, zip(*asked, strict=True)))
        naive = forecast_metrics(
            self.windows, queries, found.prediction.outputs[:, 0], found.truth[:, 0], found.weights
        )
        # R² would credit it with the differences between the series.
        metrics = {name: value for name, value in found.metrics.items() if name != "r2"}
        return replace(found, metrics=metrics | naive.pop(OWN), naive=naive)

    def check_extras(self, extras: Extras) -> None:
        if extras.interval and not self.statistics.forecast_intervals:
            raise InvalidSetting(f"{self.schema.title} had too few periods in its backtests to make intervals from")

    def check(self, data: object, reading: Reading) -> Checked:
        (inputs,), notices = self._parts(data, reading, WARNING), Notices()
        self._bind(self.encoder.embed(inputs, notices, WARNING), notices)
        return Checked(dict(inputs.items()) if not isinstance(inputs, np.ndarray) else inputs, notices)

    @property
    def profile(self) -> ReferenceHistograms:
        raise self._refusal("is not watched for drift, as series always move: evaluate it on newer rows")

    def importance_on(self, data: Dataset | None, reporter: Reporter = WARNING) -> Importance:
        raise self._refusal(f"has no ranking of its columns: {option('explain', True)} splits a prediction among them")

    def validated_on(self, data: Dataset, reporter: Reporter = WARNING, ranks_columns: bool = True) -> Model:
        raise self._refusal("is validated by its backtests: train it again with the newer rows")

    def _refusal(self, why: str) -> InvalidSetting:
        return InvalidSetting(f"{self.schema.title} is a forecaster, which {why}")

    def _answer_embedded(
        self, inputs: Inputs, embedded: Inputs, notices: Notices, reporter: Reporter, extras: Extras
    ) -> Prediction:
        scaled = super()._answer_embedded(inputs, embedded, notices, reporter, replace(extras, interval=None))
        windows, bounds, explanations = self.windows, None, None
        asked, _, base, scale = windows.context_of(embedded)
        values = windows.floored(base + scale * scaled.outputs[:, 0])
        if extras.interval and (intervals := self.statistics.forecast_intervals):
            counts = windows.panel.counts[asked.series]
            halves = intervals.scales(scale, base, counts) * intervals.half_widths(
                asked.steps, extras.interval, windows.horizon
            )
            bounds = windows.floored(values[:, None] + np.outer(halves, [-1, 1]))[..., None]
        if scaled.row_explanations is not None:
            rows = zip(scaled.row_explanations, scale.tolist(), values.tolist(), strict=True)
            explanations = [[_in_units(own, unit, value)] for (own,), unit, value in rows]
        return replace(scaled, outputs=values[:, None], bounds=bounds, row_explanations=explanations)


def _in_units(explanation: Explanation, unit: float, value: float) -> Explanation:
    """Its baseline is then about the simple forecast."""
    contributions = {name: unit * share for name, share in explanation.contributions.items()}
    return replace(explanation, baseline=value - sum(contributions.values()), contributions=contributions)

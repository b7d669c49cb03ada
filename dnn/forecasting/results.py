"""What a forecaster answers when it is given no rows."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from dnn._system.lazy import extra
from dnn._system.markup import html_table
from dnn.errors import counted
from dnn.prediction import Notices, Prediction
from dnn.schema import REGRESSION


@dataclass(frozen=True, kw_only=True)
class SeriesForecast:
    key: list[str]  # its value in each of the series columns
    times: list[str]
    values: list[float]
    lower: list[float]  # empty without an interval, as `upper` is
    upper: list[float]
    past_times: list[str]  # the latest known periods. Empty for the predict role, as `past_values` is.
    past_values: list[float]


@dataclass(frozen=True, kw_only=True)
class Forecast:
    """The next periods of each series."""

    model: str  # "NAME:3", if a server answered
    target: str
    time: str  # the column
    series_columns: list[str]
    interval: float  # the share of true values that the bounds are to hold, or 0
    series: list[SeriesForecast]
    notices: list[str]

    def key_columns(self) -> dict[str, list[str]]:
        """The series and the time of each forecast value."""
        keys = {
            name: [own.key[n] for own in self.series for _ in own.times] for n, name in enumerate(self.series_columns)
        }
        return keys | {self.time: [time for own in self.series for time in own.times]}

    def as_prediction(self) -> Prediction:
        """With a row for each series and period."""
        ends = [pair for own in self.series for pair in zip(own.lower, own.upper, strict=True)]
        return Prediction(
            task=REGRESSION,
            targets=[self.target],
            class_names=[],
            label_type="text",
            outputs=np.array([value for own in self.series for value in own.values])[:, None],
            choices=None,
            noticed=Notices(self.notices),
            bounds=np.array(ends)[..., None] if self.interval else None,
        )

    def columns(self) -> dict[str, list[Any]]:
        """As a table."""
        answers = {name: own.tolist() for name, own in self.as_prediction().columns().items()}
        return {f"{name}_input" if name in answers else name: own for name, own in self.key_columns().items()} | answers

    def to_frame(self) -> Any:
        """A pandas frame, with the columns of `dnn forecast`."""
        return extra("pandas", "sklearn", "to_frame()").DataFrame(self.columns())

    def _repr_html_(self) -> str:
        table = self.columns()
        title = "; ".join([counted(len(table["prediction"]), "forecast"), *self.notices])
        return html_table(title, list(table), zip(*table.values(), strict=True))

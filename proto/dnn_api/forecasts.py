"""A forecast, to and from its message."""

from dataclasses import fields

from dnn.forecasting.results import Forecast, SeriesForecast
from dnn_api.v1 import dnn_pb2 as pb


def write_forecast(forecast: Forecast) -> pb.ForecastResponse:
    about = {name: value for name, value in vars(forecast).items() if name != "series"}
    return pb.ForecastResponse(**about, series=map(vars, forecast.series))


def read_forecast(message: pb.ForecastResponse) -> Forecast:
    names = [each.name for each in fields(SeriesForecast)]
    return Forecast(
        model=message.model,
        target=message.target,
        time=message.time,
        series_columns=message.series_columns[:],
        interval=message.interval,
        series=[SeriesForecast(**{name: getattr(own, name)[:] for name in names}) for own in message.series],
        notices=message.notices[:],
    )

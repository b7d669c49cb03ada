"""Forecast: the next periods of a forecaster's series."""

from dnn.data.reporting import Collector, Reporter
from dnn.data.table import Table, row_count
from dnn.forecasting.features import window_length
from dnn.forecasting.panel import series_of
from dnn.history import read_history
from dnn.prediction import extras_of
from dnn.schema import Schema
from dnn_api import data as wire
from dnn_api.forecasts import write_forecast
from dnn_api.v1 import dnn_pb2 as pb
from dnn_server.execution.budget import reserve
from dnn_server.execution.loaded import LoadedModels
from dnn_server.execution.predictor import Predictor
from dnn_server.execution.tasks import Source, Task
from dnn_server.operations.access import Role, allow
from dnn_server.operations.uploads import Upload

BYTES_PER_FORECAST = 1000  # its features, and its place in the answer as Python objects
BYTES_PER_CELL = 120  # of a window, with its running sums


class ForecastOperations:
    def __init__(self, predictor: Predictor) -> None:
        self.predictor = predictor

    @allow(Role.PREDICT)
    async def Forecast(self, request: pb.ForecastRequest, role: Role) -> pb.ForecastResponse:
        def read(reporter: Reporter) -> Table:
            return read_history(model.schema, wire.read(request.history), wire.read_options(request.reading), reporter)

        def forecast(reporter: Reporter) -> pb.ForecastResponse:
            return write_forecast(model.forecast_from(history, extras, reporter, shows_past=role is Role.ADMIN))

        extras = extras_of(request.interval if request.HasField("interval") else None, explain=False)
        models, threads = self.predictor.models, self.predictor.threads
        with models.using(loaded := await models.get(request.model, serving=True)):
            model = loaded.model
            history = await threads.run(read) if request.HasField("history") else None
            if windows := model.encoder.windows:
                series = (
                    len(windows.panel.keys)
                    if history is None
                    else await threads.run(lambda _: len(series_of(history, windows.series, row_count(history))[0]))
                )
                cells = window_length(windows.seasons) * len(windows.panel.names)
                await reserve(series * (windows.horizon * BYTES_PER_FORECAST + cells * BYTES_PER_CELL))
            return await threads.run(forecast)


class ReadHistory(Task[bytes]):
    """Gives a Data message."""

    source: Source
    schema: Schema

    def run(self, reporter: Collector) -> bytes:
        wire.write(read_history(self.schema, self.source.file, self.source.reading, reporter), data := pb.Data())
        return data.SerializeToString()


async def add_history(request: pb.ForecastRequest, upload: Upload, models: LoadedModels) -> None:
    """Completes a request from a caller's own file, as a client would."""
    schema = (await models.get(request.model, serving=True)).schema
    request.model = schema.reference
    content = await upload.workspace.run(ReadHistory(source=await upload.source(), schema=schema))
    models.settings.check("max_message_mib", len(content), "the size of the rows")
    request.history.ParseFromString(content)

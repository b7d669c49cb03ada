"""The methods that go by a model's own rows, or by those of a file."""

from collections.abc import Awaitable, Callable
from dataclasses import replace
from typing import Any

from google.protobuf.message import Message

from dnn.errors import InvalidSetting, listed
from dnn_server.execution.loaded import LoadedModels
from dnn_server.operations.forecast import add_history
from dnn_server.operations.samples import add_sample
from dnn_server.operations.uploads import Upload
from dnn_server.transports.http.call import JSON, Call, Response
from dnn_server.transports.http.messages import to_plain
from dnn_server.transports.http.parameters import OF_FILE, OF_LABELLED_FILE, Parameters
from dnn_server.transports.http.route import ANY_FILE, TEXT, Route, list_of, object_of, of_method

AddRows = Callable[[Any, Upload, LoadedModels], Awaitable[None]]
RULE = ("at", "recall", "precision", "metric", "positive", "only")


def _with_file(
    plain: Route, summary: str, of_file: Parameters, needs_body: bool = True, add_rows: AddRows = add_sample
) -> Route:
    async def read(call: Call) -> Any:
        request = await plain.read(call)
        if needs_body or call.request.body_exists:
            await add_rows(request, call.upload(), call.service.predictor.models)
        elif given := of_file.keys() & call.options:
            raise InvalidSetting(f"there is no file for {listed(given)} to apply to")
        return request

    async def write(call: Call, response: Message) -> Response:
        result = to_plain(response)
        return await call.json(result | {"notices": call.spelled_notices() + result.get("notices", [])})

    return replace(
        plain,
        verb="POST",
        summary=summary,
        read=read,
        write=write,
        parameters={**plain.parameters, **of_file},
        takes=ANY_FILE,
        needs_body=needs_body,
        gives={200: {JSON: {"allOf": [plain.gives[200][JSON], object_of(notices=list_of(TEXT))]}}},
    )


EXPLAIN = of_method("GET", "/v1/models/{model}/explain", "ExplainModel", "Which columns matter on the validation rows.")
DRIFT = of_method("GET", "/v1/models/{model}/drift", "GetDrift", "How the latest calls differ from the training rows.")
THRESHOLD = of_method("POST", "/v1/models/{model}/threshold", "SetThreshold", "", *RULE, "dry_run", "new_schema")
VALIDATE = of_method("POST", "/v1/models/{model}/validate", "ValidateModel", "", "new_schema")
FORECAST = of_method("GET", "/v1/models/{model}/forecast", "Forecast", "The next periods of each series.", "interval")
ROUTES = [
    FORECAST,
    _with_file(FORECAST, "The next periods after a file of newer rows.", OF_FILE, add_rows=add_history),
    EXPLAIN,
    _with_file(EXPLAIN, "Which columns matter on a file with the true targets.", OF_LABELLED_FILE),
    DRIFT,
    _with_file(DRIFT, "How a file's rows differ from the training rows.", OF_FILE),
    _with_file(
        THRESHOLD,
        "Publish the next version with another threshold, by its validation rows or by a file.",
        OF_LABELLED_FILE,
        needs_body=False,
    ),
    _with_file(VALIDATE, "Publish the next version with a file as its validation rows.", OF_LABELLED_FILE),
]

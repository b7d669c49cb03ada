"""Scores on a labelled file."""

import asyncio
import base64
from collections.abc import AsyncIterator

from dnn.encoding.objectives import OBJECTIVES
from dnn_api.data import read_tensor
from dnn_api.errors import NotBetter
from dnn_api.evaluation import Promotion, read_comparison, read_summary
from dnn_api.v1 import dnn_pb2 as pb
from dnn_server.operations.uploads import WithUpload
from dnn_server.transports.http.call import JSON, Call, Response
from dnn_server.transports.http.parameters import OF_LABELLED_FILE, Parameter, of_fields
from dnn_server.transports.http.route import (
    ANY_FILE,
    NUMBER,
    TEXT,
    WHOLE,
    Route,
    list_of,
    map_of,
    object_of,
    reader_of,
    request_for,
)

MODEL = "/v1/models/{model}"


async def _read_evaluate(call: Call) -> WithUpload[pb.EvaluateRequest]:
    request = request_for("Evaluate", call)
    request.with_rows = call.options.get("mistakes", False)
    return WithUpload(request, call.upload())


async def _write_evaluation(call: Call, responses: AsyncIterator[pb.EvaluateResponse]) -> Response:
    result = read_summary((await anext(responses)).evaluation).to_dict()
    if call.options.get("mistakes"):
        mistakes = (each.mistake async for each in responses if each.HasField("mistake"))
        result["mistakes"] = [await asyncio.to_thread(_plain_mistake, mistake) async for mistake in mistakes]
    return await call.json(result)


def _plain_mistake(mistake: pb.Mistake) -> dict[str, str | float]:
    from dnn.data.images.preparing import as_png

    png = base64.b64encode(as_png(read_tensor(mistake.pixels), white=1)).decode()
    about = {name: getattr(mistake, name) for name in ("actual", "predicted", "probability")}
    return about | {"seen": f"data:image/png;base64,{png}"}


async def _read_compare(call: Call) -> WithUpload[pb.CompareRequest]:
    request = request_for("Compare", call)
    request.models.extend([call.options["model"], *call.options.get("with", ())])
    return WithUpload(request, call.upload())


async def _write_comparison(call: Call, response: pb.CompareResponse) -> Response:
    return await call.json(read_comparison(response.comparison).to_dict())


async def _write_promotion(call: Call, response: pb.PromoteResponse) -> Response:
    """A refusal is an error here, so that `curl -f` fails as the command does. It has the same members too."""
    result = Promotion.of(response).to_dict()
    if response.refusal:
        return await call.refuse(NotBetter(f"the alias was not moved: {response.refusal}"), **result)
    return await call.json(result)


SCORES = dict.fromkeys(
    ("accuracy", "log_loss", "auc", "average_precision", "precision", "recall", "rmse", "mae", "r2", "mase"), NUMBER
) | {of(0.5).metric: NUMBER for of in OBJECTIVES.values()}
EVALUATION = object_of(
    {
        **SCORES,
        "positive": TEXT,
        "classes": map_of(map_of(NUMBER)),
        "targets": map_of(map_of(NUMBER)),
        "naive": map_of(map_of(NUMBER)) | {"description": "Beside a forecaster: the naive forecasts' metrics."},
        "confusion": object_of(classes=list_of(TEXT), counts=list_of(list_of(NUMBER)))
        | {"description": "By the true class, and then by the predicted one. For up to 100 classes."},
        "points": list_of(list_of(NUMBER))
        | {"description": "The first regression target, true and predicted, in some rows."},
        "mistakes": list_of(object_of(actual=TEXT, predicted=TEXT, probability=NUMBER, seen=TEXT))
        | {"description": "The worst first, with the true class's probability and the picture as a data URL."},
    },
    model=TEXT,
    task=TEXT,
    rows=WHOLE,
    overlap={
        "type": ["integer", "null"],
        "description": "The rows that it was trained on. Null if they are not known.",
    },
    baseline=map_of(NUMBER),
    notices=list_of(TEXT),
)
AGAINST_FIRST = {
    **dict.fromkeys(("difference", "lower", "upper"), NUMBER),
    "verdict": TEXT,
    **dict.fromkeys(("changed", "fixed", "broken"), WHOLE | {"type": ["integer", "null"]}),
}
COMPARISON = object_of(
    rows=WHOLE,
    overlap=WHOLE,
    doubt=TEXT,
    metric=TEXT,
    models=list_of(object_of(SCORES | AGAINST_FIRST, model=TEXT)),
    notices=list_of(TEXT),
)
PROMOTION = object_of(
    name=TEXT,
    alias=TEXT,
    version=WHOLE,
    previous=WHOLE,
    comparison={"anyOf": [COMPARISON, {"type": "null"}]},
    refusal=TEXT,
    notices=list_of(TEXT),
    moved={"type": "boolean"},
)

ROUTES = [
    Route(
        verb="POST",
        path=f"{MODEL}/evaluate",
        summary="Score a model on a file with the true targets.",
        operation="Evaluate",
        read=_read_evaluate,
        write=_write_evaluation,
        streams=True,
        parameters={"mistakes": Parameter(bool, "Add the pictures that it got most wrong."), **OF_LABELLED_FILE},
        takes=ANY_FILE,
        gives={200: {JSON: EVALUATION}},
    ),
    Route(
        verb="POST",
        path=f"{MODEL}/compare",
        summary="Set other models against this one, by a paired t-test.",
        operation="Compare",
        read=_read_compare,
        write=_write_comparison,
        parameters={"with": Parameter(str, "Another model.", is_list=True, is_required=True), **OF_LABELLED_FILE},
        takes=ANY_FILE,
        gives={200: {JSON: COMPARISON}},
    ),
    Route(
        verb="POST",
        path=f"{MODEL}/promote",
        summary="Point an alias at this version if a file shows it to be better. If not, the reason is NOT_BETTER.",
        operation="Promote",
        read=reader_of("Promote", with_upload=True),
        write=_write_promotion,
        parameters={
            "alias": Parameter(str, "Such as prod.", is_required=True),
            **of_fields(pb.PromoteRequest, "if_not_worse", "if_version"),
            **OF_LABELLED_FILE,
        },
        takes=ANY_FILE,
        gives={200: {JSON: PROMOTION}},
    ),
]

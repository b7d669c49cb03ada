"""Scores on a labelled file."""

from collections.abc import Mapping
from typing import Any

from dnn_api.v1 import dnn_pb2 as pb
from dnn_server.execution.tasks import Labels
from dnn_server.operations.evaluate import Scored
from dnn_server.operations.files import WithFile
from dnn_server.transports.http.call import JSON, Call, Response
from dnn_server.transports.http.parameters import OF_LABELLED_FILE, Parameter, Parameters, fill, of_fields
from dnn_server.transports.http.route import ANY_FILE, NUMBER, TEXT, WHOLE, Route, list_of, map_of, object_of


def labels_in(call: Call) -> Labels:
    return Labels(target=call.options.get("target", []), weight=call.options.get("weight", ""))


async def _read(call: Call) -> WithFile[Scored]:
    models = [call.options["model"], *call.options.get("with", ())]
    move = fill(pb.SetAliasRequest(), call.options)
    held = move.if_version if move.HasField("if_version") else None
    scored = Scored(models, labels_in(call), move.alias, held, call.options.get("if_not_worse", False))
    return WithFile(scored, call.upload())


async def _write(call: Call, result: dict[str, Any]) -> Response:
    return await call.json(result | {"notices": call.spelled_notices()})


def _route(path: str, operation: str, summary: str, own: Parameters, result: Mapping[str, Any]) -> Route:
    return Route(
        verb="POST",
        path=f"/v1/models/{{model}}/{path}",
        summary=summary,
        operation=operation,
        read=_read,
        write=_write,
        parameters={**own, **OF_LABELLED_FILE},
        takes=ANY_FILE,
        gives={200: {JSON: {"allOf": [result, object_of(notices=list_of(TEXT))]}}},
    )


SCORES = dict.fromkeys(
    ("accuracy", "log_loss", "auc", "average_precision", "precision", "recall", "rmse", "mae", "r2"), NUMBER
)
EVALUATION = object_of(
    {
        **SCORES,
        "positive": TEXT,
        "classes": map_of(map_of(NUMBER)),
        "targets": map_of(map_of(NUMBER)),
        "confusion": object_of(classes=list_of(TEXT), counts=list_of(list_of(NUMBER)))
        | {"description": "By the true class, and then by the predicted one. For up to 100 classes."},
        "points": list_of(list_of(NUMBER)) | {"description": "The first quantity, true and predicted, in some rows."},
    },
    model=TEXT,
    task=TEXT,
    rows=WHOLE,
    overlap={
        "type": ["integer", "null"],
        "description": "The rows that it was trained on. Null if they are not known.",
    },
    baseline=map_of(NUMBER),
)
AGAINST_FIRST = {
    **dict.fromkeys(("difference", "lower", "upper"), NUMBER),
    "verdict": TEXT,
    **dict.fromkeys(("changed", "fixed", "broken"), WHOLE | {"type": ["integer", "null"]}),
}
COMPARISON = object_of(
    rows=WHOLE, overlap=WHOLE, doubt=TEXT, metric=TEXT, models=list_of(object_of(SCORES | AGAINST_FIRST, model=TEXT))
)

ROUTES = [
    _route("evaluate", "EvaluateFile", "Score a model on a file with the true targets.", {}, EVALUATION),
    _route(
        "compare",
        "CompareOnFile",
        "Set other models against this one, row by row.",
        {"with": Parameter(str, "Another model.", is_list=True, is_required=True)},
        COMPARISON,
    ),
    _route(
        "promote",
        "PromoteOnFile",
        "Point an alias at this version if a file shows it to be better. If it is not, the reason is NOT_BETTER.",
        {
            "alias": Parameter(str, "Such as prod.", is_required=True),
            "if_not_worse": Parameter(bool, "Also move it if the file rules out a material loss."),
            **of_fields(pb.SetAliasRequest, "if_version"),
        },
        object_of(version=WHOLE, previous=WHOLE, comparison={"anyOf": [COMPARISON, {"type": "null"}]}),
    ),
]

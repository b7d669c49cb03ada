"""Predictions, and each model's own description of what it takes."""

import asyncio
import base64
import json
import re
from typing import Any, cast, get_args

import msgspec

from dnn.answers.writer import AnswerFormat
from dnn.encoding.encoder import COLUMN_TYPES
from dnn.prediction import extras_of
from dnn_api.v1 import dnn_pb2 as pb
from dnn_server.operations.predict_documents import DocumentRequest, DocumentResponse, Form, OutputOptions
from dnn_server.transports.http.call import CSV, JSON, Call, Response
from dnn_server.transports.http.parameters import OF_FILE, Parameter, of_fields
from dnn_server.transports.http.route import (
    ANY_FILE,
    BYTES,
    NUMBER,
    TEXT,
    WHOLE,
    Route,
    list_of,
    map_of,
    object_of,
    request_for,
)

MEDIA = {
    "csv": CSV,
    "parquet": "application/vnd.apache.parquet",
    "xlsx": "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet",
}
LONGEST_HEADER = 3000  # proxies refuse more than 4 KiB of them
JSON_TYPES = {"number": ["number", "string"], "boolean": ["boolean", "number", "string"], "date": ["string"]}
ANY_CELL = ["string", "number", "boolean"]
LABEL = {"type": ["string", "number", "boolean", "null"]}

Q_VALUE = re.compile(r";\s*q=([01](?:\.[0-9]*)?)")


async def _read(call: Call) -> DocumentRequest:
    options, media = call.options, call.request.headers.get("Content-Type", "").partition(";")[0].strip().lower()
    form: Form = "json" if media == JSON else "picture" if media.startswith("image/") else "file"
    interval, explain = options.get("interval"), options.get("explain", False)
    output_options = OutputOptions(
        extras=extras_of(interval, explain),
        keep=options.get("keep", []),
        target=options.get("target", []),
        form=_answer_format(call),
    )
    await asyncio.sleep(0)  # so that the calls which came together have all begun, and can share a batch
    return DocumentRequest(
        model=options["model"],
        upload=call.upload(),
        form=form,
        options=output_options,
        is_test=options.get("is_test", False),
        wants_seen=options.get("seen", False),
    )


def _answer_format(call: Call) -> AnswerFormat:
    if "format" in call.options:
        return cast(AnswerFormat, call.options["format"])
    accept = call.request.headers.get("Accept", "").lower()
    return "csv" if "text/" in accept and _preference(accept, CSV) > _preference(accept, JSON) else "json"


def _preference(accept: str, media: str) -> tuple[float, int, int]:
    """The q-value of the most specific range that matches. Ties go by specificity, and then by order."""
    ranges, matches = ["*/*", media.partition("/")[0] + "/*", media], [(-1, 0, 0.0)]
    for place, item in enumerate(accept.split(",")):
        if (name := item.partition(";")[0].strip()) in ranges:
            given = Q_VALUE.search(item)
            matches.append((ranges.index(name), -place, float(given[1]) if given else 1.0))
    specificity, order, quality = max(matches)
    return (quality, specificity, order) if quality else (0, 0, 0)


async def _write(call: Call, answers: DocumentResponse) -> Response:
    notices = answers.notices
    if answers.form != "json":
        call.headers |= {"Dnn-Model": f"{answers.name}:{answers.version}", "Dnn-Notices": _as_header(notices)}
        return await call.send([answers.content], MEDIA[answers.form])
    about = {"model": answers.name, "version": answers.version, "notices": notices}
    if answers.seen:
        about["seen"] = f"data:image/png;base64,{base64.b64encode(answers.seen).decode()}"
    return await call.send([msgspec.json.encode(about)[:-1], b',"predictions":[', answers.content, b"]}\n"], JSON)


def _as_header(notices: list[str]) -> str:
    """A JSON list in ASCII. If all do not fit, each is cut."""
    longest = LONGEST_HEADER
    while len(text := json.dumps([notice[:longest] for notice in notices])) > LONGEST_HEADER:
        longest //= 2
    return text.replace("\x7f", "\\u007f")


async def _read_model(call: Call) -> Any:
    return pb.GetModelRequest(model=request_for("GetModel", call).model, serving=True)


async def _write_schema(call: Call, found: pb.GetModelResponse) -> Response:
    model, schema = found.model, found.model.schema
    about = {"$schema": "https://json-schema.org/draft/2020-12/schema", "title": f"{model.name}:{model.version}"}
    if not schema.columns:
        return await call.json(about | _tensor_schema(schema))
    cells = {column.name: _cell_schema(column) for column in schema.columns}
    record = {"properties": cells, "required": list(cells)}
    row = {"type": "array", "prefixItems": list(cells.values()), "minItems": len(cells), "maxItems": len(cells)}
    several = {"minItems": 1, "items": {"anyOf": [{"type": "object", **record}, row]}}
    described = {
        "description": "A record, or a list of records or rows. A missing value is null.",
        "type": ["object", "array"],
    }
    return await call.json(about | described | record | several)


def _cell_schema(column: pb.ColumnSchema) -> dict[str, Any]:
    """Any value may come as text, written as a file would have it."""
    examples = column.common_values[:] or ([column.typical_value] if column.typical_value else [])
    types = JSON_TYPES.get(COLUMN_TYPES[column.kind].CELLS.name, ANY_CELL)
    return {"type": [*types, "null"], "description": column.kind} | ({"examples": examples} if examples else {})


def _tensor_schema(schema: pb.Schema) -> dict[str, Any]:
    def sized(size: int, item: Any) -> dict[str, Any]:
        return list_of(item) | {"minItems": size, "maxItems": size}

    number, image = {"type": "number"}, schema.image
    forms, text = [sized(schema.features, number)], f"A row of {schema.features} numbers, or a list of rows."
    if schema.HasField("image"):
        forms.append(sized(image.height, sized(image.width, sized(3, number) if image.colour else number)))
        text += f" Each is an image of {image.height}x{image.width}, with pixels from 0 to {image.white:g}."
    return {"description": text, "anyOf": [forms[0], list_of({"anyOf": forms}) | {"minItems": 1}]}


def _by_target(schema: Any) -> dict[str, Any]:
    return {"anyOf": [schema, map_of(schema)]}


PREDICTION = object_of(
    {
        "probabilities": map_of(NUMBER),
        "lower": _by_target(NUMBER),
        "upper": _by_target(NUMBER),
        "explained": _by_target(TEXT),
        "baseline": _by_target(NUMBER),
        "contributions": _by_target(map_of(NUMBER)),
        "words": _by_target(map_of(map_of(NUMBER))),
    },
    prediction=_by_target(LABEL),
) | {"description": "With several targets, each value is an object by target. Kept columns come first, as text."}

ROUTES = [
    Route(
        verb="POST",
        path="/v1/models/{model}/predict",
        summary="Predict a record, a list of records or rows, a table's file, a picture or a ZIP of pictures.",
        operation="PredictDocument",
        read=_read,
        write=_write,
        parameters={
            **of_fields(pb.PredictRequest, "interval", "is_test"),
            "explain": Parameter(bool, "Split each answer among the columns."),
            "keep": Parameter(str, "Copy a column, such as an id, or * for all.", is_list=True),
            "target": Parameter(str, "A target column to pass over, where names do not tell.", is_list=True),
            "seen": Parameter(bool, "Also give a picture as the model saw it."),
            "format": Parameter(
                str,
                "Of the answer, in place of an Accept header. `input` is the file's own format and notation.",
                choices=get_args(AnswerFormat),
            ),
            **OF_FILE,
        },
        takes={JSON: {"type": ["object", "array"]}, **ANY_FILE, "image/png": BYTES, "image/jpeg": BYTES},
        gives={
            200: {
                JSON: object_of(
                    {"seen": TEXT}, model=TEXT, version=WHOLE, notices=list_of(TEXT), predictions=list_of(PREDICTION)
                ),
                CSV: TEXT,
                **dict.fromkeys((MEDIA["parquet"], MEDIA["xlsx"]), BYTES),
            }
        },
    ),
    Route(
        verb="GET",
        path="/v1/models/{model}/schema",
        summary="The JSON Schema of what this model predicts.",
        operation="GetModel",
        read=_read_model,
        write=_write_schema,
        gives={200: {JSON: object_of(title=TEXT, description=TEXT)}},
    ),
]

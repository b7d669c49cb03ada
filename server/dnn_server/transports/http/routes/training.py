"""Training on a file."""

from collections.abc import AsyncIterator
from dataclasses import asdict, replace
from http import HTTPStatus

from google.protobuf.json_format import Parse, ParseError

from dnn.data.reporting import Summary
from dnn.errors import InvalidInput, InvalidSetting, quoted
from dnn.options import spell
from dnn.training.outline import Outline
from dnn_api.settings import write_settings
from dnn_api.v1 import dnn_pb2 as pb
from dnn_server.operations.train import TRAINING, VALIDATION, FileTraining, Submitted
from dnn_server.operations.uploads import Upload
from dnn_server.transports.http.body import is_form
from dnn_server.transports.http.call import JSON, Call, Response
from dnn_server.transports.http.messages import to_plain
from dnn_server.transports.http.parameters import OF_COLUMNS, OF_FILE, SETTINGS, TARGET, Parameter, fill, of_fields
from dnn_server.transports.http.problems import as_parameter
from dnn_server.transports.http.route import ANY_FILE, BYTES, TEXT, Route, list_of, object_of, request_for


async def _read_training(call: Call) -> FileTraining:
    options, request = call.options, request_for("Train", call)
    request.settings.CopyFrom(write_settings({name: options[name] for name in SETTINGS if name in options}))
    target, dry_run = options.get("target", []), options.get("dry_run", False)
    return FileTraining(train=request, sweep=None, target=target, dry_run=dry_run, uploads=_uploads(call))


async def _read_sweep(call: Call) -> FileTraining:
    sweep = fill(pb.SweepRequest(), call.options)
    try:
        Parse(call.options.get("space", "{}"), sweep.space)
    except ParseError:
        raise InvalidSetting('`space` must be a JSON object, such as {"hidden": [[64], [128, 128]]}') from None
    return replace(await _read_training(call), sweep=sweep)


async def _uploads(call: Call) -> AsyncIterator[tuple[str, Upload]]:
    if not is_form(call.request):
        yield TRAINING, call.upload()
        return
    expected, usage = {TRAINING, VALIDATION}, f"a form has the field `{TRAINING}`, and may have `{VALIDATION}`"
    async for field, upload in call.form_uploads():
        if field not in expected:
            raise InvalidInput(f"{usage}, each once, but got {quoted(field)}: options go in the query")
        expected.remove(field)
        yield field, upload
    if TRAINING in expected:
        raise InvalidInput(f"{usage}: with curl, give -F {TRAINING}=@FILE")


async def _write_submitted(call: Call, result: tuple[Submitted, Summary]) -> Response:
    (job, queued), summary = result
    left_out = {name: spell(why, as_parameter) for name, why in summary.left_out.items()}
    understood = replace(
        summary,
        left_out=left_out,
        validation=spell(summary.validation, as_parameter),
        task_reason=spell(summary.task_reason, as_parameter),
        encoder_reason=spell(summary.encoder_reason, as_parameter),
    )
    about = {"settings": to_plain(queued.settings), "notices": queued.notices[:], "understood": understood}
    if not job:
        return await call.json(about)
    call.headers["Location"] = path = f"{call.service.settings.http_root}/v1/jobs/{job}"
    return await call.json({"job": job, "events": f"{path}/events", **about}, HTTPStatus.ACCEPTED)


async def _read_upload(call: Call) -> Upload:
    return call.upload()


async def _write_outline(call: Call, found: Outline) -> Response:
    return await call.json(asdict(found) | {"notices": call.spelled_notices()})


PLANNED = {"settings": pb.Settings.DESCRIPTOR, "notices": list_of(TEXT)}
OF_DATA = {**OF_COLUMNS, **OF_FILE}
TRAIN = Route(
    verb="POST",
    path="/v1/models/{model}/train",
    summary="Start a job on a table's file, or on a ZIP with a folder of pictures for each label.",
    operation="TrainFile",
    read=_read_training,
    write=_write_submitted,
    parameters={
        **TARGET,
        "dry_run": Parameter(bool, "Only say what was understood, and which settings would be used."),
        **of_fields(pb.TrainRequest, "new_schema", "from_model", "request_id"),
        **SETTINGS,
        **OF_DATA,
    },
    takes={**ANY_FILE, "multipart/form-data": object_of({VALIDATION: BYTES}, **{TRAINING: BYTES})},
    gives={
        200: {JSON: object_of(understood=Summary, **PLANNED)},
        202: {JSON: object_of(understood=Summary, job=TEXT, events=TEXT, **PLANNED)},
    },
)
ROUTES = [
    TRAIN,
    replace(
        TRAIN,
        path="/v1/models/{model}/sweep",
        summary="As train, but try many settings and publish the best.",
        read=_read_sweep,
        parameters={
            **TRAIN.parameters,
            "trials": Parameter(int, "How many settings to try, such as 30."),
            "seconds": Parameter(float, "Stop after this long, if that comes first."),
            "space": Parameter(str, 'In JSON, such as {"dropout": {"low": 0, "high": 0.4}}.'),
        },
    ),
    Route(
        verb="POST",
        path="/v1/outline",
        summary="A file's rows and columns, from which to choose a target.",
        operation="OutlineFile",
        read=_read_upload,
        write=_write_outline,
        parameters=OF_FILE,
        takes=ANY_FILE,
        gives={200: {JSON: {"allOf": [Outline, object_of(notices=list_of(TEXT))]}}},
    ),
]

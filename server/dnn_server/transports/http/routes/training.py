"""Training on a file."""

from dataclasses import asdict, replace
from http import HTTPStatus

from google.protobuf.json_format import Parse, ParseError

from dnn.config import parse_settings
from dnn.data.reporting import Summary
from dnn.errors import InvalidSetting
from dnn.options import spell
from dnn.training.outlining import Outline
from dnn_api.v1 import dnn_pb2 as pb
from dnn_server.operations.files import Upload, WithFile
from dnn_server.operations.train import SubmittedJob, Training
from dnn_server.transports.http.call import JSON, Call, Response
from dnn_server.transports.http.messages import to_plain
from dnn_server.transports.http.parameters import OF_COLUMNS, OF_FILE, SETTINGS, TARGET, Parameter, fill, of_fields
from dnn_server.transports.http.problems import as_parameter
from dnn_server.transports.http.route import ANY_FILE, TEXT, Route, list_of, object_of, request_for


async def _read_training(call: Call, sweep: pb.SweepRequest | None = None) -> WithFile[Training]:
    options = call.options
    asked = Training(
        train=request_for("Train", call),
        sweep=sweep,
        target=options.get("target", []),
        settings=parse_settings({name: options[name] for name in SETTINGS if name in options}),
        spelling=as_parameter,
        dry_run=options.get("dry_run", False),
    )
    return WithFile(asked, call.upload())


async def _read_sweep(call: Call) -> WithFile[Training]:
    sweep = fill(pb.SweepRequest(), call.options)
    try:
        Parse(call.options.get("space", "{}"), sweep.space)
    except ParseError:
        raise InvalidSetting('`space` must be a JSON object, such as {"hidden": [[64], [128, 128]]}') from None
    return await _read_training(call, sweep)


async def _write_started(call: Call, started: SubmittedJob) -> Response:
    summary = started.understood
    left_out = {name: spell(why, as_parameter) for name, why in summary.left_out.items()}
    validation, task_reason = (spell(text, as_parameter) for text in (summary.validation, summary.task_reason))
    understood = replace(summary, left_out=left_out, validation=validation, task_reason=task_reason)
    about = {"settings": to_plain(started.settings), "notices": call.spelled_notices(), "understood": understood}
    if not started.job:
        return await call.json(about)
    call.headers["Location"] = path = f"{call.service.settings.http_root}/v1/jobs/{started.job}"
    return await call.json({"job": started.job, "events": f"{path}/events", **about}, HTTPStatus.ACCEPTED)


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
    write=_write_started,
    parameters={
        **TARGET,
        "dry_run": Parameter(bool, "Only say what was understood, and which settings would be used."),
        **of_fields(pb.TrainRequest, "new_schema", "from_model", "request_id"),
        **SETTINGS,
        **OF_DATA,
    },
    takes=ANY_FILE,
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

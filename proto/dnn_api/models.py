"""A model's schema and its predictions, to and from their messages."""

from dataclasses import asdict
from typing import Any

import numpy as np

from dnn._system.arrays import Array
from dnn.data.images import ImageInfo
from dnn.data.notation import Notation
from dnn.prediction import COUNTED, Notices, Prediction
from dnn.schema import MULTILABEL, ForecastInfo, Schema
from dnn_api.data import read_tensor, write_tensor
from dnn_api.reports import read_explanations, write_explanations
from dnn_api.v1 import dnn_pb2 as pb


def write_schema(schema: Schema) -> pb.Schema:
    """Nothing in it comes from the training rows, but for the labels and any thresholds."""
    message = pb.Schema(
        task=schema.task,
        features=schema.features,
        columns=[pb.ColumnSchema(name=name, kind=kind) for name, kind in schema.columns.items()],
        targets=schema.targets,
        classes=schema.classes,
        label_type=schema.label_type if schema.classes else "",
        layout=schema.layout,
        missing=schema.missing,
        notation=asdict(schema.notation),
        positive=schema.positive,
        thresholds=schema.thresholds,
        encoder=schema.encoder,
    )
    if schema.forecast:
        message.forecast.CopyFrom(pb.ForecastSchema(**vars(schema.forecast)))
    if image := schema.image:
        message.image.height, message.image.width = image.shape
        message.image.MergeFrom(pb.ImageSchema(white=image.white, ink_box=image.ink_box, dark_ink=image.dark_ink))
        message.image.colour = image.channels == 3
        message.image.full_scale, message.image.bicubic = image.full_scale, image.bicubic
    return message


def read_schema(model: pb.Model) -> Schema:
    schema, image, notation = model.schema, model.schema.image, model.schema.notation
    shape, channels = (image.height, image.width), 3 if image.colour else 1
    return Schema(
        name=model.name,
        version=model.version,
        task=schema.task,
        features=schema.features,
        columns={column.name: column.kind for column in schema.columns},
        image=ImageInfo(shape, image.white, image.ink_box, image.dark_ink, channels, image.full_scale, image.bicubic)
        if schema.HasField("image")
        else None,
        encoder=schema.encoder,
        forecast=_read_forecast_info(schema.forecast) if schema.HasField("forecast") else None,
        targets=list(schema.targets),
        classes=list(schema.classes),
        label_type=schema.label_type or "text",
        positive=schema.positive,
        thresholds=list(schema.thresholds),
        layout=list(schema.layout),
        missing=list(schema.missing),
        notation=Notation(notation.decimal, notation.date_order, notation.dotted_order),
    )


def _read_forecast_info(info: pb.ForecastSchema) -> ForecastInfo:
    return ForecastInfo(
        time=info.time, series=tuple(info.series), horizon=info.horizon, period=info.period, season=info.season
    )


def shared_answer(schema: Schema) -> bytes:
    """The fields that every PredictResponse of a version has, to be merged into each."""
    shared = pb.PredictResponse(name=schema.name, version=schema.version, task=schema.task, targets=schema.targets)
    if schema.classes:
        shared.MergeFrom(pb.PredictResponse(classes=schema.classes, label_type=schema.label_type))
    return shared.SerializeToString()


def write_prediction(prediction: Prediction, response: pb.PredictResponse, as_tensor: bool) -> None:
    """All but what `shared_answer` has."""
    if notices := prediction.notices:
        response.notices.extend(notices)
        for kind in COUNTED:
            getattr(response, kind).update(getattr(prediction.noticed, kind))
    if prediction.bounds is not None:
        _write_matrix(prediction.bounds[:, 0], response.lower, as_tensor)
        _write_matrix(prediction.bounds[:, 1], response.upper, as_tensor)
    if prediction.row_explanations:
        write_explanations(prediction.row_explanations, response)
    if prediction.class_names:
        response.labels.extend(prediction.label_texts)
        _write_matrix(prediction.outputs, response.probabilities, as_tensor)
        return
    _write_matrix(prediction.outputs, response.values, as_tensor)
    if prediction.choices is not None:
        _write_matrix(prediction.choices.astype(np.uint8), response.decisions, as_tensor)


def read_prediction(response: pb.PredictResponse) -> Prediction:
    """Of an answer in tensors."""
    classes, choices = list(response.classes), None
    if classes:
        index_of = {label: index for index, label in enumerate(classes)}
        choices = np.array([index_of[label] for label in response.labels], np.intp)
    elif response.task == MULTILABEL:
        choices = read_tensor(response.decisions.tensor).astype(np.int64)
    ends = [read_tensor(end.tensor) for end in (response.lower, response.upper)] if response.HasField("lower") else []
    return Prediction(
        task=response.task,
        targets=list(response.targets),
        class_names=classes,
        label_type=response.label_type or "text",
        outputs=read_tensor((response.probabilities if classes else response.values).tensor).copy(),
        choices=choices,
        noticed=_read_notices(response),
        model=response.name,
        version=response.version,
        bounds=np.stack(ends, axis=1) if ends else None,
        row_explanations=read_explanations(response),
    )


def _read_notices(response: pb.PredictResponse) -> Notices:
    if not (texts := response.notices[:]):
        return Notices()
    counts = {kind: dict(getattr(response, kind)) for kind in COUNTED}
    return Notices(texts[: len(texts) - sum(map(bool, counts.values()))], **counts)


def _write_matrix(matrix: Array, data: pb.Data, as_tensor: bool) -> None:
    if as_tensor:
        write_tensor(matrix, data.tensor)
        return
    rows: list[Any] = matrix.tolist()
    for row in rows:
        data.rows.add().extend(row)

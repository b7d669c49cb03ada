"""A loaded model as the Model message."""

from dataclasses import asdict

from dnn.model import Model
from dnn.schema.columns import TableEncoder
from dnn_api.settings import write_settings
from dnn_api.v1 import dnn_pb2 as pb
from dnn_server.loaded import Loaded

COMMON_VALUES = 20


def describe_for_callers(loaded: Loaded) -> pb.Model:
    """Nothing that comes from the training rows, but for the labels."""
    return pb.Model(name=loaded.name, version=loaded.version, schema=_schema(loaded.model))


def describe(loaded: Loaded, aliases: dict[str, int]) -> pb.Model:
    model, message = loaded.model, describe_for_callers(loaded)
    origin = asdict(model.origin)
    created = origin.pop("created")
    message.MergeFrom(
        pb.Model(
            aliases=[alias for alias, version in aliases.items() if version == loaded.version],
            layers=model.ensemble.sizes,
            parameters=model.parameter_count,
            settings=write_settings(asdict(model.recipe)),
            metrics=model.metrics,
            origin=origin,
        )
    )
    message.origin.created.FromMilliseconds(int(created * 1000))
    if isinstance(model.encoder, TableEncoder):
        for column, item in zip(message.schema.columns, model.encoder.fields, strict=True):
            column.common_values.extend(level for level in item.levels[:COMMON_VALUES] if level)
    return message


def _schema(model: Model) -> pb.Schema:
    target, encoder, signature = model.target, model.encoder, model.signature
    schema = pb.Schema(
        task=target.task,
        features=signature.features,
        columns=[pb.ColumnSchema(name=name, kind=kind) for name, kind in signature.columns],
        targets=target.names,
        classes=target.classes,
        label_type=target.label_type if target.classes else "",
        layout=model.layout,
    )
    if isinstance(encoder, TableEncoder):
        schema.missing.extend(encoder.missing)
    elif encoder.image:
        height, width = encoder.image
        schema.image.CopyFrom(
            pb.ImageSchema(
                height=height, width=width, white=encoder.white, ink_box=encoder.ink_box, dark_ink=encoder.dark_ink
            )
        )
    return schema

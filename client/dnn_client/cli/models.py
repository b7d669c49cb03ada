import io
from pathlib import Path
from typing import Annotated, Any

import numpy as np
import typer
from typer import Argument, Option

from dnn._system.files import write_atomically
from dnn.errors import InvalidSetting, listed
from dnn_api.names import Reference
from dnn_client.cli import flags
from dnn_client.cli.aliases import alias_model, history, rollback
from dnn_client.cli.groups import AsJson, with_flags
from dnn_client.cli.listing import list_models
from dnn_client.cli.output import format_metrics, ranges, settings_text, show, show_result, show_table, to_json, when
from dnn_client.cli.terminal import terminal_of
from dnn_client.cli.thresholds import threshold, validate
from dnn_client.client import Client
from dnn_client.plots import FORMATS, check_plot, plot_first_layer
from dnn_client.results import ModelInfo

models = typer.Typer()


@with_flags(client=flags.connection)
def weights(
    client: Client,
    model: flags.Model,
    output: Annotated[
        Path,
        Option("--output", "-o", metavar="FILE", help="FILE.npz, or FILE.png to draw an image model's first layer."),
    ],
    as_json: AsJson = False,
) -> None:
    """They are layers.K.weight, shaped (outputs, inputs), and layers.K.bias, with K from 0."""
    if output.suffix.lower() in FORMATS:
        _draw_weights(client, client.get_model(model), output, as_json)
        return
    if output.suffix.lower() not in (".npz", ""):
        raise InvalidSetting(f"cannot tell the format of {output}: end its name in .npz, or in .png for a picture")
    arrays: dict[str, Any] = client.get_weights(model)
    np.savez(content := io.BytesIO(), **arrays)
    write_atomically(output, content.getvalue())
    shapes = {name: array.shape for name, array in arrays.items()}
    if as_json:
        show(to_json({"file": str(output), "shapes": shapes}))
    else:
        show_table(shapes.items())


@with_flags(client=flags.connection)
def export(
    client: Client,
    model: flags.Model,
    output: Annotated[Path, Option("--output", "-o", metavar="FILE", help="FILE.safetensors or FILE.onnx.")],
    as_json: AsJson = False,
) -> None:
    """`dnn models import` and `dnn.load` read a .safetensors file. An .onnx file includes the preprocessing."""
    if output.suffix.lower() not in (".safetensors", ".onnx"):
        raise InvalidSetting(f"cannot tell the format of {output}: end its name in .safetensors or .onnx")
    reference = client.get_model(model).reference
    client.export_model(reference, output)
    show_result(as_json, {"model": reference, "file": str(output)}, f"saved {reference} as {output}")


models.command("list")(list_models)


@models.command("show")
@with_flags(client=flags.connection)
def show_model(client: Client, model: flags.Model, as_json: AsJson = False) -> None:
    """Show a version's inputs, outputs, scores and origin."""
    info = client.get_model(model)
    if as_json:
        show(to_json(info))
        return
    origin = info.origin
    facts = {
        "model": info.reference,
        "aliases": ", ".join(info.aliases),
        "task": f"{info.task} of {listed(info.targets)}",
        "classes": listed(info.classes, 20),
        "positive": info.positive,
        "threshold": ", ".join(f"{at:.4g}" for at in info.thresholds),
        "inputs": _inputs(info),
        "encoder": info.encoder,
        "forecasts": str(info.forecast or ""),
    }
    if origin:
        facts |= {
            "layers": f"{info.settings['members']} x {'-'.join(map(str, info.layers))}, {info.parameters:,} parameters",
            "scores": format_metrics(info.metrics, info.positive),
            "trained": f"{when(origin['created'])}, on {origin.get('rows', 0):,} rows",
            "kept": f"epoch {origin.get('kept_epoch', 0)} of {origin.get('epochs')}",
            **{name: origin.get(name, "") for name in ("job", "dataset", "parent", "kernels")},
            "settings": settings_text(info.settings),
        }
    show_table((name, text) for name, text in facts.items() if text)
    if info.columns:
        show()
        columns = [
            (name, type_name, listed(info.common_values.get(name, ()), 5)) for name, type_name in info.columns.items()
        ]
        show_table([("column", "type", "commonest values" if info.common_values else ""), *columns])


models.command("alias")(alias_model)
models.command("history")(history)
models.command("rollback")(rollback)


@models.command("delete")
@with_flags(client=flags.connection)
def delete_model(
    client: Client,
    model: Annotated[str, Argument(metavar="MODEL", help="NAME:3, or NAME with --all.")],
    all_versions: Annotated[bool, Option("--all", help="Delete every version of NAME.")] = False,
    as_json: AsJson = False,
) -> None:
    """Delete a version for good. Refused while an alias points at it."""
    name, versions = Reference.parse(model).name, client.delete_model(model, all_versions=all_versions)
    show_result(as_json, {"name": name, "versions": versions}, f"deleted {name}:{ranges(versions)}")


@models.command("import")
@with_flags(client=flags.connection)
def import_model(
    client: Client,
    file: Annotated[str, Argument(metavar="FILE", help="From `dnn export` or `Model.save`.")],
    name: flags.Name,
    new_schema: flags.NewSchema = False,
    as_json: AsJson = False,
) -> None:
    """Publish a model file as the next version of a name."""
    version = client.import_model(name, file, new_schema=new_schema)
    terminal_of(client.reporter).clear()
    show_result(as_json, {"name": name, "version": version}, f"{name}:{version}")


models.command("threshold")(threshold)
models.command("validate")(validate)


def _draw_weights(client: Client, info: ModelInfo, output: Path, as_json: bool) -> None:
    if not info.image:
        raise InvalidSetting(f"{info.title} takes no images, so its weights make no picture: save them as FILE.npz")
    if info.encoder:
        raise InvalidSetting(f"{info.title} has no first layer over pixels: predict --explain shows where it looks")
    check_plot(output)
    plot_first_layer(next(iter(client.get_weights(info.reference).values())), info, output)
    show_result(as_json, {"file": str(output)}, f"drew the first layer of {info.reference} in {output}")


def _inputs(info: ModelInfo) -> str:
    if not info.image:
        return f"{info.features} {'columns' if info.columns else 'numbers'}"
    pictures = "their ink is cropped and centred" if info.image.ink_box else "they are only resized"
    return f"{info.image}; given pictures, {pictures}"

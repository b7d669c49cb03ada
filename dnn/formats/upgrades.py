"""One step for each older version of the model file. Steps work on plain JSON, so later code cannot change them."""

from typing import Any

import numpy as np

from dnn.formats.archive import Arrays, Header, Upgrade


def _model_1_to_2(header: Header, arrays: Arrays) -> None:
    """Version 2 has a schema, and a codec for each type."""
    inputs, target = header.pop("inputs"), header.pop("target")
    schema = {"task": target["task"], "targets": target["names"], "layout": header.pop("layout")}
    schema |= {"classes": target["classes"], "label_type": target["label_type"]}
    header["target"] = {"sigmoid": target["classic"], "offset": target["offset"], "scale": target["scale"]}
    if "columns" in inputs:
        columns = inputs["columns"]
        column_types = {column["name"]: column["kind"] for column in columns}
        header["schema"] = schema | {"features": len(columns), "columns": column_types, "missing": inputs["missing"]}
        header["codecs"] = _codecs_by_type(columns, arrays)
        return
    arrays |= {f"codecs/{index}": np.array(inputs[name], np.float64) for index, name in enumerate(("offset", "scale"))}
    codec = {"kind": "tensor", "features": inputs["width"], "offset": "codecs/0", "scale": "codecs/1"}
    if inputs["image"]:
        schema["image"] = {
            "shape": inputs["image"],
            **{name: inputs[name] for name in ("white", "ink_box", "dark_ink")},
        }
        background = "" if not inputs["ink_box"] else "light" if inputs["dark_ink"] else "dark"
        codec |= {"kind": "image", "background": background}
    header |= {"schema": schema | {"features": inputs["width"]}, "codecs": [codec]}


def _codecs_by_type(columns: list[dict[str, Any]], arrays: Arrays) -> list[dict[str, Any]]:
    """Numbers, booleans and dates shared [scaled | bins | indicators]. Now each has its own, so the weights move."""
    scales = [(column["kind"], scale) for column in columns for scale in column["scales"]]
    type_of_input = [type_name for type_name, _ in scales]
    type_of_input += [type_name for type_name, scale in scales for _ in scale["edges"][1:]]
    type_of_input += [type_name for type_name, scale in scales if scale["has_gaps"]]
    codecs, order = [], []
    for type_name in ("number", "boolean", "date"):
        if names := [column["name"] for column in columns if column["kind"] == type_name]:
            codecs.append(
                {"kind": type_name, "names": names, "scales": [scale for own, scale in scales if own == type_name]}
            )
            order += [index for index, own in enumerate(type_of_input) if own == type_name]
    if categories := [column for column in columns if column["kind"] == "category"]:
        codecs.append(
            {"kind": "category", "names": [column["name"] for column in categories], "vocabularies": categories}
        )
    for name, weights in arrays.items():
        if name.endswith("layers.0.weight"):
            arrays[name] = np.hstack([weights[:, order], weights[:, len(order) :]])
    return codecs


def _model_2_to_3(header: Header, arrays: Arrays) -> None:
    """Version 3 reads all deep pictures on one scale, and watches a text's unknown words. Older models do neither."""
    for codec in header["codecs"]:
        if codec["kind"] == "text":
            codec["watches_words"] = False


MODEL_UPGRADES: dict[int, Upgrade] = {1: _model_1_to_2, 2: _model_2_to_3}

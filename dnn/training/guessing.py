"""What the user did not say: whether rows are images, their preparation, the target column and the task."""

import math
import statistics
from collections.abc import Collection, Mapping, Sequence
from typing import Any

from dnn.data.images import MNIST_BOX, PICTURE_SHAPE, ImageInfo, Pictures
from dnn.data.reading import Reading
from dnn.data.reporting import Reporter
from dnn.data.sheet import CATEGORY, Sheet
from dnn.data.table import NUMBER, TEXT, Column
from dnn.data.words import fold
from dnn.encoding.encoder import COLUMN_TYPES, guess_column_type
from dnn.encoding.guessing import FEW_VALUES, level_counts
from dnn.encoding.pretrained.catalogue import AUTO, ENCODERS, NONE
from dnn.errors import InvalidInput, listed
from dnn.options import option
from dnn.schema import CLASSIFICATION, Schema
from dnn.training.defaults import preset_of
from dnn.training.encoders import allows_encoder, photograph_shape
from dnn.training.tasks import TaskChoice, infer_task

SIZED_PICTURES = 100  # whose size stands for them all
LABEL_NAMES = ("label", "class", "target", "digit", "y")


def preset_image(sheet: Sheet, settings: Mapping[str, Any]) -> tuple[int, ...]:
    labels = 1 + bool(settings.get("weight"))
    if sheet.tensor is None:
        pixels = len(sheet.columns) - labels
    else:
        pixels = sheet.tensor.shape[-1] if sheet.tensor.ndim == 2 else 0
    side = math.isqrt(max(0, pixels))
    return (side, side) if sheet.ordered and side in preset_of(settings).sides and side * side == pixels else ()


def default_targets(sheet: Sheet, ignored: list[str], image: tuple[int, ...]) -> list[str]:
    names = [name for name in sheet.columns if name not in ignored]
    if sheet.tensor is not None:
        if not names:
            raise InvalidInput(f"{sheet.source} has inputs but no targets")
        return names
    if image and len(names) - 1 in (math.prod(image), 3 * math.prod(image)):
        return [next((name for name in names if fold(name) in LABEL_NAMES), names[0])]
    if image:
        raise InvalidInput(
            f"a {image[0]}x{image[1]} image and its label take {math.prod(image) + 1:,} columns, and "
            f"{sheet.source} has {len(names):,}: check {option('settings.image')}, or give {option('target')}"
        )
    choices = f"one of {listed(names, 20)}" if sheet.named else f"a position from 1 to {len(sheet.columns)}"
    raise InvalidInput(
        f"say which column to predict with {option('target')}: {choices}{image_hint(sheet, names, '; ')}"
    )


def square_side(sheet: Sheet, names: list[str]) -> int:
    """0 unless the columns are a label and a square of what could be pixels."""
    side, columns = math.isqrt(max(0, len(names) - 1)), [sheet.columns[name] for name in names]
    if side < 8 or side * side != len(names) - 1 or not sheet.ordered:
        return 0
    others = sum(each.type is not NUMBER or not 0 <= each.values.min() <= each.values.max() <= 255 for each in columns)
    return side if others <= 1 else 0


def image_hint(sheet: Sheet, names: list[str], lead: str = "") -> str:
    side = square_side(sheet, names)
    return f"{lead}if each row is a label and an image, give {option('settings.image', [side, side])}" if side else ""


def guess_task(
    sheet: Sheet, names: Sequence[str], missing: Collection[str], replaced: Schema | None, are_images: bool
) -> TaskChoice:
    if len(names) == 1 and sheet.declared.get(names[0]) == CATEGORY:
        return TaskChoice(CLASSIFICATION)
    columns = {}
    for name in names:
        column = sheet.columns[name].without(missing)
        if column.type is TEXT and sheet.declared.get(name) != CATEGORY and level_counts(column):
            cells = COLUMN_TYPES[guess_column_type("", column).type_name].CELLS
            if not (cells is NUMBER and _are_labels(column)):
                column = sheet.typed(name, cells, missing, f", or {option('settings.task', CLASSIFICATION)}")
        columns[name] = column
    return infer_task(columns, replaced, are_images)


def _are_labels(column: Column) -> bool:
    """A few values that are digits or words, such as 1, 2 and "other"."""
    levels = level_counts(column)
    return (
        len(levels) <= FEW_VALUES
        and not any(mark in level for level in levels for mark in ".,%")
        and not any(level.isdecimal() and len(level) > 2 for level in levels)
        and any(level.isalpha() and count > 1 for level, count in levels.items())
    )


def guess_preparation(
    pictures: Pictures, settings: Mapping[str, Any], replaced: Schema | None, reading: Reading, reporter: Reporter
) -> tuple[ImageInfo, dict[str, Any]]:
    """With the settings that follow from it. A size that only an encoder needs is not among them."""
    from dnn.data.images.decoding import find_full_scale, longer_side
    from dnn.data.images.preparing import are_writing

    prepare, encoder = settings.get("prepare", "auto"), settings.get("encoder", AUTO)
    if prepare == "auto":
        prepare = preset_of(settings).defaults(len(pictures)).get("prepare", "auto")
    if prepare == "auto" and encoder not in ENCODERS and are_writing(pictures, reading):
        prepare = "ink"
        reporter.report(
            "the pictures look like writing, so their ink is cropped and centred; "
            f"{option('settings.prepare', 'plain')} only resizes"
        )
    if prepare == "ink":  # which is found by its contrast, on any scale
        shape = settings.get("image") or PICTURE_SHAPE
        return ImageInfo(shape, ink_box=MNIST_BOX), {"image": shape, "prepare": "ink"}
    some = pictures.items[:: 1 + len(pictures) // SIZED_PICTURES]
    side = statistics.median(longer_side(picture, reading.max_megapixels) for picture in some)
    are_photographs = side > max(PICTURE_SHAPE) and encoder != NONE and allows_encoder(settings)
    kept = replaced.image if replaced else None
    is_embedded = encoder in ENCODERS or (are_photographs and (kept is None or kept.bicubic))
    usual = photograph_shape(len(pictures), side) if is_embedded else PICTURE_SHAPE
    shape = settings.get("image") or (kept.shape if kept and kept.bicubic == is_embedded else usual)
    full_scale = find_full_scale(pictures.items, reading.max_megapixels)
    implied = {"prepare": "plain"} | ({} if is_embedded else {"image": shape})
    implied |= {"encoder": encoder} if are_photographs else {}
    return ImageInfo(shape, channels=3, full_scale=full_scale, bicubic=is_embedded), implied

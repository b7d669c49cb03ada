"""Which data gets a pretrained encoder. Under "auto", a job has the last word: see `dnn.training.embedding`."""

import math
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from dnn.config import TrainConfig
from dnn.data.dataset import Dataset
from dnn.encoding.embeddings import text_columns
from dnn.encoding.pretrained.catalogue import AUTO, DINOV2, ENCODERS, MINILM, NONE, EncoderSpec
from dnn.encoding.pretrained.dinov2 import LOWEST_RESOLUTION, PATCH
from dnn.errors import InvalidSetting
from dnn.options import option
from dnn.schema import Schema
from dnn.training.learners import is_gradient_descent
from dnn.training.progress import EncoderChoice

RESOLUTION, PHOTOGRAPHS_AT_RESOLUTION = 224, 4000  # more get a lower one, so that they take about as long
# On larger tables TF-IDF has words enough to learn from, and finding that out would take minutes.
MOST_TEXT_ROWS, MOST_TEXT_TOKENS = 5000, 250_000


def allows_encoder(settings: Mapping[str, Any]) -> bool:
    """Whether they leave the inputs' form open. Presets and distortion are for pixels, and a swarm for few weights."""
    is_plain = settings.get("preset", TrainConfig.preset) == TrainConfig.preset and not settings.get("distortion")
    return is_plain and is_gradient_descent(settings.get("optimizer", TrainConfig.optimizer))


def photograph_shape(count: int, side: float) -> tuple[int, int]:
    """For so many, whose longer side has so many pixels. Doubling a small one still gives the encoder more detail."""
    affordable = RESOLUTION * math.sqrt(min(1, PHOTOGRAPHS_AT_RESOLUTION / count))
    chosen = max(LOWEST_RESOLUTION, int(min(affordable, 2 * side)) // PATCH * PATCH)
    return chosen, chosen


def spec_for(data: Dataset, setting: str) -> EncoderSpec | None:
    """The encoder that a setting means, or would mean if the job keeps it."""
    if setting == AUTO:
        return MINILM if data.column_types else DINOV2
    return ENCODERS.get(setting)


def choose_encoder(data: Dataset, settings: Mapping[str, Any], replaced: Schema | None = None) -> EncoderChoice:
    """Images get one only if the settings ask, as reading photographs makes them do."""
    texts, are_images = text_columns(data.column_types), _are_images(data, settings)
    given = settings.get("encoder", AUTO if texts else NONE)
    if spec := ENCODERS.get(given):
        _check_named(spec, settings, bool(texts), are_images)
        return EncoderChoice(given)
    if given == NONE or not (texts or are_images) or not allows_encoder(settings):
        return EncoderChoice(NONE)
    if replaced and (bool(replaced.image) if are_images else text_columns(replaced.columns)):
        kept = f"the encoder is {replaced.encoder}" if replaced.encoder else "there is no pretrained encoder"
        afresh = f"{option('new_schema', True)} chooses afresh"
        return EncoderChoice(replaced.encoder or NONE, f"{kept}, as in {replaced.title}; {afresh}")
    if texts and (len(data) > MOST_TEXT_ROWS or _text_tokens(data) > MOST_TEXT_TOKENS):
        fix = f"{option('settings.encoder', MINILM.name)} adds them"
        return EncoderChoice(NONE, f"there is too much text to try embeddings unasked, so it has TF-IDF alone; {fix}")
    return EncoderChoice(AUTO)


def at_size(data: Dataset, validation: Dataset | None, shape: tuple[int, ...]) -> tuple[Dataset, Dataset | None]:
    """Picture files that were prepared for an encoder, at the size for a network that turns out to have none."""
    inputs = data.inputs
    if not (data.full_scale and shape and isinstance(inputs, np.ndarray) and inputs.dtype == np.uint8):
        return data, validation
    if inputs.ndim < 3 or inputs.shape[1:3] == shape:
        return data, validation
    from dnn.data.images.preparing import resized

    def of(each: Dataset) -> Dataset:
        pictures = np.reshape(np.asarray(each.inputs, np.uint8), (len(each), *inputs.shape[1:]))
        return replace(each, inputs=resized(pictures, shape))

    return of(data), None if validation is None else of(validation)


def _are_images(data: Dataset, settings: Mapping[str, Any]) -> bool:
    return isinstance(data.inputs, np.ndarray) and bool(data.inputs.ndim > 2 or settings.get("image"))


def _check_named(spec: EncoderSpec, settings: Mapping[str, Any], has_text: bool, are_images: bool) -> None:
    if spec.modality == "text" and not has_text:
        fix = "" if are_images else f": name one with {option('reading.kinds', {'COLUMN': 'text'})}"
        raise InvalidSetting(f"the encoder {spec.name} is for text, and this data has no text column{fix}")
    if spec.modality == "image" and not are_images:
        raise InvalidSetting(f"the encoder {spec.name} is for images, and this data has none")
    if not allows_encoder(settings):
        raise InvalidSetting(
            f"the encoder {spec.name} cannot be used with a preset, distortion, or the optimizers pso and classic"
        )


def _text_tokens(data: Dataset) -> int:
    assert not isinstance(data.inputs, np.ndarray)
    return sum(MINILM.tokens_in(text) for name in text_columns(data.column_types) for text in data.inputs[name].levels)

"""Occlusion (Zeiler and Fergus 2014): a pretrained encoder sees an input again with each part of it hidden."""

from collections.abc import Sequence
from itertools import product

import numpy as np

from dnn._system.arrays import Array
from dnn.components import ModelComponents
from dnn.data.reporting import Reporter
from dnn.encoding.embeddings import PICTURES, Embeddings, items_in
from dnn.encoding.terms import plain, without_words, words_in
from dnn.prediction import Explanation
from dnn.schema import REGIONS

WINDOW = 2  # regions down and across that are hidden at once: the encoder fills in a single one from those around it
GREY = 118  # about the mean of the encoder's training images
MOST_PASSES = 48  # of one text through the encoder. More words than that are hidden several at a time.


def explain_image(
    parts: ModelComponents, typical: Array, x: Array, pixels: Array, named: dict[str, int], reporter: Reporter
) -> list[Explanation]:
    """The answer less the baseline is shared among the regions, by how far hiding each moves the logit back.

    A probability near 1 would hardly move. `pixels` and `x` are one row, as it came and as it was encoded.
    """
    schema, codec = parts.encoder.schema, parts.encoder.embeddings
    assert schema.image and codec
    ((image,),) = items_in(schema, pixels)
    windows = np.zeros((*[REGIONS - WINDOW + 1] * 2, REGIONS, REGIONS), bool)
    for down, across in product(range(len(windows)), repeat=2):
        windows[down, across, down : down + WINDOW, across : across + WINDOW] = True
    windows = windows.reshape(-1, REGIONS, REGIONS)
    rows, columns = (np.arange(side) * REGIONS // side for side in schema.image.shape)
    occluded = np.where(windows[:, rows][:, :, columns, None], np.uint8(GREY), image)
    hidden = codec.scaled(PICTURES, codec.encoder.embed(occluded, reporter))
    z = parts.ensemble.logits(np.vstack([typical, x, hidden]))  # (networks, outputs, rows)
    baselines, answers = parts.target.of_stack(z[..., :2]).astype(np.float64)
    logits = z.mean(axis=0, dtype=np.float64)
    logits -= logits.mean(axis=0) if schema.classes else 0
    covers = windows.reshape(len(windows), -1)
    falls = (logits[:, 1:2] - logits[:, 2:]) @ covers / covers.sum(axis=0)  # (outputs, regions)
    explanations = []
    for name, output in named.items():
        change = answers[output] - baselines[output]
        shares = np.maximum(np.sign(change) * falls[output], 1e-12)
        contributions = dict(zip(schema.explained_names, (change * shares / shares.sum()).tolist(), strict=True))
        explanations.append(
            Explanation(of=name, baseline=float(baselines[output]), contributions=contributions, words={})
        )
    return explanations


def split_by_word(codec: Embeddings, name: str, text: str, change: Array, reporter: Reporter) -> dict[str, Array]:
    """A text's `change` of the dense inputs, among its words. What leaving each out does not explain goes by size."""
    text = plain(text)
    if not (words := list(dict.fromkeys(words_in(text)))):
        return {}
    groups: Sequence[Array] = np.array_split(np.array(words, object), min(len(words), MOST_PASSES))
    texts = [text, *(without_words(text, set(group)) for group in groups)]
    whole, *others = codec.scaled(name, codec.encoder.embed(texts, reporter))
    parts = np.array([(whole - other) / len(group) for other, group in zip(others, groups, strict=True) for _ in group])
    sizes = np.linalg.norm(parts, axis=1, keepdims=True) + 1e-9
    return dict(zip(words, parts + (change - parts.sum(axis=0)) * sizes / sizes.sum(), strict=True))

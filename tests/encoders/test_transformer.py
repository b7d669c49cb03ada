"""The NumPy transformer with random weights, against the textbook equations in float64."""

import numpy as np
import pytest
from scipy.special import erf, softmax

from dnn.encoding.pretrained.transformer import Block, LayerNorm, Linear

WIDTH, HEADS = 128, 4
SHAPES = {"q": (WIDTH, WIDTH), "k": (WIDTH, WIDTH), "v": (WIDTH, WIDTH), "o": (WIDTH, WIDTH)}
SHAPES |= {"up": (256, WIDTH), "down": (WIDTH, 256), "first": (WIDTH,), "second": (WIDTH,)}
RNG = np.random.default_rng(0)
WEIGHTS = {
    f"{name}.{part}": RNG.normal(0, 1 if len(shape) == 1 else 0.15, own).astype(np.float32)
    for name, shape in SHAPES.items()
    for part, own in (("weight", shape), ("bias", shape[:1]))
}


def linear(x, name):
    return x @ WEIGHTS[f"{name}.weight"].T + WEIGHTS[f"{name}.bias"]


def norm(x, name):
    scaled = (x - x.mean(axis=1, keepdims=True)) / np.sqrt(x.var(axis=1, keepdims=True) + 1e-6)
    return scaled * WEIGHTS[f"{name}.weight"] + WEIGHTS[f"{name}.bias"]


def attend(x):
    heads = zip(*(np.split(linear(x, name), HEADS, axis=1) for name in "qkv"), strict=True)
    return linear(np.hstack([softmax(q @ k.T / np.sqrt(WIDTH / HEADS), axis=1) @ v for q, k, v in heads]), "o")


def mlp(x):
    hidden = linear(x, "up")
    return linear(hidden * (1 + erf(hidden / np.sqrt(2))) / 2, "down")


def pre_norm(x):
    x = x + attend(norm(x, "first"))
    return x + mlp(norm(x, "second"))


def post_norm(x):
    x = norm(x + attend(x), "first")
    return norm(x + mlp(x), "second")


@pytest.mark.parametrize("reference", [pre_norm, post_norm])
@pytest.mark.parametrize("lengths", [[1], [3, 3, 3, 7, 2, 2], [300]])
def test_a_block_keeps_its_sequences_apart(reference, lengths):
    block = Block(
        heads=HEADS,
        qkv=Linear.of(WEIGHTS, *"qkv"),
        projection=Linear.of(WEIGHTS, "o"),
        attention_norm=LayerNorm(WEIGHTS, "first", 1e-6),
        up=Linear.of(WEIGHTS, "up"),
        down=Linear.of(WEIGHTS, "down"),
        mlp_norm=LayerNorm(WEIGHTS, "second", 1e-6),
    )
    sequences = [np.random.default_rng(seed).normal(size=(length, WIDTH)) for seed, length in enumerate(lengths)]
    found = getattr(block, reference.__name__)(np.vstack(sequences).astype(np.float32), lengths)
    assert found.dtype == np.float32
    np.testing.assert_allclose(found, np.vstack(list(map(reference, sequences))), atol=5e-3)  # of the GELU's tanh

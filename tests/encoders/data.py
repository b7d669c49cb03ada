import functools

import numpy as np
import pandas as pd
from PIL import Image

from tests.support import public


def noisy_pictures(folder, count=12, side=48):
    """Too large for 28x28 and no writing, so they count as photographs. Red and blue tell the labels apart."""
    rng = np.random.default_rng(0)
    for number in range(count):
        label, pixels = ("red", "blue")[number % 2], rng.integers(60, 140, (side, side + 9, 3), np.uint8)
        pixels[..., 2 * (number % 2)] += 100
        (folder / label).mkdir(parents=True, exist_ok=True)
        Image.fromarray(pixels).save(folder / label / f"{number}.png")
    return folder


def remarks(rows=60):
    rng, words = (
        np.random.default_rng(0),
        ["the", "parcel", "came", "on", "time", "and", "was", "just", "as", "it", "should", "be"],
    )
    texts = [" ".join([*rng.choice(words, 6), ("good", "bad")[row % 2]]) for row in range(rows)]
    return pd.DataFrame({"text": texts, "label": ["yes", "no"] * (rows // 2)})


def photographs(folder, source="flowers/train", labels=("daisy", "iris"), count=10, side=112):
    """Small copies, which are quick to embed."""
    for label in labels:
        (folder / label).mkdir(parents=True)
        for path in sorted(public(f"photos/{source}/{label}").iterdir())[:count]:
            Image.open(path).resize((side // 2, side // 2 - 8)).save(folder / label / path.name, quality=95)
    return folder


@functools.cache
def texts(name):
    return pd.read_csv(public(f"texts/{name}.csv.gz"))

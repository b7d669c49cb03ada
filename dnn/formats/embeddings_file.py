"""The embeddings that a job has made so far, which its later attempts and its trials share."""

from pathlib import Path

import numpy as np

from dnn._system.files import replacing
from dnn.encoding.pretrained.encoder import EmbeddingCache
from dnn.errors import DamagedFile, NewerFormat
from dnn.formats.archive import Format

EMBEDDINGS = Format("embeddings", 1)


def save(cache: EmbeddingCache, path: Path) -> None:
    keys = np.array([np.frombuffer(key, np.uint8) for key in cache], np.uint8)
    with replacing(path) as file:
        file.writelines(EMBEDDINGS.pieces({}, {"keys": keys, "vectors": np.array(list(cache.values()), np.float32)}))


def load(path: Path) -> EmbeddingCache:
    """Empty if the file is absent or unusable, since they can be made again."""
    try:
        _, arrays = EMBEDDINGS.unpack(path, "the embeddings")
    except (FileNotFoundError, DamagedFile, NewerFormat):
        return {}
    return dict(zip(map(bytes, arrays["keys"]), arrays["vectors"].copy(), strict=True))

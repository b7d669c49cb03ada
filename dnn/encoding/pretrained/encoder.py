"""A pretrained encoder as a model holds it, and the embedding of many items in batches."""

import hashlib
import math
import threading
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any
from weakref import WeakValueDictionary

import numpy as np

from dnn._system.arrays import Array
from dnn._system.safetensors import tensors_in
from dnn._system.spool import page_out
from dnn._system.thread_pool import ThreadPool
from dnn.data.reporting import Reporter
from dnn.encoding.pretrained.catalogue import ENCODERS, EncoderFile, EncoderSpec
from dnn.encoding.pretrained.dinov2 import Dinov2, patch_grid
from dnn.encoding.pretrained.sentence_bert import SentenceBert
from dnn.encoding.pretrained.store import ReadFile
from dnn.errors import DamagedFile, NewerFormat

BATCH_TOKENS = 640  # more gain little, and a server can pause only between batches
WORKING_BYTES = 12 * 2**20  # of one batch
BATCHES_PER_THREAD = 3  # in a step of several threads, at whose end they wait for the last

Items = Sequence[str] | Array  # texts, or uint8 (images, height, width, channels)
EmbeddingCache = dict[bytes, Array]  # by an item's SHA-256

_NETWORKS = WeakValueDictionary[str, Dinov2 | SentenceBert]()  # in memory, for as long as any model uses one
_LOADING = {name: threading.Lock() for name in ENCODERS}


class PretrainedEncoder:
    """Its weights are read when they are first needed. Threads may share it."""

    def __init__(self, spec: EncoderSpec, read: ReadFile) -> None:
        self.spec, self._read = spec, read

    @classmethod
    def with_hash(cls, sha256: str, read: ReadFile) -> "PretrainedEncoder":
        for spec in ENCODERS.values():
            if spec.sha256 == sha256:
                return cls(spec, read)
        raise NewerFormat("the model has a pretrained encoder that this dnn does not know: upgrade dnn")

    def __str__(self) -> str:
        """What a model file stores of it."""
        return self.spec.sha256

    def read(self, spec: EncoderSpec, file: EncoderFile) -> Array:
        """A `ReadFile` that checks the checksum."""
        content = self._read(spec, file)
        if content.dtype != np.uint8 or content.ndim != 1 or hashlib.sha256(content.data).hexdigest() != file.sha256:
            raise DamagedFile(f"the encoder {spec.name} is damaged: `dnn encoders pull {spec.name}` replaces it")
        return content

    @cached_property
    def network(self) -> Dinov2 | SentenceBert:
        with _LOADING[self.spec.name]:
            network = _NETWORKS[self.spec.name] = _NETWORKS.get(self.spec.name) or self._load()
            return network

    def embed(self, items: Items, reporter: Reporter, cache: EmbeddingCache | None = None) -> Array:
        """(items, width). Equal items are embedded once."""
        keys, cache = keys_of(items), {} if cache is None else cache
        for done, total in self.fill(cache, items, keys, ThreadPool()):
            reporter.progress("embedding", done, total)
        return np.array([cache[key] for key in keys], np.float32).reshape(len(keys), self.spec.width)

    def fill(
        self, cache: EmbeddingCache, items: Items, keys: list[bytes], thread_pool: ThreadPool
    ) -> Iterator[tuple[int, int]]:
        """Adds what the cache lacks. Before each step it yields the distinct items that are done, and their total.

        The batches depend on the items alone, so a cache that is filled in two runs has the same bits.
        """
        distinct = list(dict(zip(keys, range(len(keys)), strict=True)).values())
        batches = [batch for batch in self._batches(items, distinct) if any(keys[each] not in cache for each in batch)]
        done, start = len(distinct) - sum(map(len, batches)), 0
        while start < len(batches):
            yield done, len(distinct)
            count = BATCHES_PER_THREAD * thread_pool.size if thread_pool.size > 1 else 1
            step, start = batches[start : start + count], start + count
            for batch, vectors in zip(step, thread_pool.map(self._run, [items] * len(step), step), strict=True):
                cache.update(zip((keys[each] for each in batch), vectors, strict=True))
                done += len(batch)

    def _batches(self, items: Items, places: list[int]) -> list[list[int]]:
        """Each of similar lengths."""
        batches, tokens = list[list[int]](), BATCH_TOKENS
        for size, place in sorted((self._tokens_in(items[place]), place) for place in places):
            if (tokens := tokens + size) > BATCH_TOKENS:
                batches.append([])
                tokens = size
            batches[-1].append(place)
        return batches

    def _tokens_in(self, item: Any) -> int:
        return self.spec.tokens_in(item) if isinstance(item, str) else 1 + math.prod(patch_grid(item.shape))

    def _run(self, items: Items, batch: list[int]) -> Array:
        network = self.network
        if isinstance(network, Dinov2):
            assert isinstance(items, np.ndarray)
            images = items[batch] / np.float32(255)
            page_out(items)
            return network(images)
        texts = [network.tokenize(items[place]) for place in batch]
        order = np.argsort(list(map(len, texts)), kind="stable")
        return np.asarray(network([texts[place] for place in order])[order.argsort()])

    def _load(self) -> Dinov2 | SentenceBert:
        spec = self.spec
        weights, *others = (self.read(spec, file) for file in spec.files)
        if spec.modality == "image":
            return Dinov2(tensors_in(weights), spec.layers, spec.heads)
        return SentenceBert(
            tensors_in(weights), spec.layers, spec.heads, others[0].tobytes().decode(), spec.most_tokens
        )


def keys_of(items: Items) -> list[bytes]:
    if not isinstance(items, np.ndarray):
        return [hashlib.sha256(text.encode(errors="replace")).digest() for text in items]
    keys = []
    for image in items:
        keys.append(hashlib.sha256(np.ascontiguousarray(image).data).digest())
        page_out(items)
    return keys

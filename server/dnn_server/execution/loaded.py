"""An LRU cache of models, within a memory budget. Used from the event loop alone."""

import asyncio
import time
from collections import Counter, OrderedDict
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import NamedTuple, TypeVar

from dnn.data.table import TEXT
from dnn.data.words import fold
from dnn.encoding.encoder import COLUMN_TYPES
from dnn.encoding.pretrained.catalogue import ENCODERS, EncoderSpec
from dnn.model import Model
from dnn.nn.sparse import row_products
from dnn_api.errors import NotFound
from dnn_api.models import shared_answer
from dnn_api.names import Reference
from dnn_server.execution.budget import Room, too_busy
from dnn_server.execution.recent import RecentRows
from dnn_server.settings import MIB, ServerSettings
from dnn_server.storage.registry import Registry

# This server's own writes show at once. For another's, which a replica serves, a reference is resolved again after the
# first time, in the background. After the second, calls wait for that.
RECHECK_SECONDS, STALE_SECONDS = 0.25, 0.5
LOOKUP_THREADS = 4
MOST_RESOLVED = 10_000
BYTES_PER_HEADER_BYTE = 16  # a header's levels and statistics, as Python objects

Key = tuple[str, int]
Lookup = tuple[str, bool]  # a reference, and whether a bare name means `prod`
T = TypeVar("T")


class _Resolved(NamedTuple):
    key: Key
    changes: int  # the registry's, and the time, before it was asked
    time: float


class Loaded:
    def __init__(self, model: Model, size: int, stamp: tuple[int, ...]) -> None:
        self.model = model
        self.recent = RecentRows(model) if model.statistics.profile else None
        self.size = size + (self.recent.most_bytes if self.recent else 0)  # bytes in memory, roughly
        self.encoder = ENCODERS.get(model.schema.encoder)  # whose memory its models share
        self.stamp = stamp  # of its file
        self.schema = schema = model.schema
        self.name, self.version = schema.name, schema.version
        self.records = model.matcher.records
        self.shared_answer = shared_answer(schema)
        codecs = {name: COLUMN_TYPES[type_name] for name, type_name in schema.columns.items()}
        self.text_columns = {name for name, codec in codecs.items() if codec.CELLS is TEXT}
        self.products_per_character = max((codec.PRODUCTS_PER_CHARACTER for codec in codecs.values()), default=0)
        ensemble = model.ensemble
        one_network = row_products(ensemble.dense_count, len(ensemble.sparse), ensemble.sizes[1])
        self.products_per_row = len(model.networks) * one_network
        self.wanted_columns = set(map(fold, [*schema.columns, *schema.layout, *schema.targets]))
        longest_label = max((len(label.encode()) for label in schema.classes), default=0)
        self.row_bytes = (4 if schema.classes else 8) * schema.outputs + longest_label  # the most in an answer
        self.name_bytes = sum(map(len, schema.classes + schema.targets))  # which JSON repeats in every row


class LoadedModels:
    def __init__(self, registry: Registry, settings: ServerSettings) -> None:
        self.registry = registry
        self.settings = settings
        self.models: OrderedDict[Key, Loaded] = OrderedDict()  # least recently used first
        self._own_size = 0  # of the models, and of those that are being read
        self._encoder_users = Counter[EncoderSpec]()
        self.users: dict[Key, int] = {}
        self.room = Room()
        self._resolved: dict[Lookup, _Resolved] = {}
        self._resolving: dict[tuple[Lookup, int], asyncio.Task[Key]] = {}
        self._lookup_threads = ThreadPoolExecutor(LOOKUP_THREADS, "dnn-lookup")
        self._few_at_once = asyncio.Semaphore(2)  # while it is read, a model is there twice
        self._loading: dict[Key, asyncio.Task[Loaded]] = {}

    @property
    def size(self) -> int:
        return self._own_size + sum(spec.memory for spec, users in list(self._encoder_users.items()) if users)

    async def get(self, reference: str, serving: bool = False) -> Loaded:
        """With `serving`, a bare name means `prod`. One who keeps it across an `await` does so within `using`."""
        lookup = (reference, serving)
        key = self._cached(lookup) or await asyncio.shield(self._resolution(lookup))
        while key not in self.models:
            if key not in self._loading:
                self._loading[key] = asyncio.create_task(self._load(key))
            try:
                with _Use(self, key):
                    return await asyncio.shield(self._loading[key])
            except NotFound:  # deleted since it was resolved: the reference may mean another version now
                if key == (key := await self._resolve(lookup, self.registry.changes)):
                    raise
        self.models.move_to_end(key)
        return self.models[key]

    async def look_up(self, read: Callable[[], T]) -> T:
        """A short read of the registry, on threads that no admin call can keep busy."""
        return await asyncio.wrap_future(self._lookup_threads.submit(read))

    def using(self, loaded: Loaded) -> "_Use":
        """Keeps it in the count. Dropped while a call holds it, it would stay in memory and be loaded again."""
        return _Use(self, (loaded.name, loaded.version))

    def forget(self, name: str, versions: list[int]) -> None:
        for version in versions:
            if (name, version) in self.models:
                self._drop((name, version))

    def _drop(self, key: Key) -> None:
        loaded = self.models.pop(key)
        self._count(-1, loaded.size, loaded.encoder)

    def _count(self, sign: int, size: int, encoder: EncoderSpec | None = None) -> None:
        self._own_size += sign * size
        if encoder:
            self._encoder_users[encoder] += sign

    def _cached(self, lookup: Lookup) -> Key | None:
        known = self._resolved.get(lookup)
        if not known or known.changes != self.registry.changes:
            return None
        if (age := time.monotonic() - known.time) > RECHECK_SECONDS:
            self._resolution(lookup)
        return known.key if age < STALE_SECONDS else None

    def _resolution(self, lookup: Lookup) -> asyncio.Task[Key]:
        """Concurrent calls share one, unless the registry was written between them."""

        def finish(task: asyncio.Task[Key]) -> None:
            del self._resolving[shared]
            if task.cancelled() or task.exception():
                self._resolved.pop(lookup, None)

        if (shared := (lookup, self.registry.changes)) not in self._resolving:
            self._resolving[shared] = asyncio.create_task(self._resolve(*shared))
            self._resolving[shared].add_done_callback(finish)
        return self._resolving[shared]

    async def _resolve(self, lookup: Lookup, changes: int) -> Key:
        def read() -> tuple[int, tuple[int, ...]]:
            version = self.registry.resolve(reference, serving=lookup[1])
            return version, self.registry.stamp(reference.name, version)

        reference, began = Reference.parse(lookup[0]), time.monotonic()
        version, stamp = await self.look_up(read)
        if (key := (reference.name, version)) in self.models and self.models[key].stamp != stamp:
            self.forget(reference.name, [version])
        if len(self._resolved) > MOST_RESOLVED:
            self._resolved.clear()
        self._resolved[lookup] = _Resolved(key, changes, began)
        return key

    async def _load(self, key: Key) -> Loaded:
        try:
            file_size, *_ = stamp = await self.look_up(partial(self.registry.stamp, *key))
            self.settings.check("max_loaded_mib", file_size, f"the size of model {key[0]}:{key[1]}")
            loaded = await self._within_budget(partial(self._read, *key, stamp), file_size)
            if encoder := loaded.model.encoder.pretrained:
                total = loaded.size + encoder.spec.memory
                self.settings.check("max_loaded_mib", total, f"the size of model {key[0]}:{key[1]} with its encoder")
                await self._within_budget(lambda: encoder.network, loaded.size, encoder.spec)
        finally:
            del self._loading[key]
        self._make_room(loaded.size, loaded.encoder)
        self.models[key] = loaded
        self._count(1, loaded.size, loaded.encoder)
        return loaded

    async def _within_budget(self, read: Callable[[], T], size: int, encoder: EncoderSpec | None = None) -> T:
        if not await self.room.wait_for(lambda: self._make_room(size, encoder)):
            raise too_busy("max_loaded_mib")
        self._count(1, size, encoder)
        try:
            async with self._few_at_once:
                return await asyncio.to_thread(read)
        finally:
            self._count(-1, size, encoder)
            self.room.announce()

    def _make_room(self, size: int, encoder: EncoderSpec | None) -> bool:
        def fits() -> bool:
            more = encoder.memory if encoder and not self._encoder_users[encoder] else 0
            return self.size + size + more <= self.settings.max_loaded_mib * MIB

        while not fits() and (idle := next((key for key in self.models if key not in self.users), None)):
            self._drop(idle)
        return fits()

    def _read(self, name: str, version: int, stamp: tuple[int, ...]) -> Loaded:
        model = self.registry.file(name, version).load()
        arrays = 4 * model.parameter_count + (model.fingerprint.hashes.nbytes if model.fingerprint else 0)
        return Loaded(model, arrays + BYTES_PER_HEADER_BYTE * max(0, stamp[0] - arrays), stamp)


class _Use:
    __slots__ = ("key", "models")

    def __init__(self, models: LoadedModels, key: Key) -> None:
        self.models, self.key = models, key

    def __enter__(self) -> None:
        self.models.users[self.key] = self.models.users.get(self.key, 0) + 1

    def __exit__(self, *_: object) -> None:
        if others := self.models.users.pop(self.key) - 1:
            self.models.users[self.key] = others
        else:
            self.models.room.announce()

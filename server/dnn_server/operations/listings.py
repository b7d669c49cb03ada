"""Lists of names and of versions, with their scores."""

import asyncio
from contextlib import suppress
from functools import lru_cache
from itertools import islice

from dnn_api.names import Reference, check_name
from dnn_api.v1 import dnn_pb2 as pb
from dnn_server.operations.access import Role
from dnn_server.operations.paging import page, page_of_numbers
from dnn_server.storage.registry import UNREADABLE, ModelFile, Registry

KEPT_SUMMARIES = 10_000
MOST_THRESHOLDS = 8  # in a summary


class Listings:
    def __init__(self, registry: Registry) -> None:
        self.registry = registry

    async def ListModels(self, request: pb.ListModelsRequest, role: Role) -> pb.ListModelsResponse:
        return await asyncio.to_thread(self._names, *page(request.page_size, request.page_token))

    async def ListVersions(self, request: pb.ListVersionsRequest, role: Role) -> pb.ListVersionsResponse:
        return await asyncio.to_thread(self._versions, request)

    def _versions(self, request: pb.ListVersionsRequest) -> pb.ListVersionsResponse:
        self.registry.resolve(Reference(name := check_name(request.name)))
        versions, token = page_of_numbers(self.registry.listing(name).versions, request.page_size, request.page_token)
        aliases = self.registry.aliases(name)
        summaries = [self._summary(name, version, aliases) for version in versions]
        return pb.ListVersionsResponse(versions=summaries, next_page_token=token)

    def _names(self, size: int, after: str) -> pb.ListModelsResponse:
        listings = ((name, self.registry.listing(name)) for name in self.registry.names(after))
        found = list(islice((pair for pair in listings if pair[1].versions), size + 1))
        response = pb.ListModelsResponse(next_page_token=found[size - 1][0] if len(found) > size else "")
        for name, listing in found[:size]:
            aliases = self.registry.aliases(name) if listing.aliases else {}
            newest = self._summary(name, listing.versions[-1], aliases)
            response.models.add(name=name, versions=listing.versions, aliases=aliases, newest=newest)
        return response

    def _summary(self, name: str, version: int, aliases: dict[str, int]) -> pb.VersionSummary:
        summary = pb.VersionSummary(version=version, aliases=[each for each in aliases if aliases[each] == version])
        with suppress(*UNREADABLE):  # which leaves it with no task
            summary.MergeFromString(_of_file(self.registry.file(name, version), self.registry.stamp(name, version)))
        return summary


@lru_cache(KEPT_SUMMARIES)
def _of_file(file: ModelFile, stamp: tuple[int, ...]) -> bytes:
    stored = file.summary()
    summary = pb.VersionSummary(
        task=stored.schema.task,
        metrics={name: value for name, value in stored.metrics.items() if name.startswith("validation_")},
        thresholds=stored.schema.thresholds[:MOST_THRESHOLDS],
        rows=stored.origin.rows,
        parent=stored.origin.parent,
    )
    summary.created.FromMilliseconds(int(stored.origin.created * 1000))
    return summary.SerializeToString()

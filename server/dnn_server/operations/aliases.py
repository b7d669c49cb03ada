"""Moving aliases, and undoing that."""

import asyncio
from contextlib import suppress
from dataclasses import replace

from google.protobuf.message import Message

from dnn.errors import InvalidInput, quoted
from dnn_api.errors import NotFound
from dnn_api.moves import Evidence
from dnn_api.names import Reference, check_alias, check_name
from dnn_api.v1 import dnn_pb2 as pb
from dnn_server.execution.loaded import LoadedModels
from dnn_server.faults import log
from dnn_server.operations.access import Role
from dnn_server.operations.paging import page_of_numbers
from dnn_server.storage.history import latest_number, version_to_return_to
from dnn_server.storage.registry import UNREADABLE, AliasPreconditions, Registry


class AliasReaders:
    def __init__(self, registry: Registry) -> None:
        self.registry = registry

    async def ListAliasMoves(self, request: pb.ListAliasMovesRequest, role: Role) -> pb.ListAliasMovesResponse:
        name, version, alias = Reference.parse(request.model)
        if version:
            raise InvalidInput(f"a history is that of {name} or of {name}@ALIAS, not of a version")
        moves = await asyncio.to_thread(self.registry.moves, name)
        by_number = {move.number: move for move in moves if alias in ("", move.alias)}
        if not by_number:
            await asyncio.to_thread(self.registry.resolve, Reference(name, alias=alias))  # raises for a mistyped name
        numbers, token = page_of_numbers(by_number, request.page_size, request.page_token)
        return pb.ListAliasMovesResponse(moves=[by_number[n].to_message() for n in numbers], next_page_token=token)


class AliasWriters:
    def __init__(self, models: LoadedModels) -> None:
        self.models = models
        self.registry = models.registry

    async def SetAlias(self, request: pb.SetAliasRequest, role: Role) -> pb.SetAliasResponse:
        version, previous = await self.move(request.model, check_alias(request.alias), preconditions_of(request))
        notice = await asyncio.to_thread(self._lost_threshold, Reference.parse(request.model).name, version, previous)
        return pb.SetAliasResponse(version=version, previous=previous, notice=notice)

    async def RollBackAlias(self, request: pb.RollBackAliasRequest, role: Role) -> pb.RollBackAliasResponse:
        name, _, alias = reference = Reference.parse(request.model)
        if not alias:
            raise InvalidInput(f"say which alias to roll back, as in {name}@prod, not {quoted(request.model)}")
        moves = await asyncio.to_thread(self.registry.moves, name)
        by_hand = f"choose one with `dnn models alias {name}:VERSION {alias}`"
        if not (version := version_to_return_to(moves, alias)):
            now = await asyncio.to_thread(self.registry.resolve, reference)
            raise NotFound(f"{name}@{alias} is {name}:{now}, and has no earlier version to return to: {by_hand}")
        if version not in (await asyncio.to_thread(self.registry.listing, name)).versions:
            raise NotFound(f"{name}@{alias} came from {name}:{version}, which was deleted: {by_hand}")
        preconditions = replace(
            preconditions_of(request), is_rollback=True, if_no_move_after=latest_number(moves, alias)
        )
        version, previous = await self.move(f"{name}:{version}", alias, preconditions)
        return pb.RollBackAliasResponse(version=version, previous=previous)

    async def DeleteAlias(self, request: pb.DeleteAliasRequest, role: Role) -> pb.DeleteAliasResponse:
        name, alias = check_name(request.name), check_alias(request.alias)
        await asyncio.to_thread(self.registry.delete_alias, name, alias, preconditions_of(request).if_version)
        log.info("%s@%s was removed", request.name, request.alias, extra={"model": request.name})
        return pb.DeleteAliasResponse()

    async def move(self, model: str, alias: str, preconditions: AliasPreconditions) -> tuple[int, int]:
        """Returns the version, and the one that the alias left."""
        loaded = await self.models.get(model)  # load, then swap: callers never wait for the file
        name, version = loaded.name, loaded.version
        previous = await asyncio.to_thread(self.registry.set_alias, Reference(name, version), alias, preconditions)
        left = f", and left version {previous}" if previous not in (0, version) else ""
        log.info("%s@%s points at version %d%s", name, alias, version, left, extra={"model": name, "version": version})
        return version, previous

    def _lost_threshold(self, name: str, version: int, previous: int) -> str | None:
        """Nothing is refused, but a lost threshold changes the callers' labels."""
        with suppress(*UNREADABLE):
            old, new = (self.registry.file(name, each) for each in (previous, version))
            if old.summary().schema.thresholds and not new.summary().schema.thresholds:
                return f"{old.reference} had a threshold, and {new.reference} has none"
        return None


def preconditions_of(request: Message) -> AliasPreconditions:
    given = {field.name: value for field, value in request.ListFields()}
    return AliasPreconditions(
        evidence=Evidence.of(given["evidence"]) if "evidence" in given else None,
        if_version=given.get("if_version"),
        if_no_move_after=given.get("if_no_move_after"),
    )

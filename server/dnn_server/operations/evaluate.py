"""A model on a caller's file: its scores, a promotion by them, and the file's rows for the methods that take rows."""

import asyncio
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from dnn.errors import InvalidSetting
from dnn.evaluation.comparison import check_count
from dnn_api.errors import NotBetter
from dnn_api.names import Reference, check_alias
from dnn_api.v1 import dnn_pb2 as pb
from dnn_server.execution.loaded import LoadedModels
from dnn_server.execution.tasks import Compare, Convert, Evaluate, Judge, Label, Labels, Sample, Stored
from dnn_server.operations.access import Role
from dnn_server.operations.aliases import AliasWriters
from dnn_server.operations.explain import Request as Labelling
from dnn_server.operations.files import Upload, WithFile
from dnn_server.storage.folder_registry import Registry
from dnn_server.storage.history import latest_number

MOST_COMPARED = 20


@dataclass(frozen=True)
class Scored:
    models: list[str]
    labels: Labels
    alias: str = ""  # to move
    if_version: int | None = None  # that it must point at
    if_not_worse: bool = False  # will do, in place of better


def stored(registry: Registry, model: str) -> Stored:
    version = registry.resolve(reference := Reference.parse(model))
    return Stored(str(registry.path(reference.name, version)), reference.name, version)


class FileScores:
    def __init__(self, registry: Registry) -> None:
        self.registry = registry

    async def EvaluateFile(self, sent: WithFile[Scored], role: Role) -> dict[str, Any]:
        return await sent.upload.run(Evaluate(**await _scoring(self.registry, sent, sent.request.models)))

    async def CompareOnFile(self, sent: WithFile[Scored], role: Role) -> dict[str, Any]:
        check_count(len(models := sent.request.models))
        if len(models) > MOST_COMPARED:
            raise InvalidSetting(f"compare at most {MOST_COMPARED} models at a time")
        return await sent.upload.run(Compare(**await _scoring(self.registry, sent, models)))

    async def ExportOnnx(self, sent: WithFile[str], role: Role) -> Path:
        model, output = stored(self.registry, sent.request), sent.upload.new_file()
        await sent.upload.run(Convert(model=model, output=str(output)), output)
        return output


class Promotions:
    def __init__(self, aliases: AliasWriters) -> None:
        self.aliases, self.registry = aliases, aliases.registry

    async def PromoteOnFile(self, sent: WithFile[Scored], role: Role) -> dict[str, Any]:
        """Where the alias stands is read before the scoring, and the move is refused if that has changed."""
        alias, new = check_alias(sent.request.alias), stored(self.registry, sent.request.models[0])
        seen = latest_number(await asyncio.to_thread(self.registry.moves, new.name), alias)
        is_stored = alias in self.registry.listing(new.name).aliases
        held = self.registry.resolve(Reference(new.name, alias=alias)) if is_stored else 0
        models = [f"{new.name}:{version}" for version in (new.version, held) if version]
        found = await sent.upload.run(
            Judge(**await _scoring(self.registry, sent, models), allows_tie=sent.request.if_not_worse)
        )
        if not found.evidence:
            raise NotBetter(f"the alias was not moved: {found.refusal}")
        held = held if sent.request.if_version is None else sent.request.if_version
        request = pb.SetAliasRequest(
            model=models[0], alias=alias, if_version=held, if_no_move_after=seen, evidence=vars(found.evidence)
        )
        moved = await self.aliases.SetAlias(request, role)
        return {"version": moved.version, "previous": moved.previous, "comparison": found.comparison}


async def add_rows(
    request: Labelling | pb.GetDriftRequest, upload: Upload, labels: Labels, models: LoadedModels
) -> None:
    """Completes a request as a client would, with as many of the file's rows as its method uses."""
    schema = (await models.get(request.model)).schema
    request.model, source = schema.reference, await upload.source()
    rows: pb.Data | pb.LabelledData
    if isinstance(request, pb.GetDriftRequest):
        rows, content = request.inputs, await upload.run(Sample(source=source, schema=schema))
    else:
        rows, content = request.data, await upload.run(Label(source=source, schema=schema, labels=labels))
    models.settings.check("max_message_mib", len(content), "the size of the rows")
    rows.MergeFromString(content)


async def _scoring(registry: Registry, sent: WithFile[Scored], models: list[str]) -> dict[str, Any]:
    found = [stored(registry, model) for model in models]  # before a long upload
    return {"models": found, "source": await sent.upload.source(), "labels": sent.request.labels}

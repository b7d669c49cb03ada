"""Promote: moves an alias if labelled rows speak for the candidate."""

import asyncio
from functools import partial

from dnn.data.reporting import Collector
from dnn_api.evaluation import write_comparison
from dnn_api.names import Reference, check_alias
from dnn_api.v1 import dnn_pb2 as pb
from dnn_server.operations.access import Role
from dnn_server.operations.aliases import AliasWriters, preconditions_of
from dnn_server.operations.evaluate import Scoring, score, with_notices
from dnn_server.operations.promotion_rule import Decision, decide
from dnn_server.operations.uploads import WithUpload
from dnn_server.storage.history import latest_number
from dnn_server.storage.registry import AliasPreconditions


class Judge(Scoring[Decision]):
    """Whether the first model may replace any second one."""

    filename: str
    allows_tie: bool

    def run(self, reporter: Collector) -> Decision:
        candidate, *current = self.evaluations(reporter)
        return decide(self.filename, candidate, current[0] if current else None, self.allows_tie)


class Promotions:
    def __init__(self, aliases: AliasWriters) -> None:
        self.aliases, self.registry = aliases, aliases.registry

    async def Promote(self, sent: WithUpload[pb.PromoteRequest], role: Role) -> pb.PromoteResponse:
        """Where the alias stands is read before the scoring, and the move is refused if that has changed."""
        request, upload, alias = sent.request, sent.upload, check_alias(sent.request.alias)
        models = [candidate := await upload.workspace.pin(request.model)]
        latest_move, current = await asyncio.to_thread(self._state_of, candidate.name, alias)
        preconditions_of(request).check(candidate.name, alias, current, latest_move)
        if current:
            models.append(await upload.workspace.pin(f"{candidate.name}:{current}"))
        task = partial(Judge, filename=request.filename, allows_tie=request.if_not_worse)
        decision = await score(task, models, request.data, upload)
        response = pb.PromoteResponse(
            name=candidate.name, alias=alias, version=current, previous=current, refusal=decision.refusal
        )
        if decision.comparison:
            response.comparison.CopyFrom(write_comparison(with_notices(decision.comparison, upload)))
        response.notices.extend(response.comparison.notices or upload.notices + decision.notices)
        if decision.evidence:
            unchanged = AliasPreconditions(evidence=decision.evidence, if_version=current, if_no_move_after=latest_move)
            response.version, _ = await self.aliases.move(candidate.reference, alias, unchanged)
        return response

    def _state_of(self, name: str, alias: str) -> tuple[int, int]:
        """The number of its latest move, and its version. `latest` points at none unless it is stored."""
        latest_move = latest_number(self.registry.moves(name), alias)
        is_stored = alias in self.registry.listing(name).aliases
        return latest_move, self.registry.resolve(Reference(name, alias=alias)) if is_stored else 0

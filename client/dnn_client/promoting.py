"""Moving an alias on evidence."""

import os
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from dnn.errors import DnnError
from dnn.evaluation.metrics import Evaluation
from dnn_api.promotion import decide
from dnn_api.v1 import dnn_pb2 as pb
from dnn_client.calls import Calls
from dnn_client.results import ModelInfo, Promotion


def move(calls: Calls, info: ModelInfo, alias: str, **conditions: Any) -> Promotion:
    done = calls.one(calls.stub.SetAlias, pb.SetAliasRequest(model=info.reference, alias=alias, **conditions))
    return Promotion(info.name, alias, done.version, done.previous)


def current_version(calls: Calls, name: str, alias: str) -> ModelInfo | None:
    """That a stored alias points at. `latest` alone is none."""
    found = calls.one(calls.stub.GetModel, pb.GetModelRequest(model=f"{name}@{alias}", missing_ok=True)).model
    return ModelInfo.of(found) if alias in found.aliases else None


def move_by_hand(calls: Calls, info: ModelInfo, alias: str) -> Promotion:
    """Nothing is refused, but a lost threshold changes the callers' labels."""
    done = move(calls, info, alias)
    if done.previous and not info.thresholds:
        with suppress(DnnError):  # the version that it left may be damaged or gone
            left = calls.one(calls.stub.GetModel, pb.GetModelRequest(model=f"{info.name}:{done.previous}")).model
            if left.schema.thresholds:
                calls.reporter.report(f"{info.name}:{done.previous} had a threshold, and {info.reference} has none")
    return done


def move_on_evidence(
    calls: Calls, info: ModelInfo, alias: str, data: str, evaluate: Callable[[str], Evaluation], allows_tie: bool
) -> Promotion:
    """Where the alias stands is read before the scoring, and the server refuses the move if that has changed."""
    moves = calls.one(calls.stub.ListAliasMoves, pb.ListAliasMovesRequest(model=info.name, page_size=1)).moves
    current = current_version(calls, info.name, alias)
    held = current.version if current else 0
    decision = decide(data, evaluate(info.reference), evaluate(current.reference) if current else None, allows_tie)
    if not decision.evidence:
        return Promotion(info.name, alias, held, held, decision.comparison, decision.refusal)
    seen = moves[0].number if moves else 0
    done = move(calls, info, alias, if_version=held, if_no_move_after=seen, evidence=vars(decision.evidence))
    return replace(done, comparison=decision.comparison)


def name_of(x: Any) -> str:
    """A file's, without its folders. Empty for data in memory."""
    return os.fsencode(Path(x).name).decode(errors="replace") if isinstance(x, str | os.PathLike) else ""

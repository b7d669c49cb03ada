"""Moving an alias on evidence."""

import os
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

from dnn.evaluation import Evaluation
from dnn_api.moves import weigh_evidence
from dnn_api.v1 import dnn_pb2 as pb
from dnn_client.calls import Calls
from dnn_client.results import ModelInfo, Promotion


def move(calls: Calls, info: ModelInfo, alias: str, **conditions: Any) -> Promotion:
    done = calls.one(calls.stub.SetAlias, pb.SetAliasRequest(model=info.reference, alias=alias, **conditions))
    return Promotion(info.name, alias, done.version, done.previous)


def move_if_better(
    calls: Calls, info: ModelInfo, alias: str, data: str, evaluate: Callable[[str], Evaluation]
) -> Promotion:
    """Where the alias stands is read before the scoring, and the server refuses the move if that has changed."""
    moves = calls.one(calls.stub.ListAliasMoves, pb.ListAliasMovesRequest(model=info.name, page_size=1)).moves
    held = calls.one(
        calls.stub.GetModel, pb.GetModelRequest(model=f"{info.name}@{alias}", missing_ok=True)
    ).model.version
    evidence, comparison = weigh_evidence(
        data, evaluate(info.reference), evaluate(f"{info.name}:{held}") if held else None
    )
    if not evidence:
        return Promotion(info.name, alias, held, held, comparison)
    seen = moves[0].number if moves else 0
    return replace(
        move(calls, info, alias, if_version=held, if_no_move_after=seen, evidence=vars(evidence)), comparison=comparison
    )


def name_of(x: Any) -> str:
    """A file's, without its folders. Empty for data in memory."""
    return os.fsencode(Path(x).name).decode(errors="replace") if isinstance(x, str | os.PathLike) else ""

"""The moves of an alias, to and from their messages. The registry stores them in this form too."""

import math
from dataclasses import asdict, dataclass, replace
from datetime import UTC, datetime

from dnn.comparison import Comparison, compare, loss_name
from dnn.errors import InvalidInput
from dnn.evaluation import Evaluation
from dnn_api.v1 import dnn_pb2 as pb

LONGEST_TEXT = 200


@dataclass(frozen=True, kw_only=True)
class Evidence:
    """How the new version did beside the one that the alias left."""

    data: str = ""  # what the rows were, such as a file's name
    rows: int = 0
    metric: str = ""
    loss: float = 0.0
    previous_loss: float | None = None  # None, as what follows, if the alias was new
    lower: float | None = None  # the 95% confidence interval of their difference
    upper: float | None = None
    verdict: str = ""

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            if len(value) > LONGEST_TEXT if isinstance(value, str) else not math.isfinite(value or 0):
                raise InvalidInput(f"the evidence's {name} is not finite, or has over {LONGEST_TEXT} characters")

    @classmethod
    def of(cls, message: pb.Evidence) -> "Evidence":
        return cls(**{field.name: value for field, value in message.ListFields()})


def weigh_evidence(data: str, new: Evaluation, old: Evaluation | None) -> tuple[Evidence | None, Comparison | None]:
    """No evidence unless the new version's loss is lower, and no comparison for a new alias."""
    metric = loss_name(new)
    evidence = Evidence(data=data[:LONGEST_TEXT], rows=new.rows, metric=metric, loss=new.metrics[metric])
    if old is None:
        return evidence, None
    comparison = compare([old, new])
    (found,) = comparison.differences
    evidence = replace(
        evidence, previous_loss=old.metrics[metric], lower=found.lower, upper=found.upper, verdict=found.verdict
    )
    return evidence if found.difference < 0 else None, comparison


@dataclass(frozen=True, kw_only=True)
class Move:
    number: int  # from 1, within the name
    alias: str
    time: datetime
    version: int  # 0 if the alias was removed
    previous: int  # 0 if it was new
    is_rollback: bool = False
    evidence: Evidence | None = None

    @classmethod
    def of(cls, message: pb.AliasMove) -> "Move":
        return cls(
            number=message.number,
            alias=message.alias,
            time=message.time.ToDatetime(UTC),
            version=message.version,
            previous=message.previous,
            is_rollback=message.is_rollback,
            evidence=Evidence.of(message.evidence) if message.HasField("evidence") else None,
        )

    def to_message(self) -> pb.AliasMove:
        return pb.AliasMove(**asdict(self))

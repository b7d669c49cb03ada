"""What a job is to do, as it is stored."""

import json
from dataclasses import asdict, dataclass
from typing import Any

from dnn.schema.signature import Signature


@dataclass(frozen=True)
class SweepSpec:
    trials: int
    seconds: float  # 0 for no budget
    space: dict[str, Any]
    given: dict[str, Any]  # the user's settings, which every trial has


@dataclass(frozen=True)
class JobSpec:
    name: str
    recipe: dict[str, Any]  # complete, so that a resumed job keeps its defaults and its threads
    signature: Signature
    dataset: str
    validation: str  # a dataset, or ""
    parent: str  # NAME:VERSION, or ""
    new_schema: bool
    sweep: SweepSpec | None = None

    def to_json(self) -> str:
        return json.dumps(asdict(self))

    @classmethod
    def from_json(cls, text: str) -> "JobSpec":
        spec = json.loads(text)
        sweep = spec["sweep"] and SweepSpec(**spec["sweep"])
        return cls(**spec | {"signature": Signature.from_json(spec["signature"]), "sweep": sweep})

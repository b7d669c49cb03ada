"""What a job is to do, as it is stored."""

import json
from dataclasses import asdict, dataclass
from typing import Any

from dnn.schema.signature import Signature


@dataclass(frozen=True)
class JobSpec:
    name: str
    recipe: dict[str, Any]  # complete, so that a resumed job keeps its defaults and its threads
    signature: Signature
    dataset: str
    validation: str  # a dataset, or ""
    parent: str  # NAME:VERSION, or ""
    new_schema: bool

    def to_json(self) -> str:
        return json.dumps(asdict(self))

    @classmethod
    def from_json(cls, text: str) -> "JobSpec":
        spec = json.loads(text)
        return cls(**spec | {"signature": Signature.from_json(spec["signature"])})

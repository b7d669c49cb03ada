"""What a job is to do, as it is stored."""

from dataclasses import dataclass, field
from typing import Any

import msgspec

from dnn.config import TrainConfig
from dnn.formats.archive import reading
from dnn.schema import Schema


@dataclass(frozen=True, kw_only=True)
class SweepSpec:
    trials: int
    seconds: float  # 0 for no budget
    space: dict[str, Any]
    given: dict[str, Any]  # the user's settings, which every trial has


@dataclass(frozen=True, kw_only=True)
class JobSpec:
    name: str
    recipe: TrainConfig  # a stored key. It is complete, so that a resumed job keeps its defaults and its threads
    schema: Schema
    dataset: str
    validation: str = ""  # a dataset
    parent: str = ""  # NAME:VERSION
    new_schema: bool = False
    memory: int = 0  # bytes, by the plan's estimate
    sweep: SweepSpec | None = None
    request_digest: str = ""  # if it has a request_id. A job of 0.2.0 has none.
    given: dict[str, Any] = field(default_factory=dict)  # the user's settings, if it may have a pretrained encoder

    @property
    def datasets(self) -> list[str]:
        return [self.dataset, self.validation] if self.validation else [self.dataset]

    def to_json(self) -> str:
        return msgspec.json.encode(self).decode()

    @classmethod
    def from_json(cls, text: bytes) -> "JobSpec":
        with reading("the job's record"):
            return msgspec.json.decode(text, type=cls)

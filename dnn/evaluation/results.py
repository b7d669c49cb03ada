"""A decision threshold, as a caller gets it."""

from dataclasses import dataclass


@dataclass(frozen=True, kw_only=True)
class Threshold:
    """One that a model has, with what the validation rows lead one to expect. Without such rows, those are None."""

    of: str  # the positive class, or a target
    at: float
    precision: float | None = None
    recall: float | None = None
    f1: float | None = None
    chosen: float | None = None  # the share of all rows
    rule: str = ""  # by which it was chosen, such as "recall 0.8". Empty for a version of 0.2.0.

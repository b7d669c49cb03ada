"""Whether an alias may move to a candidate, by the scores of both versions on one labelled file."""

from dataclasses import dataclass, field, replace

from dnn.data.words import loosely
from dnn.evaluation.comparison import (
    BETTER,
    NO_NEW_ROWS,
    WORSE,
    Comparison,
    compare_on,
    loss_name,
    new_rows,
    notices_about,
)
from dnn.evaluation.curves import effective_rows
from dnn.evaluation.metrics import Evaluation
from dnn.evaluation.thresholds import USUAL
from dnn.schema import REGRESSION
from dnn_api.moves import LONGEST_TEXT, Evidence

# The non-inferiority margin is this share of the current version's loss. A log loss can be next to nothing, so there
# it is at least the second share, of a constant guess's.
MARGIN, LEAST_MARGIN = 0.05, 0.01
FEWEST_ROWS_NOT_WORSE = 100  # by the effective sample size. Fewer may lack the rows that a candidate gets wrong.


@dataclass(frozen=True)
class Decision:
    evidence: Evidence | None  # None if the alias must stay
    comparison: Comparison | None  # None for a new alias, or without new rows
    refusal: str = ""  # why it must stay
    notices: list[str] = field(default_factory=list)  # where there is no comparison to hold them


def decide(data: str, candidate: Evaluation, current: Evaluation | None, allows_tie: bool) -> Decision:
    """`current` is None for a new alias. With `allows_tie`, a candidate that is surely not materially worse will do."""
    rows = new_rows([current, candidate] if current else [candidate])
    if not rows.evaluations:
        return Decision(None, None, NO_NEW_ROWS)
    scored = rows.evaluations[-1]
    metric = loss_name(scored)
    evidence = Evidence(
        data=data[:LONGEST_TEXT],
        rows=scored.rows,
        overlap=rows.overlap,
        metric=metric,
        loss=scored.metrics[metric],
    )
    if not current:
        return Decision(evidence, None, notices=notices_about(rows))
    comparison, current = compare_on(rows), rows.evaluations[0]
    if refusal := _lost_threshold(comparison, current, scored) or _lack_of_proof(comparison, current, allows_tie):
        return Decision(None, comparison, refusal)
    (found,), previous = comparison.differences, current.metrics[metric]
    evidence = replace(evidence, previous_loss=previous, lower=found.lower, upper=found.upper, verdict=found.verdict)
    return Decision(evidence, comparison)


def _lost_threshold(comparison: Comparison, current: Evaluation, candidate: Evaluation) -> str:
    """The loss knows nothing of thresholds, and callers get other labels without one."""
    old, new = comparison.models
    is_comparable = candidate.thresholds and loosely(candidate.positive) == loosely(current.positive)
    kept = candidate.thresholds if is_comparable else [USUAL] * len(current.thresholds)
    if not any(after == USUAL != before for before, after in zip(current.thresholds, kept, strict=False)):
        return ""
    return f"{old} has a threshold that {new} lacks: give it one with `dnn models threshold {new}`"


def _lack_of_proof(comparison: Comparison, current: Evaluation, allows_tie: bool) -> str:
    (found,), (old, new) = comparison.differences, comparison.models
    if old == new:
        return f"it already points at {new}"
    if found.verdict == BETTER:
        return ""
    if found.verdict == WORSE:
        return f"{new} is worse than {old}"
    if comparison.doubt or not allows_tie:
        return f"these rows cannot tell {new} from {old}" + (f": {comparison.doubt}" if comparison.doubt else "")
    if effective_rows(current.weights) < FEWEST_ROWS_NOT_WORSE - 1e-6:
        return f"it takes {FEWEST_ROWS_NOT_WORSE} new rows of even weight to show that {new} is not worse"
    margin = MARGIN * current.metrics[comparison.metric]
    if current.task != REGRESSION:
        margin = max(margin, LEAST_MARGIN * current.baseline[comparison.metric])
    if found.upper > margin:
        return (
            f"the loss of {new} may be higher by {found.upper:.3g}, and up to {margin:.3g} is allowed: give more rows"
        )
    return ""

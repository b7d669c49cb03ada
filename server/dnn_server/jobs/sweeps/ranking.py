"""The order of a sweep's finished trials."""

from collections.abc import Iterable

from dnn_api.v1 import dnn_pb2 as pb

DEFAULTS = 1  # the number of the trial that has the default settings


def cost(trial: pb.Trial) -> float:
    """The sweep's metric, negated, or else the validation loss."""
    return -trial.score if trial.HasField("score") else trial.validation_loss


class Leaderboard:
    def __init__(self, trials: Iterable[pb.Trial] = ()) -> None:
        self._costs: dict[int, float] = {}
        self._margin = 0.0
        for trial in trials:
            self.add(trial)

    def add(self, trial: pb.Trial) -> None:
        if trial.state != "finished":
            return
        self._costs[trial.number] = cost(trial)
        if trial.number == DEFAULTS:
            has_score = trial.HasField("score")
            self._margin = trial.score_standard_error if has_score else trial.validation_loss_standard_error

    def ranking(self, published: int = 0) -> list[int]:
        """The winner first, then by cost. The defaults win unless a trial beats them by their standard error."""
        numbers = sorted(sorted(self._costs), key=self._costs.__getitem__)
        is_tie = DEFAULTS in self._costs and self._costs[DEFAULTS] - self._costs[numbers[0]] <= self._margin
        winner = published or (DEFAULTS if is_tie else 0)
        return sorted(numbers, key=lambda number: number != winner)

"""Optuna's part: what to try next, and when to give up on a trial.

The job's event log is the only record. Each trial gets a study of its own, rebuilt from the trials that
have ended, so there is nothing else to store or to recover.
"""

from collections.abc import Iterable, Sequence
from typing import Any

from dnn._system.lazy import extra
from dnn.config import parse_settings
from dnn_api.settings import read_settings
from dnn_api.v1 import dnn_pb2 as pb
from dnn_server.jobs.sweeps.ranking import cost
from dnn_server.jobs.sweeps.space import Space

CURVE_POINTS = 10  # trials differ in their epochs, so they are compared at each tenth of their length
SPARED_POINTS = 3  # under a cosine schedule, a good trial can look poor early
RANDOM_TRIALS = 8


class OptunaSearch:
    """Of one trial: TPE sampling (Bergstra et al. 2011), and median pruning."""

    def __init__(self, space: Space, history: Iterable[pb.Trial], seed: int) -> None:
        self.optuna = optuna = extra("optuna", "sweep", "a sweep")
        optuna.logging.set_verbosity(optuna.logging.ERROR)
        self.space = space
        self.distributions = {name: self._distribution(dimension) for name, dimension in space.items()}
        self.study = optuna.create_study(
            sampler=optuna.samplers.TPESampler(n_startup_trials=RANDOM_TRIALS, seed=seed % 2**32),
            pruner=optuna.pruners.MedianPruner(n_startup_trials=3, n_warmup_steps=SPARED_POINTS),
        )
        self.study.add_trials([self._frozen(trial) for trial in history if trial.state != "running"])
        self.trial = self.study.ask(self.distributions)

    def suggestion(self) -> dict[str, Any]:
        pairs = self.trial.params.items()
        return {name: self._readable(name, value) for name, value in pairs}

    def _readable(self, name: str, value: Any) -> Any:
        """Three digits are plenty, and keep the command that repeats a trial short."""
        dimension = self.space[name]
        if isinstance(dimension, list):
            return dimension[value]
        return (
            min(max(float(f"{value:.3g}"), dimension["low"]), dimension["high"]) if isinstance(value, float) else value
        )

    def is_poor(self, curve: Sequence[float]) -> bool:
        """Whether the curve's newest point is worse than the median of the finished trials'."""
        self.trial.report(curve[-1], len(curve) - 1)
        return bool(self.trial.should_prune())

    def _distribution(self, dimension: Any) -> Any:
        kinds = self.optuna.distributions
        if isinstance(dimension, list):  # by index, because a choice may itself be a list
            return kinds.CategoricalDistribution(range(len(dimension)))
        return (kinds.IntDistribution if isinstance(dimension["low"], int) else kinds.FloatDistribution)(**dimension)

    def _frozen(self, trial: pb.Trial) -> Any:
        states, params = self.optuna.trial.TrialState, {}
        for name, value in read_settings(trial.settings).items():
            dimension = self.space[name]
            if isinstance(dimension, list):
                value = [parse_settings({name: choice})[name] for choice in dimension].index(value)
            params[name] = value
        finished = trial.state == "finished"
        return self.optuna.trial.create_trial(
            state=states.COMPLETE if finished else states.PRUNED,  # so that it also steers away from what diverged
            value=cost(trial) if finished else None,
            params=params,
            distributions={name: self.distributions[name] for name in params},
            intermediate_values=dict(enumerate(trial.curve)),
        )

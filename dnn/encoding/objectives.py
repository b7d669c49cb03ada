"""The losses that a regression may minimise, by the names that users give."""

from collections.abc import Callable
from typing import NamedTuple

from dnn._system.arrays import Array
from dnn.nn.losses import Loss, Pinball, SquaredError, TweedieDeviance

SQUARED, ABSOLUTE, POISSON, TWEEDIE, QUANTILE = "squared", "absolute", "poisson", "tweedie", "quantile"
TWEEDIE_POWER = 1.5


class Objective(NamedTuple):
    loss: Loss
    metric: str  # under which an evaluation reports it
    quantile: float | None = None  # that it estimates. None is the mean.

    @property
    def has_log_link(self) -> bool:
        return isinstance(self.loss, TweedieDeviance)

    def by_cell(self, values: Array, truth: Array) -> Array:
        """The loss of predictions in the target's own unit."""
        return self.loss.by_row(self.loss.link(values.reshape(1, -1)), truth.reshape(1, -1)).reshape(truth.shape)


# Each from the setting `quantile`.
OBJECTIVES: dict[str, Callable[[float], Objective]] = {
    SQUARED: lambda _: Objective(SquaredError(), "rmse"),
    ABSOLUTE: lambda _: Objective(Pinball(0.5, factor=2), "mae", quantile=0.5),
    POISSON: lambda _: Objective(TweedieDeviance(1), "poisson_deviance"),
    TWEEDIE: lambda _: Objective(TweedieDeviance(TWEEDIE_POWER), "tweedie_deviance"),
    QUANTILE: lambda level: Objective(Pinball(level), "pinball_loss", quantile=level),
}

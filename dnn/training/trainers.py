"""The trainer that a config calls for, with any loss that was left to validation settled."""

from collections import deque
from dataclasses import replace

from dnn.config import TrainConfig
from dnn.data.dataset import Dataset
from dnn.encoding.objectives import SQUARED, TWEEDIE
from dnn.encoding.pretrained.catalogue import AUTO, NONE
from dnn.encoding.pretrained.encoder import EmbeddingCache, PretrainedEncoder
from dnn.errors import Diverged
from dnn.model import Model
from dnn.schema import REGRESSION
from dnn.training.forecasting import ForecastTrainer
from dnn.training.planning import plan
from dnn.training.trainer import Trainer

PILOT_ROWS = 10_000
CLEAR_GAIN = 0.01  # of the RMSE


def trainer_for(
    data: Dataset,
    config: TrainConfig,
    validation: Dataset | None = None,
    parent: Model | None = None,
    pretrained: PretrainedEncoder | None = None,
    cache: EmbeddingCache | None = None,
) -> Trainer:
    if config.loss == AUTO:
        config = replace(config, loss=_validated_loss(data.sampled(PILOT_ROWS), config.weight))
    return (ForecastTrainer if config.horizon else Trainer)(data, config, validation, parent, pretrained, cache)


def _validated_loss(data: Dataset, weight: str) -> str:
    """Tweedie, unless the squared loss is clearly better. Both runs have the defaults, so a sweep's trials agree."""

    def rmse(loss: str) -> float:
        settings = {"task": REGRESSION, "loss": loss, "weight": weight, "time": "", "encoder": NONE, "fast": False}
        deque(trainer := Trainer(data, plan(data, settings).config), maxlen=0)
        return float(trainer.position.kept["validation_rmse"] or 0)

    try:
        return SQUARED if rmse(SQUARED) < (1 - CLEAR_GAIN) * rmse(TWEEDIE) else TWEEDIE
    except Diverged:
        return SQUARED

"""Particle swarm optimisation: no derivatives, only losses. An epoch is one move of the swarm."""

from typing import Any, ClassVar

import numpy as np

from dnn._system.arrays import Array
from dnn.config import TrainConfig
from dnn.errors import InvalidSetting
from dnn.nn.sparse import SparseRows
from dnn.training.learners.learner import Learner

MOST_PARAMETERS = 2000  # a random search in more dimensions than this gets nowhere
PARTICLES = 40
# Clerc and Kennedy's constriction coefficients, under which a swarm settles.
INERTIA = 0.7298
PULL = 1.49618
TOP_SPEED = 0.5


class ParticleSwarm(Learner):
    """PSO (Kennedy and Eberhart 1995). Positions are (particles, parameters), and `network` holds the global best."""

    UNUSED = (
        "momentum",
        "weight_decay",
        "dropout",
        "sparsity",
        "averaging",
        "learning_rate",
        "batch_size",
        "schedule",
        "distortion",
    )
    SEARCH_SPACE: ClassVar[dict[str, Any]] = {"hidden": [[4], [8], [16]], "activation": ["tanh", "relu"]}
    TAKES_ALL_ROWS = True

    @staticmethod
    def defaults(rows: int) -> dict[str, Any]:
        small = {"hidden": (8,), "activation": "tanh", "members": 1, "bins": 0, "schedule": TrainConfig.schedule}
        return small | {"epochs": 300, "dropout": 0.0, "sparsity": 0.0, "averaging": 0.0, "distortion": 0.0}

    @staticmethod
    def check(config: TrainConfig, parameters: int) -> None:
        if parameters > MOST_PARAMETERS:
            raise InvalidSetting(
                f"this network has {parameters:,} parameters, too large for a particle swarm, which takes at most "
                f"{MOST_PARAMETERS:,}: use fewer hidden units, or the optimizer adam"
            )

    def _set_up(self, rows: int) -> None:
        network, rng = self.network, self.rng
        self.positions = np.tile(network.parameters, (PARTICLES, 1))
        self.positions[1:] += rng.normal(0, TOP_SPEED, self.positions[1:].shape)
        self.velocities = np.zeros_like(self.positions)
        self.best_positions = self.positions.copy()
        self.best_losses = np.full(PARTICLES, np.inf)
        self.particles = [network.with_parameters(position) for position in self.positions]

    def learn(self, x: Array, y: Array, sparse: SparseRows | None = None, weights: Array | None = None) -> float:
        """x must be every training row, so that losses compare from one epoch to the next."""
        losses = np.array([self.loss.total(particle.logits(x, sparse), y, weights) for particle in self.particles])
        improved = losses < self.best_losses
        self.best_losses[improved] = losses[improved]
        self.best_positions[improved] = self.positions[improved]
        best = self.best_losses.argmin()
        self.network.parameters[...] = self.best_positions[best]

        # v <- w v + c r1 (own best - x) + c r2 (swarm's best - x);  x <- x + v
        r1, r2 = self.rng.random((2, *self.positions.shape), np.float32)
        self.velocities *= INERTIA
        self.velocities += PULL * r1 * (self.best_positions - self.positions)
        self.velocities += PULL * r2 * (self.network.parameters - self.positions)
        np.clip(self.velocities, -TOP_SPEED, TOP_SPEED, out=self.velocities)
        self.positions += self.velocities
        return float(self.best_losses[best])

    def state(self) -> dict[str, Array]:
        return super().state() | {
            "positions": self.positions,
            "velocities": self.velocities,
            "best_positions": self.best_positions,
            "best_losses": self.best_losses,
        }

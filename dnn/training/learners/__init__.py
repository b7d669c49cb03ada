"""The ways to move one network's parameters, by the name of their optimizer."""

from dnn.training.learners.classic import Classic
from dnn.training.learners.descent import AdamDescent, Descent, SgdDescent
from dnn.training.learners.learner import Learner
from dnn.training.learners.swarm import ParticleSwarm

LEARNERS: dict[str, type[Learner]] = {"adam": AdamDescent, "sgd": SgdDescent, "pso": ParticleSwarm, "classic": Classic}


def is_gradient_descent(optimizer: str) -> bool:
    """In mini-batches, under the task's own loss."""
    return issubclass(LEARNERS[optimizer], Descent)

"""The ways to move one network's parameters, behind one interface."""

from typing import Protocol

from dnn.arrays import Array
from dnn.network import Network


class Learner(Protocol):
    network: Network

    def learn(self, x: Array, y: Array) -> float:
        """Trains on one block of rows and returns their summed loss.

        x is (rows, inputs + bias), ending in a column of ones; y is (outputs, rows).
        """

    def state(self) -> dict[str, Array]:
        """The live arrays that a checkpoint saves, and that a resume overwrites."""

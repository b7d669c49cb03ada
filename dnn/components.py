"""The first layer is a sum over the inputs, so each of the user's columns has its own part in it."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate, pairwise
from typing import NamedTuple

import numpy as np

from dnn._system.arrays import Array
from dnn.encoding.encoder import Encoder
from dnn.encoding.targets import Target
from dnn.nn.network import Network
from dnn.nn.sparse import SparseRows


class Place(NamedTuple):
    """Of one column among the network's inputs."""

    dense: Array
    sparse: range

    def part(self, stack: Network, x: Array, sparse: SparseRows | None) -> Array:
        """Of the first pre-activations: (networks, rows, units)."""
        part: Array = x[:, self.dense] @ stack.matrices[0][:, self.dense]
        if sparse and self.sparse:
            sparse.within(self.sparse).ready(for_one_use=True).add_product(stack.table, part)
        return part


@dataclass(frozen=True)
class ModelComponents:
    """What a model computes with."""

    encoder: Encoder
    target: Target
    ensemble: Network

    @cached_property
    def owners(self) -> Array:
        """For each dense input, the number of its column in `Schema.input_names`."""
        numbers = {name: number for number, name in enumerate(self.encoder.schema.columns)}
        if not numbers:
            return np.arange(self.encoder.dense_width)
        return np.array([numbers[source] for codec in self.encoder.codecs for source in codec.sources], np.intp)

    @cached_property
    def sparse_places(self) -> dict[str, range]:
        widths = {name: width for codec in self.encoder.codecs for name, width in codec.sparse_widths.items()}
        return {name: range(*ends) for name, ends in zip(widths, pairwise(accumulate(widths.values(), initial=0)))}  # noqa: B905

    def places(self) -> Iterator[Place]:
        for number, name in enumerate(self.encoder.schema.input_names):
            yield Place(np.flatnonzero(self.owners == number), self.sparse_places.get(name, range(0)))

"""Updates for the weights of sparse inputs. A step touches only the inputs that its rows have."""

import math

import numpy as np

from dnn._system.arrays import Array
from dnn._system.kernels import MATRIX, WHOLES, kernel
from dnn.nn.network import Network
from dnn.nn.optimizers import flush_tiny

RATE_FACTOR = 2  # their learning rate over the other weights'
DROPOUT = 2  # likewise, the share of a row's sparse inputs that is dropped
MOST_DROPPED = 0.5
# After each epoch, for a column that the validation rows would rather have less of, and for any other:
SHRINK, SLOW_DOWN, SPEED_UP = 0.5, 0.7, 1.2
FIRST_RATE_SCALE, LEAST_RATE_SCALE = 0.5, 1e-3
SMALLEST_ROOT = 1e-12


class EmbeddingOptimizer:
    """Row-wise AdaGrad (Duchi et al. 2011) on the embedding table, (sparse inputs, units).

    With `is_adaptive`: w <- w - rate scale g / sqrt(s + the mean s of its column), and else without the root.

    s is an input's squared gradient, averaged over its weights and over all the steps, also those that it was not
    in. The column's mean keeps a rare input's steps small, so that it stays near 0, where unknown ones are.
    """

    def __init__(self, network: Network, weight_decay: float, is_adaptive: bool, fast: bool) -> None:
        self.table = network.table
        self.weight_decay = weight_decay
        self.is_adaptive = is_adaptive
        self.widths = np.array(network.sparse)
        self.columns = network.sparse_columns()
        self.squares = np.zeros(len(self.table))  # summed over the steps
        self.column_squares = np.zeros(len(self.widths))
        self.rate_scales = np.full(len(self.widths), FIRST_RATE_SCALE)
        self._adapt, self._move = (adapt_kernel.compiled, move_kernel.compiled) if fast else (adapt_rates, move_rows)

    def step(self, used: Array, gradient: Array, rate: float, number: int) -> None:
        columns = self.columns[used]
        rates = RATE_FACTOR * rate * self.rate_scales[columns]
        if self.is_adaptive:
            self._adapt(gradient, used, columns, self.squares, self.column_squares, self.widths, number, rates)
        self._move(self.table, used, gradient, rates)

    def decay(self, rates: float) -> None:
        """For several steps at once, given the sum of their rates."""
        self.table *= math.exp(-rates * self.weight_decay)

    def shrink_embeddings(self, too_strong: Array) -> None:
        """A column that is overfitting is shrunk, and learns more slowly. `too_strong` is by column."""
        self.table *= np.where(too_strong, SHRINK, 1).astype(self.table.dtype)[self.columns, None]
        self.rate_scales *= np.where(too_strong, SLOW_DOWN, SPEED_UP)
        self.rate_scales.clip(LEAST_RATE_SCALE, 1, out=self.rate_scales)
        flush_tiny(self.table)

    def state(self) -> dict[str, Array]:
        return {"squares": self.squares, "column_squares": self.column_squares, "paces": self.rate_scales}


def adapt_rates(
    gradient: Array, used: Array, columns: Array, squares: Array, totals: Array, widths: Array, steps: int, rates: Array
) -> None:
    """Adds this gradient to the squares of its inputs and to their columns' totals, and divides the rates."""
    new = np.einsum("iu,iu->i", gradient, gradient) / gradient.shape[1]
    squares[used] += new
    totals += np.bincount(columns, new, len(widths))
    rates /= np.sqrt((squares[used] + (totals / widths)[columns]) / steps) + SMALLEST_ROOT


@kernel(MATRIX, WHOLES, WHOLES, "f8[::1]", "f8[::1]", WHOLES, "i8", "f8[::1]")
def adapt_kernel(
    gradient: Array, used: Array, columns: Array, squares: Array, totals: Array, widths: Array, steps: int, rates: Array
) -> None:
    for place in range(len(used)):
        new = np.float32(0)
        for unit in range(gradient.shape[1]):
            new += gradient[place, unit] * gradient[place, unit]
        squares[used[place]] += new / gradient.shape[1]
        totals[columns[place]] += new / gradient.shape[1]
    for place in range(len(used)):
        mean = totals[columns[place]] / widths[columns[place]]
        rates[place] /= np.sqrt((squares[used[place]] + mean) / steps) + SMALLEST_ROOT


def move_rows(table: Array, used: Array, gradient: Array, rates: Array) -> None:
    gradient *= rates.astype(gradient.dtype)[:, None]
    table[used] -= gradient


@kernel(MATRIX, WHOLES, MATRIX, "f8[::1]")
def move_kernel(table: Array, used: Array, gradient: Array, rates: Array) -> None:
    for place in range(len(used)):
        row, rate = used[place], np.float32(rates[place])
        for unit in range(table.shape[1]):
            table[row, unit] -= rate * gradient[place, unit]

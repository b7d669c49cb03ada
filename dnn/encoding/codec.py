"""What every codec has. A codec holds what was fitted for all of a model's inputs of one type."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, ClassVar, Literal, NamedTuple, Protocol, Self

import msgspec
import numpy as np

from dnn._system.arrays import Array
from dnn.data.table import CellType, Column, Inputs, Table
from dnn.nn.piecewise_linear import BinLayout
from dnn.nn.sparse import Entries
from dnn.prediction import Notices
from dnn.schema import Schema

# Writes the encoded form of the given rows into a (rows, width) array.
Fill = Callable[[Array | slice, Array], None]
# The sparse inputs of the given rows. Rows and inputs both count from 0.
Find = Callable[[slice], Entries]


class EncodingBudget(NamedTuple):
    """What columns may become."""

    bins: int  # of one number
    weights_per_input: int  # in all the networks together


class Extent(NamedTuple):
    """What columns become: about this much, and seldom more."""

    dense: int = 0
    sparse: int = 0
    nonzeros: float = 0  # of the sparse inputs, in an average row
    folded: int = 0  # values that training keeps for every row


Sort = Literal[
    "number", "statistic", "length", "unknown words", "date", "levels", "probability", "similarity", "embedding"
]
MOST_LEVELS, OTHER_GROUPS = 24, 7  # of one drift feature


class DriftFeature(NamedTuple):
    """A number for each row, or NaN if missing, in which drift is measured. Stored histograms go by their order."""

    name: str
    sort: Sort
    levels: Sequence[str] = ()  # the number is a place among them, then among the groups of others; the last is unseen


class LinearTerms(NamedTuple):
    """What a linear model takes: each term is a weighted sum of neighbouring dense inputs."""

    factors: Array  # for each input
    sizes: Array  # for each term, its number of inputs

    def without_bins(self) -> "LinearTerms":
        return LinearTerms(self.factors * (self.sizes == 1).repeat(self.sizes), self.sizes)

    def of(self, x: Array) -> Array:
        return np.add.reduceat(x * self.factors, self.sizes.cumsum() - self.sizes, axis=1)

    def on_inputs(self, fit: Array) -> Array:
        """From (terms + 1, outputs) to the same function of the inputs."""
        return np.vstack([fit[:-1].repeat(self.sizes, axis=0) * self.factors[:, None], fit[-1]])


class Graph(Protocol):
    """An ONNX graph that is being built. Values go by their names."""

    def op(self, kind: str, *inputs: Any, output: str = "", **attributes: Any) -> str:
        """Adds a node and returns its output. An input that is not a name becomes a constant."""

    def cast(self, name: str, dtype: str) -> str: ...


class Codec(msgspec.Struct, frozen=True, dict=True, eq=False, tag_field="kind"):
    """Its fields are what the model file stores, under its tag."""

    @property
    def sources(self) -> list[str]:
        """For each of its dense inputs to the network, the column or feature that it comes from."""
        raise NotImplementedError

    @property
    def sparse_widths(self) -> dict[str, int]:
        """The number of sparse inputs, for each column that has any."""
        return {}

    @property
    def width(self) -> int:
        return len(self.sources)

    @property
    def bin_layouts(self) -> list[BinLayout]:
        """Its dense inputs as training has them, with each number's bins folded into one."""
        return [BinLayout()] * self.width

    @property
    def linear_factors(self) -> Array:
        """For each dense input, its weight in the linear term of its `bin_layouts`."""
        return np.ones(self.width)

    @property
    def is_cheap(self) -> bool:
        """Whether encoding a row again costs less than keeping it."""
        return False

    @property
    def needs_float64(self) -> bool:
        """Whether float32 would round an array's values by enough to change the answers."""
        return False

    def common_values(self) -> dict[str, list[str]]:
        """By column, commonest first."""
        return {}

    def drift_features(self, schema: Schema) -> list[DriftFeature]:
        raise NotImplementedError

    def measure(self, inputs: Inputs, rows: Array | slice, as_new: bool) -> Array:
        """(drift features, rows). With `as_new`, as if the codec had been fitted without the row at hand."""
        raise NotImplementedError

    def bind(self, inputs: Inputs, schema: Schema, notices: Notices) -> Fill:
        """`inputs` are in the schema's form, as `dnn.matching` gives them."""
        raise NotImplementedError

    def bind_folded(self, inputs: Inputs, schema: Schema, fast: bool) -> Fill:
        """For training: a value for each of `bin_layouts`, with kernels if `fast`."""
        return self.bind(inputs, schema, Notices())

    def bind_sparse(self, inputs: Table, notices: Notices) -> Find:
        raise NotImplementedError

    def sparse_to_onnx(self, graph: Graph, inputs: Mapping[str, str], schema: Schema) -> list[str]:
        """For each column in `sparse_widths`: the input that is 1 in each row, counted within the column, or -1."""
        return []

    def to_onnx(self, graph: Graph, inputs: Mapping[str, str], schema: Schema) -> list[str]:
        """The same encoding, as blocks of columns. `inputs` has the graph's name for each of the model's."""
        raise NotImplementedError


class Guess(NamedTuple):
    type_name: str
    remark: str = ""


class ColumnCodec(Codec, frozen=True):
    """A column type. It handles all such columns at once, because a call to NumPy costs as much as a row."""

    TYPE_NAME: ClassVar[str]
    CELLS: ClassVar[CellType]
    HELP: ClassVar[str]  # of its flag
    SENT_AS_TEXT: ClassVar[bool] = False  # where inputs are tensors
    BLOCK_ROWS: ClassVar[int] = 2**16  # to encode at once, at most
    PRODUCTS_PER_CHARACTER: ClassVar[int] = 0  # what reading its cells costs, in multiplications or their like
    SORT: ClassVar[Sort]  # of its drift features

    names: list[str]

    def drift_features(self, schema: Schema) -> list[DriftFeature]:
        return [DriftFeature(name, self.SORT) for name in self.names]

    @classmethod
    def guess(cls, name: str, column: Column) -> Guess | None:
        """None leaves the column to the next type."""
        return Guess(cls.TYPE_NAME) if column.type is cls.CELLS else None

    @classmethod
    def reason_to_leave_out(cls, name: str, column: Column) -> str | None:
        return None

    @classmethod
    def describe(cls, column: Column) -> str:
        """For the summary of the training data."""
        return ""

    @classmethod
    def extent(cls, table: Table, budget: EncodingBudget) -> Extent:
        """Found without fitting."""
        raise NotImplementedError

    @classmethod
    def fit(cls, table: Table, rows: Array, budget: EncodingBudget) -> Self:
        raise NotImplementedError


def is_constant(low: Array, high: Array, dtype: np.dtype[Any]) -> Array:
    """Whether numbers between these differ by rounding alone, as 0.3 and 0.1 + 0.2 do. Scaling would blow that up."""
    low, high = np.asarray(low, np.float64), np.asarray(high, np.float64)
    noise = 1e-13 if dtype.itemsize == 8 or dtype.kind != "f" else 4 * float(np.finfo(dtype).eps)
    with np.errstate(over="ignore"):
        was_rounded = (low.astype(np.float32) == high) | (high.astype(np.float32) == low)  # in some of the rows
        spread, size = high - low, np.maximum(np.abs(low), np.abs(high))
    # float32 cannot hold such a spread, and it is too small to be that of a time or a place with a large offset.
    is_noise = (spread <= noise * size) | (spread <= 1e-7 * np.minimum(size, 10))
    # What a subtraction leaves in place of zero has only a few binary digits.
    is_residue = (size < 1e-12) & (np.frexp(low)[0] * 256 % 1 == 0) & (np.frexp(high)[0] * 256 % 1 == 0)
    are_whole = (low % 1 == 0) & (high % 1 == 0)
    return np.asarray((low == high) | (~are_whole & (was_rounded | is_noise | is_residue)))

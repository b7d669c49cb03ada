"""A date is four numbers: its moment, its day of the year, its weekday and its time of day."""

from collections.abc import Mapping

import numpy as np

from dnn._system.arrays import Array
from dnn.data.dates import is_date
from dnn.data.table import DATE, TEXT, Column
from dnn.encoding.codec import Graph, Guess
from dnn.encoding.guessing import guess_from_text, sampled_counts
from dnn.encoding.numbers import ScaledCodec
from dnn.errors import InvalidInput, listed
from dnn.options import option
from dnn.schema import Schema

DAY = 86400


class Dates(ScaledCodec, frozen=True, tag="date"):
    KIND, CELLS, HELP = "date", DATE, "Use a column, as dates."
    PARTS, SENT_AS_TEXT = 4, True

    @classmethod
    def guess(cls, name: str, column: Column) -> Guess | None:
        if column.type is not TEXT:
            return super().guess(name, column)
        return guess_from_text(sampled_counts(column), cls.KIND, is_date)

    @classmethod
    def describe(cls, column: Column) -> str:
        """The first and the last, which shows how they were read."""
        return "" if column.gaps().all() else " to ".join(Column(DATE, np.nanquantile(column.values, [0, 1])).texts())

    @staticmethod
    def parts(values: Array) -> list[Array]:
        values = values.astype(np.float64, copy=False)
        days = np.floor(values / DAY)
        dates = np.nan_to_num(days).astype(np.int64).astype("datetime64[D]")
        day_of_year = (dates - dates.astype("datetime64[Y]")).astype(np.float64) + 0 * days  # a gap stays NaN
        return [values, day_of_year, (days + 3) % 7, values - days * DAY]

    def to_onnx(self, graph: Graph, inputs: Mapping[str, str], schema: Schema) -> list[str]:
        raise InvalidInput(
            f"ONNX cannot parse dates: train without {listed(self.names)} ({option('reading.ignore')}), "
            "or give them as numbers"
        )

"""What a model keeps of its training rows and its answers, and new rows counted in the same cells."""

from dataclasses import dataclass
from functools import cached_property

import msgspec
import numpy as np

from dnn._system.arrays import Array, blocks
from dnn.data.table import TEXT, Inputs, row_count
from dnn.encoding.codec import MOST_LEVELS, OTHER_GROUPS, DriftFeature
from dnn.encoding.encoder import COLUMN_TYPES, Encoder
from dnn.schema import REGRESSION, Schema

MOST_COLUMNS, MOST_OUTPUTS = 1000, 8  # that are watched: the first ones
MOST_ROWS, MOST_CELLS = 20_000, 2_000_000  # that are counted at one time
QUANTILES, EDGES = 20, 32
MISSING_BIN = EDGES + 1  # the cell after those of the values
UNUSED, ABOVE_ZERO = float(np.finfo(np.float64).max), 1e-300  # edges
CHANCES = (0.02, 0.05, 0.1, 0.2, 0.35, 0.5, 0.65, 0.8, 0.9, 0.95, 0.98)
UNKNOWN_SHARES = (0, 0.25, 0.5, 0.75, 0.999)  # of a text's words
FAR_LATER = 2 * 365 * 86400  # than the last date in training
ROUNDING = 2e-7  # edges lie this far below a value, so that it stays in its cell as float32


class ReferenceHistograms(msgspec.Struct, frozen=True):
    """A row for each drift feature: the columns', then the answers'. A value's cell is the count of edges up to it."""

    edges: Array
    counts: Array
    medians: Array
    outputs: list[int]  # the model's that are watched. Without any, its likeliest class is.

    def check(self, encoder: Encoder) -> None:
        schema = encoder.schema
        fits = all(0 <= output < schema.outputs for output in self.outputs) and bool(self.outputs or schema.classes)
        drift_features = len(DriftFeatures(encoder, self.outputs).all) if fits else -1
        shapes = [self.edges.shape, self.counts.shape, self.medians.shape]
        are_counts = ((self.counts >= 0) & (self.counts <= MOST_ROWS)).all()
        if shapes != [(drift_features, EDGES), (drift_features, MISSING_BIN + 1), (drift_features,)] or not are_counts:
            raise ValueError("the histograms do not match the model")


@dataclass(frozen=True)
class Histograms:
    """Of some rows, in the cells of a profile."""

    counts: Array
    logs: Array  # the sum of log |value| in each cell, which tells about where its values lie

    @classmethod
    def of(cls, values: Array, edges: Array) -> "Histograms":
        """`values` are (drift features, rows)."""
        cells = np.empty(values.shape, np.intp)
        for block in blocks(values.shape[1], edges.size):
            cells[:, block] = (values[:, block, None] >= edges[:, None]).sum(axis=2)
        cells[np.isnan(values)] = MISSING_BIN
        places = (cells + np.arange(0, len(edges) * (MISSING_BIN + 1), MISSING_BIN + 1)[:, None]).ravel()
        logs = np.log(np.fmax(np.abs(values), ABOVE_ZERO)).ravel()
        return cls(
            *(
                np.bincount(places, own, len(edges) * (MISSING_BIN + 1)).reshape(-1, MISSING_BIN + 1)
                for own in (None, logs)
            )
        )

    def __add__(self, other: "Histograms") -> "Histograms":
        return Histograms(self.counts + other.counts, self.logs + other.logs)

    def __mul__(self, factor: float) -> "Histograms":
        return Histograms(self.counts * factor, self.logs * factor)

    @property
    def rows(self) -> int:
        return int(np.rint(self.counts[0].sum()))

    def rough_medians(self, profile: ReferenceHistograms) -> Array:
        """The geometric mean of the cell that holds each median. No cell has values of both signs.

        NaN in a cell that training left empty, which may be very wide, unless nearly all the rows are in it.
        """
        running, each = self.counts[:, :MISSING_BIN].cumsum(axis=1), np.arange(len(self.counts))
        cells = (2 * running >= running[:, -1:]).argmax(axis=1)
        signs, counts = np.sign(np.where(cells, profile.edges[each, cells - 1], -1)), self.counts[each, cells]
        means = signs * np.exp(self.logs[each, cells] / np.maximum(1e-9, counts))
        return np.where((profile.counts[each, cells] > 0) | (counts >= 0.8 * running[:, -1]), means, np.nan)


@dataclass(frozen=True)
class DriftFeatures:
    """Of one model."""

    encoder: Encoder
    outputs: list[int]

    @cached_property
    def of_columns(self) -> list[DriftFeature]:
        return [feature for codec in self.encoder.codecs for feature in codec.drift_features(self.encoder.schema)][
            :MOST_COLUMNS
        ]

    @cached_property
    def all(self) -> list[DriftFeature]:
        schema = self.encoder.schema
        if not self.outputs:
            return [*self.of_columns, DriftFeature(schema.targets[0], "levels", schema.classes[:MOST_LEVELS])]
        names = [(schema.classes or schema.targets)[output] for output in self.outputs]
        if schema.task == REGRESSION:
            return self.of_columns + [DriftFeature(name, "statistic") for name in names]
        return self.of_columns + [DriftFeature(f"probability of {name}", "probability") for name in names]

    def typical_values(self, profile: ReferenceHistograms) -> dict[str, str]:
        """Of the columns that are no categories or text: each one's median in training, as a cell would hold it."""
        typical, column_types = {}, self.encoder.schema.columns
        for feature, median in zip(self.of_columns, profile.medians.tolist(), strict=False):
            if (
                feature.name in column_types
                and (cells := COLUMN_TYPES[column_types[feature.name]].CELLS) is not TEXT
                and np.isfinite(median)
            ):
                typical[feature.name] = cells.write(float(f"{median:.12g}"))
        return typical

    def measure_columns(self, inputs: Inputs, rows: Array | slice, as_new: bool = False) -> Array:
        return np.vstack([codec.measure(inputs, rows, as_new) for codec in self.encoder.codecs])[:MOST_COLUMNS]

    def measure_answers(self, outputs: Array) -> Array:
        if self.outputs:
            return np.asarray(outputs.T[self.outputs], np.float64)
        likeliest = outputs.argmax(axis=1)[None]
        return np.asarray(np.where(likeliest < MOST_LEVELS, likeliest, MOST_LEVELS + likeliest % OTHER_GROUPS), float)

    def measure(self, inputs: Inputs, outputs: Array, rows: Array | slice) -> Array:
        return np.vstack([self.measure_columns(inputs, rows), self.measure_answers(outputs[rows])])


def most_rows(schema: Schema) -> int:
    return max(100, min(MOST_ROWS, MOST_CELLS // schema.features))


def fit_profile(encoder: Encoder, inputs: Inputs, outputs: Array) -> ReferenceHistograms:
    """`outputs` need not be those of the inputs."""
    schema = encoder.schema
    watched = list(range(min(MOST_OUTPUTS, schema.outputs)))
    if schema.classes:
        watched = list(schema.decided.values())
    drift_features, rows = DriftFeatures(encoder, watched), np.random.default_rng(0).permutation(row_count(inputs))
    most = MOST_ROWS if schema.embeds_images else most_rows(schema)  # the inputs are then embeddings
    columns = drift_features.measure_columns(inputs, np.sort(rows[:most]), as_new=True)
    answers = drift_features.measure_answers(outputs[:MOST_ROWS])
    edges = np.full((len(drift_features.all), EDGES), UNUSED)
    for own, feature, values in zip(edges, drift_features.all, [*columns, *answers], strict=True):
        found = _edges(feature, values[~np.isnan(values)])
        own[: len(found)] = found
    counts = [
        Histograms.of(columns, edges[: len(columns)]).counts,
        Histograms.of(answers, edges[len(columns) :]).counts,
    ]
    return ReferenceHistograms(
        edges, np.vstack(counts).astype(np.int32), np.r_[medians_of(columns), medians_of(answers)], watched
    )


def medians_of(values: Array) -> Array:
    """0 for a drift feature that has only missing values."""
    present = (own[~np.isnan(own)] for own in values)
    return np.array([np.quantile(own, 0.5, method="nearest") if len(own) else 0.0 for own in present])


def _edges(feature: DriftFeature, values: Array) -> Array:
    if feature.sort == "levels":
        return np.arange(1.0, len(feature.levels) + OTHER_GROUPS + 1)
    if feature.sort == "probability":
        return np.array([0, ABOVE_ZERO, *CHANCES])
    if feature.sort == "unknown words":
        return np.array(UNKNOWN_SHARES)
    if not len(values):
        return np.array([0, ABOVE_ZERO])
    edges = np.unique(np.quantile(values, np.arange(QUANTILES) / QUANTILES, method="nearest"))
    if len(edges) < QUANTILES / 2:  # mostly one value, such as 0
        edges = np.union1d(edges, np.quantile(np.unique(values), np.linspace(0, 1, QUANTILES // 2), method="nearest"))
    top = values.max()
    if feature.sort == "date":
        return np.append(edges, [top + 1, top + FAR_LATER])
    most_slack = 1e-3 * (top - edges[0]) or np.inf
    lowered = edges - np.minimum(ROUNDING * np.abs(edges), most_slack)
    return np.union1d(lowered, [0, ABOVE_ZERO, top + max(ABOVE_ZERO, min(ROUNDING * abs(top), most_slack))])

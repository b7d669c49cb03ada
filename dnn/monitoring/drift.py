"""Data drift, column by column: G-tests with a Bonferroni correction, and Cohen's h as the effect size.

A column has moved if the share of some set of its cells differs both surely and by enough to matter. The sets are its
missing values, each cell, and all the cells below each edge.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from dnn._system.arrays import Array
from dnn.data.dates import date_text
from dnn.data.table import TEXT, Inputs, row_count, take_part, take_rows, take_table
from dnn.encoding.codec import OTHER_GROUPS, DriftFeature
from dnn.encoding.sampling import rows_for_one_call
from dnn.errors import counted, quoted
from dnn.matching import join_tables
from dnn.monitoring.histograms import (
    ABOVE_ZERO,
    MISSING_BIN,
    MOST_COLUMNS,
    MOST_ROWS,
    UNKNOWN_SHARES,
    UNUSED,
    DriftFeatures,
    Histograms,
    ReferenceHistograms,
    most_rows,
)
from dnn.monitoring.results import FEWEST_DRIFT_ROWS, Drift, Shift
from dnn.schema import Schema

MISSING = "missing"
UNITS = {"length": " characters", "similarity": " in similarity to the training rows"}
MEDIANS = {"length": "median length", "similarity": "median similarity to the training rows"}
FALSE_ALARMS = 0.001  # at most, for a whole report on rows that are drawn as the training rows were
# Cohen's h: 0.2 is from 50% to 60%, or from none to 1%. The answers on record are those of single networks.
LEAST_MOVE, LEAST_MOVE_OF_ANSWERS = 0.2, 0.3


class _Sets(NamedTuple):
    """Of one drift feature's rows, in training and now."""

    before: Array
    now: Array
    rows_before: float
    rows_now: float
    only_more: bool = False
    slack: float = 0  # rows by which `before` may be too low
    is_of_order: bool = False  # so that a median can describe it

    def distances(self, least_log_ratio: float) -> Array:
        """Cohen's h for each set, or 0 where chance could explain it."""
        if not (self.rows_before and self.rows_now):
            return np.zeros(len(self.now))
        before, now = np.minimum(self.before + self.slack, self.rows_before), np.minimum(self.now, self.rows_now)
        rise = 2 * (np.arcsin((now / self.rows_now) ** 0.5) - np.arcsin((before / self.rows_before) ** 0.5))
        # The log of the likelihood ratio: chance gives so much with a probability of about exp(-surprise) at most.
        log_ratio = _likelihood(before, self.rows_before) + _likelihood(now, self.rows_now)
        log_ratio -= _likelihood(before + now, self.rows_before + self.rows_now)
        return np.asarray((rise.clip(0) if self.only_more else np.abs(rise)) * (log_ratio > least_log_ratio))

    def describe(self, place: int, what: str) -> str:
        return (
            f"{_percent(self.now[place] / self.rows_now)} {what}, was {_percent(self.before[place] / self.rows_before)}"
        )


def find_drift(
    drift_features: DriftFeatures,
    profile: ReferenceHistograms,
    tally: Histograms | None,
    medians: Array | None = None,
    looks: int = 1,
) -> Drift:
    """Without `medians`, the tally's rough ones are given. `looks` is the number of tallies that are judged."""
    schema, columns = drift_features.encoder.schema, len(drift_features.of_columns)
    tally = tally or Histograms(0 * profile.counts, np.zeros(profile.counts.shape))
    notices = []
    if MOST_COLUMNS == columns < schema.features:
        notices.append(f"only the first {MOST_COLUMNS:,} columns are watched")
    least_log_ratio = np.log(
        4 * MISSING_BIN * len(drift_features.all) * looks / FALSE_ALARMS
    )  # two sets for a cell, with two sides
    if tally.rows < FEWEST_DRIFT_ROWS:
        least_log_ratio = np.inf
        notices.append(f"it takes {FEWEST_DRIFT_ROWS} rows to tell, and this is of {counted(tally.rows, 'row')}")
    middles = tally.rough_medians(profile) if medians is None else medians
    shifts = [
        _Column(feature, profile.edges[n], profile.counts[n], tally.counts[n], profile.medians[n], middles[n]).shift(
            least_log_ratio, LEAST_MOVE if n < columns else LEAST_MOVE_OF_ANSWERS
        )
        for n, feature in enumerate(drift_features.all)
    ]
    return Drift(
        model=schema.reference if schema.version else "",
        rows=tally.rows,
        columns=sorted(_by_column(shifts[:columns]), key=lambda shift: -shift.distance),
        answers=shifts[columns:],
        notices=notices,
    )


def _by_column(shifts: list[Shift]) -> Iterable[Shift]:
    """A text or a picture has several drift features. Its histogram is that of the one which moved most."""
    merged: dict[str, Shift] = {}
    for shift in shifts:
        if first := merged.get(shift.name):
            changes = list(dict.fromkeys(first.changes + shift.changes))
            shift = replace(max(first, shift, key=lambda each: each.distance), changes=changes)
        merged[shift.name] = shift
    return merged.values()


class DriftSample:
    """The drift features of answered rows, drawn evenly from all that are added. Few others are measured."""

    def __init__(self, drift_features: DriftFeatures, most: int = MOST_ROWS) -> None:
        self.drift_features, self.most = drift_features, most
        self.values = np.empty((len(drift_features.all), 0))
        self._rng, self._lots = np.random.default_rng(0), np.empty(0)

    def add(self, inputs: Inputs, outputs: Array) -> None:
        """A `Watcher`."""
        lots = np.r_[self._lots, self._rng.random(len(outputs))]
        kept = np.sort(np.argsort(lots)[: self.most])
        old, new = np.split(kept, [kept.searchsorted(len(self._lots))])
        if len(new):
            measured = self.drift_features.measure(inputs, outputs, new - len(self._lots))
            self.values, self._lots = np.hstack([self.values[:, old], measured]), lots[kept]


def sampled(parts: Iterable[Inputs], schema: Schema) -> Inputs:
    """Drawn evenly from all the parts, in the memory of one."""
    most = most_rows(schema)
    rng, kept, lots = np.random.default_rng(0), list[Any](), np.empty(0)
    for part in parts:
        drawn = rng.random(row_count(part))
        if kept and len(lots) == most:  # few rows can still get in
            (candidates,) = np.nonzero(drawn < lots.max(initial=0))
            if not len(candidates):
                continue
            part, drawn = take_part(part, candidates), drawn[candidates]
        lots = np.r_[lots, drawn]
        lots = lots[rows := np.sort(np.argsort(lots)[:most])]
        if isinstance(part, np.ndarray):
            kept = [np.concatenate([*kept, part])[rows]]
        else:
            table = take_table(join_tables([*kept, part]), rows)
            kept = [{name: each.without_unused_levels() if each.type is TEXT else each for name, each in table.items()}]
    return take_rows(kept[0], rows_for_one_call(kept[0], schema))


class _Column(NamedTuple):
    feature: DriftFeature
    edges: Array
    before: Array
    now: Array
    median_before: float
    median_now: float

    def shift(self, least_log_ratio: float, least_move: float) -> Shift:
        changes, distance, names = [], 0.0, self._cell_names()
        for sets, descriptions in self._sets(names):
            distances = sets.distances(least_log_ratio)
            if distances[place := int(distances.argmax())] >= least_move:
                distance, text = max(distance, float(distances[place])), sets.describe(place, descriptions[place])
                is_a_new_minority = not sets.before[place] and sets.now[place] < sets.rows_now / 2
                if self.feature.sort == "embedding" and descriptions != [MISSING]:  # whose values tell a reader nothing
                    changes.append("the embeddings have moved")
                    break
                changes.append((sets.is_of_order and not is_a_new_minority and self._median_change()) or text)
                if descriptions != [MISSING]:  # one change of the values explains the next
                    break
        cells = [cell for cell in (*range(len(names)), MISSING_BIN) if self.before[cell] or self.now[cell]]
        return Shift(
            name=self.feature.name,
            changes=changes,
            distance=distance,
            cells=[names[cell] if cell < MISSING_BIN else MISSING for cell in cells],
            before=(self.before[cells] / max(1, self.before.sum())).tolist(),
            now=(self.now[cells] / max(1, self.now.sum())).tolist(),
        )

    def _sets(self, names: list[str]) -> Iterator[tuple[_Sets, list[str]]]:
        """Each kind of change, with a description of each set."""
        before, now = (counts[: len(names)].astype(np.float64) for counts in (self.before, self.now))
        totals = before.sum(), now.sum()
        if self.feature.sort == "unknown words":  # the drift feature of its length has the missing values
            at_least = [f"with {share:.0%} or more unknown words" for share in UNKNOWN_SHARES[1:-1]]
            before, now = (own[::-1].cumsum()[::-1][2:] for own in (before, now))
            yield _Sets(before, now, *totals, only_more=True), [*at_least, "with no known word"]
            return
        yield _Sets(self.before[[MISSING_BIN]], self.now[[MISSING_BIN]], self.before.sum(), self.now.sum()), [MISSING]
        if self.feature.sort == "date":  # slightly later ones are what every new day brings
            yield _Sets(before[[0, -1]], now[[0, -1]], *totals, only_more=True), [names[0], names[-1]]
        elif self.feature.sort == "levels":
            # Training's share is an estimate, from the values that it saw once.
            yield _Sets(before[-1:], now[-1:], *totals, only_more=True, slack=before[-1] ** 0.5), ["unseen categories"]
            if named := len(self.feature.levels):
                yield _Sets(before[:named], now[:named], *totals), list(map(quoted, self.feature.levels))
            # The levels were picked as the commonest in these very rows, which flatters each by its sampling error.
            slack = 2 * np.sqrt(before[:named]).sum() / OTHER_GROUPS
            others = _Sets(before[named:-1], now[named:-1], *totals, only_more=True, slack=slack)
            yield others, ["among some of the rarer values"] * OTHER_GROUPS
        else:
            before, now = (np.r_[own.cumsum()[:-1], own] for own in (before, now))
            below = ["up to 0" if edge == "just over 0" else f"under {edge}" for edge in self._edge_texts()]
            unit = UNITS.get(self.feature.sort, "")
            cells = [names[0], *map("at {}".format, names[1:-1]), names[-1]]
            yield _Sets(before, now, *totals, is_of_order=True), [f"{name}{unit}" for name in (*below, *cells)]

    def _median_change(self) -> str:
        """Empty unless the median has moved past a good part of the training rows."""
        cells = self.edges.searchsorted([self.median_before, self.median_now], "right")
        passed = self.before[cells.min() : cells.max() + 1].sum() / self.before[:MISSING_BIN].sum()
        now, before = _distinct_texts([self.median_now, self.median_before])
        if np.isnan(self.median_now) or now == before or not np.ptp(cells) or passed < 0.125:
            return ""
        return f"{MEDIANS.get(self.feature.sort, 'median')} {now}, was {before}"

    def _edge_texts(self) -> list[str]:
        edges = self.edges[self.edges < UNUSED].tolist()
        if self.feature.sort == "date":
            return [date_text(edge)[: 10 if edges[-1] - edges[0] > 1e7 else None] for edge in edges]
        texts = _distinct_texts(edges, alike=2)  # the last edge and that above zero lie just beside others
        return ["just over 0" if edge == ABOVE_ZERO else text for edge, text in zip(edges, texts, strict=True)]

    def _cell_names(self) -> list[str]:
        if self.feature.sort == "levels":
            return [*self.feature.levels, *(f"others {n + 1}" for n in range(OTHER_GROUPS)), "unseen"]
        if self.feature.sort == "unknown words":
            return ["", *(f"{a:.0%} to {b:.0%} unknown" for a, b in pairwise(UNKNOWN_SHARES)), "all unknown"]
        texts = [text.removeprefix("just over ") for text in self._edge_texts()]
        under, over = ("before", "after") if self.feature.sort == "date" else ("under", "over")
        signs = ["<"] * (len(texts) - 2) + [""]  # the last edge lies just above the largest value
        between = (a if a == b else f"{a} to {sign}{b}" for (a, b), sign in zip(pairwise(texts), signs, strict=True))
        return [f"{under} {texts[0]}", *between, f"{over} {texts[-1]}"]


def _likelihood(hits: Array, rows: float) -> Array:
    """The log of it, at the share that was seen."""
    return np.asarray(sum(own * np.log(np.maximum(own, 1e-9) / rows) for own in (hits, rows - hits)))


def _percent(share: float) -> str:
    return f"{share:.0%}" if round(share, 9) in (0, 1) or 0.1 <= share <= 0.99 else f"{share:.1%}"


def _distinct_texts(numbers: Sequence[float], alike: int = 0) -> list[str]:
    """With three digits, or as many more as tell them apart."""
    for digits in range(3, 11):
        texts = [_number_text(number, digits) for number in numbers]
        if len(set(texts)) + alike >= len(texts):
            break
    return texts


def _number_text(number: float, digits: int) -> str:
    return f"{number:,.0f}" if 10 ** (digits - 1) <= abs(number) < 1e15 else f"{number:.{digits}g}"

"""Permutation importance (Breiman 2001), and partial dependence (Friedman 2001) for the top few columns."""

import numpy as np

from dnn._system.arrays import Array
from dnn.components import ModelComponents, Place
from dnn.data.table import TEXT, Column
from dnn.encoding.text import Texts
from dnn.evaluation.out_of_fold import OutOfFoldPredictions
from dnn.explain.results import Effect, Importance
from dnn.nn.network import Network

FEWEST_ROWS, MOST_ROWS, MOST_SHUFFLES = 100, 5000, 5
MOST_EFFECTS, EFFECT_ROWS, MOST_POINTS, MOST_LINES = 4, 300, 12, 6


def find_importance(
    parts: ModelComponents, held: OutOfFoldPredictions, passes: float, fewest_rows: int = FEWEST_ROWS
) -> Importance | None:
    """None if so many passes of a row through a network are too few."""
    schema, loss, rng = parts.encoder.schema, parts.target.loss, np.random.default_rng(0)
    affordable = passes / schema.features / len(held.folds[0].stack.parameters)
    if schema.embeds_images or affordable < min(fewest_rows, len(held.rows)):
        return None
    held = held.thinned(min(MOST_ROWS, max(2, affordable)))
    shuffles, places = max(1, min(MOST_SHUFFLES, int(affordable / len(held.rows)))), list(parts.places())
    losses, sums = [], np.zeros((2, len(places)))
    for stack, rows in held.folds:
        x, y, sparse, weights = held.batches.take(rows, unfolded=True)
        first, weights = (
            stack.preactivations(x, sparse),
            np.ones(len(rows)) if weights is None else weights.astype(np.float64),
        )

        def loss_of(own_sums: Array, stack: Network = stack, y: Array = y) -> Array:
            return np.asarray(np.mean([loss.by_row(z, y) for z in stack.logits_from(own_sums)], axis=0))

        losses.append(before := loss_of(first.copy()))
        donors = [_shuffled(weights, rng) for _ in range(shuffles)]
        for number, place in enumerate(places):
            held.reporter.progress("shuffling", number, len(places))
            if (part := place.part(stack, x, sparse)).any():
                rest = first - part
                rises = np.mean([loss_of(rest + part[:, each]) for each in donors], axis=0) - before
                sums[:, number] += weights @ rises, np.square(weights * rises).sum()
    total = held.weights.sum()
    means = sums[0] / total
    errors = np.sqrt(np.maximum(0, sums[1] - np.square(means) * np.square(held.weights).sum())) / total
    names, order = schema.input_names, np.argsort(-means, kind="stable").tolist()
    shown = [n for n in order if means[n] > 0 and schema.columns.get(names[n]) != Texts.TYPE_NAME and not schema.image]
    few = held.thinned(EFFECT_ROWS)
    return Importance(
        importance={names[number]: float(means[number]) for number in order},
        standard_errors={names[number]: float(errors[number]) for number in order},
        loss=float(np.average(np.concatenate(losses), weights=held.weights)),
        rows=len(held.rows),
        effects=[_effect(parts, few, held.rows, number, places[number]) for number in shown[:MOST_EFFECTS]],
    )


def _shuffled(weights: Array, rng: np.random.Generator) -> Array:
    if np.ptp(weights):
        return rng.choice(len(weights), len(weights), p=weights / weights.sum())
    return rng.permutation(len(weights))


def _effect(parts: ModelComponents, held: OutOfFoldPredictions, pool: Array, number: int, place: Place) -> Effect:
    schema, inputs = parts.encoder.schema, held.batches.inputs
    name = schema.input_names[number]
    column = Column.of(inputs[pool, number]) if isinstance(inputs, np.ndarray) else inputs[name].take(pool)
    picks = _spread_over(column)
    donors = held.batches.take(pool[picks], unfolded=True)
    totals = np.zeros((len(picks), schema.outputs))
    for stack, rows in held.folds:
        x, _, sparse, weights = held.batches.take(rows, unfolded=True)
        rest, given = (
            stack.preactivations(x, sparse) - place.part(stack, x, sparse),
            place.part(stack, donors.x, donors.sparse),
        )
        for point in range(len(picks)):
            answers = parts.target.of_stack(stack.logits_from(rest + given[:, [point]]))
            totals[point] += answers.sum(axis=0) if weights is None else weights @ answers
    lines = schema.decided if schema.positive else {own: n for n, own in enumerate(schema.classes or schema.targets)}
    moving = sorted(lines, key=lambda line: -np.ptp(totals[:, lines[line]]) if len(picks) else 0)[:MOST_LINES]
    chosen = column.take(picks)
    return Effect(
        column=name,
        values=chosen.texts(),
        positions=[] if column.type is TEXT else chosen.values.astype(np.float64).tolist(),
        answers={line: (totals[:, lines[line]] / held.weights.sum()).tolist() for line in moving},
    )


def _spread_over(column: Column) -> Array:
    """Rows that have its commonest categories, or its numbers from low to high."""
    if column.type is TEXT:
        _, firsts, counts = np.unique(column.values, return_index=True, return_counts=True)
        return np.asarray(firsts[np.argsort(-counts, kind="stable")[:MOST_POINTS]])
    order = np.argsort(column.values, kind="stable")[: int((~column.is_missing()).sum())]  # a missing value sorts last
    _, firsts = np.unique(column.values[order], return_index=True)
    if len(firsts) <= MOST_POINTS:
        return np.asarray(order[firsts])
    picks = order[(np.linspace(0.02, 0.98, MOST_POINTS) * len(order)).astype(int)]
    return np.asarray(picks[np.unique(column.values[picks], return_index=True)[1]])

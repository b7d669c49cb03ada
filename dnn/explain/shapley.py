"""One answer, split among the columns. The shares add up to the answer less that of an average row.

They are baseline Shapley values (Sundararajan and Najmi 2020): exact for a few columns, and then by KernelSHAP with
paired sampling (Covert and Lee 2021). For many columns, pixels or words they are integrated gradients (Sundararajan
et al. 2017).
"""

import math
from functools import cache

import numpy as np

from dnn._system.arrays import Array, blocks
from dnn.components import ModelComponents, Place
from dnn.data.reporting import Reporter
from dnn.data.table import Inputs
from dnn.encoding.text import Texts, TfidfVocabulary
from dnn.explain.occlusion import explain_image, split_by_word
from dnn.nn.sparse import SparseRows
from dnn.prediction import Explanation

MOST_EXACT, MOST_SAMPLED = 10, 64  # parts
FEWEST_PASSES, PASSES_PER_PART = 1024, 32  # of a row through the networks, for one explanation
STEPS, FEWEST_STEPS = 128, 8  # of the integral, shared among the targets


def explain_row(
    parts: ModelComponents,
    typical: Array | None,
    x: Array,
    sparse: SparseRows | None,
    inputs: Inputs,
    row: int,
    likeliest: int,
    reporter: Reporter,
) -> list[Explanation]:
    """x and `sparse` are that row of the inputs alone. One explanation, or one for each of several targets."""
    stack, schema = parts.ensemble, parts.encoder.schema
    typical = np.zeros_like(x[0]) if typical is None else typical
    named = {name: index for index, name in enumerate(schema.targets)}
    if schema.classes:
        named = schema.decided or {schema.classes[likeliest]: likeliest}
    if schema.embeds_images and isinstance(inputs, np.ndarray):
        return explain_image(parts, typical, x, inputs[[row]], named, reporter)
    names, outputs, start = schema.input_names, list(named.values()), stack.preactivations(typical[None])
    owners, words, moves = _moves(parts, x[0] - typical, sparse, inputs, row, reporter)

    def answers(shares: Array) -> Array:
        """For each row of shares, with so much of each move made: (rows, outputs)."""
        found = [
            parts.target.of_stack(stack.logits_from(start + shares[block] @ moves))[:, outputs]
            for block in blocks(len(shares), max(stack.sizes[1:]), 2**15)
        ]
        return np.concatenate(found).astype(np.float64)

    count = len(owners)
    baseline, answer = answers(np.array([[0] * count, [1] * count], np.float32))
    if count <= MOST_SAMPLED:
        shares, weights = _coalitions(count)
        values = weights @ answers(shares)
    else:
        values = _integrated(parts, start, moves, outputs)
    sizes = np.abs(values) + np.finfo(np.float32).tiny
    values += (answer - baseline - values.sum(axis=0)) * sizes / sizes.sum(axis=0)  # what the integral's steps missed
    explanations = []
    for name, own_baseline, own in zip(named, baseline.tolist(), values.T, strict=True):
        by_word: dict[str, dict[str, float]] = {}
        for place, word in words.items():
            by_word.setdefault(names[owners[place]], {})[word] = float(own[place])
        contributions = dict(zip(names, np.bincount(owners, own, len(names)).tolist(), strict=True))
        explanations.append(Explanation(of=name, baseline=own_baseline, contributions=contributions, words=by_word))
    return explanations


def _moves(
    parts: ModelComponents, change: Array, sparse: SparseRows | None, inputs: Inputs, row: int, reporter: Reporter
) -> tuple[Array, dict[int, str], Array]:
    """For each column or word that moves the first layer: its column, any word, and the move (networks, parts, units).

    An average row has no sparse input: no words, and categories that are unknown.
    """
    stack, schema = parts.ensemble, parts.encoder.schema
    if not schema.columns:
        (changed,) = change.nonzero()
        return changed, {}, change[changed, None] * stack.matrices[0][:, changed]
    codecs = (codec for codec in parts.encoder.codecs if isinstance(codec, Texts))
    lexicons = {name: lexicon for codec in codecs for name, lexicon in zip(codec.names, codec.lexicons, strict=True)}
    owners, words, moves = (
        list[int](),
        dict[int, str](),
        [np.empty((len(stack.parameters), 0, stack.sizes[1]), np.float32)],
    )
    for number, (name, place) in enumerate(zip(schema.columns, parts.places(), strict=True)):
        by_word = {}
        if name in lexicons and not isinstance(inputs, np.ndarray):
            text = inputs[name].take(slice(row, row + 1)).texts()[0]
            by_word = _word_moves(parts, lexicons[name], name, place, text, change, reporter)
        if by_word:
            move = np.stack(list(by_word.values()), axis=1)
            words |= dict(enumerate(by_word, len(owners)))
        elif not (move := place.part(stack, change[None], sparse)).any():
            continue
        owners += [number] * move.shape[1]
        moves.append(move)
    return np.array(owners, np.intp), words, np.concatenate(moves, axis=1)


def _word_moves(
    parts: ModelComponents,
    vocabulary: TfidfVocabulary,
    name: str,
    place: Place,
    text: str,
    change: Array,
    reporter: Reporter,
) -> dict[str, Array]:
    """Each (networks, units): through the word's terms, and through its part in any embedding."""
    stack, (words, terms) = parts.ensemble, vocabulary.by_word(text)
    move = np.zeros((len(stack.parameters), len(words), stack.sizes[1]), np.float32)
    terms.ready(for_one_use=True).add_product(stack.table[:, place.sparse.start : place.sparse.stop], move)
    of_terms = dict(zip(words, move.swapaxes(0, 1), strict=True))
    if not (codec := parts.encoder.embeddings):
        return of_terms
    weights, shares = stack.matrices[0][:, place.dense], split_by_word(codec, name, text, change[place.dense], reporter)
    moves = {word: share @ weights for word, share in shares.items()}
    return moves | {word: own + moves.get(word, 0) for word, own in of_terms.items()}


@cache
def _coalitions(count: int) -> tuple[Array, Array]:
    """Sets of parts (sets, parts), and the weights (parts, sets) that make Shapley values of their answers."""
    if count <= MOST_EXACT:
        sets = np.arange(2**count)[:, None] >> np.arange(count) & 1
        chances = np.array([1 / (count * math.comb(count - 1, size)) for size in range(count)] + [0])
        sizes = sets.sum(axis=1, keepdims=True)
        return sets.astype(np.float32), np.where(sets, chances[sizes - 1], -chances[sizes]).T
    sets, kernel = _paired_sets(count)
    # Weighted least squares, such that the values add up to the full set's answer less the empty set's.
    sizes, root = sets.mean(axis=1), np.sqrt(kernel)
    fit = np.linalg.pinv(root[:, None] * (sets - sizes[:, None]), rtol=1e-9) * root  # (parts, sets)
    of_full = 1 / count - fit @ sizes
    weights = np.column_stack([fit, -of_full - fit.sum(axis=1), of_full])
    return np.vstack([sets, np.zeros(count), np.ones(count)]).astype(np.float32), weights


def _paired_sets(count: int) -> tuple[Array, Array]:
    """Distinct sets, each with its complement, so that interactions of two parts are exact; and their weights."""
    rng, sets, kernel = np.random.default_rng(0), list[Array](), list[float]()
    left = max(FEWEST_PASSES, PASSES_PER_PART * count) // 2  # pairs
    masses = {size: (1 if 2 * size == count else 2) / (size * (count - size)) for size in range(1, count // 2 + 1)}
    for size, mass in masses.items():
        pairs = math.comb(count, size) // (2 if 2 * size == count else 1)
        share = mass**0.5 / sum(each**0.5 for other, each in masses.items() if other >= size)
        wanted, found = min(pairs, max(1, round(left * share))), dict[bytes, Array]()
        while len(found) < wanted:
            members = rng.permutation(count) < size
            found.setdefault((members ^ members[0]).tobytes(), members)
        sets += [each for members in found.values() for each in (members, ~members)]
        kernel += [mass / wanted] * 2 * wanted
        left -= wanted
    return np.array(sets, np.float64), np.array(kernel)


def _integrated(parts: ModelComponents, start: Array, moves: Array, outputs: list[int]) -> Array:
    """(parts, outputs)"""
    stack, derivatives, steps = parts.ensemble, list[Array](), max(FEWEST_STEPS, STEPS // len(outputs))
    along = ((np.arange(steps, dtype=np.float32) + 0.5) / steps)[:, None]
    z = stack.forward(start + along * moves.sum(axis=1, keepdims=True), len(stack.matrices), derivatives)
    delta = np.array(
        [parts.target.derivatives(z.mT, output).mT for output in outputs]
    )  # (outputs, networks, steps, units)
    for matrix, derivative in zip(stack.matrices[:0:-1], derivatives[::-1], strict=True):
        delta = delta @ matrix.mT * derivative
    return np.asarray((moves @ delta.mean(axis=2).transpose(1, 2, 0)).mean(axis=0, dtype=np.float64))

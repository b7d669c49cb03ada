"""The rows that stand in for a file in one call."""

import numpy as np

from dnn._system.arrays import Array
from dnn.data.table import Inputs, Table, row_bytes, row_count
from dnn.encoding.embeddings import embedded_names
from dnn.encoding.pretrained.catalogue import ENCODERS
from dnn.schema import Schema

MOST_BYTES = 24 * 2**20  # what a server takes by default
MOST_TOKENS = 100_000  # about 20 s of embedding
FEWEST_EMBEDDED_ROWS = 100


def rows_for_one_call(inputs: Inputs, schema: Schema) -> Array:
    """All of them in order, or a random sample if they would be too large or too slow to embed."""
    order = np.random.default_rng(0).permutation(row_count(inputs))
    count = int(np.count_nonzero(row_bytes(inputs)[order].cumsum() <= MOST_BYTES))
    if schema.encoder and not isinstance(inputs, np.ndarray):
        embedded = int(np.count_nonzero(_new_tokens(inputs, schema, order).cumsum() <= MOST_TOKENS))
        count = min(count, max(embedded, FEWEST_EMBEDDED_ROWS))
    return np.sort(order[: max(1, count)])


def _new_tokens(table: Table, schema: Schema, order: Array) -> Array:
    """Of each row in this order. A text that came before is not embedded again."""
    spec, tokens = ENCODERS[schema.encoder], np.zeros(len(order))
    for column in (table[name] for name in embedded_names(schema)):
        codes, firsts = np.unique(column.values[order], return_index=True)
        tokens[firsts] += np.array([*map(spec.tokens_in, column.levels), 0])[codes]
    return tokens

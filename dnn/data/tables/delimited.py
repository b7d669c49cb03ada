"""CSV and TSV, read a part at a time. The first lines settle the dialect, the layout and the notation."""

import io
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import chain, pairwise, takewhile

from dnn._system.arrays import Array
from dnn._system.lazy import without_collecting
from dnn._system.parallel import ordered_map
from dnn.data.arrow import plain_numbers, text_column
from dnn.data.dataset import compact
from dnn.data.notation import CellParser
from dnn.data.reading import Reading
from dnn.data.reporting import Reporter
from dnn.data.sheet import EVERY_COLUMN, Expected, Sheet, indices_of, positions
from dnn.data.streams import PART_CHARACTERS, SAMPLE_BYTES, Stream, TextBlock
from dnn.data.table import NUMBER, Column
from dnn.data.tables.dialect import BLANKS, find_dialect
from dnn.data.tables.layout import MOST_NOTES, find_layout, is_footnote, usual_width
from dnn.data.tables.rows import RowFilter, is_value_or_missing
from dnn.data.tables.tokens import Grid, tokenise

FEWEST_LINES = 8  # to find the layout in, however long they are
CHARACTERS_PER_COLUMN = 100  # in a part of a very wide table, since each column has a cost of its own
ROWS_TO_JUDGE = 20
ROWS_TO_COMPACT = 5000  # from which it pays to give each column the smallest type of its own
CONVERTING_THREADS = 2  # which keep up with the tokeniser


def read_delimited(stream: Stream, reading: Reading, expected: Expected, reporter: Reporter) -> Iterator[Sheet]:
    text, source = stream.text(reading.encoding, reporter), stream.source
    skipped, separator = reading.skip_lines or 0, reading.separator
    head = list(io.StringIO(text.block(SAMPLE_BYTES).text))
    while len(head) < skipped + FEWEST_LINES and (more := text.block(1).text):
        head += io.StringIO(more)
    if head and (declared := re.fullmatch(r'"?sep=(.)"?\n', head[0], re.IGNORECASE)):  # Excel's own hint
        skipped, separator = max(skipped, 1), separator or declared[1]
    dialect = find_dialect(head[skipped:], separator, expected)
    with without_collecting():
        numbered = list(dialect.rows(head[skipped:]))
    rows = [row for _, row in numbered]
    like_r = dialect.separator in ("\t", BLANKS) or all(line.startswith('"') for line in head[skipped:][1:3])
    layout = find_layout(rows, source, reading, expected, reporter, like_r)
    names, width = layout.names, len(layout.names)
    body = [row for row in rows[layout.first :] if row != names]
    fewest_cells = width if dialect.separator == BLANKS else _fewest_cells(_without_notes(body, width), width)
    padded = (row if len(row) >= width else row + [""] * (width - len(row)) for row in body if len(row) >= fewest_cells)
    sampled = list(zip(*padded, strict=False))[:width]
    parser = CellParser(reading, expected.notation, dialect.separator)
    parser.observe(expected.evidence(names, sampled, own=True))
    parser.hints = expected.evidence(names, sampled, own=False)  # one program wrote the whole file

    is_double_spaced = len(numbered) > 3 and all(below > above + 1 for (above, _), (below, _) in pairwise(numbered))
    valued = [index for index, cells in enumerate(sampled) if all(map(is_value_or_missing, cells[:ROWS_TO_JUDGE]))]
    row_filter = RowFilter(
        source=source,
        names=names,
        has_header=layout.named,
        separator=dialect.separator,
        valued=valued,
        fewest_cells=fewest_cells,
        trusts_quotes=bool(reading.separator),
        keeps_empty_rows=expected.keeps_empty_rows and not is_double_spaced,
        finds_notes=not is_double_spaced,
    )
    as_text = indices_of(expected.as_text, names) | indices_of(expected.as_text, positions(width))
    numeric = [] if EVERY_COLUMN in expected.as_text else [index for index in valued if index not in as_text]
    blank = replace(Sheet.of(source, {}, named=layout.named), unit="line", parser=parser)

    above = skipped + (numbered[layout.first - 1][0] if layout.first else 0)
    first = TextBlock("".join(head[above:]), above + 1, len(head) + 1)
    blocks = chain([first], text.blocks(max(PART_CHARACTERS, CHARACTERS_PER_COLUMN * width)))
    tokens = tokenise(blocks, dialect, max(width, usual_width(body or [names])), source)
    del head, numbered, rows, body
    yield from ordered_map(_Converter(blank, names, numeric), map(row_filter.data_in, tokens), CONVERTING_THREADS)
    row_filter.report(reporter)


def _without_notes(rows: list[list[str]], width: int) -> list[list[str]]:
    notes = takewhile(lambda row: is_footnote(row, width), reversed(rows[-MOST_NOTES:]))
    return rows[: len(rows) - len(list(notes))]


def _fewest_cells(rows: Sequence[Sequence[str]], width: int) -> int:
    """That a row may have. Excel and others leave out empty cells at the end of a row.

    A column may be absent if two rows show that it can be empty. One short row alone may have lost any of its cells.
    """
    fewest = width
    while fewest > 1 and sum(len(row) < fewest or not row[fewest - 1] for row in rows) > 1:
        fewest -= 1
    return fewest


class _Converter:
    """Makes numbers of the `numeric` columns where no cell needs interpreting, and dictionary-encodes the rest."""

    def __init__(self, blank: Sheet, names: list[str], numeric: list[int]) -> None:
        self.blank, self.names, self.numeric, self.is_first = blank, names, numeric, True
        self.mark = blank.parser.plain_mark

    def __call__(self, grid: Grid) -> Sheet:
        numbers = self._numbers(grid, self.numeric)
        if self.is_first:  # which ends before any other starts
            self.numeric, self.is_first = list(numbers), False
        columns = {
            name: Column(NUMBER, numbers[index]) if index in numbers else text_column(grid.column(index))
            for index, name in enumerate(self.names)
        }
        return replace(self.blank, columns=columns, lines=grid.lines)

    def _numbers(self, grid: Grid, indices: list[int]) -> dict[int, Array]:
        """All in one call, or else by halves."""
        if indices and (values := plain_numbers(grid.columns(indices), self.mark)) is not None:
            columns = compact(values).reshape(len(indices), len(grid))
            is_long = len(grid) >= ROWS_TO_COMPACT
            return dict(zip(indices, (compact(each).copy() for each in columns) if is_long else columns, strict=True))
        half = len(indices) // 2
        return self._numbers(grid, indices[:half]) | self._numbers(grid, indices[half:]) if half else {}

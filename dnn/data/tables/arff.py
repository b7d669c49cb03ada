"""Weka's ARFF, dense or sparse. Its header gives each column's name and type."""

import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice
from typing import NamedTuple

import numpy as np

from dnn.data.reading import Reading
from dnn.data.reporting import Reporter
from dnn.data.sheet import CATEGORY, Sheet, header_names
from dnn.data.streams import Stream
from dnn.data.table import Column
from dnn.errors import InvalidInput, counted, quoted

PART_CELLS = 2**19
WORD = r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*\""""
CELL = re.compile(rf"\s*({WORD}|[^,%]*?)\s*(?:(,)|%.*|$)")
BARE_CELL = re.compile(rf"{WORD}|%.*|[^\s,%]+")
WEIGHT = re.compile(r"\{[0-9.]+\}")
ATTRIBUTE = re.compile(rf"@attribute\s+({WORD}|[^\s{{]+)\s*(\{{.*\}}|\w+)", re.IGNORECASE)
SPARSE_CELL = re.compile(rf"(\d+)\s+({WORD}|[^,}}\s]+)")
COLUMN_TYPES = {"numeric": "number", "real": "number", "integer": "number", "date": "date", "string": ""}


class Attribute(NamedTuple):
    name: str
    kind: str  # "" leaves it to be guessed
    zero: str  # what a sparse row means by leaving it out


def read_arff(stream: Stream, reading: Reading, reporter: Reporter) -> Iterator[Sheet]:
    text = stream.text(reading.encoding, reporter)
    source = stream.source

    def content() -> Iterator[tuple[int, str]]:
        for block in text.blocks():
            for number, line in enumerate(map(str.strip, block.text.split("\n")), block.first_line):
                if line and not line.startswith("%"):
                    yield number, line

    lines = content()
    attributes = _read_header(lines, source)
    names = header_names([attribute.name for attribute in attributes], source)
    declared = {name: attribute.kind for name, attribute in zip(names, attributes, strict=True) if attribute.kind}
    while part := dict(islice(lines, max(1, PART_CELLS // len(names)))):
        rows = [_read_row(line, attributes, f"{source}, line {number}") for number, line in part.items()]
        sheet = Sheet.of(source, dict(zip(names, map(Column.of_texts, zip(*rows, strict=True)), strict=True)))
        yield replace(sheet, lines=np.array(list(part)), unit="line", declared=declared)


def _read_header(lines: Iterator[tuple[int, str]], source: str) -> list[Attribute]:
    attributes: list[Attribute] = []
    for number, line in lines:
        if line.lower().startswith("@data") and attributes:
            return attributes
        if line.lower().startswith("@relation"):
            continue
        match = ATTRIBUTE.match(line)
        if match and match[2].startswith("{"):
            attributes.append(Attribute(_unquoted(match[1]), CATEGORY, _cells(match[2][1:-1])[0]))
        elif match and (kind := COLUMN_TYPES.get(match[2].lower())) is not None:
            attributes.append(Attribute(_unquoted(match[1]), kind, "0" if kind == "number" else ""))
        else:
            raise InvalidInput(
                f"{source}, line {number}: {quoted(line)} is no numeric, nominal, string or date attribute"
            )
    raise InvalidInput(f"{source} has no @data line")


def _read_row(line: str, attributes: list[Attribute], place: str) -> list[str]:
    if line.startswith("{"):
        given = {int(index): _unquoted(cell) for index, cell in SPARSE_CELL.findall(line)}
        if max(given, default=0) >= len(attributes):
            raise InvalidInput(f"{place} has the index {max(given)}, and they end at {len(attributes) - 1}")
        return [given.get(index, attribute.zero) for index, attribute in enumerate(attributes)]
    cells = _cells(line)
    if len(cells) != len(attributes):  # Weka takes any run of commas and blanks for one separator
        cells = [_unquoted(cell) for cell in BARE_CELL.findall(line) if not cell.startswith("%")]
    if cells and WEIGHT.fullmatch(cells[-1]):
        raise InvalidInput(f"{place} ends with the weight {cells[-1]}, which cannot be used: remove the weights")
    if len(cells) != len(attributes):
        raise InvalidInput(f"{place} has {counted(len(cells), 'cell')}, and the header {len(attributes):,} attributes")
    return cells


def _cells(line: str) -> list[str]:
    cells = []
    for match in CELL.finditer(line):
        cells.append(_unquoted(match[1]))
        if not match[2]:
            break
    return cells


def _unquoted(cell: str) -> str:
    """A bare question mark is missing."""
    return re.sub(r"\\(.)", r"\1", cell[1:-1]) if re.fullmatch(WORD, cell) else "" if cell == "?" else cell

"""JSON and JSON Lines."""

import json
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import chain, islice
from typing import Any

import numpy as np

from dnn._system.spool import Spool
from dnn.data.frames import as_columns, to_sheet, to_targets
from dnn.data.reading import Reading
from dnn.data.reporting import Reporter
from dnn.data.sheet import Sheet
from dnn.data.streams import PART_CHARACTERS, Stream, Text, TextBlock
from dnn.data.tables.json_scanner import CLOSING, JsonScanner, invalid_json
from dnn.errors import InvalidInput

INPUT_KEYS, TARGET_KEYS = (
    ("inputs", "input", "x", "X", "features", "images"),
    ("targets", "target", "y", "Y", "labels", "outputs"),
)
BATCH_CHARACTERS = 2**13  # of one member of an object. A batch of each is in memory at once.


def read_json(stream: Stream, reading: Reading, reporter: Reporter) -> Iterator[Sheet]:
    text, source = stream.text(reading.encoding, reporter), stream.source
    start = text.read(PART_CHARACTERS)
    try:
        sheets = _read_lines(start, text) if _is_json_lines(start) else _read_document(JsonScanner(start, text), source)
        yield from _of_one_form(sheets)
    except RecursionError:  # from Python 3.14, the parser goes deeper than Python code may
        raise InvalidInput(f"{source} is nested too deeply") from None


def _of_one_form(sheets: Iterator[Sheet]) -> Iterator[Sheet]:
    """Each part is read by its own rows. Records may differ in their keys, but rows not in their length."""
    forms = set()
    for sheet in sheets:
        forms.add((sheet.named or len(sheet.columns), None if sheet.tensor is None else sheet.tensor.shape[1:]))
        if len(forms) > 1:
            raise InvalidInput(
                f"{sheet.source}: one of the {sheet.unit}s {sheet.lines[0]:,} to {sheet.lines[-1]:,} has other keys or "
                "another length than those above"
            )
        yield sheet


def _read_document(scanner: JsonScanner, source: str) -> Iterator[Sheet]:
    before = 0
    for part in _parts(scanner):
        try:
            sheet = _to_sheet(part, source)
        except InvalidInput as error:
            where = f" (in the rows from {before + 1:,} on)" if before else ""
            raise InvalidInput(error.template + where) from None
        yield replace(sheet, lines=sheet.lines + before)
        before += len(sheet)


def _read_lines(start: str, text: Text) -> Iterator[Sheet]:
    for block in chain([TextBlock(start + text.rest_of_line(), 1, text.line)], text.blocks(PART_CHARACTERS)):
        lines = {number: line for number, line in enumerate(block.text.split("\n"), block.first_line) if line.strip()}
        if records := [_parse(line, text.source, number) for number, line in lines.items()]:
            yield replace(_to_sheet(records, text.source), lines=np.array(list(lines)), unit="line")


def _parts(scanner: JsonScanner) -> Iterator[Any]:
    """Documents of the same form as the whole, each with some of its rows."""
    if scanner.peek() == "[":
        yield from ([value for _, value in batch] for batch in _batches(scanner, PART_CHARACTERS))
    elif scanner.peek() == "{" and len(scanner.buffer) >= PART_CHARACTERS:
        yield from _object_parts(scanner)
    else:
        yield scanner.value()
    scanner.check_end()


def _batches(scanner: JsonScanner, characters: int) -> Iterator[list[tuple[Any, Any]]]:
    """The keys and values of the next list or object. One batch, even if it has none."""
    batch, end = list[tuple[Any, Any]](), scanner.position + characters
    for key in scanner.entries():
        if scanner.position > end and batch:
            yield batch
            batch, end = [], scanner.position + characters
        batch.append((key, scanner.value()))
    yield batch


@dataclass
class _Member:
    """A list or an object within the document's object, which may have an entry for each row."""

    batches: Spool[list[tuple[Any, Any]]]
    is_list: bool
    length: int = 0
    keys_hash: int = 0
    first: tuple[Any, Any] = ("", None)  # of its entries

    @classmethod
    def read(cls, scanner: JsonScanner, beside: Spool[Any]) -> "_Member":
        member = cls(Spool(beside), scanner.peek() == "[")
        for batch in _batches(scanner, BATCH_CHARACTERS):
            member.batches.append(batch)
            member.first = batch[0] if batch and not member.length else member.first
            member.keys_hash += sum(hash((place, key)) for place, (key, _) in enumerate(batch, member.length) if key)
            member.length += len(batch)
        return member

    def parts(self, rows: int) -> Iterator[Any]:
        entries = chain.from_iterable(self.batches)
        while True:
            part = islice(entries, rows)
            yield [value for _, value in part] if self.is_list else dict(part)


def _object_parts(scanner: JsonScanner) -> Iterator[dict[str, Any]]:
    """Columns come one after another, so they wait in a spool until the last."""
    content, members, spool = dict[Any, Any](), dict[Any, _Member](), Spool[Any]()
    for key in scanner.entries():
        content[key] = None
        if scanner.peek() in CLOSING and key != "columns":  # which holds names
            members[key] = _Member.read(scanner, spool)
        else:
            content[key] = scanner.value()
    if not (by_row := _members_by_row(members, content)):
        yield content | {key: next(member.parts(member.length)) for key, member in members.items()}
        return
    rows = members[by_row[0]].length
    part_rows = max(1, rows * PART_CHARACTERS // scanner.position)
    parts = {key: members[key].parts(part_rows) for key in by_row}
    for _ in range(0, rows, part_rows):
        yield content | {key: next(each) for key, each in parts.items()}


def _members_by_row(members: dict[str, _Member], content: dict[str, Any]) -> list[str]:
    """Those that hold the table, in the order in which `_to_sheet` looks for one. Empty if they cannot be divided."""
    lists = {key: member.first[1] for key, member in members.items() if member.is_list}
    inputs, targets = ([key for key in keys if key in content] for keys in (INPUT_KEYS, TARGET_KEYS))
    if len(inputs) == 1 and isinstance(lists.get(inputs[0]), list):
        keys = inputs + targets[:1]
    elif isinstance(content.get("columns"), list) and "data" in lists:
        keys = ["data"]
    elif len(keys := [key for key, first in lists.items() if isinstance(first, dict)]) != 1:
        are_indexed = all(member.is_list or member.first[0].isdecimal() for member in members.values())
        keys = list(content) if are_indexed else []
    shapes = {(members[key].length, members[key].keys_hash) if key in members else (0, 0) for key in keys}
    return keys if len(shapes) == 1 and shapes != {(0, 0)} else []


def paired_arrays(content: Any, source: str) -> Sheet | None:
    """The sheet of {"inputs": rows, "targets": values}, or of the same under x and y."""
    inputs, targets = ([key for key in keys if key in content] for keys in (INPUT_KEYS, TARGET_KEYS))
    if len(inputs) != 1 or not isinstance(rows := content[inputs[0]], list | np.ndarray):
        return None
    if not len(rows) or not isinstance(rows[0], list | np.ndarray):
        return None
    tensor = to_sheet(rows, source).tensor
    if tensor is None:
        raise InvalidInput(f"{source}: {inputs[0]} must hold numbers only")
    columns = to_targets(content[targets[0]]) if targets else {}
    if any(len(column) != len(tensor) for column in columns.values()):
        raise InvalidInput(f"{source}: {inputs[0]} and {targets[0]} differ in length")
    return Sheet.of(source, columns, tensor)


def _is_json_lines(sample: str) -> bool:
    lines = [line for line in sample.split("\n", 100) if line.strip()]
    try:
        return len(lines) > 1 and json.loads(lines[0]) is not None
    except (ValueError, RecursionError):
        return False


def _parse(line: str, source: str, number: int) -> Any:
    try:
        return json.loads(line.rstrip())
    except json.JSONDecodeError as error:
        raise invalid_json(source, number, error.colno, error.msg) from None
    except ValueError:
        raise InvalidInput(f"{source} has a number that is too long") from None


def _to_sheet(content: Any, source: str) -> Sheet:
    if isinstance(content, list) and content and all(isinstance(item, dict) for item in content):
        if len(content[0]) <= 2 and all(item.keys() == content[0].keys() for item in content):
            by_key = {key: [item[key] for item in content] for key in content[0]}
            if by_key.keys() <= {*INPUT_KEYS, *TARGET_KEYS} and (paired := paired_arrays(by_key, source)):
                return paired
        return to_sheet(content, source)
    if isinstance(content, list) and content and all(isinstance(item, list) for item in content):
        return to_sheet(content, source).with_tensor_as_columns()
    if not isinstance(content, dict) or not content:
        raise InvalidInput(f"{source} must hold a list of records or rows, or an object of columns")
    if paired := paired_arrays(content, source):
        return paired
    records = _records_within(content, source)
    return to_sheet(content, source) if records is None else _to_sheet(records, source)


def items_within(content: dict[str, Any], source: str) -> list[Any] | None:
    """The rows or the records of an object that holds a table. None if it is one record."""
    if paired := paired_arrays(content, source):
        return list(np.asarray(paired.tensor).tolist())
    if (records := _records_within(content, source)) is not None:
        return records
    if (columns := as_columns(content, source)) is None:
        return None
    if len(lengths := set(map(len, columns.values()))) > 1:
        raise InvalidInput(f"the columns of {source} differ in length, from {min(lengths):,} to {max(lengths):,} rows")
    return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]


def _records_within(content: dict[str, Any], source: str) -> list[Any] | None:
    """Of an object in pandas' "split" form, or of an envelope around a list of records."""
    if isinstance(names := content.get("columns"), list) and isinstance(rows := content.get("data"), list):
        if not all(isinstance(row, list) and len(row) == len(names) for row in rows):
            raise InvalidInput(f"{source}: each row of data must have a value for each of the columns")
        return [dict(zip(map(str, names), row, strict=True)) for row in rows]
    nested = [value for value in content.values() if isinstance(value, list) and value and isinstance(value[0], dict)]
    return nested[0] if len(nested) == 1 else None

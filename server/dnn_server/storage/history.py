"""The moves of a name's aliases, as one JSON file."""

import json
from collections.abc import Sequence
from pathlib import Path

import msgspec

from dnn._system.files import write_atomically
from dnn.errors import check_format
from dnn.formats import archive
from dnn_api.moves import Move

HISTORY_FORMAT = 1


def read_moves(path: Path, what: str) -> list[Move]:
    """Oldest first."""
    try:
        content = path.read_bytes()
    except (FileNotFoundError, NotADirectoryError):
        return []
    with archive.reading(what):
        record = json.loads(content)
        check_format(what, record["format"], HISTORY_FORMAT)
        moves = msgspec.convert(record["moves"], list[Move])
        if not all(0 <= number < 2**31 for move in moves for number in (move.number, move.version, move.previous)):
            raise ValueError("a move is malformed")
        return moves


def write_moves(path: Path, moves: Sequence[Move], mode: int) -> None:
    write_atomically(path, msgspec.json.encode({"format": HISTORY_FORMAT, "moves": moves}), mode)


def latest_number(moves: Sequence[Move], alias: str) -> int:
    return next((move.number for move in reversed(moves) if move.alias == alias), 0)


def version_to_return_to(moves: Sequence[Move], alias: str) -> int:
    """That which the latest move left, among those that have not been undone. 0 if there is none."""
    left: list[int] = []
    for move in (move for move in moves if move.alias == alias):
        if move.is_rollback or (not move.previous and left[-1:] == [move.version]):  # which undoes a removal
            del left[-1:]
        elif move.previous:
            left.append(move.previous)
    return left[-1] if left else 0

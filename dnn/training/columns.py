"""Which columns a new model learns from, and as what type."""

from contextlib import suppress

from dnn.data.reading import Reading
from dnn.data.reporting import Summary
from dnn.data.sheet import CATEGORY, Sheet
from dnn.data.table import TEXT, Column, Table, find_column
from dnn.encoding.codec import Guess
from dnn.encoding.encoder import codec_of_type, guess_column_type
from dnn.encoding.guessing import ID_NAME, words_of
from dnn.encoding.text import Texts
from dnn.errors import InvalidInput, quoted
from dnn.options import option
from dnn.schema import Schema

MOST_REASONS = 5


def choose_columns(
    sheet: Sheet, names: list[str], reading: Reading, replaced: Schema | None, group: str | None, summary: Summary
) -> tuple[Table, dict[str, str]]:
    """The columns and their types. Where the model is to replace another, it keeps that one's."""
    columns, column_types = {}, {}
    replaced = replaced if replaced and replaced.columns else None
    by_user = set(map(sheet.find, reading.kinds))
    for name in names:
        guess = Guess(sheet.declared[name]) if name in by_user else infer_column_type(sheet, name, reading)
        is_asked = name in by_user or (name in sheet.declared and name not in sheet.categorical)
        kept, column = _kept_type(sheet, name, replaced, reading) if replaced and name not in by_user else (None, None)
        if replaced and kept and kept != guess.type_name:
            guess = Guess(kept, f"as in {replaced.title}")
        if name == group and name not in by_user and not kept:
            summary.left_out[name] = "it names the groups, and a new row's group will be new"
            continue
        codec = codec_of_type(guess.type_name)
        if column is None:
            column = sheet.typed(
                name, codec.CELLS, reading.missing, f", or {option('reading.kinds', {name: CATEGORY})}"
            )
        missing_count = int(column.is_missing().sum())
        # A lone column of numbers is all that there is to learn from, whatever it looks like.
        if not is_asked and not kept and (len(names) > 1 or column.type is TEXT):
            reason = "it is empty" if missing_count == len(column) else codec.reason_to_leave_out(name, column)
            if reason:
                summary.left_out[name] = reason
                continue
        if replaced and name not in by_user and not kept and _was_passed_over(name, guess.type_name, replaced):
            summary.left_out[name] = f"{replaced.title} does not take it, and {option('new_schema', True)} adds it"
            continue
        if column.type is TEXT:  # the text of rows that were left out is not uploaded
            column = column.without_unused_levels()
        columns[name], column_types[name] = column, guess.type_name
        notes = [
            guess.type_name,
            codec.describe(column),
            f"{missing_count:,} missing" if missing_count else "",
            guess.remark,
        ]
        summary.kinds[name] = ", ".join(filter(None, notes))
    if not columns:
        reasons = "".join(f"; {quoted(name)}: {why}" for name, why in list(summary.left_out.items())[:MOST_REASONS])
        raise InvalidInput(
            f"{sheet.source} has no column to learn from{reasons}. Name one in {option('reading.kinds')} to keep it"
        )
    return columns, column_types


def infer_column_type(sheet: Sheet, name: str, reading: Reading) -> Guess:
    """The type that the source declares, or else that of the cells. Free text in a categorical dtype is text."""
    column = sheet.columns[name].without(reading.missing)
    if name not in sheet.declared:
        return guess_column_type(name, column)
    text = Texts.guess(name, column) if name in sheet.categorical else None
    return text or Guess(sheet.declared[name])


def _kept_type(sheet: Sheet, name: str, replaced: Schema, reading: Reading) -> tuple[str | None, Column | None]:
    """The type that the column has had and its cells in that type, if it can still be read so, and is of use."""
    if own := find_column(replaced.columns, name):
        with suppress(InvalidInput):
            codec = codec_of_type(replaced.columns[own])
            column = sheet.typed(name, codec.CELLS, reading.missing)
            if not (column.is_missing().all() or codec.reason_to_leave_out(name, column)):
                return codec.TYPE_NAME, column
    return None, None


def _was_passed_over(name: str, type_name: str, replaced: Schema) -> bool:
    """Whether the older model may have had this column in its data, and been made without it. Others are news."""
    if find_column(replaced.columns, name):
        return False
    if replaced.layout:
        return bool(find_column(replaced.layout, name)) or type_name == Texts.TYPE_NAME
    return type_name == Texts.TYPE_NAME or bool(ID_NAME.fullmatch(words_of(name)))

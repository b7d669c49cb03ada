"""Which columns a new model learns from, and as what type."""

from collections.abc import Collection
from contextlib import suppress
from dataclasses import replace

from dnn.data.parts import Parts, distinct_sample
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
FEW_LEVELS = 5  # two words, in a few spellings


def choose_columns(
    sample: Sheet,
    parts: Parts,
    names: list[str],
    reading: Reading,
    replaced: Schema | None,
    group: str | None,
    needed: Collection[str],
    summary: Summary,
) -> tuple[Table, dict[str, Guess]]:
    """The sample's columns, and their types. Where the model is to replace another, it keeps that one's.

    The `needed` ones are never left out.
    """
    columns, guesses = {}, {}
    replaced = replaced if replaced and replaced.columns else None
    by_user = set(map(sample.find, reading.kinds))
    uniform, with_rare = sample, _with_rare_values(sample, parts, names)
    for name in names:
        sample = with_rare if name in with_rare.columns else uniform
        guess = Guess(sample.declared[name]) if name in by_user else infer_column_type(sample, name, reading)
        is_asked = name in by_user or (name in sample.declared and name not in sample.categorical)
        kept, column = _kept_type(sample, name, replaced, reading) if replaced and name not in by_user else (None, None)
        if replaced and kept and kept != guess.type_name:
            guess = Guess(kept, f"as in {replaced.title}")
        if name == group and name not in by_user and not kept:
            summary.left_out[name] = "it names the groups, and a new row's group will be new"
            continue
        if column is None:
            column = read_column(sample, name, guess.type_name, reading)
        # A lone column of numbers is all that there is to learn from, whatever it looks like.
        may_be_left_out = not (is_asked or kept or name in needed) and (len(names) > 1 or column.type is TEXT)
        if may_be_left_out and (reason := _reason_to_leave_out(name, column, guess.type_name, parts, reading)):
            summary.left_out[name] = reason
            continue
        if replaced and name not in by_user and not kept and _was_passed_over(name, guess.type_name, replaced):
            summary.left_out[name] = f"{replaced.title} does not take it, and {option('new_schema', True)} adds it"
            continue
        columns[name], guesses[name] = column, guess
    if not columns:
        reasons = "".join(f"; {quoted(name)}: {why}" for name, why in list(summary.left_out.items())[:MOST_REASONS])
        raise InvalidInput(
            f"{sample.source} has no column to learn from{reasons}. Name one in {option('reading.kinds')} to keep it"
        )
    return columns, guesses


def _with_rare_values(sample: Sheet, parts: Parts, names: list[str]) -> Sheet:
    """Of the columns that seem empty or boolean, which a single other value would change."""
    if parts.is_whole:
        return sample
    columns = {name: sample.columns[name] for name in names}
    few = [name for name, each in columns.items() if 0 < len(each.levels) <= FEW_LEVELS or each.is_missing().all()]
    if not few:
        return sample
    return replace(parts, sample=sample).sample_of(
        lambda part: replace(part, columns={name: part.columns[name] for name in few})
    )


def read_column(part: Sheet, name: str, type_name: str, reading: Reading) -> Column:
    hint = f", or {option('reading.kinds', {name: CATEGORY})}"
    return _without_unused_levels(part.typed(name, codec_of_type(type_name).CELLS, reading.missing, hint))


def describe_column(column: Column, guess: Guess) -> str:
    """For the summary."""
    missing = f"{count:,} missing" if (count := column.missing_count()) else ""
    notes = [guess.type_name, codec_of_type(guess.type_name).describe(column), missing, guess.remark]
    return ", ".join(filter(None, notes))


def _without_unused_levels(column: Column) -> Column:
    """The text of rows that were left out is not uploaded."""
    return column.without_unused_levels() if column.type is TEXT else column


def _reason_to_leave_out(name: str, sample: Column, type_name: str, parts: Parts, reading: Reading) -> str | None:
    def reason_in(column: Column) -> str | None:
        return (
            "it is empty" if column.is_missing().all() else codec_of_type(type_name).reason_to_leave_out(name, column)
        )

    reason = reason_in(sample)
    if not reason or parts.is_whole or type_name != CATEGORY or len(sample.levels) == len(sample):
        return reason
    # A sample of the rows makes values look rarer than they are, and a sample of the values does not.
    return reason_in(distinct_sample(part.typed(name, TEXT, reading.missing) for part in parts))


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
                return codec.TYPE_NAME, _without_unused_levels(column)
    return None, None


def _was_passed_over(name: str, type_name: str, replaced: Schema) -> bool:
    """Whether the older model may have had this column in its data, and been made without it. Others are news."""
    if find_column(replaced.columns, name):
        return False
    if replaced.layout:
        return bool(find_column(replaced.layout, name)) or type_name == Texts.TYPE_NAME
    return type_name == Texts.TYPE_NAME or bool(ID_NAME.fullmatch(words_of(name)))

"""Words that mean a missing value or a boolean, and how texts are compared."""

import unicodedata

from dnn.data.numbers import PLAIN_NUMBER

# What a spreadsheet shows where a formula failed, in its commonest languages. They are never a class.
SPREADSHEET_ERRORS = {
    *("#n/a", "#div/0!", "#value!", "#ref!", "#name?", "#num!", "#null!", "#spill!", "#calc!"),
    *("#nv", "#wert!", "#bezug!", "#zahl!", "#valeur!", "#nom?", "#nombre!"),
    *("#n/d", "#¡div/0!", "#¡valor!", "#¡ref!", "#¿nombre?", "#¡num!", "#valor!", "#nome?", "#núm!"),
    *("#valore!", "#rif!", "#n/b", "#deel/0!", "#waarde!", "#verw!", "#naam?", "#getal!"),
    *("#н/д", "#дел/0!", "#знач!", "#ссылка!", "#имя?", "#число!"),
}
# Missing in a column of numbers, booleans or dates. In a category they are values like any other.
MISSING_WORDS = frozenset({"", "?", "-", ".", "na", "n/a", "<na>", "nan", "nat", "null", "none", "\\n"})
MISSING_WORDS |= SPREADSHEET_ERRORS
# With what spreadsheets leave where a value is absent.
SHEET_MISSING_WORDS = MISSING_WORDS | {"--", "\N{EN DASH}", "\N{EM DASH}", "n.a."}
# Missing values too, but only where a column is otherwise numbers, booleans or dates.
UNKNOWN_WORDS = {"unknown", "unk", "missing", "undefined", "unspecified", "unavailable", "no data", "no answer", "n/d"}
UNKNOWN_WORDS |= {f"not {word}" for word in ("available", "applicable", "known", "recorded", "reported", "specified")}
TRUTH_WORDS = {"true": 1.0, "yes": 1.0, "y": 1.0, "t": 1.0, "false": 0.0, "no": 0.0, "n": 0.0, "f": 0.0}


def fold(text: str) -> str:
    """The form in which column names and categories are compared."""
    return " ".join(unicodedata.normalize("NFC", text.casefold()).split())


def read_boolean(text: str) -> float | None:
    value = float(text) if PLAIN_NUMBER.fullmatch(text) else TRUTH_WORDS.get(text.lower())
    return value if value in (0, 1) else None


def unquoted(text: str) -> str:
    return text[1:-1] if len(text) > 2 and text[0] == text[-1] == "'" else text


def loosely(label: str) -> object:
    """What labels have in common that differ only in letter case, or as spellings of a number."""
    if PLAIN_NUMBER.fullmatch(label) and len(label) < 40:
        return int(label) if label.lstrip("+-").isdecimal() else float(label)
    return fold(unquoted(label))


def unnamed_targets(count: int) -> list[str]:
    return ["target"] if count == 1 else [f"target_{position}" for position in range(1, count + 1)]

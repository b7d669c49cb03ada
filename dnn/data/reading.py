"""The options that override each guess about the data."""

import codecs
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from dnn.errors import InvalidSetting, LimitExceeded, quoted
from dnn.options import Help, declared, option

SMALL_ENOUGH = 32 * 2**20  # unpacked bytes that are never taken for a bomb
FILES, COLUMNS, DATABASES = "Reading the data", "Columns", "Reading a database"


@dataclass(frozen=True)
class Reading:
    """None means "work it out"."""

    encoding: str | None = declared(None, Help(FILES, "The file's encoding, such as cp1251.", "NAME"))
    separator: str | None = declared(None, Help(FILES, "The character between cells, or the word tab.", "CHARACTER"))
    header: bool | None = declared(None, Help(FILES, "Whether the first row has names."))
    skip_lines: int | None = declared(None, Help(FILES, "The number of title lines above the table."))
    decimal: str | None = declared(None, Help(FILES, "The decimal mark.", ".|,"))
    date_order: str | None = declared(None, Help(FILES, "How to read 03/04/2025.", "dmy|mdy|ymd"))
    sheet: str | None = declared(None, Help(FILES, "The workbook's sheet.", "NAME"))
    missing: Sequence[str] = declared((), Help(FILES, "Another marker for a missing cell. May be repeated.", "TEXT"))
    kinds: Mapping[str, str] = field(default_factory=dict)  # by column; each type is a flag
    ignore: Sequence[str] = declared((), Help(COLUMNS, "Leave a column out. Each of these may be repeated.", "COLUMN"))
    max_expansion: int = declared(150, Help(FILES, "Limit on a file's unpacked size over its packed size."))
    max_megapixels: int = declared(64, Help(FILES, "Limit on one picture, as it is decoded."))
    header_rows: int | None = declared(None, Help(FILES, "The rows that the header takes. The first has the names."))
    query: str | None = declared(None, Help(DATABASES, "The rows to read, where the data is a database's URL.", "SQL"))

    def __post_init__(self) -> None:
        for name in ("missing", "ignore"):
            value = getattr(self, name)
            object.__setattr__(self, name, [value] if isinstance(value, str) else list(map(str, value)))
        object.__setattr__(self, "kinds", {str(column): type_name for column, type_name in self.kinds.items()})
        if self.separator in ("tab", "\\t"):
            object.__setattr__(self, "separator", "\t")
        if self.separator is not None and (len(self.separator) != 1 or self.separator in '"\r\n'):
            raise InvalidSetting(f"the separator must be one character or the word tab, got {quoted(self.separator)}")
        if self.decimal not in (None, ".", ","):
            raise InvalidSetting(f"the decimal mark must be . or , got {quoted(self.decimal)}")
        if self.date_order not in (None, "dmy", "mdy", "ymd"):
            raise InvalidSetting(f"the date order must be dmy, mdy or ymd, got {quoted(self.date_order)}")
        if (self.skip_lines or 0) < 0:
            raise InvalidSetting("the number of lines to skip cannot be negative")
        if self.header_rows is not None and self.header_rows < 1:
            raise InvalidSetting(f"a header takes at least one row: for none, give {option('reading.header', False)}")
        if self.encoding:
            object.__setattr__(self, "encoding", _codec(self.encoding))

    def check_expansion(self, source: str, packed: float, unpacked: int) -> None:
        if unpacked > max(SMALL_ENOUGH, self.max_expansion * packed):
            raise LimitExceeded(
                f"{source} unpacks to more than {self.max_expansion} times its size, which is the limit: "
                f"if it is real data, raise {option('reading.max_expansion')}"
            )


def _codec(encoding: str) -> str:
    """Python's name for it. UTF-8 may start with a byte order mark."""
    try:
        "".encode(encoding)
    except (LookupError, ValueError):
        raise InvalidSetting(f"there is no encoding {quoted(encoding)}: try utf-8 or cp1252") from None
    return "utf-8-sig" if codecs.lookup(encoding).name == "utf-8" else encoding


GUESS = Reading()

"""The options that override each guess about a file. Each is also a flag of the CLI."""

import codecs
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from dnn.errors import InvalidSetting, LimitExceeded, quoted

SMALL_ENOUGH = 32 * 2**20  # unpacked bytes that are never taken for a bomb


@dataclass(frozen=True)
class Reading:
    """None means "work it out"."""

    encoding: str | None = None
    separator: str | None = None
    header: bool | None = None
    skip_lines: int | None = None  # title lines above the table
    decimal: str | None = None  # "." or ","
    date_order: str | None = None  # "dmy", "mdy" or "ymd"
    sheet: str | None = None  # of a workbook
    missing: Sequence[str] = ()  # more markers for a missing cell
    kinds: Mapping[str, str] = field(default_factory=dict)  # column -> number, category, boolean or date
    ignore: Sequence[str] = ()
    max_expansion: int = 150  # how many times its own size a compressed file may unpack to
    max_megapixels: int = 64  # of one picture, as it is decoded

    def __post_init__(self) -> None:
        for name in ("missing", "ignore"):
            if isinstance(value := getattr(self, name), str):
                object.__setattr__(self, name, [value])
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
        try:
            "".encode(codecs.lookup(self.encoding or "utf-8").name)
        except LookupError:
            raise InvalidSetting(f"there is no encoding {quoted(self.encoding)}: try utf-8 or cp1252") from None

    def check_expansion(self, source: str, packed: int, unpacked: int) -> None:
        if unpacked > max(SMALL_ENOUGH, self.max_expansion * packed):
            raise LimitExceeded(
                f"{source} unpacks to more than {self.max_expansion} times its size, which is the limit: "
                "if it is real data, raise --max-expansion"
            )

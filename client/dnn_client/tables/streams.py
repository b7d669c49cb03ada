"""A file or standard input as a stream of bytes or text, unpacked and looked at before it is consumed."""

import gzip
import io
import math
import sys
import zlib
from codecs import BOM_UTF16_BE, BOM_UTF16_LE
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

from dnn.errors import InvalidInput
from dnn_client.reading import Reading
from dnn_client.reporting import Reporter

SAMPLE_BYTES = 2**20  # what a file's encoding, separator, header and decimal mark are settled from
# Left to choose among all encodings, the library garbles Windows-1252.
NARROW_ENCODINGS, WIDE_ENCODINGS = ["utf_8", "cp1252"], ["utf_16", "utf_16_le", "utf_16_be"]


class _Replay(io.RawIOBase):
    """`head`, then the rest of a stream. It tells `counted` how many bytes have passed."""

    def __init__(self, head: bytes, rest: IO[bytes] | gzip.GzipFile, counted: Callable[[int], None]) -> None:
        self.head, self.rest, self.counted, self.count = io.BytesIO(head), rest, counted, 0

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        content = self.head.read(len(buffer)) or self.rest.read(len(buffer))
        buffer[: len(content)] = content
        self.count += len(content)
        self.counted(self.count)
        return len(content)


@dataclass(frozen=True)
class Stream:
    source: str
    sample: bytes
    content: io.BufferedReader  # from the first byte

    @property
    def is_all_sampled(self) -> bool:
        return len(self.sample) < SAMPLE_BYTES

    def text(self, encoding: str | None) -> tuple[str, io.TextIOWrapper]:
        """The sample's whole lines, and all the text. Bytes that do not decode come as lone surrogates."""
        from charset_normalizer import from_bytes

        sample = self.sample
        if not self.is_all_sampled:  # cut between characters
            end = max(sample.rfind(b"\n"), sample.rfind(b"\r"))
            sample = sample[: end - end % 2 * (b"\0" in sample)] if end > 0 else sample
        if not encoding:
            is_wide = sample.startswith((BOM_UTF16_LE, BOM_UTF16_BE)) or sample.count(0) > len(sample) / 10
            matches = from_bytes(
                sample, cp_isolation=WIDE_ENCODINGS if is_wide else NARROW_ENCODINGS, threshold=math.inf
            )
            # Valid UTF-8 is no accident, however little it looks like prose.
            match = next((each for each in matches if each.encoding == "utf_8"), matches.best())
            if match is None:
                raise InvalidInput(f"{self.source} is not text in UTF-8, UTF-16 or Windows-1252: name its --encoding")
            encoding = match.encoding
        encoding = "utf-8-sig" if encoding.lower().replace("-", "").replace("_", "") in ("utf8", "ascii") else encoding
        whole = io.TextIOWrapper(self.content, encoding, "surrogateescape", newline=None)
        return sample.decode(encoding, "replace"), whole


@contextmanager
def open_stream(path: str, reading: Reading, reporter: Reporter) -> Iterator[Stream]:
    """ "-" is standard input."""
    source = "standard input" if path == "-" else path
    with ExitStack() as stack:
        try:
            file = sys.stdin.buffer if path == "-" else stack.enter_context(Path(path).open("rb"))
        except OSError as error:
            raise InvalidInput(f"cannot read {source}: {str(error.strerror).lower()}") from None
        size = 0 if path == "-" else Path(path).stat().st_size
        sample = file.read(SAMPLE_BYTES)
        raw = packed = _Replay(sample, file, lambda count: reporter.progress("reading", count, size))
        try:
            if sample.startswith(b"\x1f\x8b"):
                unpacked = gzip.GzipFile(fileobj=io.BufferedReader(packed, 2**16))
                sample = unpacked.read(SAMPLE_BYTES)
                raw = _Replay(sample, unpacked, lambda count: reading.check_expansion(source, packed.count, count))
            yield Stream(source, sample, io.BufferedReader(raw, SAMPLE_BYTES))
        except (EOFError, gzip.BadGzipFile, zlib.error) as error:
            raise InvalidInput(f"{source} is a damaged or incomplete gzip file ({error})") from None
        except UnicodeError as error:
            raise InvalidInput(f"{source} cannot be decoded ({error}): name its --encoding") from None


def check_decoded(lines: list[str], first_line: int, source: str, encoding: str) -> None:
    for number, line in enumerate(lines, first_line):
        if "\0" in line or (not line.isascii() and any("\udc80" <= letter <= "\udcff" for letter in line)):
            raise InvalidInput(
                f"{source}, line {number} is not {encoding.removesuffix('-sig')} text: if the file is a table, "
                "name its encoding, such as --encoding cp1252"
            )

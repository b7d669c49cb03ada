"""What the engine raises. Every message names the cause and, where there is one, the fix."""

from collections.abc import Iterable

from dnn.options import as_python, spell


class DnnError(Exception):
    """The root of every error that the engine, the server and the client raise.

    Its text spells options as Python does. `template` is the message before that, for other interfaces.
    """

    def __init__(self, message: str = "") -> None:
        super().__init__(spell(message, as_python))
        self.template = message


class InvalidInput(DnnError, ValueError):
    """The data cannot be used as it is."""


class InvalidSetting(DnnError, ValueError):
    """A setting or a name is out of range, unknown, or at odds with another."""


class LimitExceeded(DnnError):
    """The request is larger than a stated limit."""

    is_passing = False  # if other calls have used the limit up, so that the same one may succeed later


class Diverged(DnnError):
    """The loss blew up during training."""


class DamagedFile(DnnError):
    """A stored file is cut short, altered, or not ours."""


class NewerFormat(DnnError):
    """A stored file was written by a later release."""


class MissingExtra(DnnError):
    """An optional dependency is not installed."""


class EncoderUnavailable(DnnError):
    """A pretrained encoder's weights are not stored, and cannot be fetched."""


def quoted(text: object, longest: int = 60) -> str:
    """A user's text as it goes into a message: short, and with control characters escaped."""
    text = str(text)
    return repr(text if len(text) <= longest else text[:longest] + "...")


def plain(name: str) -> str:
    """A file's name as it goes into a message: in quotes only if it has to be."""
    return name if name.isprintable() else quoted(name, len(name))


def listed(items: Iterable[object], most: int = 8) -> str:
    # Capped, because gRPC replaces an error whose trailers pass 8 KiB.
    names = list(items)
    shown = ", ".join(quoted(name, 40) for name in names[:most])
    return shown if len(names) <= most else f"{shown} and {len(names) - most:,} more"


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}" if number == 1 else f"{number:,} {noun}{'es' if noun[-1] == 's' else 's'}"


def check_format(what: str, found: object, newest: int) -> None:
    if not isinstance(found, int) or found < 1:
        raise DamagedFile(f"{what} has no valid format version")
    if found > newest:
        raise NewerFormat(f"{what} has format {found}, and this dnn reads up to format {newest}: upgrade dnn")

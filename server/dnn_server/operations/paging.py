"""Lists, a page at a time."""

from collections.abc import Iterable

from dnn.errors import InvalidInput
from dnn_api.names import VERSION, check_name

DEFAULT_PAGE, LARGEST_PAGE = 100, 1000


def page(size: int, token: str) -> tuple[int, str]:
    """How many to list, and after which."""
    if size < 0:
        raise InvalidInput("page_size cannot be negative")
    return min(size or DEFAULT_PAGE, LARGEST_PAGE), token and check_name(token, "page token")


def page_of_numbers(numbers: Iterable[int], size: int, token: str) -> tuple[list[int], str]:
    """The highest first, and the next page's token."""
    size, _ = page(size, token)
    if token and not VERSION.fullmatch(token):
        raise InvalidInput("page_token is not one that this call gave")
    left = sorted((number for number in numbers if not token or number < int(token)), reverse=True)
    return left[:size], str(left[size - 1]) if len(left) > size else ""

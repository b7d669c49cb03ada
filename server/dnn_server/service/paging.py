"""Lists that come a page at a time."""

from dnn.errors import InvalidInput
from dnn_api.names import check_name

DEFAULT_PAGE, LARGEST_PAGE = 100, 1000


def page(size: int, token: str) -> tuple[int, str]:
    """How many to list, and after which."""
    if size < 0:
        raise InvalidInput("page_size cannot be negative")
    return min(size or DEFAULT_PAGE, LARGEST_PAGE), token and check_name(token, "page token")

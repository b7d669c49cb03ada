from collections.abc import Callable, Coroutine
from typing import Any

from dnn_api.errors import ReadOnly


class Refusals:
    """Stands in for every method that a replica does not have."""

    def __getattr__(self, method: str) -> Callable[[object, object], Coroutine[Any, Any, None]]:
        async def refuse(request: object, context: object) -> None:
            raise ReadOnly("this server is a read-only replica, with no jobs: use the server that writes its registry")

        return refuse

import logging
import secrets

from dnn.errors import DnnError
from dnn_api.errors import Internal, expected

log = logging.getLogger("dnn")


def public(error: BaseException, during: str) -> DnnError:
    """The error as a caller may see it. An unexpected one goes to the log, and the caller gets its id."""
    if known := expected(error):
        return known
    fault = secrets.token_hex(4)
    log.error("fault %s in %s", fault, during, exc_info=error)
    return Internal(f"the server failed unexpectedly: its log has the details under the id {fault}")

"""No child process outlives its server."""

import ctypes
import os
import signal
import sys

PR_SET_PDEATHSIG = 1
PARENT_VARIABLE = "DNN_PARENT_PID"


def die_with_parent() -> None:
    """Even while this process is stopped, or one thread keeps the others from running."""
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(PR_SET_PDEATHSIG, int(signal.SIGKILL), 0, 0, 0)
    if os.getppid() != int(os.environ[PARENT_VARIABLE]):  # it died while this process was starting
        os._exit(1)

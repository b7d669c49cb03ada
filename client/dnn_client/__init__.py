"""The Python client of a dnn server."""

from typing import TYPE_CHECKING

from dnn.errors import (
    DamagedFile,
    DnnError,
    InvalidInput,
    InvalidSetting,
    LimitExceeded,
    MissingExtra,
    NewerFormat,
)
from dnn.lazy import exports
from dnn_api.errors import (
    DiskFull,
    Internal,
    NotFound,
    PermissionDenied,
    ReadOnly,
    SchemaConflict,
    TimedOut,
    Unauthenticated,
    Unavailable,
    VersionInUse,
)

if TYPE_CHECKING:
    from dnn.evaluation import Evaluation
    from dnn.model import Prediction
    from dnn.progress import Epoch
    from dnn_client.aio import AsyncClient, AsyncJob
    from dnn_client.client import Client
    from dnn_client.connection import Tls
    from dnn_client.job import Job
    from dnn_client.reading import Reading
    from dnn_client.reporting import DnnWarning, Reporter
    from dnn_client.results import Event, JobCancelled, JobFailed, JobInfo, ModelInfo, ModelVersions, Published, Trial

__all__ = [
    "AsyncClient",
    "AsyncJob",
    "Client",
    "DamagedFile",
    "DiskFull",
    "DnnError",
    "DnnWarning",
    "Epoch",
    "Evaluation",
    "Event",
    "Internal",
    "InvalidInput",
    "InvalidSetting",
    "Job",
    "JobCancelled",
    "JobFailed",
    "JobInfo",
    "LimitExceeded",
    "MissingExtra",
    "ModelInfo",
    "ModelVersions",
    "NewerFormat",
    "NotFound",
    "PermissionDenied",
    "Prediction",
    "Published",
    "ReadOnly",
    "Reading",
    "Reporter",
    "SchemaConflict",
    "TimedOut",
    "Tls",
    "Trial",
    "Unauthenticated",
    "Unavailable",
    "VersionInUse",
]
__getattr__ = exports(
    __name__,
    {
        "dnn.evaluation": ["Evaluation"],
        "dnn.model": ["Prediction"],
        "dnn.progress": ["Epoch"],
        "dnn_client.aio": ["AsyncClient", "AsyncJob"],
        "dnn_client.client": ["Client"],
        "dnn_client.connection": ["Tls"],
        "dnn_client.job": ["Job"],
        "dnn_client.reading": ["Reading"],
        "dnn_client.reporting": ["DnnWarning", "Reporter"],
        "dnn_client.results": [
            "Event",
            "JobCancelled",
            "JobFailed",
            "JobInfo",
            "ModelInfo",
            "ModelVersions",
            "Published",
            "Trial",
        ],
    },
)

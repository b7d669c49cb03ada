from dnn.data.reading import Reading as Reading
from dnn.data.reporting import DnnWarning as DnnWarning, Reporter as Reporter
from dnn.errors import (
    DamagedFile as DamagedFile,
    DnnError as DnnError,
    EncoderUnavailable as EncoderUnavailable,
    InvalidInput as InvalidInput,
    InvalidSetting as InvalidSetting,
    LimitExceeded as LimitExceeded,
    MissingExtra as MissingExtra,
    NewerFormat as NewerFormat,
)
from dnn.evaluation.comparison import Comparison as Comparison
from dnn.evaluation.metrics import Evaluation as Evaluation
from dnn.evaluation.results import Threshold as Threshold
from dnn.explain.results import Importance as Importance
from dnn.forecasting.results import Forecast as Forecast
from dnn.monitoring.results import Drift as Drift
from dnn.prediction import Explanation as Explanation, Prediction as Prediction
from dnn.training.progress import Epoch as Epoch
from dnn_api.errors import (
    AliasMoved as AliasMoved,
    DiskFull as DiskFull,
    Internal as Internal,
    NewerVersion as NewerVersion,
    NotFound as NotFound,
    PermissionDenied as PermissionDenied,
    ReadOnly as ReadOnly,
    RequestConflict as RequestConflict,
    SchemaConflict as SchemaConflict,
    TimedOut as TimedOut,
    Unauthenticated as Unauthenticated,
    Unavailable as Unavailable,
    VersionInUse as VersionInUse,
)
from dnn_api.evaluation import Promotion as Promotion
from dnn_api.moves import Move as Move
from dnn_client.aio import AsyncClient as AsyncClient, AsyncJob as AsyncJob
from dnn_client.client import Client as Client
from dnn_client.connection import Tls as Tls
from dnn_client.job import Job as Job
from dnn_client.results import (
    EncoderInfo as EncoderInfo,
    Event as Event,
    JobCancelled as JobCancelled,
    JobFailed as JobFailed,
    JobInfo as JobInfo,
    ModelInfo as ModelInfo,
    ModelVersions as ModelVersions,
    Published as Published,
    Revision as Revision,
    Trial as Trial,
    VersionSummary as VersionSummary,
)

import datetime

from google.protobuf import struct_pb2 as _struct_pb2
from google.protobuf import timestamp_pb2 as _timestamp_pb2
from google.protobuf.internal import containers as _containers
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from collections.abc import Iterable as _Iterable, Mapping as _Mapping
from typing import ClassVar as _ClassVar, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class Data(_message.Message):
    __slots__ = ("rows", "records", "values", "tensor", "columns", "pictures")
    ROWS_FIELD_NUMBER: _ClassVar[int]
    RECORDS_FIELD_NUMBER: _ClassVar[int]
    VALUES_FIELD_NUMBER: _ClassVar[int]
    TENSOR_FIELD_NUMBER: _ClassVar[int]
    COLUMNS_FIELD_NUMBER: _ClassVar[int]
    PICTURES_FIELD_NUMBER: _ClassVar[int]
    rows: _containers.RepeatedCompositeFieldContainer[_struct_pb2.ListValue]
    records: _containers.RepeatedCompositeFieldContainer[_struct_pb2.Struct]
    values: _containers.RepeatedCompositeFieldContainer[_struct_pb2.Value]
    tensor: Tensor
    columns: _containers.RepeatedCompositeFieldContainer[Column]
    pictures: _containers.RepeatedScalarFieldContainer[bytes]
    def __init__(self, rows: _Optional[_Iterable[_Union[_struct_pb2.ListValue, _Mapping]]] = ..., records: _Optional[_Iterable[_Union[_struct_pb2.Struct, _Mapping]]] = ..., values: _Optional[_Iterable[_Union[_struct_pb2.Value, _Mapping]]] = ..., tensor: _Optional[_Union[Tensor, _Mapping]] = ..., columns: _Optional[_Iterable[_Union[Column, _Mapping]]] = ..., pictures: _Optional[_Iterable[bytes]] = ...) -> None: ...

class Reading(_message.Message):
    __slots__ = ("decimal", "date_order", "missing", "kinds", "ignore")
    class KindsEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: str
        def __init__(self, key: _Optional[str] = ..., value: _Optional[str] = ...) -> None: ...
    DECIMAL_FIELD_NUMBER: _ClassVar[int]
    DATE_ORDER_FIELD_NUMBER: _ClassVar[int]
    MISSING_FIELD_NUMBER: _ClassVar[int]
    KINDS_FIELD_NUMBER: _ClassVar[int]
    IGNORE_FIELD_NUMBER: _ClassVar[int]
    decimal: str
    date_order: str
    missing: _containers.RepeatedScalarFieldContainer[str]
    kinds: _containers.ScalarMap[str, str]
    ignore: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, decimal: _Optional[str] = ..., date_order: _Optional[str] = ..., missing: _Optional[_Iterable[str]] = ..., kinds: _Optional[_Mapping[str, str]] = ..., ignore: _Optional[_Iterable[str]] = ...) -> None: ...

class Tensor(_message.Message):
    __slots__ = ("dtype", "shape", "data")
    DTYPE_FIELD_NUMBER: _ClassVar[int]
    SHAPE_FIELD_NUMBER: _ClassVar[int]
    DATA_FIELD_NUMBER: _ClassVar[int]
    dtype: str
    shape: _containers.RepeatedScalarFieldContainer[int]
    data: bytes
    def __init__(self, dtype: _Optional[str] = ..., shape: _Optional[_Iterable[int]] = ..., data: _Optional[bytes] = ...) -> None: ...

class Column(_message.Message):
    __slots__ = ("name", "numbers", "texts", "codes", "kind")
    NAME_FIELD_NUMBER: _ClassVar[int]
    NUMBERS_FIELD_NUMBER: _ClassVar[int]
    TEXTS_FIELD_NUMBER: _ClassVar[int]
    CODES_FIELD_NUMBER: _ClassVar[int]
    KIND_FIELD_NUMBER: _ClassVar[int]
    name: str
    numbers: _containers.RepeatedScalarFieldContainer[float]
    texts: _containers.RepeatedScalarFieldContainer[str]
    codes: _containers.RepeatedScalarFieldContainer[int]
    kind: str
    def __init__(self, name: _Optional[str] = ..., numbers: _Optional[_Iterable[float]] = ..., texts: _Optional[_Iterable[str]] = ..., codes: _Optional[_Iterable[int]] = ..., kind: _Optional[str] = ...) -> None: ...

class Settings(_message.Message):
    __slots__ = ("preset", "task", "image", "prepare", "hidden", "activation", "bias", "members", "bins", "optimizer", "epochs", "batch_size", "learning_rate", "schedule", "momentum", "weight_decay", "dropout", "distortion", "validation", "patience", "keep_best", "seed", "threads", "sparsity", "averaging", "time", "group", "calibrate", "fast", "weight", "positive", "metric", "folds", "encoder", "loss", "quantile", "horizon", "series", "linear", "backtest")
    PRESET_FIELD_NUMBER: _ClassVar[int]
    TASK_FIELD_NUMBER: _ClassVar[int]
    IMAGE_FIELD_NUMBER: _ClassVar[int]
    PREPARE_FIELD_NUMBER: _ClassVar[int]
    HIDDEN_FIELD_NUMBER: _ClassVar[int]
    ACTIVATION_FIELD_NUMBER: _ClassVar[int]
    BIAS_FIELD_NUMBER: _ClassVar[int]
    MEMBERS_FIELD_NUMBER: _ClassVar[int]
    BINS_FIELD_NUMBER: _ClassVar[int]
    OPTIMIZER_FIELD_NUMBER: _ClassVar[int]
    EPOCHS_FIELD_NUMBER: _ClassVar[int]
    BATCH_SIZE_FIELD_NUMBER: _ClassVar[int]
    LEARNING_RATE_FIELD_NUMBER: _ClassVar[int]
    SCHEDULE_FIELD_NUMBER: _ClassVar[int]
    MOMENTUM_FIELD_NUMBER: _ClassVar[int]
    WEIGHT_DECAY_FIELD_NUMBER: _ClassVar[int]
    DROPOUT_FIELD_NUMBER: _ClassVar[int]
    DISTORTION_FIELD_NUMBER: _ClassVar[int]
    VALIDATION_FIELD_NUMBER: _ClassVar[int]
    PATIENCE_FIELD_NUMBER: _ClassVar[int]
    KEEP_BEST_FIELD_NUMBER: _ClassVar[int]
    SEED_FIELD_NUMBER: _ClassVar[int]
    THREADS_FIELD_NUMBER: _ClassVar[int]
    SPARSITY_FIELD_NUMBER: _ClassVar[int]
    AVERAGING_FIELD_NUMBER: _ClassVar[int]
    TIME_FIELD_NUMBER: _ClassVar[int]
    GROUP_FIELD_NUMBER: _ClassVar[int]
    CALIBRATE_FIELD_NUMBER: _ClassVar[int]
    FAST_FIELD_NUMBER: _ClassVar[int]
    WEIGHT_FIELD_NUMBER: _ClassVar[int]
    POSITIVE_FIELD_NUMBER: _ClassVar[int]
    METRIC_FIELD_NUMBER: _ClassVar[int]
    FOLDS_FIELD_NUMBER: _ClassVar[int]
    ENCODER_FIELD_NUMBER: _ClassVar[int]
    LOSS_FIELD_NUMBER: _ClassVar[int]
    QUANTILE_FIELD_NUMBER: _ClassVar[int]
    HORIZON_FIELD_NUMBER: _ClassVar[int]
    SERIES_FIELD_NUMBER: _ClassVar[int]
    LINEAR_FIELD_NUMBER: _ClassVar[int]
    BACKTEST_FIELD_NUMBER: _ClassVar[int]
    preset: str
    task: str
    image: _containers.RepeatedScalarFieldContainer[int]
    prepare: str
    hidden: _containers.RepeatedScalarFieldContainer[int]
    activation: str
    bias: bool
    members: int
    bins: int
    optimizer: str
    epochs: int
    batch_size: int
    learning_rate: float
    schedule: str
    momentum: float
    weight_decay: float
    dropout: float
    distortion: float
    validation: float
    patience: int
    keep_best: bool
    seed: int
    threads: int
    sparsity: float
    averaging: float
    time: str
    group: str
    calibrate: bool
    fast: bool
    weight: str
    positive: str
    metric: str
    folds: int
    encoder: str
    loss: str
    quantile: float
    horizon: int
    series: _containers.RepeatedScalarFieldContainer[str]
    linear: bool
    backtest: str
    def __init__(self, preset: _Optional[str] = ..., task: _Optional[str] = ..., image: _Optional[_Iterable[int]] = ..., prepare: _Optional[str] = ..., hidden: _Optional[_Iterable[int]] = ..., activation: _Optional[str] = ..., bias: bool = ..., members: _Optional[int] = ..., bins: _Optional[int] = ..., optimizer: _Optional[str] = ..., epochs: _Optional[int] = ..., batch_size: _Optional[int] = ..., learning_rate: _Optional[float] = ..., schedule: _Optional[str] = ..., momentum: _Optional[float] = ..., weight_decay: _Optional[float] = ..., dropout: _Optional[float] = ..., distortion: _Optional[float] = ..., validation: _Optional[float] = ..., patience: _Optional[int] = ..., keep_best: bool = ..., seed: _Optional[int] = ..., threads: _Optional[int] = ..., sparsity: _Optional[float] = ..., averaging: _Optional[float] = ..., time: _Optional[str] = ..., group: _Optional[str] = ..., calibrate: bool = ..., fast: bool = ..., weight: _Optional[str] = ..., positive: _Optional[str] = ..., metric: _Optional[str] = ..., folds: _Optional[int] = ..., encoder: _Optional[str] = ..., loss: _Optional[str] = ..., quantile: _Optional[float] = ..., horizon: _Optional[int] = ..., series: _Optional[_Iterable[str]] = ..., linear: bool = ..., backtest: _Optional[str] = ...) -> None: ...

class TrainRequest(_message.Message):
    __slots__ = ("name", "request_id", "inputs", "targets", "target_columns", "dataset_id", "validation_dataset_id", "settings", "new_schema", "from_model", "reading", "sample_weight")
    NAME_FIELD_NUMBER: _ClassVar[int]
    REQUEST_ID_FIELD_NUMBER: _ClassVar[int]
    INPUTS_FIELD_NUMBER: _ClassVar[int]
    TARGETS_FIELD_NUMBER: _ClassVar[int]
    TARGET_COLUMNS_FIELD_NUMBER: _ClassVar[int]
    DATASET_ID_FIELD_NUMBER: _ClassVar[int]
    VALIDATION_DATASET_ID_FIELD_NUMBER: _ClassVar[int]
    SETTINGS_FIELD_NUMBER: _ClassVar[int]
    NEW_SCHEMA_FIELD_NUMBER: _ClassVar[int]
    FROM_MODEL_FIELD_NUMBER: _ClassVar[int]
    READING_FIELD_NUMBER: _ClassVar[int]
    SAMPLE_WEIGHT_FIELD_NUMBER: _ClassVar[int]
    name: str
    request_id: str
    inputs: Data
    targets: Data
    target_columns: _containers.RepeatedScalarFieldContainer[str]
    dataset_id: str
    validation_dataset_id: str
    settings: Settings
    new_schema: bool
    from_model: str
    reading: Reading
    sample_weight: Data
    def __init__(self, name: _Optional[str] = ..., request_id: _Optional[str] = ..., inputs: _Optional[_Union[Data, _Mapping]] = ..., targets: _Optional[_Union[Data, _Mapping]] = ..., target_columns: _Optional[_Iterable[str]] = ..., dataset_id: _Optional[str] = ..., validation_dataset_id: _Optional[str] = ..., settings: _Optional[_Union[Settings, _Mapping]] = ..., new_schema: bool = ..., from_model: _Optional[str] = ..., reading: _Optional[_Union[Reading, _Mapping]] = ..., sample_weight: _Optional[_Union[Data, _Mapping]] = ...) -> None: ...

class SweepRequest(_message.Message):
    __slots__ = ("train", "trials", "seconds", "space")
    TRAIN_FIELD_NUMBER: _ClassVar[int]
    TRIALS_FIELD_NUMBER: _ClassVar[int]
    SECONDS_FIELD_NUMBER: _ClassVar[int]
    SPACE_FIELD_NUMBER: _ClassVar[int]
    train: TrainRequest
    trials: int
    seconds: float
    space: _struct_pb2.Struct
    def __init__(self, train: _Optional[_Union[TrainRequest, _Mapping]] = ..., trials: _Optional[int] = ..., seconds: _Optional[float] = ..., space: _Optional[_Union[_struct_pb2.Struct, _Mapping]] = ...) -> None: ...

class JobEvent(_message.Message):
    __slots__ = ("job", "sequence", "time", "queued", "started", "epoch", "succeeded", "failed", "cancelled", "trial", "progress", "encoder", "ranking")
    JOB_FIELD_NUMBER: _ClassVar[int]
    SEQUENCE_FIELD_NUMBER: _ClassVar[int]
    TIME_FIELD_NUMBER: _ClassVar[int]
    QUEUED_FIELD_NUMBER: _ClassVar[int]
    STARTED_FIELD_NUMBER: _ClassVar[int]
    EPOCH_FIELD_NUMBER: _ClassVar[int]
    SUCCEEDED_FIELD_NUMBER: _ClassVar[int]
    FAILED_FIELD_NUMBER: _ClassVar[int]
    CANCELLED_FIELD_NUMBER: _ClassVar[int]
    TRIAL_FIELD_NUMBER: _ClassVar[int]
    PROGRESS_FIELD_NUMBER: _ClassVar[int]
    ENCODER_FIELD_NUMBER: _ClassVar[int]
    RANKING_FIELD_NUMBER: _ClassVar[int]
    job: str
    sequence: int
    time: _timestamp_pb2.Timestamp
    queued: Queued
    started: Started
    epoch: Epoch
    succeeded: Succeeded
    failed: Failed
    cancelled: Cancelled
    trial: Trial
    progress: Progress
    encoder: EncoderChoice
    ranking: _containers.RepeatedScalarFieldContainer[int]
    def __init__(self, job: _Optional[str] = ..., sequence: _Optional[int] = ..., time: _Optional[_Union[datetime.datetime, _timestamp_pb2.Timestamp, _Mapping]] = ..., queued: _Optional[_Union[Queued, _Mapping]] = ..., started: _Optional[_Union[Started, _Mapping]] = ..., epoch: _Optional[_Union[Epoch, _Mapping]] = ..., succeeded: _Optional[_Union[Succeeded, _Mapping]] = ..., failed: _Optional[_Union[Failed, _Mapping]] = ..., cancelled: _Optional[_Union[Cancelled, _Mapping]] = ..., trial: _Optional[_Union[Trial, _Mapping]] = ..., progress: _Optional[_Union[Progress, _Mapping]] = ..., encoder: _Optional[_Union[EncoderChoice, _Mapping]] = ..., ranking: _Optional[_Iterable[int]] = ...) -> None: ...

class Queued(_message.Message):
    __slots__ = ("name", "settings", "reason", "notices")
    NAME_FIELD_NUMBER: _ClassVar[int]
    SETTINGS_FIELD_NUMBER: _ClassVar[int]
    REASON_FIELD_NUMBER: _ClassVar[int]
    NOTICES_FIELD_NUMBER: _ClassVar[int]
    name: str
    settings: Settings
    reason: str
    notices: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, name: _Optional[str] = ..., settings: _Optional[_Union[Settings, _Mapping]] = ..., reason: _Optional[str] = ..., notices: _Optional[_Iterable[str]] = ...) -> None: ...

class Progress(_message.Message):
    __slots__ = ("stage", "done", "total")
    STAGE_FIELD_NUMBER: _ClassVar[int]
    DONE_FIELD_NUMBER: _ClassVar[int]
    TOTAL_FIELD_NUMBER: _ClassVar[int]
    stage: str
    done: int
    total: int
    def __init__(self, stage: _Optional[str] = ..., done: _Optional[int] = ..., total: _Optional[int] = ...) -> None: ...

class EncoderChoice(_message.Message):
    __slots__ = ("name", "reason", "metadata", "is_fallback", "settings")
    class MetadataEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: str
        def __init__(self, key: _Optional[str] = ..., value: _Optional[str] = ...) -> None: ...
    NAME_FIELD_NUMBER: _ClassVar[int]
    REASON_FIELD_NUMBER: _ClassVar[int]
    METADATA_FIELD_NUMBER: _ClassVar[int]
    IS_FALLBACK_FIELD_NUMBER: _ClassVar[int]
    SETTINGS_FIELD_NUMBER: _ClassVar[int]
    name: str
    reason: str
    metadata: _containers.ScalarMap[str, str]
    is_fallback: bool
    settings: Settings
    def __init__(self, name: _Optional[str] = ..., reason: _Optional[str] = ..., metadata: _Optional[_Mapping[str, str]] = ..., is_fallback: bool = ..., settings: _Optional[_Union[Settings, _Mapping]] = ...) -> None: ...

class Started(_message.Message):
    __slots__ = ("layers", "members", "rows", "resumed_after", "kernels", "baseline_loss")
    LAYERS_FIELD_NUMBER: _ClassVar[int]
    MEMBERS_FIELD_NUMBER: _ClassVar[int]
    ROWS_FIELD_NUMBER: _ClassVar[int]
    RESUMED_AFTER_FIELD_NUMBER: _ClassVar[int]
    KERNELS_FIELD_NUMBER: _ClassVar[int]
    BASELINE_LOSS_FIELD_NUMBER: _ClassVar[int]
    layers: _containers.RepeatedScalarFieldContainer[int]
    members: int
    rows: int
    resumed_after: int
    kernels: str
    baseline_loss: float
    def __init__(self, layers: _Optional[_Iterable[int]] = ..., members: _Optional[int] = ..., rows: _Optional[int] = ..., resumed_after: _Optional[int] = ..., kernels: _Optional[str] = ..., baseline_loss: _Optional[float] = ...) -> None: ...

class Epoch(_message.Message):
    __slots__ = ("number", "epochs", "loss", "validation_loss", "validation_accuracy", "validation_rmse", "validation_standard_error", "kept_epoch")
    NUMBER_FIELD_NUMBER: _ClassVar[int]
    EPOCHS_FIELD_NUMBER: _ClassVar[int]
    LOSS_FIELD_NUMBER: _ClassVar[int]
    VALIDATION_LOSS_FIELD_NUMBER: _ClassVar[int]
    VALIDATION_ACCURACY_FIELD_NUMBER: _ClassVar[int]
    VALIDATION_RMSE_FIELD_NUMBER: _ClassVar[int]
    VALIDATION_STANDARD_ERROR_FIELD_NUMBER: _ClassVar[int]
    KEPT_EPOCH_FIELD_NUMBER: _ClassVar[int]
    number: int
    epochs: int
    loss: float
    validation_loss: float
    validation_accuracy: float
    validation_rmse: float
    validation_standard_error: float
    kept_epoch: int
    def __init__(self, number: _Optional[int] = ..., epochs: _Optional[int] = ..., loss: _Optional[float] = ..., validation_loss: _Optional[float] = ..., validation_accuracy: _Optional[float] = ..., validation_rmse: _Optional[float] = ..., validation_standard_error: _Optional[float] = ..., kept_epoch: _Optional[int] = ...) -> None: ...

class Trial(_message.Message):
    __slots__ = ("number", "state", "settings", "error", "standard_error", "validation_loss", "curve", "epochs", "seconds", "message", "validation_loss_standard_error", "score", "score_standard_error")
    NUMBER_FIELD_NUMBER: _ClassVar[int]
    STATE_FIELD_NUMBER: _ClassVar[int]
    SETTINGS_FIELD_NUMBER: _ClassVar[int]
    ERROR_FIELD_NUMBER: _ClassVar[int]
    STANDARD_ERROR_FIELD_NUMBER: _ClassVar[int]
    VALIDATION_LOSS_FIELD_NUMBER: _ClassVar[int]
    CURVE_FIELD_NUMBER: _ClassVar[int]
    EPOCHS_FIELD_NUMBER: _ClassVar[int]
    SECONDS_FIELD_NUMBER: _ClassVar[int]
    MESSAGE_FIELD_NUMBER: _ClassVar[int]
    VALIDATION_LOSS_STANDARD_ERROR_FIELD_NUMBER: _ClassVar[int]
    SCORE_FIELD_NUMBER: _ClassVar[int]
    SCORE_STANDARD_ERROR_FIELD_NUMBER: _ClassVar[int]
    number: int
    state: str
    settings: Settings
    error: float
    standard_error: float
    validation_loss: float
    curve: _containers.RepeatedScalarFieldContainer[float]
    epochs: int
    seconds: float
    message: str
    validation_loss_standard_error: float
    score: float
    score_standard_error: float
    def __init__(self, number: _Optional[int] = ..., state: _Optional[str] = ..., settings: _Optional[_Union[Settings, _Mapping]] = ..., error: _Optional[float] = ..., standard_error: _Optional[float] = ..., validation_loss: _Optional[float] = ..., curve: _Optional[_Iterable[float]] = ..., epochs: _Optional[int] = ..., seconds: _Optional[float] = ..., message: _Optional[str] = ..., validation_loss_standard_error: _Optional[float] = ..., score: _Optional[float] = ..., score_standard_error: _Optional[float] = ...) -> None: ...

class Succeeded(_message.Message):
    __slots__ = ("name", "version", "metrics", "kept_epoch", "trial", "positive", "thresholds", "neglected", "can_have_thresholds", "notices")
    class MetricsEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: float
        def __init__(self, key: _Optional[str] = ..., value: _Optional[float] = ...) -> None: ...
    NAME_FIELD_NUMBER: _ClassVar[int]
    VERSION_FIELD_NUMBER: _ClassVar[int]
    METRICS_FIELD_NUMBER: _ClassVar[int]
    KEPT_EPOCH_FIELD_NUMBER: _ClassVar[int]
    TRIAL_FIELD_NUMBER: _ClassVar[int]
    POSITIVE_FIELD_NUMBER: _ClassVar[int]
    THRESHOLDS_FIELD_NUMBER: _ClassVar[int]
    NEGLECTED_FIELD_NUMBER: _ClassVar[int]
    CAN_HAVE_THRESHOLDS_FIELD_NUMBER: _ClassVar[int]
    NOTICES_FIELD_NUMBER: _ClassVar[int]
    name: str
    version: int
    metrics: _containers.ScalarMap[str, float]
    kept_epoch: int
    trial: int
    positive: str
    thresholds: _containers.RepeatedCompositeFieldContainer[Threshold]
    neglected: _containers.RepeatedScalarFieldContainer[str]
    can_have_thresholds: bool
    notices: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, name: _Optional[str] = ..., version: _Optional[int] = ..., metrics: _Optional[_Mapping[str, float]] = ..., kept_epoch: _Optional[int] = ..., trial: _Optional[int] = ..., positive: _Optional[str] = ..., thresholds: _Optional[_Iterable[_Union[Threshold, _Mapping]]] = ..., neglected: _Optional[_Iterable[str]] = ..., can_have_thresholds: bool = ..., notices: _Optional[_Iterable[str]] = ...) -> None: ...

class Failed(_message.Message):
    __slots__ = ("reason", "message", "metadata")
    class MetadataEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: str
        def __init__(self, key: _Optional[str] = ..., value: _Optional[str] = ...) -> None: ...
    REASON_FIELD_NUMBER: _ClassVar[int]
    MESSAGE_FIELD_NUMBER: _ClassVar[int]
    METADATA_FIELD_NUMBER: _ClassVar[int]
    reason: str
    message: str
    metadata: _containers.ScalarMap[str, str]
    def __init__(self, reason: _Optional[str] = ..., message: _Optional[str] = ..., metadata: _Optional[_Mapping[str, str]] = ...) -> None: ...

class Cancelled(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class Job(_message.Message):
    __slots__ = ("id", "name", "state", "settings", "created", "updated", "sequence", "latest_epoch", "succeeded", "failed", "waiting_because", "ended_trials")
    ID_FIELD_NUMBER: _ClassVar[int]
    NAME_FIELD_NUMBER: _ClassVar[int]
    STATE_FIELD_NUMBER: _ClassVar[int]
    SETTINGS_FIELD_NUMBER: _ClassVar[int]
    CREATED_FIELD_NUMBER: _ClassVar[int]
    UPDATED_FIELD_NUMBER: _ClassVar[int]
    SEQUENCE_FIELD_NUMBER: _ClassVar[int]
    LATEST_EPOCH_FIELD_NUMBER: _ClassVar[int]
    SUCCEEDED_FIELD_NUMBER: _ClassVar[int]
    FAILED_FIELD_NUMBER: _ClassVar[int]
    WAITING_BECAUSE_FIELD_NUMBER: _ClassVar[int]
    ENDED_TRIALS_FIELD_NUMBER: _ClassVar[int]
    id: str
    name: str
    state: str
    settings: Settings
    created: _timestamp_pb2.Timestamp
    updated: _timestamp_pb2.Timestamp
    sequence: int
    latest_epoch: Epoch
    succeeded: Succeeded
    failed: Failed
    waiting_because: str
    ended_trials: int
    def __init__(self, id: _Optional[str] = ..., name: _Optional[str] = ..., state: _Optional[str] = ..., settings: _Optional[_Union[Settings, _Mapping]] = ..., created: _Optional[_Union[datetime.datetime, _timestamp_pb2.Timestamp, _Mapping]] = ..., updated: _Optional[_Union[datetime.datetime, _timestamp_pb2.Timestamp, _Mapping]] = ..., sequence: _Optional[int] = ..., latest_epoch: _Optional[_Union[Epoch, _Mapping]] = ..., succeeded: _Optional[_Union[Succeeded, _Mapping]] = ..., failed: _Optional[_Union[Failed, _Mapping]] = ..., waiting_because: _Optional[str] = ..., ended_trials: _Optional[int] = ...) -> None: ...

class WatchJobRequest(_message.Message):
    __slots__ = ("job", "after_sequence")
    JOB_FIELD_NUMBER: _ClassVar[int]
    AFTER_SEQUENCE_FIELD_NUMBER: _ClassVar[int]
    job: str
    after_sequence: int
    def __init__(self, job: _Optional[str] = ..., after_sequence: _Optional[int] = ...) -> None: ...

class GetJobRequest(_message.Message):
    __slots__ = ("job",)
    JOB_FIELD_NUMBER: _ClassVar[int]
    job: str
    def __init__(self, job: _Optional[str] = ...) -> None: ...

class GetJobResponse(_message.Message):
    __slots__ = ("job",)
    JOB_FIELD_NUMBER: _ClassVar[int]
    job: Job
    def __init__(self, job: _Optional[_Union[Job, _Mapping]] = ...) -> None: ...

class ListJobsRequest(_message.Message):
    __slots__ = ("page_size", "page_token")
    PAGE_SIZE_FIELD_NUMBER: _ClassVar[int]
    PAGE_TOKEN_FIELD_NUMBER: _ClassVar[int]
    page_size: int
    page_token: str
    def __init__(self, page_size: _Optional[int] = ..., page_token: _Optional[str] = ...) -> None: ...

class ListJobsResponse(_message.Message):
    __slots__ = ("jobs", "next_page_token")
    JOBS_FIELD_NUMBER: _ClassVar[int]
    NEXT_PAGE_TOKEN_FIELD_NUMBER: _ClassVar[int]
    jobs: _containers.RepeatedCompositeFieldContainer[Job]
    next_page_token: str
    def __init__(self, jobs: _Optional[_Iterable[_Union[Job, _Mapping]]] = ..., next_page_token: _Optional[str] = ...) -> None: ...

class CancelJobRequest(_message.Message):
    __slots__ = ("job",)
    JOB_FIELD_NUMBER: _ClassVar[int]
    job: str
    def __init__(self, job: _Optional[str] = ...) -> None: ...

class CancelJobResponse(_message.Message):
    __slots__ = ("job",)
    JOB_FIELD_NUMBER: _ClassVar[int]
    job: Job
    def __init__(self, job: _Optional[_Union[Job, _Mapping]] = ...) -> None: ...

class FileHeader(_message.Message):
    __slots__ = ("size", "sha256")
    SIZE_FIELD_NUMBER: _ClassVar[int]
    SHA256_FIELD_NUMBER: _ClassVar[int]
    size: int
    sha256: str
    def __init__(self, size: _Optional[int] = ..., sha256: _Optional[str] = ...) -> None: ...

class UploadDatasetRequest(_message.Message):
    __slots__ = ("header", "chunk")
    HEADER_FIELD_NUMBER: _ClassVar[int]
    CHUNK_FIELD_NUMBER: _ClassVar[int]
    header: FileHeader
    chunk: bytes
    def __init__(self, header: _Optional[_Union[FileHeader, _Mapping]] = ..., chunk: _Optional[bytes] = ...) -> None: ...

class UploadDatasetResponse(_message.Message):
    __slots__ = ("dataset_id",)
    DATASET_ID_FIELD_NUMBER: _ClassVar[int]
    dataset_id: str
    def __init__(self, dataset_id: _Optional[str] = ...) -> None: ...

class GetDatasetRequest(_message.Message):
    __slots__ = ("dataset_id",)
    DATASET_ID_FIELD_NUMBER: _ClassVar[int]
    dataset_id: str
    def __init__(self, dataset_id: _Optional[str] = ...) -> None: ...

class GetDatasetResponse(_message.Message):
    __slots__ = ("size",)
    SIZE_FIELD_NUMBER: _ClassVar[int]
    size: int
    def __init__(self, size: _Optional[int] = ...) -> None: ...

class PredictRequest(_message.Message):
    __slots__ = ("model", "inputs", "reading", "interval", "explain", "is_test", "continues")
    MODEL_FIELD_NUMBER: _ClassVar[int]
    INPUTS_FIELD_NUMBER: _ClassVar[int]
    READING_FIELD_NUMBER: _ClassVar[int]
    INTERVAL_FIELD_NUMBER: _ClassVar[int]
    EXPLAIN_FIELD_NUMBER: _ClassVar[int]
    IS_TEST_FIELD_NUMBER: _ClassVar[int]
    CONTINUES_FIELD_NUMBER: _ClassVar[int]
    model: str
    inputs: Data
    reading: Reading
    interval: float
    explain: bool
    is_test: bool
    continues: bool
    def __init__(self, model: _Optional[str] = ..., inputs: _Optional[_Union[Data, _Mapping]] = ..., reading: _Optional[_Union[Reading, _Mapping]] = ..., interval: _Optional[float] = ..., explain: bool = ..., is_test: bool = ..., continues: bool = ...) -> None: ...

class PredictResponse(_message.Message):
    __slots__ = ("name", "version", "task", "targets", "labels", "probabilities", "classes", "label_type", "values", "notices", "unseen", "decisions", "lower", "upper", "explanations", "input_names", "outside", "empty", "unknown_words")
    class UnseenEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: int
        def __init__(self, key: _Optional[str] = ..., value: _Optional[int] = ...) -> None: ...
    class OutsideEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: int
        def __init__(self, key: _Optional[str] = ..., value: _Optional[int] = ...) -> None: ...
    class EmptyEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: int
        def __init__(self, key: _Optional[str] = ..., value: _Optional[int] = ...) -> None: ...
    class UnknownWordsEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: int
        def __init__(self, key: _Optional[str] = ..., value: _Optional[int] = ...) -> None: ...
    NAME_FIELD_NUMBER: _ClassVar[int]
    VERSION_FIELD_NUMBER: _ClassVar[int]
    TASK_FIELD_NUMBER: _ClassVar[int]
    TARGETS_FIELD_NUMBER: _ClassVar[int]
    LABELS_FIELD_NUMBER: _ClassVar[int]
    PROBABILITIES_FIELD_NUMBER: _ClassVar[int]
    CLASSES_FIELD_NUMBER: _ClassVar[int]
    LABEL_TYPE_FIELD_NUMBER: _ClassVar[int]
    VALUES_FIELD_NUMBER: _ClassVar[int]
    NOTICES_FIELD_NUMBER: _ClassVar[int]
    UNSEEN_FIELD_NUMBER: _ClassVar[int]
    DECISIONS_FIELD_NUMBER: _ClassVar[int]
    LOWER_FIELD_NUMBER: _ClassVar[int]
    UPPER_FIELD_NUMBER: _ClassVar[int]
    EXPLANATIONS_FIELD_NUMBER: _ClassVar[int]
    INPUT_NAMES_FIELD_NUMBER: _ClassVar[int]
    OUTSIDE_FIELD_NUMBER: _ClassVar[int]
    EMPTY_FIELD_NUMBER: _ClassVar[int]
    UNKNOWN_WORDS_FIELD_NUMBER: _ClassVar[int]
    name: str
    version: int
    task: str
    targets: _containers.RepeatedScalarFieldContainer[str]
    labels: _containers.RepeatedScalarFieldContainer[str]
    probabilities: Data
    classes: _containers.RepeatedScalarFieldContainer[str]
    label_type: str
    values: Data
    notices: _containers.RepeatedScalarFieldContainer[str]
    unseen: _containers.ScalarMap[str, int]
    decisions: Data
    lower: Data
    upper: Data
    explanations: _containers.RepeatedCompositeFieldContainer[Explanation]
    input_names: _containers.RepeatedScalarFieldContainer[str]
    outside: _containers.ScalarMap[str, int]
    empty: _containers.ScalarMap[str, int]
    unknown_words: _containers.ScalarMap[str, int]
    def __init__(self, name: _Optional[str] = ..., version: _Optional[int] = ..., task: _Optional[str] = ..., targets: _Optional[_Iterable[str]] = ..., labels: _Optional[_Iterable[str]] = ..., probabilities: _Optional[_Union[Data, _Mapping]] = ..., classes: _Optional[_Iterable[str]] = ..., label_type: _Optional[str] = ..., values: _Optional[_Union[Data, _Mapping]] = ..., notices: _Optional[_Iterable[str]] = ..., unseen: _Optional[_Mapping[str, int]] = ..., decisions: _Optional[_Union[Data, _Mapping]] = ..., lower: _Optional[_Union[Data, _Mapping]] = ..., upper: _Optional[_Union[Data, _Mapping]] = ..., explanations: _Optional[_Iterable[_Union[Explanation, _Mapping]]] = ..., input_names: _Optional[_Iterable[str]] = ..., outside: _Optional[_Mapping[str, int]] = ..., empty: _Optional[_Mapping[str, int]] = ..., unknown_words: _Optional[_Mapping[str, int]] = ...) -> None: ...

class Explanation(_message.Message):
    __slots__ = ("of", "baseline", "contributions", "words")
    OF_FIELD_NUMBER: _ClassVar[int]
    BASELINE_FIELD_NUMBER: _ClassVar[int]
    CONTRIBUTIONS_FIELD_NUMBER: _ClassVar[int]
    WORDS_FIELD_NUMBER: _ClassVar[int]
    of: str
    baseline: float
    contributions: _containers.RepeatedScalarFieldContainer[float]
    words: _containers.RepeatedCompositeFieldContainer[Word]
    def __init__(self, of: _Optional[str] = ..., baseline: _Optional[float] = ..., contributions: _Optional[_Iterable[float]] = ..., words: _Optional[_Iterable[_Union[Word, _Mapping]]] = ...) -> None: ...

class Word(_message.Message):
    __slots__ = ("column", "word", "contribution")
    COLUMN_FIELD_NUMBER: _ClassVar[int]
    WORD_FIELD_NUMBER: _ClassVar[int]
    CONTRIBUTION_FIELD_NUMBER: _ClassVar[int]
    column: str
    word: str
    contribution: float
    def __init__(self, column: _Optional[str] = ..., word: _Optional[str] = ..., contribution: _Optional[float] = ...) -> None: ...

class PredictStreamRequest(_message.Message):
    __slots__ = ("model", "inputs", "reading", "interval", "explain")
    MODEL_FIELD_NUMBER: _ClassVar[int]
    INPUTS_FIELD_NUMBER: _ClassVar[int]
    READING_FIELD_NUMBER: _ClassVar[int]
    INTERVAL_FIELD_NUMBER: _ClassVar[int]
    EXPLAIN_FIELD_NUMBER: _ClassVar[int]
    model: str
    inputs: Data
    reading: Reading
    interval: float
    explain: bool
    def __init__(self, model: _Optional[str] = ..., inputs: _Optional[_Union[Data, _Mapping]] = ..., reading: _Optional[_Union[Reading, _Mapping]] = ..., interval: _Optional[float] = ..., explain: bool = ...) -> None: ...

class PredictStreamResponse(_message.Message):
    __slots__ = ("prediction",)
    PREDICTION_FIELD_NUMBER: _ClassVar[int]
    prediction: PredictResponse
    def __init__(self, prediction: _Optional[_Union[PredictResponse, _Mapping]] = ...) -> None: ...

class Schema(_message.Message):
    __slots__ = ("task", "features", "columns", "image", "targets", "classes", "label_type", "layout", "missing", "notation", "positive", "thresholds", "encoder", "forecast")
    TASK_FIELD_NUMBER: _ClassVar[int]
    FEATURES_FIELD_NUMBER: _ClassVar[int]
    COLUMNS_FIELD_NUMBER: _ClassVar[int]
    IMAGE_FIELD_NUMBER: _ClassVar[int]
    TARGETS_FIELD_NUMBER: _ClassVar[int]
    CLASSES_FIELD_NUMBER: _ClassVar[int]
    LABEL_TYPE_FIELD_NUMBER: _ClassVar[int]
    LAYOUT_FIELD_NUMBER: _ClassVar[int]
    MISSING_FIELD_NUMBER: _ClassVar[int]
    NOTATION_FIELD_NUMBER: _ClassVar[int]
    POSITIVE_FIELD_NUMBER: _ClassVar[int]
    THRESHOLDS_FIELD_NUMBER: _ClassVar[int]
    ENCODER_FIELD_NUMBER: _ClassVar[int]
    FORECAST_FIELD_NUMBER: _ClassVar[int]
    task: str
    features: int
    columns: _containers.RepeatedCompositeFieldContainer[ColumnSchema]
    image: ImageSchema
    targets: _containers.RepeatedScalarFieldContainer[str]
    classes: _containers.RepeatedScalarFieldContainer[str]
    label_type: str
    layout: _containers.RepeatedScalarFieldContainer[str]
    missing: _containers.RepeatedScalarFieldContainer[str]
    notation: Notation
    positive: str
    thresholds: _containers.RepeatedScalarFieldContainer[float]
    encoder: str
    forecast: ForecastSchema
    def __init__(self, task: _Optional[str] = ..., features: _Optional[int] = ..., columns: _Optional[_Iterable[_Union[ColumnSchema, _Mapping]]] = ..., image: _Optional[_Union[ImageSchema, _Mapping]] = ..., targets: _Optional[_Iterable[str]] = ..., classes: _Optional[_Iterable[str]] = ..., label_type: _Optional[str] = ..., layout: _Optional[_Iterable[str]] = ..., missing: _Optional[_Iterable[str]] = ..., notation: _Optional[_Union[Notation, _Mapping]] = ..., positive: _Optional[str] = ..., thresholds: _Optional[_Iterable[float]] = ..., encoder: _Optional[str] = ..., forecast: _Optional[_Union[ForecastSchema, _Mapping]] = ...) -> None: ...

class ForecastSchema(_message.Message):
    __slots__ = ("time", "series", "horizon", "period", "season")
    TIME_FIELD_NUMBER: _ClassVar[int]
    SERIES_FIELD_NUMBER: _ClassVar[int]
    HORIZON_FIELD_NUMBER: _ClassVar[int]
    PERIOD_FIELD_NUMBER: _ClassVar[int]
    SEASON_FIELD_NUMBER: _ClassVar[int]
    time: str
    series: _containers.RepeatedScalarFieldContainer[str]
    horizon: int
    period: str
    season: int
    def __init__(self, time: _Optional[str] = ..., series: _Optional[_Iterable[str]] = ..., horizon: _Optional[int] = ..., period: _Optional[str] = ..., season: _Optional[int] = ...) -> None: ...

class Notation(_message.Message):
    __slots__ = ("decimal", "date_order", "dotted_order")
    DECIMAL_FIELD_NUMBER: _ClassVar[int]
    DATE_ORDER_FIELD_NUMBER: _ClassVar[int]
    DOTTED_ORDER_FIELD_NUMBER: _ClassVar[int]
    decimal: str
    date_order: str
    dotted_order: str
    def __init__(self, decimal: _Optional[str] = ..., date_order: _Optional[str] = ..., dotted_order: _Optional[str] = ...) -> None: ...

class ColumnSchema(_message.Message):
    __slots__ = ("name", "kind", "common_values", "typical_value")
    NAME_FIELD_NUMBER: _ClassVar[int]
    KIND_FIELD_NUMBER: _ClassVar[int]
    COMMON_VALUES_FIELD_NUMBER: _ClassVar[int]
    TYPICAL_VALUE_FIELD_NUMBER: _ClassVar[int]
    name: str
    kind: str
    common_values: _containers.RepeatedScalarFieldContainer[str]
    typical_value: str
    def __init__(self, name: _Optional[str] = ..., kind: _Optional[str] = ..., common_values: _Optional[_Iterable[str]] = ..., typical_value: _Optional[str] = ...) -> None: ...

class ImageSchema(_message.Message):
    __slots__ = ("height", "width", "white", "ink_box", "dark_ink", "colour", "full_scale", "bicubic")
    HEIGHT_FIELD_NUMBER: _ClassVar[int]
    WIDTH_FIELD_NUMBER: _ClassVar[int]
    WHITE_FIELD_NUMBER: _ClassVar[int]
    INK_BOX_FIELD_NUMBER: _ClassVar[int]
    DARK_INK_FIELD_NUMBER: _ClassVar[int]
    COLOUR_FIELD_NUMBER: _ClassVar[int]
    FULL_SCALE_FIELD_NUMBER: _ClassVar[int]
    BICUBIC_FIELD_NUMBER: _ClassVar[int]
    height: int
    width: int
    white: float
    ink_box: float
    dark_ink: bool
    colour: bool
    full_scale: int
    bicubic: bool
    def __init__(self, height: _Optional[int] = ..., width: _Optional[int] = ..., white: _Optional[float] = ..., ink_box: _Optional[float] = ..., dark_ink: bool = ..., colour: bool = ..., full_scale: _Optional[int] = ..., bicubic: bool = ...) -> None: ...

class Model(_message.Message):
    __slots__ = ("name", "version", "schema", "aliases", "layers", "parameters", "settings", "metrics", "origin")
    class MetricsEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: float
        def __init__(self, key: _Optional[str] = ..., value: _Optional[float] = ...) -> None: ...
    NAME_FIELD_NUMBER: _ClassVar[int]
    VERSION_FIELD_NUMBER: _ClassVar[int]
    SCHEMA_FIELD_NUMBER: _ClassVar[int]
    ALIASES_FIELD_NUMBER: _ClassVar[int]
    LAYERS_FIELD_NUMBER: _ClassVar[int]
    PARAMETERS_FIELD_NUMBER: _ClassVar[int]
    SETTINGS_FIELD_NUMBER: _ClassVar[int]
    METRICS_FIELD_NUMBER: _ClassVar[int]
    ORIGIN_FIELD_NUMBER: _ClassVar[int]
    name: str
    version: int
    schema: Schema
    aliases: _containers.RepeatedScalarFieldContainer[str]
    layers: _containers.RepeatedScalarFieldContainer[int]
    parameters: int
    settings: Settings
    metrics: _containers.ScalarMap[str, float]
    origin: Origin
    def __init__(self, name: _Optional[str] = ..., version: _Optional[int] = ..., schema: _Optional[_Union[Schema, _Mapping]] = ..., aliases: _Optional[_Iterable[str]] = ..., layers: _Optional[_Iterable[int]] = ..., parameters: _Optional[int] = ..., settings: _Optional[_Union[Settings, _Mapping]] = ..., metrics: _Optional[_Mapping[str, float]] = ..., origin: _Optional[_Union[Origin, _Mapping]] = ...) -> None: ...

class Origin(_message.Message):
    __slots__ = ("job", "dataset", "parent", "created", "rows", "epochs", "kept_epoch", "trial", "kernels")
    JOB_FIELD_NUMBER: _ClassVar[int]
    DATASET_FIELD_NUMBER: _ClassVar[int]
    PARENT_FIELD_NUMBER: _ClassVar[int]
    CREATED_FIELD_NUMBER: _ClassVar[int]
    ROWS_FIELD_NUMBER: _ClassVar[int]
    EPOCHS_FIELD_NUMBER: _ClassVar[int]
    KEPT_EPOCH_FIELD_NUMBER: _ClassVar[int]
    TRIAL_FIELD_NUMBER: _ClassVar[int]
    KERNELS_FIELD_NUMBER: _ClassVar[int]
    job: str
    dataset: str
    parent: str
    created: _timestamp_pb2.Timestamp
    rows: int
    epochs: int
    kept_epoch: int
    trial: int
    kernels: str
    def __init__(self, job: _Optional[str] = ..., dataset: _Optional[str] = ..., parent: _Optional[str] = ..., created: _Optional[_Union[datetime.datetime, _timestamp_pb2.Timestamp, _Mapping]] = ..., rows: _Optional[int] = ..., epochs: _Optional[int] = ..., kept_epoch: _Optional[int] = ..., trial: _Optional[int] = ..., kernels: _Optional[str] = ...) -> None: ...

class GetModelRequest(_message.Message):
    __slots__ = ("model", "missing_ok", "serving")
    MODEL_FIELD_NUMBER: _ClassVar[int]
    MISSING_OK_FIELD_NUMBER: _ClassVar[int]
    SERVING_FIELD_NUMBER: _ClassVar[int]
    model: str
    missing_ok: bool
    serving: bool
    def __init__(self, model: _Optional[str] = ..., missing_ok: bool = ..., serving: bool = ...) -> None: ...

class GetModelResponse(_message.Message):
    __slots__ = ("model", "newer_version")
    MODEL_FIELD_NUMBER: _ClassVar[int]
    NEWER_VERSION_FIELD_NUMBER: _ClassVar[int]
    model: Model
    newer_version: int
    def __init__(self, model: _Optional[_Union[Model, _Mapping]] = ..., newer_version: _Optional[int] = ...) -> None: ...

class ListModelsRequest(_message.Message):
    __slots__ = ("page_size", "page_token")
    PAGE_SIZE_FIELD_NUMBER: _ClassVar[int]
    PAGE_TOKEN_FIELD_NUMBER: _ClassVar[int]
    page_size: int
    page_token: str
    def __init__(self, page_size: _Optional[int] = ..., page_token: _Optional[str] = ...) -> None: ...

class ListModelsResponse(_message.Message):
    __slots__ = ("models", "next_page_token")
    MODELS_FIELD_NUMBER: _ClassVar[int]
    NEXT_PAGE_TOKEN_FIELD_NUMBER: _ClassVar[int]
    models: _containers.RepeatedCompositeFieldContainer[ModelVersions]
    next_page_token: str
    def __init__(self, models: _Optional[_Iterable[_Union[ModelVersions, _Mapping]]] = ..., next_page_token: _Optional[str] = ...) -> None: ...

class ModelVersions(_message.Message):
    __slots__ = ("name", "versions", "aliases", "newest")
    class AliasesEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: int
        def __init__(self, key: _Optional[str] = ..., value: _Optional[int] = ...) -> None: ...
    NAME_FIELD_NUMBER: _ClassVar[int]
    VERSIONS_FIELD_NUMBER: _ClassVar[int]
    ALIASES_FIELD_NUMBER: _ClassVar[int]
    NEWEST_FIELD_NUMBER: _ClassVar[int]
    name: str
    versions: _containers.RepeatedScalarFieldContainer[int]
    aliases: _containers.ScalarMap[str, int]
    newest: VersionSummary
    def __init__(self, name: _Optional[str] = ..., versions: _Optional[_Iterable[int]] = ..., aliases: _Optional[_Mapping[str, int]] = ..., newest: _Optional[_Union[VersionSummary, _Mapping]] = ...) -> None: ...

class VersionSummary(_message.Message):
    __slots__ = ("version", "aliases", "task", "metrics", "thresholds", "created", "rows", "parent")
    class MetricsEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: float
        def __init__(self, key: _Optional[str] = ..., value: _Optional[float] = ...) -> None: ...
    VERSION_FIELD_NUMBER: _ClassVar[int]
    ALIASES_FIELD_NUMBER: _ClassVar[int]
    TASK_FIELD_NUMBER: _ClassVar[int]
    METRICS_FIELD_NUMBER: _ClassVar[int]
    THRESHOLDS_FIELD_NUMBER: _ClassVar[int]
    CREATED_FIELD_NUMBER: _ClassVar[int]
    ROWS_FIELD_NUMBER: _ClassVar[int]
    PARENT_FIELD_NUMBER: _ClassVar[int]
    version: int
    aliases: _containers.RepeatedScalarFieldContainer[str]
    task: str
    metrics: _containers.ScalarMap[str, float]
    thresholds: _containers.RepeatedScalarFieldContainer[float]
    created: _timestamp_pb2.Timestamp
    rows: int
    parent: str
    def __init__(self, version: _Optional[int] = ..., aliases: _Optional[_Iterable[str]] = ..., task: _Optional[str] = ..., metrics: _Optional[_Mapping[str, float]] = ..., thresholds: _Optional[_Iterable[float]] = ..., created: _Optional[_Union[datetime.datetime, _timestamp_pb2.Timestamp, _Mapping]] = ..., rows: _Optional[int] = ..., parent: _Optional[str] = ...) -> None: ...

class ListVersionsRequest(_message.Message):
    __slots__ = ("name", "page_size", "page_token")
    NAME_FIELD_NUMBER: _ClassVar[int]
    PAGE_SIZE_FIELD_NUMBER: _ClassVar[int]
    PAGE_TOKEN_FIELD_NUMBER: _ClassVar[int]
    name: str
    page_size: int
    page_token: str
    def __init__(self, name: _Optional[str] = ..., page_size: _Optional[int] = ..., page_token: _Optional[str] = ...) -> None: ...

class ListVersionsResponse(_message.Message):
    __slots__ = ("versions", "next_page_token")
    VERSIONS_FIELD_NUMBER: _ClassVar[int]
    NEXT_PAGE_TOKEN_FIELD_NUMBER: _ClassVar[int]
    versions: _containers.RepeatedCompositeFieldContainer[VersionSummary]
    next_page_token: str
    def __init__(self, versions: _Optional[_Iterable[_Union[VersionSummary, _Mapping]]] = ..., next_page_token: _Optional[str] = ...) -> None: ...

class GetWeightsRequest(_message.Message):
    __slots__ = ("model",)
    MODEL_FIELD_NUMBER: _ClassVar[int]
    model: str
    def __init__(self, model: _Optional[str] = ...) -> None: ...

class GetWeightsResponse(_message.Message):
    __slots__ = ("name", "shape", "chunk")
    NAME_FIELD_NUMBER: _ClassVar[int]
    SHAPE_FIELD_NUMBER: _ClassVar[int]
    CHUNK_FIELD_NUMBER: _ClassVar[int]
    name: str
    shape: _containers.RepeatedScalarFieldContainer[int]
    chunk: bytes
    def __init__(self, name: _Optional[str] = ..., shape: _Optional[_Iterable[int]] = ..., chunk: _Optional[bytes] = ...) -> None: ...

class SetAliasRequest(_message.Message):
    __slots__ = ("model", "alias", "if_version", "if_no_move_after", "evidence")
    MODEL_FIELD_NUMBER: _ClassVar[int]
    ALIAS_FIELD_NUMBER: _ClassVar[int]
    IF_VERSION_FIELD_NUMBER: _ClassVar[int]
    IF_NO_MOVE_AFTER_FIELD_NUMBER: _ClassVar[int]
    EVIDENCE_FIELD_NUMBER: _ClassVar[int]
    model: str
    alias: str
    if_version: int
    if_no_move_after: int
    evidence: Evidence
    def __init__(self, model: _Optional[str] = ..., alias: _Optional[str] = ..., if_version: _Optional[int] = ..., if_no_move_after: _Optional[int] = ..., evidence: _Optional[_Union[Evidence, _Mapping]] = ...) -> None: ...

class SetAliasResponse(_message.Message):
    __slots__ = ("version", "previous", "notice")
    VERSION_FIELD_NUMBER: _ClassVar[int]
    PREVIOUS_FIELD_NUMBER: _ClassVar[int]
    NOTICE_FIELD_NUMBER: _ClassVar[int]
    version: int
    previous: int
    notice: str
    def __init__(self, version: _Optional[int] = ..., previous: _Optional[int] = ..., notice: _Optional[str] = ...) -> None: ...

class Evidence(_message.Message):
    __slots__ = ("data", "rows", "metric", "loss", "previous_loss", "lower", "upper", "verdict", "overlap")
    DATA_FIELD_NUMBER: _ClassVar[int]
    ROWS_FIELD_NUMBER: _ClassVar[int]
    METRIC_FIELD_NUMBER: _ClassVar[int]
    LOSS_FIELD_NUMBER: _ClassVar[int]
    PREVIOUS_LOSS_FIELD_NUMBER: _ClassVar[int]
    LOWER_FIELD_NUMBER: _ClassVar[int]
    UPPER_FIELD_NUMBER: _ClassVar[int]
    VERDICT_FIELD_NUMBER: _ClassVar[int]
    OVERLAP_FIELD_NUMBER: _ClassVar[int]
    data: str
    rows: int
    metric: str
    loss: float
    previous_loss: float
    lower: float
    upper: float
    verdict: str
    overlap: int
    def __init__(self, data: _Optional[str] = ..., rows: _Optional[int] = ..., metric: _Optional[str] = ..., loss: _Optional[float] = ..., previous_loss: _Optional[float] = ..., lower: _Optional[float] = ..., upper: _Optional[float] = ..., verdict: _Optional[str] = ..., overlap: _Optional[int] = ...) -> None: ...

class AliasMove(_message.Message):
    __slots__ = ("number", "alias", "time", "version", "previous", "is_rollback", "evidence")
    NUMBER_FIELD_NUMBER: _ClassVar[int]
    ALIAS_FIELD_NUMBER: _ClassVar[int]
    TIME_FIELD_NUMBER: _ClassVar[int]
    VERSION_FIELD_NUMBER: _ClassVar[int]
    PREVIOUS_FIELD_NUMBER: _ClassVar[int]
    IS_ROLLBACK_FIELD_NUMBER: _ClassVar[int]
    EVIDENCE_FIELD_NUMBER: _ClassVar[int]
    number: int
    alias: str
    time: _timestamp_pb2.Timestamp
    version: int
    previous: int
    is_rollback: bool
    evidence: Evidence
    def __init__(self, number: _Optional[int] = ..., alias: _Optional[str] = ..., time: _Optional[_Union[datetime.datetime, _timestamp_pb2.Timestamp, _Mapping]] = ..., version: _Optional[int] = ..., previous: _Optional[int] = ..., is_rollback: bool = ..., evidence: _Optional[_Union[Evidence, _Mapping]] = ...) -> None: ...

class RollBackAliasRequest(_message.Message):
    __slots__ = ("model", "if_version")
    MODEL_FIELD_NUMBER: _ClassVar[int]
    IF_VERSION_FIELD_NUMBER: _ClassVar[int]
    model: str
    if_version: int
    def __init__(self, model: _Optional[str] = ..., if_version: _Optional[int] = ...) -> None: ...

class RollBackAliasResponse(_message.Message):
    __slots__ = ("version", "previous")
    VERSION_FIELD_NUMBER: _ClassVar[int]
    PREVIOUS_FIELD_NUMBER: _ClassVar[int]
    version: int
    previous: int
    def __init__(self, version: _Optional[int] = ..., previous: _Optional[int] = ...) -> None: ...

class ListAliasMovesRequest(_message.Message):
    __slots__ = ("model", "page_size", "page_token")
    MODEL_FIELD_NUMBER: _ClassVar[int]
    PAGE_SIZE_FIELD_NUMBER: _ClassVar[int]
    PAGE_TOKEN_FIELD_NUMBER: _ClassVar[int]
    model: str
    page_size: int
    page_token: str
    def __init__(self, model: _Optional[str] = ..., page_size: _Optional[int] = ..., page_token: _Optional[str] = ...) -> None: ...

class ListAliasMovesResponse(_message.Message):
    __slots__ = ("moves", "next_page_token")
    MOVES_FIELD_NUMBER: _ClassVar[int]
    NEXT_PAGE_TOKEN_FIELD_NUMBER: _ClassVar[int]
    moves: _containers.RepeatedCompositeFieldContainer[AliasMove]
    next_page_token: str
    def __init__(self, moves: _Optional[_Iterable[_Union[AliasMove, _Mapping]]] = ..., next_page_token: _Optional[str] = ...) -> None: ...

class DeleteAliasRequest(_message.Message):
    __slots__ = ("name", "alias", "if_version")
    NAME_FIELD_NUMBER: _ClassVar[int]
    ALIAS_FIELD_NUMBER: _ClassVar[int]
    IF_VERSION_FIELD_NUMBER: _ClassVar[int]
    name: str
    alias: str
    if_version: int
    def __init__(self, name: _Optional[str] = ..., alias: _Optional[str] = ..., if_version: _Optional[int] = ...) -> None: ...

class DeleteAliasResponse(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class DeleteModelRequest(_message.Message):
    __slots__ = ("model", "all_versions", "if_newest")
    MODEL_FIELD_NUMBER: _ClassVar[int]
    ALL_VERSIONS_FIELD_NUMBER: _ClassVar[int]
    IF_NEWEST_FIELD_NUMBER: _ClassVar[int]
    model: str
    all_versions: bool
    if_newest: int
    def __init__(self, model: _Optional[str] = ..., all_versions: bool = ..., if_newest: _Optional[int] = ...) -> None: ...

class DeleteModelResponse(_message.Message):
    __slots__ = ("versions",)
    VERSIONS_FIELD_NUMBER: _ClassVar[int]
    versions: _containers.RepeatedScalarFieldContainer[int]
    def __init__(self, versions: _Optional[_Iterable[int]] = ...) -> None: ...

class ExportModelRequest(_message.Message):
    __slots__ = ("model",)
    MODEL_FIELD_NUMBER: _ClassVar[int]
    model: str
    def __init__(self, model: _Optional[str] = ...) -> None: ...

class ExportModelResponse(_message.Message):
    __slots__ = ("chunk",)
    CHUNK_FIELD_NUMBER: _ClassVar[int]
    chunk: bytes
    def __init__(self, chunk: _Optional[bytes] = ...) -> None: ...

class ImportModelRequest(_message.Message):
    __slots__ = ("name", "new_schema", "header", "chunk")
    NAME_FIELD_NUMBER: _ClassVar[int]
    NEW_SCHEMA_FIELD_NUMBER: _ClassVar[int]
    HEADER_FIELD_NUMBER: _ClassVar[int]
    CHUNK_FIELD_NUMBER: _ClassVar[int]
    name: str
    new_schema: bool
    header: FileHeader
    chunk: bytes
    def __init__(self, name: _Optional[str] = ..., new_schema: bool = ..., header: _Optional[_Union[FileHeader, _Mapping]] = ..., chunk: _Optional[bytes] = ...) -> None: ...

class ImportModelResponse(_message.Message):
    __slots__ = ("version",)
    VERSION_FIELD_NUMBER: _ClassVar[int]
    version: int
    def __init__(self, version: _Optional[int] = ...) -> None: ...

class LabelledData(_message.Message):
    __slots__ = ("inputs", "targets", "target_columns", "reading", "weight", "sample_weight", "for_model")
    INPUTS_FIELD_NUMBER: _ClassVar[int]
    TARGETS_FIELD_NUMBER: _ClassVar[int]
    TARGET_COLUMNS_FIELD_NUMBER: _ClassVar[int]
    READING_FIELD_NUMBER: _ClassVar[int]
    WEIGHT_FIELD_NUMBER: _ClassVar[int]
    SAMPLE_WEIGHT_FIELD_NUMBER: _ClassVar[int]
    FOR_MODEL_FIELD_NUMBER: _ClassVar[int]
    inputs: Data
    targets: Data
    target_columns: _containers.RepeatedScalarFieldContainer[str]
    reading: Reading
    weight: str
    sample_weight: Data
    for_model: str
    def __init__(self, inputs: _Optional[_Union[Data, _Mapping]] = ..., targets: _Optional[_Union[Data, _Mapping]] = ..., target_columns: _Optional[_Iterable[str]] = ..., reading: _Optional[_Union[Reading, _Mapping]] = ..., weight: _Optional[str] = ..., sample_weight: _Optional[_Union[Data, _Mapping]] = ..., for_model: _Optional[str] = ...) -> None: ...

class EvaluateRequest(_message.Message):
    __slots__ = ("model", "data", "messages", "with_rows")
    MODEL_FIELD_NUMBER: _ClassVar[int]
    DATA_FIELD_NUMBER: _ClassVar[int]
    MESSAGES_FIELD_NUMBER: _ClassVar[int]
    WITH_ROWS_FIELD_NUMBER: _ClassVar[int]
    model: str
    data: LabelledData
    messages: int
    with_rows: bool
    def __init__(self, model: _Optional[str] = ..., data: _Optional[_Union[LabelledData, _Mapping]] = ..., messages: _Optional[int] = ..., with_rows: bool = ...) -> None: ...

class EvaluateResponse(_message.Message):
    __slots__ = ("evaluation", "rows", "mistake")
    EVALUATION_FIELD_NUMBER: _ClassVar[int]
    ROWS_FIELD_NUMBER: _ClassVar[int]
    MISTAKE_FIELD_NUMBER: _ClassVar[int]
    evaluation: Evaluation
    rows: ScoredRows
    mistake: Mistake
    def __init__(self, evaluation: _Optional[_Union[Evaluation, _Mapping]] = ..., rows: _Optional[_Union[ScoredRows, _Mapping]] = ..., mistake: _Optional[_Union[Mistake, _Mapping]] = ...) -> None: ...

class Metrics(_message.Message):
    __slots__ = ("values",)
    class ValuesEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: float
        def __init__(self, key: _Optional[str] = ..., value: _Optional[float] = ...) -> None: ...
    VALUES_FIELD_NUMBER: _ClassVar[int]
    values: _containers.ScalarMap[str, float]
    def __init__(self, values: _Optional[_Mapping[str, float]] = ...) -> None: ...

class Evaluation(_message.Message):
    __slots__ = ("model", "task", "rows", "overlap", "positive", "metrics", "baseline", "parts", "details", "confusion", "points", "notices", "thresholds", "knows_training_rows", "naive")
    class MetricsEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: float
        def __init__(self, key: _Optional[str] = ..., value: _Optional[float] = ...) -> None: ...
    class BaselineEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: float
        def __init__(self, key: _Optional[str] = ..., value: _Optional[float] = ...) -> None: ...
    class NaiveEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: Metrics
        def __init__(self, key: _Optional[str] = ..., value: _Optional[_Union[Metrics, _Mapping]] = ...) -> None: ...
    MODEL_FIELD_NUMBER: _ClassVar[int]
    TASK_FIELD_NUMBER: _ClassVar[int]
    ROWS_FIELD_NUMBER: _ClassVar[int]
    OVERLAP_FIELD_NUMBER: _ClassVar[int]
    POSITIVE_FIELD_NUMBER: _ClassVar[int]
    METRICS_FIELD_NUMBER: _ClassVar[int]
    BASELINE_FIELD_NUMBER: _ClassVar[int]
    PARTS_FIELD_NUMBER: _ClassVar[int]
    DETAILS_FIELD_NUMBER: _ClassVar[int]
    CONFUSION_FIELD_NUMBER: _ClassVar[int]
    POINTS_FIELD_NUMBER: _ClassVar[int]
    NOTICES_FIELD_NUMBER: _ClassVar[int]
    THRESHOLDS_FIELD_NUMBER: _ClassVar[int]
    KNOWS_TRAINING_ROWS_FIELD_NUMBER: _ClassVar[int]
    NAIVE_FIELD_NUMBER: _ClassVar[int]
    model: str
    task: str
    rows: int
    overlap: int
    positive: str
    metrics: _containers.ScalarMap[str, float]
    baseline: _containers.ScalarMap[str, float]
    parts: _containers.RepeatedScalarFieldContainer[str]
    details: _containers.RepeatedCompositeFieldContainer[Metrics]
    confusion: _containers.RepeatedCompositeFieldContainer[_struct_pb2.ListValue]
    points: _containers.RepeatedCompositeFieldContainer[_struct_pb2.ListValue]
    notices: _containers.RepeatedScalarFieldContainer[str]
    thresholds: _containers.RepeatedScalarFieldContainer[float]
    knows_training_rows: bool
    naive: _containers.MessageMap[str, Metrics]
    def __init__(self, model: _Optional[str] = ..., task: _Optional[str] = ..., rows: _Optional[int] = ..., overlap: _Optional[int] = ..., positive: _Optional[str] = ..., metrics: _Optional[_Mapping[str, float]] = ..., baseline: _Optional[_Mapping[str, float]] = ..., parts: _Optional[_Iterable[str]] = ..., details: _Optional[_Iterable[_Union[Metrics, _Mapping]]] = ..., confusion: _Optional[_Iterable[_Union[_struct_pb2.ListValue, _Mapping]]] = ..., points: _Optional[_Iterable[_Union[_struct_pb2.ListValue, _Mapping]]] = ..., notices: _Optional[_Iterable[str]] = ..., thresholds: _Optional[_Iterable[float]] = ..., knows_training_rows: bool = ..., naive: _Optional[_Mapping[str, Metrics]] = ...) -> None: ...

class ScoredRows(_message.Message):
    __slots__ = ("prediction", "truth", "weights", "trained")
    PREDICTION_FIELD_NUMBER: _ClassVar[int]
    TRUTH_FIELD_NUMBER: _ClassVar[int]
    WEIGHTS_FIELD_NUMBER: _ClassVar[int]
    TRAINED_FIELD_NUMBER: _ClassVar[int]
    prediction: PredictResponse
    truth: Tensor
    weights: Tensor
    trained: Tensor
    def __init__(self, prediction: _Optional[_Union[PredictResponse, _Mapping]] = ..., truth: _Optional[_Union[Tensor, _Mapping]] = ..., weights: _Optional[_Union[Tensor, _Mapping]] = ..., trained: _Optional[_Union[Tensor, _Mapping]] = ...) -> None: ...

class Mistake(_message.Message):
    __slots__ = ("probability", "actual", "predicted", "pixels")
    PROBABILITY_FIELD_NUMBER: _ClassVar[int]
    ACTUAL_FIELD_NUMBER: _ClassVar[int]
    PREDICTED_FIELD_NUMBER: _ClassVar[int]
    PIXELS_FIELD_NUMBER: _ClassVar[int]
    probability: float
    actual: str
    predicted: str
    pixels: Tensor
    def __init__(self, probability: _Optional[float] = ..., actual: _Optional[str] = ..., predicted: _Optional[str] = ..., pixels: _Optional[_Union[Tensor, _Mapping]] = ...) -> None: ...

class CompareRequest(_message.Message):
    __slots__ = ("models", "data", "messages")
    MODELS_FIELD_NUMBER: _ClassVar[int]
    DATA_FIELD_NUMBER: _ClassVar[int]
    MESSAGES_FIELD_NUMBER: _ClassVar[int]
    models: _containers.RepeatedScalarFieldContainer[str]
    data: LabelledData
    messages: int
    def __init__(self, models: _Optional[_Iterable[str]] = ..., data: _Optional[_Union[LabelledData, _Mapping]] = ..., messages: _Optional[int] = ...) -> None: ...

class CompareResponse(_message.Message):
    __slots__ = ("comparison",)
    COMPARISON_FIELD_NUMBER: _ClassVar[int]
    comparison: Comparison
    def __init__(self, comparison: _Optional[_Union[Comparison, _Mapping]] = ...) -> None: ...

class Comparison(_message.Message):
    __slots__ = ("models", "scores", "metric", "rows", "overlap", "differences", "doubt", "notices", "outliers")
    MODELS_FIELD_NUMBER: _ClassVar[int]
    SCORES_FIELD_NUMBER: _ClassVar[int]
    METRIC_FIELD_NUMBER: _ClassVar[int]
    ROWS_FIELD_NUMBER: _ClassVar[int]
    OVERLAP_FIELD_NUMBER: _ClassVar[int]
    DIFFERENCES_FIELD_NUMBER: _ClassVar[int]
    DOUBT_FIELD_NUMBER: _ClassVar[int]
    NOTICES_FIELD_NUMBER: _ClassVar[int]
    OUTLIERS_FIELD_NUMBER: _ClassVar[int]
    models: _containers.RepeatedScalarFieldContainer[str]
    scores: _containers.RepeatedCompositeFieldContainer[Metrics]
    metric: str
    rows: int
    overlap: int
    differences: _containers.RepeatedCompositeFieldContainer[Difference]
    doubt: str
    notices: _containers.RepeatedScalarFieldContainer[str]
    outliers: int
    def __init__(self, models: _Optional[_Iterable[str]] = ..., scores: _Optional[_Iterable[_Union[Metrics, _Mapping]]] = ..., metric: _Optional[str] = ..., rows: _Optional[int] = ..., overlap: _Optional[int] = ..., differences: _Optional[_Iterable[_Union[Difference, _Mapping]]] = ..., doubt: _Optional[str] = ..., notices: _Optional[_Iterable[str]] = ..., outliers: _Optional[int] = ...) -> None: ...

class Difference(_message.Message):
    __slots__ = ("model", "difference", "lower", "upper", "verdict", "changed", "fixed", "broken")
    MODEL_FIELD_NUMBER: _ClassVar[int]
    DIFFERENCE_FIELD_NUMBER: _ClassVar[int]
    LOWER_FIELD_NUMBER: _ClassVar[int]
    UPPER_FIELD_NUMBER: _ClassVar[int]
    VERDICT_FIELD_NUMBER: _ClassVar[int]
    CHANGED_FIELD_NUMBER: _ClassVar[int]
    FIXED_FIELD_NUMBER: _ClassVar[int]
    BROKEN_FIELD_NUMBER: _ClassVar[int]
    model: str
    difference: float
    lower: float
    upper: float
    verdict: str
    changed: int
    fixed: int
    broken: int
    def __init__(self, model: _Optional[str] = ..., difference: _Optional[float] = ..., lower: _Optional[float] = ..., upper: _Optional[float] = ..., verdict: _Optional[str] = ..., changed: _Optional[int] = ..., fixed: _Optional[int] = ..., broken: _Optional[int] = ...) -> None: ...

class PromoteRequest(_message.Message):
    __slots__ = ("model", "data", "messages", "alias", "if_not_worse", "if_version", "if_no_move_after", "filename")
    MODEL_FIELD_NUMBER: _ClassVar[int]
    DATA_FIELD_NUMBER: _ClassVar[int]
    MESSAGES_FIELD_NUMBER: _ClassVar[int]
    ALIAS_FIELD_NUMBER: _ClassVar[int]
    IF_NOT_WORSE_FIELD_NUMBER: _ClassVar[int]
    IF_VERSION_FIELD_NUMBER: _ClassVar[int]
    IF_NO_MOVE_AFTER_FIELD_NUMBER: _ClassVar[int]
    FILENAME_FIELD_NUMBER: _ClassVar[int]
    model: str
    data: LabelledData
    messages: int
    alias: str
    if_not_worse: bool
    if_version: int
    if_no_move_after: int
    filename: str
    def __init__(self, model: _Optional[str] = ..., data: _Optional[_Union[LabelledData, _Mapping]] = ..., messages: _Optional[int] = ..., alias: _Optional[str] = ..., if_not_worse: bool = ..., if_version: _Optional[int] = ..., if_no_move_after: _Optional[int] = ..., filename: _Optional[str] = ...) -> None: ...

class PromoteResponse(_message.Message):
    __slots__ = ("name", "alias", "version", "previous", "comparison", "refusal", "notices")
    NAME_FIELD_NUMBER: _ClassVar[int]
    ALIAS_FIELD_NUMBER: _ClassVar[int]
    VERSION_FIELD_NUMBER: _ClassVar[int]
    PREVIOUS_FIELD_NUMBER: _ClassVar[int]
    COMPARISON_FIELD_NUMBER: _ClassVar[int]
    REFUSAL_FIELD_NUMBER: _ClassVar[int]
    NOTICES_FIELD_NUMBER: _ClassVar[int]
    name: str
    alias: str
    version: int
    previous: int
    comparison: Comparison
    refusal: str
    notices: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, name: _Optional[str] = ..., alias: _Optional[str] = ..., version: _Optional[int] = ..., previous: _Optional[int] = ..., comparison: _Optional[_Union[Comparison, _Mapping]] = ..., refusal: _Optional[str] = ..., notices: _Optional[_Iterable[str]] = ...) -> None: ...

class ExplainModelRequest(_message.Message):
    __slots__ = ("model", "data")
    MODEL_FIELD_NUMBER: _ClassVar[int]
    DATA_FIELD_NUMBER: _ClassVar[int]
    model: str
    data: LabelledData
    def __init__(self, model: _Optional[str] = ..., data: _Optional[_Union[LabelledData, _Mapping]] = ...) -> None: ...

class ExplainModelResponse(_message.Message):
    __slots__ = ("name", "version", "columns", "loss", "rows", "effects")
    NAME_FIELD_NUMBER: _ClassVar[int]
    VERSION_FIELD_NUMBER: _ClassVar[int]
    COLUMNS_FIELD_NUMBER: _ClassVar[int]
    LOSS_FIELD_NUMBER: _ClassVar[int]
    ROWS_FIELD_NUMBER: _ClassVar[int]
    EFFECTS_FIELD_NUMBER: _ClassVar[int]
    name: str
    version: int
    columns: _containers.RepeatedCompositeFieldContainer[ColumnImportance]
    loss: float
    rows: int
    effects: _containers.RepeatedCompositeFieldContainer[Effect]
    def __init__(self, name: _Optional[str] = ..., version: _Optional[int] = ..., columns: _Optional[_Iterable[_Union[ColumnImportance, _Mapping]]] = ..., loss: _Optional[float] = ..., rows: _Optional[int] = ..., effects: _Optional[_Iterable[_Union[Effect, _Mapping]]] = ...) -> None: ...

class ColumnImportance(_message.Message):
    __slots__ = ("name", "importance", "standard_error")
    NAME_FIELD_NUMBER: _ClassVar[int]
    IMPORTANCE_FIELD_NUMBER: _ClassVar[int]
    STANDARD_ERROR_FIELD_NUMBER: _ClassVar[int]
    name: str
    importance: float
    standard_error: float
    def __init__(self, name: _Optional[str] = ..., importance: _Optional[float] = ..., standard_error: _Optional[float] = ...) -> None: ...

class Effect(_message.Message):
    __slots__ = ("column", "values", "positions", "lines")
    COLUMN_FIELD_NUMBER: _ClassVar[int]
    VALUES_FIELD_NUMBER: _ClassVar[int]
    POSITIONS_FIELD_NUMBER: _ClassVar[int]
    LINES_FIELD_NUMBER: _ClassVar[int]
    column: str
    values: _containers.RepeatedScalarFieldContainer[str]
    positions: _containers.RepeatedScalarFieldContainer[float]
    lines: _containers.RepeatedCompositeFieldContainer[EffectLine]
    def __init__(self, column: _Optional[str] = ..., values: _Optional[_Iterable[str]] = ..., positions: _Optional[_Iterable[float]] = ..., lines: _Optional[_Iterable[_Union[EffectLine, _Mapping]]] = ...) -> None: ...

class EffectLine(_message.Message):
    __slots__ = ("of", "answers")
    OF_FIELD_NUMBER: _ClassVar[int]
    ANSWERS_FIELD_NUMBER: _ClassVar[int]
    of: str
    answers: _containers.RepeatedScalarFieldContainer[float]
    def __init__(self, of: _Optional[str] = ..., answers: _Optional[_Iterable[float]] = ...) -> None: ...

class Threshold(_message.Message):
    __slots__ = ("of", "at", "precision", "recall", "f1", "chosen", "rule")
    OF_FIELD_NUMBER: _ClassVar[int]
    AT_FIELD_NUMBER: _ClassVar[int]
    PRECISION_FIELD_NUMBER: _ClassVar[int]
    RECALL_FIELD_NUMBER: _ClassVar[int]
    F1_FIELD_NUMBER: _ClassVar[int]
    CHOSEN_FIELD_NUMBER: _ClassVar[int]
    RULE_FIELD_NUMBER: _ClassVar[int]
    of: str
    at: float
    precision: float
    recall: float
    f1: float
    chosen: float
    rule: str
    def __init__(self, of: _Optional[str] = ..., at: _Optional[float] = ..., precision: _Optional[float] = ..., recall: _Optional[float] = ..., f1: _Optional[float] = ..., chosen: _Optional[float] = ..., rule: _Optional[str] = ...) -> None: ...

class SetThresholdRequest(_message.Message):
    __slots__ = ("model", "at", "recall", "precision", "metric", "positive", "only", "data", "new_schema", "dry_run")
    MODEL_FIELD_NUMBER: _ClassVar[int]
    AT_FIELD_NUMBER: _ClassVar[int]
    RECALL_FIELD_NUMBER: _ClassVar[int]
    PRECISION_FIELD_NUMBER: _ClassVar[int]
    METRIC_FIELD_NUMBER: _ClassVar[int]
    POSITIVE_FIELD_NUMBER: _ClassVar[int]
    ONLY_FIELD_NUMBER: _ClassVar[int]
    DATA_FIELD_NUMBER: _ClassVar[int]
    NEW_SCHEMA_FIELD_NUMBER: _ClassVar[int]
    DRY_RUN_FIELD_NUMBER: _ClassVar[int]
    model: str
    at: float
    recall: float
    precision: float
    metric: str
    positive: str
    only: str
    data: LabelledData
    new_schema: bool
    dry_run: bool
    def __init__(self, model: _Optional[str] = ..., at: _Optional[float] = ..., recall: _Optional[float] = ..., precision: _Optional[float] = ..., metric: _Optional[str] = ..., positive: _Optional[str] = ..., only: _Optional[str] = ..., data: _Optional[_Union[LabelledData, _Mapping]] = ..., new_schema: bool = ..., dry_run: bool = ...) -> None: ...

class SetThresholdResponse(_message.Message):
    __slots__ = ("name", "version", "thresholds", "curve")
    NAME_FIELD_NUMBER: _ClassVar[int]
    VERSION_FIELD_NUMBER: _ClassVar[int]
    THRESHOLDS_FIELD_NUMBER: _ClassVar[int]
    CURVE_FIELD_NUMBER: _ClassVar[int]
    name: str
    version: int
    thresholds: _containers.RepeatedCompositeFieldContainer[Threshold]
    curve: _containers.RepeatedCompositeFieldContainer[Threshold]
    def __init__(self, name: _Optional[str] = ..., version: _Optional[int] = ..., thresholds: _Optional[_Iterable[_Union[Threshold, _Mapping]]] = ..., curve: _Optional[_Iterable[_Union[Threshold, _Mapping]]] = ...) -> None: ...

class ValidateModelRequest(_message.Message):
    __slots__ = ("model", "data", "new_schema")
    MODEL_FIELD_NUMBER: _ClassVar[int]
    DATA_FIELD_NUMBER: _ClassVar[int]
    NEW_SCHEMA_FIELD_NUMBER: _ClassVar[int]
    model: str
    data: LabelledData
    new_schema: bool
    def __init__(self, model: _Optional[str] = ..., data: _Optional[_Union[LabelledData, _Mapping]] = ..., new_schema: bool = ...) -> None: ...

class ValidateModelResponse(_message.Message):
    __slots__ = ("name", "version", "thresholds")
    NAME_FIELD_NUMBER: _ClassVar[int]
    VERSION_FIELD_NUMBER: _ClassVar[int]
    THRESHOLDS_FIELD_NUMBER: _ClassVar[int]
    name: str
    version: int
    thresholds: _containers.RepeatedCompositeFieldContainer[Threshold]
    def __init__(self, name: _Optional[str] = ..., version: _Optional[int] = ..., thresholds: _Optional[_Iterable[_Union[Threshold, _Mapping]]] = ...) -> None: ...

class ForecastRequest(_message.Message):
    __slots__ = ("model", "history", "reading", "interval")
    MODEL_FIELD_NUMBER: _ClassVar[int]
    HISTORY_FIELD_NUMBER: _ClassVar[int]
    READING_FIELD_NUMBER: _ClassVar[int]
    INTERVAL_FIELD_NUMBER: _ClassVar[int]
    model: str
    history: Data
    reading: Reading
    interval: float
    def __init__(self, model: _Optional[str] = ..., history: _Optional[_Union[Data, _Mapping]] = ..., reading: _Optional[_Union[Reading, _Mapping]] = ..., interval: _Optional[float] = ...) -> None: ...

class ForecastResponse(_message.Message):
    __slots__ = ("model", "target", "time", "series_columns", "interval", "series", "notices")
    MODEL_FIELD_NUMBER: _ClassVar[int]
    TARGET_FIELD_NUMBER: _ClassVar[int]
    TIME_FIELD_NUMBER: _ClassVar[int]
    SERIES_COLUMNS_FIELD_NUMBER: _ClassVar[int]
    INTERVAL_FIELD_NUMBER: _ClassVar[int]
    SERIES_FIELD_NUMBER: _ClassVar[int]
    NOTICES_FIELD_NUMBER: _ClassVar[int]
    model: str
    target: str
    time: str
    series_columns: _containers.RepeatedScalarFieldContainer[str]
    interval: float
    series: _containers.RepeatedCompositeFieldContainer[SeriesForecast]
    notices: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, model: _Optional[str] = ..., target: _Optional[str] = ..., time: _Optional[str] = ..., series_columns: _Optional[_Iterable[str]] = ..., interval: _Optional[float] = ..., series: _Optional[_Iterable[_Union[SeriesForecast, _Mapping]]] = ..., notices: _Optional[_Iterable[str]] = ...) -> None: ...

class SeriesForecast(_message.Message):
    __slots__ = ("key", "times", "values", "lower", "upper", "past_times", "past_values")
    KEY_FIELD_NUMBER: _ClassVar[int]
    TIMES_FIELD_NUMBER: _ClassVar[int]
    VALUES_FIELD_NUMBER: _ClassVar[int]
    LOWER_FIELD_NUMBER: _ClassVar[int]
    UPPER_FIELD_NUMBER: _ClassVar[int]
    PAST_TIMES_FIELD_NUMBER: _ClassVar[int]
    PAST_VALUES_FIELD_NUMBER: _ClassVar[int]
    key: _containers.RepeatedScalarFieldContainer[str]
    times: _containers.RepeatedScalarFieldContainer[str]
    values: _containers.RepeatedScalarFieldContainer[float]
    lower: _containers.RepeatedScalarFieldContainer[float]
    upper: _containers.RepeatedScalarFieldContainer[float]
    past_times: _containers.RepeatedScalarFieldContainer[str]
    past_values: _containers.RepeatedScalarFieldContainer[float]
    def __init__(self, key: _Optional[_Iterable[str]] = ..., times: _Optional[_Iterable[str]] = ..., values: _Optional[_Iterable[float]] = ..., lower: _Optional[_Iterable[float]] = ..., upper: _Optional[_Iterable[float]] = ..., past_times: _Optional[_Iterable[str]] = ..., past_values: _Optional[_Iterable[float]] = ...) -> None: ...

class GetDriftRequest(_message.Message):
    __slots__ = ("model", "inputs", "reading")
    MODEL_FIELD_NUMBER: _ClassVar[int]
    INPUTS_FIELD_NUMBER: _ClassVar[int]
    READING_FIELD_NUMBER: _ClassVar[int]
    model: str
    inputs: Data
    reading: Reading
    def __init__(self, model: _Optional[str] = ..., inputs: _Optional[_Union[Data, _Mapping]] = ..., reading: _Optional[_Union[Reading, _Mapping]] = ...) -> None: ...

class GetDriftResponse(_message.Message):
    __slots__ = ("name", "version", "rows", "drifted", "columns", "answers", "notices", "since", "can_tell")
    NAME_FIELD_NUMBER: _ClassVar[int]
    VERSION_FIELD_NUMBER: _ClassVar[int]
    ROWS_FIELD_NUMBER: _ClassVar[int]
    DRIFTED_FIELD_NUMBER: _ClassVar[int]
    COLUMNS_FIELD_NUMBER: _ClassVar[int]
    ANSWERS_FIELD_NUMBER: _ClassVar[int]
    NOTICES_FIELD_NUMBER: _ClassVar[int]
    SINCE_FIELD_NUMBER: _ClassVar[int]
    CAN_TELL_FIELD_NUMBER: _ClassVar[int]
    name: str
    version: int
    rows: int
    drifted: _containers.RepeatedScalarFieldContainer[str]
    columns: _containers.RepeatedCompositeFieldContainer[Shift]
    answers: _containers.RepeatedCompositeFieldContainer[Shift]
    notices: _containers.RepeatedScalarFieldContainer[str]
    since: _timestamp_pb2.Timestamp
    can_tell: bool
    def __init__(self, name: _Optional[str] = ..., version: _Optional[int] = ..., rows: _Optional[int] = ..., drifted: _Optional[_Iterable[str]] = ..., columns: _Optional[_Iterable[_Union[Shift, _Mapping]]] = ..., answers: _Optional[_Iterable[_Union[Shift, _Mapping]]] = ..., notices: _Optional[_Iterable[str]] = ..., since: _Optional[_Union[datetime.datetime, _timestamp_pb2.Timestamp, _Mapping]] = ..., can_tell: bool = ...) -> None: ...

class Shift(_message.Message):
    __slots__ = ("name", "changes", "distance", "cells", "before", "now")
    NAME_FIELD_NUMBER: _ClassVar[int]
    CHANGES_FIELD_NUMBER: _ClassVar[int]
    DISTANCE_FIELD_NUMBER: _ClassVar[int]
    CELLS_FIELD_NUMBER: _ClassVar[int]
    BEFORE_FIELD_NUMBER: _ClassVar[int]
    NOW_FIELD_NUMBER: _ClassVar[int]
    name: str
    changes: _containers.RepeatedScalarFieldContainer[str]
    distance: float
    cells: _containers.RepeatedScalarFieldContainer[str]
    before: _containers.RepeatedScalarFieldContainer[float]
    now: _containers.RepeatedScalarFieldContainer[float]
    def __init__(self, name: _Optional[str] = ..., changes: _Optional[_Iterable[str]] = ..., distance: _Optional[float] = ..., cells: _Optional[_Iterable[str]] = ..., before: _Optional[_Iterable[float]] = ..., now: _Optional[_Iterable[float]] = ...) -> None: ...

class Encoder(_message.Message):
    __slots__ = ("name", "modality", "repository", "revision", "licence", "size", "stored")
    NAME_FIELD_NUMBER: _ClassVar[int]
    MODALITY_FIELD_NUMBER: _ClassVar[int]
    REPOSITORY_FIELD_NUMBER: _ClassVar[int]
    REVISION_FIELD_NUMBER: _ClassVar[int]
    LICENCE_FIELD_NUMBER: _ClassVar[int]
    SIZE_FIELD_NUMBER: _ClassVar[int]
    STORED_FIELD_NUMBER: _ClassVar[int]
    name: str
    modality: str
    repository: str
    revision: str
    licence: str
    size: int
    stored: bool
    def __init__(self, name: _Optional[str] = ..., modality: _Optional[str] = ..., repository: _Optional[str] = ..., revision: _Optional[str] = ..., licence: _Optional[str] = ..., size: _Optional[int] = ..., stored: bool = ...) -> None: ...

class ListEncodersRequest(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class ListEncodersResponse(_message.Message):
    __slots__ = ("encoders",)
    ENCODERS_FIELD_NUMBER: _ClassVar[int]
    encoders: _containers.RepeatedCompositeFieldContainer[Encoder]
    def __init__(self, encoders: _Optional[_Iterable[_Union[Encoder, _Mapping]]] = ...) -> None: ...

class PullEncoderRequest(_message.Message):
    __slots__ = ("encoder",)
    ENCODER_FIELD_NUMBER: _ClassVar[int]
    encoder: str
    def __init__(self, encoder: _Optional[str] = ...) -> None: ...

class PullEncoderResponse(_message.Message):
    __slots__ = ("progress", "encoder")
    PROGRESS_FIELD_NUMBER: _ClassVar[int]
    ENCODER_FIELD_NUMBER: _ClassVar[int]
    progress: Progress
    encoder: Encoder
    def __init__(self, progress: _Optional[_Union[Progress, _Mapping]] = ..., encoder: _Optional[_Union[Encoder, _Mapping]] = ...) -> None: ...

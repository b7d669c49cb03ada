"""Training as Python callers ask for it: in this process, or read here for a server."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from dnn._system.parallel import MOST_THREADS
from dnn._system.resources import usable_cpus
from dnn._system.thread_pool import ThreadPool
from dnn.config import parse_settings
from dnn.data.dataset import Dataset
from dnn.data.reading import GUESS, Reading
from dnn.data.reporting import Reporter
from dnn.data.targets import TargetNames, target_names
from dnn.data.weights import SAMPLE_WEIGHT, SampleWeights
from dnn.encoding.pretrained.catalogue import AUTO, ENCODERS, NONE
from dnn.encoding.pretrained.encoder import EmbeddingCache, PretrainedEncoder
from dnn.encoding.pretrained.store import EncoderStore
from dnn.errors import EncoderUnavailable, InvalidSetting
from dnn.model import WARNING, Model
from dnn.options import option
from dnn.paths import is_database, resolve
from dnn.schema import Schema
from dnn.training.embedding import EmbeddingStage, without_encoder
from dnn.training.planning import Plan, plan, validation_matcher
from dnn.training.progress import Progress
from dnn.training.schema_inference import Purpose, read_dataset
from dnn.training.trainers import trainer_for


def fit(
    x: Any,
    y: Any = None,
    *,
    target: TargetNames = None,
    sample_weight: Any = None,
    validation_data: Any = None,
    from_model: Model | None = None,
    reading: Reading = GUESS,
    reporter: Reporter = WARNING,
    **settings: Any,
) -> Model:
    """Trains a model in this process.

    Args:
        x: An array, a table, or the path or URL of a file, a database, or a folder of pictures by label.
        y: The targets, unless `x` holds them.
        target: The names or positions of the target columns in `x`.
        sample_weight: A weight for each row.
        validation_data: Another such `x`, or a tuple (x, y) or (x, y, weights). By default, rows are held out.
        from_model: A model whose weights and schema to continue from.
        reading: Overrides what is inferred of the file's format and the column types.
        reporter: Receives notices and progress. By default, a notice is a `DnnWarning`.
        settings: Those of docs/settings.md, such as `hidden` and `epochs`. The rest are chosen from the data.
    """
    data, validation, settings = read_training_data(
        x,
        y,
        target=target,
        sample_weight=sample_weight,
        validation_data=validation_data,
        parent=from_model.schema if from_model else None,
        settings=settings,
        reading=reading,
        reporter=reporter,
    )
    planned, encoder, cache = plan(data, settings, validation, from_model), None, EmbeddingCache()
    if planned.config.encoder != NONE:
        encoder = _settle_encoder(data, validation, settings, planned, from_model, cache, reporter)
        planned = plan(data, {**settings, "encoder": encoder.spec.name if encoder else NONE}, validation, from_model)
    trainer = trainer_for(data, planned.config, validation, from_model, encoder, cache)
    for notice in trainer.novelty.notices() if trainer.novelty else ():
        reporter.report(notice)
    for epoch in trainer:
        reporter.progress("training", epoch.number, epoch.epochs)
    return trainer.model()


def _settle_encoder(
    data: Dataset,
    validation: Dataset | None,
    settings: Mapping[str, Any],
    planned: Plan,
    parent: Model | None,
    cache: EmbeddingCache,
    reporter: Reporter,
) -> PretrainedEncoder | None:
    """With the rows' embeddings in the cache. None if the model is to go without."""
    setting, spec, store = planned.config.encoder, ENCODERS[planned.schema.encoder], EncoderStore.of_user()
    if not (encoder := parent.encoder.pretrained if parent else None):
        try:
            store.pull(spec, reporter)
        except EncoderUnavailable as error:
            if setting != AUTO:
                raise
            reporter.report(without_encoder(error, bool(planned.schema.image)).reason)
            return None
        encoder = PretrainedEncoder(spec, store.pull_and_read)
    thread_pool = ThreadPool(settings.get("threads") or min(usable_cpus(), MOST_THREADS))
    stage = EmbeddingStage(data, validation, settings, planned.schema, encoder, cache, thread_pool)
    for step in stage.run(setting):
        if isinstance(step, Progress):
            reporter.progress(*step)
        elif step.encoder == NONE:
            return None
    return encoder


def read_training_data(
    x: Any,
    y: Any,
    *,
    target: TargetNames,
    validation_data: Any,
    parent: Schema | None,
    replaced: Schema | None = None,
    sample_weight: Any = None,
    settings: Mapping[str, Any],
    reading: Reading,
    reporter: Reporter,
) -> tuple[Dataset, Dataset | None, dict[str, Any]]:
    """The data, any validation data, and the settings with what was understood."""
    names, source = target_names(target), resolve(x, reporter, labelled=y is None)
    purpose = Purpose(parent=parent, replaced=replaced, has_validation_data=validation_data is not None)
    is_listed = isinstance(validation_data, list) and y is not None and len(validation_data) == 2
    is_tuple = isinstance(validation_data, tuple) and len(validation_data) in (2, 3)
    held = (*validation_data, None)[:3] if is_listed or is_tuple else (validation_data, None, None)
    training_reading, reading = _readings(x, held[0], reading)
    given = parse_settings(settings)
    data, settings = read_dataset(source, y, names, purpose, given, training_reading, reporter, sample_weight)
    if validation_data is None:
        return data, None, settings
    x, y, weights = held
    if weights is None:
        weighing = SampleWeights(settings.get("weight", "") if sample_weight is None else "")
    elif sample_weight is None:
        raise InvalidSetting(f"weights for the validation rows need {option(SAMPLE_WEIGHT)} for the training rows")
    else:
        weighing = SampleWeights(values=weights)
    matcher = validation_matcher(data, settings, parent, reading, names if y is None else [])
    return data, matcher.dataset(resolve(x, reporter, labelled=y is None), y, reporter, weighing), settings


def _readings(training: Any, validation: Any, reading: Reading) -> tuple[Reading, Reading]:
    """For each of the two. A query is for whichever is a database."""
    if is_database(training) and is_database(validation) and training == validation:
        raise InvalidSetting("the same query would give the training rows again: give the validation rows as a file")
    if is_database(training) == is_database(validation):
        return reading, reading
    for_file = replace(reading, query=None)
    return (reading, for_file) if is_database(training) else (for_file, reading)

"""What a job does before it trains with a pretrained encoder: it embeds the rows, and tests whether text gains."""

import math
from collections.abc import Generator, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from dnn._system.arrays import Array
from dnn._system.parallel import ONE_BLAS_THREAD
from dnn._system.resources import reuse_freed_memory
from dnn._system.thread_pool import ThreadPool
from dnn.data.dataset import Dataset
from dnn.encoding.embeddings import items_in
from dnn.encoding.pretrained.catalogue import AUTO, MULTILINGUAL_MINILM, NONE
from dnn.encoding.pretrained.encoder import EmbeddingCache, PretrainedEncoder, keys_of
from dnn.errors import EncoderUnavailable
from dnn.evaluation.curves import effective_rows
from dnn.matching import Matcher
from dnn.options import option
from dnn.schema import Schema
from dnn.training.defaults import FOLDS
from dnn.training.planning import plan
from dnn.training.progress import EncoderChoice, Progress
from dnn.training.trainers import trainer_for

# A clear gain is this share of the loss, and passes a one-sided paired test at 5%.
LEAST_GAIN, STANDARD_ERRORS = 0.05, 1.645


@dataclass(frozen=True)
class EmbeddingStage:
    """`settings` are the user's, and `schema` is that of the model with the encoder."""

    data: Dataset
    validation: Dataset | None
    settings: Mapping[str, Any]
    schema: Schema
    encoder: PretrainedEncoder
    cache: EmbeddingCache
    thread_pool: ThreadPool

    def run(self, setting: str) -> Iterator[Progress | EncoderChoice]:
        """Fills the cache, which may be saved at any yield, and ends with the choice. `setting` is AUTO or a name."""
        reuse_freed_memory()
        with ONE_BLAS_THREAD:
            yield from self._embed()
        name = self.encoder.spec.name
        if setting == AUTO and not self.schema.image:
            yield (yield from self._compare())
            return
        what = "the pictures are" if self.schema.image else "the text is"
        pixels = f"; {option('settings.encoder', NONE)} learns from their pixels" if setting == AUTO else ""
        yield EncoderChoice(name, f"{what} embedded by the pretrained encoder {name}{pixels}")

    def _embed(self) -> Iterator[Progress]:
        datasets = [each.with_distinct_levels() for each in (self.data, self.validation) if each is not None]
        groups = [items for each in datasets for items in items_in(self.schema, Matcher(self.schema).inputs_of(each))]
        keys = list(map(keys_of, groups))
        total = len(set().union(*keys))
        for items, own in zip(groups, keys, strict=True):
            for _ in self.encoder.fill(self.cache, items, own, self.thread_pool):
                yield Progress("embedding", len(self.cache), total)
        yield Progress("embedding", total, total)

    def _compare(self) -> Generator[Progress, None, EncoderChoice]:
        """Trains with and without the embeddings, on the same folds."""
        name = self.encoder.spec.name
        without, weights = yield from self._validate(None, "validating TF-IDF alone")
        embedded, _ = yield from self._validate(self.encoder, "validating with embeddings")
        if len(without) < 2:
            fix = f"{option('settings.encoder', name)} adds them"
            return EncoderChoice(NONE, f"there are too few rows to validate embeddings, so the text has TF-IDF; {fix}")
        weights = np.ones(len(without)) if weights is None else weights
        before, after = (float(np.average(losses, weights=weights)) for losses in (without, embedded))
        variance = np.average(np.square(without - embedded - (before - after)), weights=weights)
        error = math.sqrt(variance / min(effective_rows(weights), len(self.validation or self.data)))
        found = f"embeddings by {name} take the validation loss from {before:.3g} to {after:.3g}"
        if before - after > max(LEAST_GAIN * before, STANDARD_ERRORS * error):
            cheaper = f"{option('settings.encoder', NONE)} is many times as fast to serve"
            return EncoderChoice(name, f"{found}, so the text has them beside TF-IDF; {cheaper}")
        other = f"for other languages than English, try {option('settings.encoder', MULTILINGUAL_MINILM.name)}"
        return EncoderChoice(NONE, f"{found}, which is no clear gain, so the text has TF-IDF alone; {other}")

    def _validate(
        self, encoder: PretrainedEncoder | None, stage: str
    ) -> Generator[Progress, None, tuple[Array, Array | None]]:
        settings = {**self.settings, "encoder": encoder.spec.name if encoder else NONE}
        config = plan(self.data, settings, self.validation).config
        if not config.validation and self.validation is None:
            config = replace(config, validation=1 / FOLDS, members=FOLDS, folds=0)
        trainer, epochs = trainer_for(self.data, config, self.validation, None, encoder, self.cache), config.epochs
        for epoch in trainer.advance():
            trainer.thread_pool.size, epochs = self.thread_pool.size, epoch.epochs if epoch else epochs
            yield Progress(stage, trainer.position.epoch, epochs)
        return trainer.validation_losses()


def without_encoder(error: EncoderUnavailable, are_images: bool) -> EncoderChoice:
    """For one that nobody named."""
    instead = "pixels, which give a far weaker model of photographs" if are_images else "TF-IDF alone"
    fix = f"Then train again; under the same name, give {option('new_schema', True)}"
    return EncoderChoice(NONE, f"training goes on with {instead}, as {error.template}. {fix}")

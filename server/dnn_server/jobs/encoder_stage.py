"""A job's first stage, if it may have a pretrained encoder: it fetches that, embeds the rows, and chooses."""

import asyncio
from collections.abc import Callable, Sequence
from contextlib import aclosing
from dataclasses import dataclass, replace

from dnn._system.parallel import MOST_THREADS
from dnn._system.resources import usable_cpus
from dnn.encoding.pretrained.catalogue import AUTO, ENCODERS
from dnn.errors import DnnError, EncoderUnavailable
from dnn.training.embedding import without_encoder
from dnn.training.planning import Plan
from dnn.training.progress import EncoderChoice
from dnn_api.errors import describe
from dnn_api.settings import write_settings
from dnn_api.v1 import dnn_pb2 as pb
from dnn_server.execution.downloads import Downloads
from dnn_server.execution.training.reports import Embedded
from dnn_server.execution.training.runner import Runner
from dnn_server.execution.training.work import EmbeddingWork, Work
from dnn_server.jobs.attempts import Interrupted, Record, carry_out
from dnn_server.jobs.spec import JobSpec
from dnn_server.storage.job_files import JobFiles


@dataclass(frozen=True)
class EncoderStage:
    spec: JobSpec
    work: Work
    files: JobFiles
    downloads: Downloads
    plan: Callable[[str], Plan]  # with this encoder, or none, in place of "auto"
    runner: Runner
    record: Record
    stopping: asyncio.Event

    async def run(self, log: Sequence[pb.JobEvent]) -> pb.EncoderChoice:
        """A choice that the log holds is final, so a job resumes as it began."""
        if earlier := next((event.encoder for event in log if event.HasField("encoder")), None):
            return earlier
        setting, is_fallback = self.spec.recipe.encoder, False
        try:
            await self._pull()
        except EncoderUnavailable as error:
            if setting != AUTO:
                raise
            choice, is_fallback = without_encoder(error, bool(self.spec.schema.image)), True
        else:
            choice = await self._embed()
        config = (await asyncio.to_thread(self.plan, choice.encoder)).config if setting == AUTO else self.spec.recipe
        reason, metadata = describe(DnnError(choice.reason))
        message = pb.EncoderChoice(name=choice.encoder, reason=reason, metadata=metadata, is_fallback=is_fallback)
        message.settings.CopyFrom(write_settings(vars(config)))
        await self.record([pb.JobEvent(encoder=message)])
        return message

    async def _pull(self) -> None:
        async with aclosing(self.downloads.pull(ENCODERS[self.spec.schema.encoder])) as steps:
            async for progress in steps:
                if self.stopping.is_set():
                    raise Interrupted
                if progress:
                    await self.record([pb.JobEvent(progress=progress)])

    async def _embed(self) -> EncoderChoice:
        config = replace(self.work.config, threads=self.spec.given.get("threads", min(usable_cpus(), MOST_THREADS)))
        work = replace(self.work, config=config, embedding=EmbeddingWork(self.spec.schema, self.spec.given))
        embedded = await carry_out(work, self.files, self.runner, self.record, self.stopping)
        assert isinstance(embedded, Embedded)
        return embedded.choice

"""Runs a sweep's trials, and picks the winner."""

import asyncio
import math
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from itertools import count
from pathlib import Path
from typing import Any

from dnn.errors import Diverged, InvalidInput, InvalidSetting, LimitExceeded
from dnn.formats import model_file
from dnn.training.planning import Plan
from dnn_api.errors import WorkerDied, describe
from dnn_api.settings import read_settings, write_settings
from dnn_api.v1 import dnn_pb2 as pb
from dnn_server.execution.training.runner import Runner
from dnn_server.execution.training.work import Work
from dnn_server.jobs.attempts import Interrupted, Record, train
from dnn_server.jobs.spec import SweepSpec
from dnn_server.jobs.sweeps.ranking import DEFAULTS, Leaderboard
from dnn_server.jobs.sweeps.search import CURVE_POINTS, OptunaSearch
from dnn_server.storage.job_files import CHECKPOINT, JobFiles

RECOUNT_SECONDS = 2  # a cluster may have grown


class _Stop(Exception):
    """The trial is not worth finishing."""


@dataclass
class Sweep:
    spec: SweepSpec
    work: Work  # of the defaults
    files: JobFiles
    plan: Callable[[dict[str, Any]], Plan]
    runner: Runner
    record: Record
    stopping: asyncio.Event
    trials: dict[int, pb.Trial] = field(default_factory=dict)
    deadline: float = math.inf

    async def run(self, log: Sequence[pb.JobEvent]) -> Path:
        """Goes on from the events so far. Returns the winner's model file."""
        for event in log:
            if event.HasField("trial"):
                self._note(event.trial, event.time.ToMilliseconds() / 1000)
        ended = {number for number, trial in self.trials.items() if trial.state != "running"}
        numbers = (number for number in count(1) if number not in ended)
        upcoming, running = next(numbers), set[asyncio.Task[None]]()
        try:
            while True:
                while len(running) < self.runner.parallel and self._may_start(upcoming):
                    running.add(asyncio.create_task(self._run_trial(upcoming)))
                    upcoming = next(numbers)
                if not running:
                    break
                done, running = await asyncio.wait(
                    running, timeout=RECOUNT_SECONDS, return_when=asyncio.FIRST_COMPLETED
                )
                errors = [task.exception() for task in done]
                for error in errors:
                    if error and not isinstance(error, Interrupted):
                        raise error
        finally:
            for task in running:
                task.cancel()
            await asyncio.gather(*running, return_exceptions=True)
        if self.stopping.is_set():
            raise Interrupted
        if not (ranking := Leaderboard(self.trials.values()).ranking()):
            raise Diverged(f"no trial finished. With the default settings: {self.trials[DEFAULTS].message}")
        return await asyncio.to_thread(self.files.local_path, ranking[0])

    def _may_start(self, number: int) -> bool:
        unfinished = number == DEFAULTS or any(started >= number for started in self.trials)
        return not self.stopping.is_set() and number <= self.spec.trials and (unfinished or time.time() < self.deadline)

    def _note(self, trial: pb.Trial, moment: float) -> None:
        self.trials[trial.number] = trial
        if self.spec.seconds:
            self.deadline = min(self.deadline, moment + self.spec.seconds)

    async def _log(self, trial: pb.Trial) -> None:
        event = pb.JobEvent(trial=trial)
        await self.record([event])
        self._note(event.trial, time.time())

    async def _run_trial(self, number: int) -> None:
        files = self.files.of_trial(number)
        seed = self.work.config.seed * 100_003 + number
        search = await asyncio.to_thread(OptunaSearch, self.spec.space, list(self.trials.values()), seed)
        if number in self.trials:  # it was interrupted, and resumes from its checkpoint
            varied = read_settings(self.trials[number].settings)
        else:
            varied = {} if number == DEFAULTS else search.suggestion()
            await asyncio.to_thread(files.delete_all)
        trial = pb.Trial(number=number, state="running", settings=write_settings(varied))
        began = time.monotonic()

        async def observe(events: Sequence[pb.JobEvent]) -> None:
            nonlocal began
            for event in events:
                if event.HasField("epoch"):
                    self._judge(trial, event.epoch, planned.config.epochs, search)
                elif event.HasField("started"):
                    began = time.monotonic()
                    await self._log(trial)
                else:
                    await self.record([event])

        try:
            if twins := [
                other for other, known in self.trials.items() if other < number and known.settings == trial.settings
            ]:
                raise _Stop(f"it would repeat trial {twins[0]}")
            planned = await asyncio.to_thread(self.plan, varied) if varied else self.work
            work = replace(
                self.work,
                folder=str(await asyncio.to_thread(files.make_scratch_folder)),
                checkpoint=str(await asyncio.to_thread(files.local_path, CHECKPOINT)),
                config=planned.config,
                memory=planned.memory,
                origin=replace(self.work.origin, trial=number),
            )
            file = await train(work, files, self.runner, observe, self.stopping)
            await asyncio.to_thread(self._keep, trial, file)
        except _Stop as reason:
            trial.state, trial.message = "stopped", str(reason)
        except (Diverged, InvalidSetting, InvalidInput, LimitExceeded, WorkerDied) as error:
            if number == DEFAULTS and isinstance(error, InvalidInput):  # other settings would not help
                raise
            trial.state, trial.message = "diverged" if isinstance(error, Diverged) else "failed", describe(error)[0]
        trial.seconds = time.monotonic() - began
        await self._log(trial)
        await asyncio.to_thread(self._tidy, files, list(self.trials.values()))

    def _judge(self, trial: pb.Trial, epoch: pb.Epoch, most_epochs: int, search: OptunaSearch) -> None:
        trial.epochs = epoch.number
        trial.validation_loss = min(epoch.validation_loss, trial.validation_loss or math.inf)
        may_stop = trial.number != DEFAULTS and epoch.number < epoch.epochs
        while len(trial.curve) < epoch.number * CURVE_POINTS // most_epochs:
            trial.curve.append(trial.validation_loss)
            if may_stop and search.is_poor(trial.curve):
                raise _Stop("its validation loss was worse than the median")
        if may_stop and time.time() > self.deadline:
            raise _Stop("the time was up")

    def _keep(self, trial: pb.Trial, file: Path) -> None:
        metrics = model_file.load(file).metrics
        if "validation_loss" not in metrics:
            raise InvalidInput("a sweep compares validation scores, and no class has a row to spare for them")
        trial.state, trial.standard_error = "finished", metrics["validation_standard_error"]
        trial.error = metrics["validation_rmse"] if "validation_rmse" in metrics else 1 - metrics["validation_accuracy"]
        trial.validation_loss = metrics["validation_loss"]
        trial.validation_loss_standard_error = metrics["validation_loss_standard_error"]
        if metric := self.work.config.metric:
            trial.score = metrics[f"validation_{metric}"]
            trial.score_standard_error = metrics[f"validation_{metric}_standard_error"]
        self.files.put(trial.number, file)

    def _tidy(self, of_trial: JobFiles, trials: list[pb.Trial]) -> None:
        """Only the defaults and the best of the others can still win."""
        of_trial.delete_all()
        others = [number for number in Leaderboard(trials).ranking() if number != DEFAULTS]
        for number in others[1:]:
            self.files.delete(number)

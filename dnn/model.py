"""A whole model: schema, codecs, networks and provenance. It reads its own inputs, and is never changed."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from itertools import accumulate, pairwise
from pathlib import Path
from typing import Any, NamedTuple

import msgspec
import numpy as np

from dnn._system.arrays import Array
from dnn._system.kernels import NUMPY
from dnn._system.parallel import ordered_map
from dnn.components import ModelComponents
from dnn.config import TrainConfig
from dnn.data.dataset import Dataset
from dnn.data.reading import GUESS, Reading
from dnn.data.reporting import Reporter
from dnn.data.table import Inputs, Records, Table, row_count, stacked
from dnn.data.targets import TargetNames, target_names
from dnn.data.weights import SampleWeights
from dnn.encoding.codec import Fill
from dnn.encoding.encoder import Encoder
from dnn.encoding.targets import Target, find_class, rarer_class
from dnn.errors import InvalidInput, InvalidSetting
from dnn.evaluation.conformal import FEWEST_ROWS, bounds_of, doubt_about
from dnn.evaluation.holdout import holdout_predictions, passes_for, thinned, weights_in
from dnn.evaluation.metrics import Evaluation, evaluate, evaluate_parts
from dnn.evaluation.results import Threshold
from dnn.evaluation.thresholds import (
    SMALLEST,
    THRESHOLD_METRICS,
    ThresholdRule,
    ValidationScores,
    choose,
    expected,
    matching_outputs,
    metrics_at,
    rule_behind,
)
from dnn.explain.importance import find_importance
from dnn.explain.results import Importance
from dnn.explain.shapley import explain_row
from dnn.fingerprint import Fingerprint
from dnn.forecasting.results import Forecast
from dnn.history import no_forecaster, read_history
from dnn.labelled import read_labelled
from dnn.matching import Labelled, Matcher, split_parts
from dnn.monitoring.drift import DriftSample, find_drift, sampled
from dnn.monitoring.histograms import DriftFeatures, Histograms, ReferenceHistograms, medians_of
from dnn.monitoring.range_checks import note_out_of_range
from dnn.monitoring.results import Drift
from dnn.nn.network import Network
from dnn.nn.sparse import SparseRows
from dnn.options import option
from dnn.paths import resolve
from dnn.prediction import NO_EXTRAS, Explanation, Extras, Notices, Prediction, extras_of
from dnn.schema import MULTILABEL, REGRESSION, Schema
from dnn.statistics import ModelStatistics, fit_statistics

WARNING = Reporter()
GIVE_FILE = "give a labelled file"
VALIDATE = "give it a labelled file with `dnn models validate`, or `validated()` in Python"


# Is shown the inputs that have been answered, as `Encoder.embed` leaves them, and their outputs.
Watcher = Callable[[Inputs, Array], None]


class Checked(NamedTuple):
    inputs: Inputs
    notices: Notices


@dataclass(frozen=True, kw_only=True)
class Origin:
    job: str = ""
    dataset: str = ""  # the dataset file's SHA-256
    parent: str = ""  # the version that training continued from
    trial: int = 0  # of the job, if that was a sweep
    created: float = 0.0  # seconds since 1970
    rows: int = 0
    epochs: int = 0  # that were run
    kept_epoch: int = 0  # whose weights these are
    kernels: str = NUMPY  # that trained it

    def __post_init__(self) -> None:
        if not all(isinstance(value, str) or 0 <= value < 2**36 for value in vars(self).values()):
            raise ValueError("the origin is malformed")


@dataclass(frozen=True, kw_only=True)
class Model:
    encoder: Encoder
    target: Target
    ensemble: Network  # of one or more networks, whose outputs are averaged
    config: TrainConfig
    metrics: dict[str, float] = field(default_factory=dict)
    origin: Origin = Origin()
    statistics: ModelStatistics = ModelStatistics()
    threshold_rules: dict[str, ThresholdRule] = field(default_factory=dict)  # by the names in `Schema.decided`
    fingerprint: Fingerprint | None = None  # of its training rows. A version of 0.2.0 or before has none.

    @property
    def schema(self) -> Schema:
        return self.encoder.schema

    @property
    def thresholds(self) -> list[Threshold]:
        """Any that it has, with the precision and the recall to expect."""
        return expected(self.schema, self.statistics.answers, self.threshold_rules)

    def predict(
        self,
        inputs: Any,
        *,
        interval: float | None = None,
        explain: bool = False,
        reading: Reading = GUESS,
        reporter: Reporter = WARNING,
    ) -> Prediction:
        """Predicts every row.

        Args:
            inputs: An array, a table, one record, a file, or pictures. A string is a path.
            interval: The coverage of conformal prediction intervals, such as 0.9. For regression alone.
            explain: Whether to add each column's contribution, as Shapley values.
            reading: Overrides what is inferred of the file's format and the column types.
            reporter: Receives notices and progress. By default, a notice is a `DnnWarning`.
        """
        extras = extras_of(interval, explain)
        self.check_extras(extras)
        parts = split_parts(self._parts(resolve(inputs, reporter), reading, reporter), self.schema, explain, reporter)
        return Prediction.join(list(ordered_map(partial(self.answer_inputs, extras=extras), parts)))

    def evaluate(
        self,
        x: Any,
        y: Any = None,
        *,
        target: TargetNames = None,
        weight: str = "",
        sample_weight: Any = None,
        reading: Reading = GUESS,
        reporter: Reporter = WARNING,
    ) -> Evaluation:
        """Computes the metrics on labelled rows.

        Args:
            x: Rows in any form that `predict` takes, or a folder of labelled pictures.
            y: The true targets, unless `x` has the model's target columns.
            target: The columns of `x` that hold them, if they have other names.
            weight: The column of `x` that holds the rows' weights.
            sample_weight: A weight for each row, in place of that column.
            reading: Overrides what is inferred of the file's format and the column types.
            reporter: Receives notices and progress. By default, a notice is a `DnnWarning`.
        """
        matcher, source = Matcher(self.schema, reading, target_names(target)), resolve(x, reporter, labelled=y is None)
        parts = matcher.labelled_parts(source, y, reporter, SampleWeights(weight, sample_weight))
        return self.evaluate_parts(parts, reporter)

    def evaluate_parts(self, parts: Iterable[Labelled], reporter: Reporter) -> Evaluation:
        """Of rows that are already in the model's own form."""
        found = evaluate_parts(parts, partial(self.answer_inputs, reporter=reporter), self.schema, self.fingerprint)
        return found.under(self.target.scaling.objective)

    def forecast(
        self,
        history: Any = None,
        *,
        interval: float | None = None,
        reading: Reading = GUESS,
        reporter: Reporter = WARNING,
    ) -> Forecast:
        """Forecasts the next periods of each series. For a forecaster alone.

        Args:
            history: Newer rows, in any form that `predict` takes. Only their series are then forecast. Rows with no
                target give the future of the other columns.
            interval: The coverage of prediction intervals, such as 0.9.
            reading: Overrides what is inferred of the file's format and the column types.
            reporter: Receives notices and progress. By default, a notice is a `DnnWarning`.
        """
        rows = None if history is None else read_history(self.schema, resolve(history, reporter), reading, reporter)
        return self.forecast_from(rows, extras_of(interval, False), reporter)

    def forecast_from(
        self, history: Table | None, extras: Extras, reporter: Reporter, shows_past: bool = True
    ) -> Forecast:
        """Of rows that `read_history` gave."""
        raise no_forecaster(self.schema)

    def explain(self, x: Any = None, y: Any = None, **options: Any) -> Importance:
        """Computes permutation importance, and partial dependence for the top columns.

        Args:
            x: Labelled rows. By default, the validation rows.
            y: Their targets, unless `x` holds them.
            options: Those of `evaluate`.
        """
        return self.importance_on(None if x is None else read_labelled(self.schema, x, y, **options))

    def validated(self, x: Any, y: Any = None, **options: Any) -> "Model":
        """The same weights, with metrics and intervals from other validation rows.

        Args:
            x: Labelled rows that it was not trained on.
            y: Their targets, unless `x` holds them.
            options: Those of `evaluate`.
        """
        return self.validated_on(read_labelled(self.schema, x, y, **options))

    def with_threshold(self, **rule: Any) -> "Model":
        """The same weights with a decision threshold, by one of `at`, `recall`, `precision` and `metric`.

        Keyword Args:
            at: The threshold itself.
            recall: The least recall.
            precision: The least precision.
            metric: What to maximise: "f1", "balanced_accuracy" or "accuracy".
            positive: The positive class. By default it is the rarer.
            only: Of a multilabel model's targets, the one to change.
        """
        return self.at_threshold(ThresholdRule(**rule))

    def drift(self, x: Any, *, reading: Reading = GUESS, reporter: Reporter = WARNING) -> Drift:
        """Tests each column's distribution against that of the training rows.

        Args:
            x: Rows in any form that `predict` takes.
            reading: Overrides what is inferred of the file's format and the column types.
            reporter: Receives notices and progress. By default, a notice is a `DnnWarning`.
        """
        return self.drift_in(resolve(x, reporter), reading, reporter)

    def drift_in(self, data: Any, reading: Reading, reporter: Reporter) -> Drift:
        drift_features, profile = self.drift_features, self.profile
        inputs, sample = sampled(self._parts(data, reading, reporter), self.schema), DriftSample(drift_features)
        self.answer_inputs(inputs, reporter, watcher=sample.add)
        values = sample.values
        return find_drift(drift_features, profile, Histograms.of(values, profile.edges), medians_of(values))

    @property
    def profile(self) -> ReferenceHistograms:
        if not self.statistics.profile:
            raise InvalidSetting(
                f"{self.schema.title} is old or from the tutorials' class, and lacks histograms: {VALIDATE}"
            )
        return self.statistics.profile

    @cached_property
    def drift_features(self) -> DriftFeatures:
        return DriftFeatures(self.encoder, self.profile.outputs)

    def importance_on(self, data: Dataset | None, reporter: Reporter = WARNING) -> Importance:
        if self.schema.embeds_images:
            where = f"{option('explain', True)} on a prediction gives an occlusion map"
            raise InvalidSetting(f"{self.schema.title} embeds whole pictures, and has no columns to rank: {where}")
        if data is not None:
            held = holdout_predictions(data, self.parts, reporter)
            found = find_importance(self.parts, held, passes_for(self.ensemble), fewest_rows=0)
            assert found
            return found
        if not self.statistics.importance:
            why = "is old, had few validation rows, or trained too briefly for so many columns"
            raise InvalidSetting(f"{self.schema.title} lacks a ranking of its columns, as it {why}: {GIVE_FILE}")
        return self.statistics.importance

    def validated_on(self, data: Dataset, reporter: Reporter = WARNING, ranks_columns: bool = True) -> "Model":
        model, data = self, thinned(data, self.schema, reporter)
        if self.schema.task == REGRESSION and len(data) < FEWEST_ROWS:
            raise InvalidInput(f"intervals need at least {FEWEST_ROWS} labelled rows, and there are {len(data)}")
        if len(self.schema.classes) == 2 and not self.schema.positive:
            rarer = rarer_class(self.target.read(data.targets))
            model = self._with(positive=self.schema.classes[rarer])
        held = holdout_predictions(data, model.parts, reporter)
        statistics = fit_statistics(model.parts, held, held.batches, passes_for(self.ensemble) * ranks_columns)
        statistics = msgspec.structs.replace(statistics, importance=statistics.importance or self.statistics.importance)
        if self.statistics.profile:  # drift is from the training rows, where they are known
            statistics = msgspec.structs.replace(
                statistics, profile=self.statistics.profile, bounds=self.statistics.bounds
            )
        prediction = model._answer_embedded(data.inputs, held.batches.inputs, Notices(), reporter, NO_EXTRAS)
        scores = evaluate(prediction, data.targets, weights_in(data), model.schema.positive)
        return replace(model, statistics=statistics, metrics=scores.as_validation())._with_threshold_metrics()

    def at_threshold(self, rule: ThresholdRule) -> "Model":
        model, schema, answers = self, self.schema, self.statistics.answers
        if schema.task != MULTILABEL and len(schema.classes) != 2:
            raise InvalidSetting(f"a threshold is for two classes or for multilabel, and {schema.title} is neither")
        if rule.positive is not None and (positive := find_class(rule.positive, schema)) != schema.positive:
            answers = answers and ValidationScores(1 - answers.scores, 1 - answers.truth, answers.weights)
            model = self._with(positive=positive, thresholds=[])
        if not answers and not rule.at:
            raise self._lacks("validation answers to choose a threshold from", GIVE_FILE)
        if not model.schema.decided:
            raise self._lacks("a positive class", f"give {option('positive')}")
        model = replace(model, statistics=msgspec.structs.replace(self.statistics, answers=answers, neglected=[]))
        thresholds, rules = choose(model.schema, answers, rule), dict[str, ThresholdRule]()
        for name in model.schema.decided:
            if rule.only in (None, name):
                rules[name] = replace(rule, positive=None, only=None)
            elif name in self.threshold_rules:
                rules[name] = self.threshold_rules[name]
        return replace(model._with(thresholds=thresholds), threshold_rules=rules)._with_threshold_metrics()

    def with_rules_of(self, previous: "Model") -> "Model":
        """With thresholds derived afresh by the rules of an earlier version, unless it has its own.

        Where the validation rows cannot meet a rule, or there are none, the earlier threshold stays.
        """
        names = matching_outputs(previous.schema, self.schema)
        has_other_positive = self.config.positive and self.schema.positive not in names.values()
        if self.schema.thresholds or has_other_positive:
            return self
        model = self
        for threshold in (each for each in previous.thresholds if each.of in names):
            name, rule = names[threshold.of], previous.threshold_rules.get(threshold.of) or rule_behind(threshold)
            positive = name if self.schema.classes else None
            try:
                model = model.at_threshold(replace(rule, positive=positive, only=name))
            except InvalidSetting:
                model = model.at_threshold(ThresholdRule(at=threshold.at or SMALLEST, positive=positive, only=name))
                model = replace(model, threshold_rules=model.threshold_rules | {name: rule})
        return model

    def __reduce__(self) -> tuple[Any, ...]:
        """A pickle holds the model's file, which every later release reads."""
        from dnn.formats.model_file import from_bytes, to_bytes

        return from_bytes, (to_bytes(self),)

    def _repr_html_(self) -> str:
        layers = f"{len(self.networks)} x {'-'.join(map(str, self.ensemble.sizes))}"
        return self.schema.to_html({"layers": layers, **self.metrics})

    def save(self, path: str | Path) -> None:
        """Writes the model, with any pretrained encoder, as safetensors, for `dnn.load` or a server to import.

        Args:
            path: The file to write or replace.
        """
        from dnn.formats.model_file import save

        save(self, path)

    def answer(
        self,
        data: Any,
        reading: Reading,
        reporter: Reporter,
        extras: Extras = NO_EXTRAS,
        watcher: Watcher | None = None,
    ) -> Prediction:
        """As `predict` on one thread, for anything that `dnn.data` reads. It opens no path."""
        self.check_extras(extras)
        parts = self._parts(data, reading, reporter)
        return Prediction.join([self.answer_inputs(each, reporter, extras, watcher) for each in parts])

    def check_extras(self, extras: Extras) -> None:
        if extras.interval and self.schema.task != REGRESSION:
            raise InvalidSetting(f"{option('interval')} is for regression, and {self.schema.title} gives probabilities")
        if extras.interval and not self.statistics.spreads:
            raise self._lacks("validation errors to make intervals from", VALIDATE)

    def check(self, data: Any, reading: Reading) -> Checked:
        """All of `answer` that depends on whose rows they are: notation, errors and notices. For data in memory."""
        (inputs,), notices = self._parts(data, reading, WARNING), Notices()
        if type(inputs) is not Records:  # which have no errors, and seldom notices
            self._bind(inputs, notices)
        return Checked(inputs, notices)

    def answer_together(self, calls: Sequence[Checked], watcher: Watcher | None = None) -> list[Prediction]:
        """As `answer` for each, to within rounding, in one pass through the networks."""
        if not calls:
            return []
        whole = self.answer_inputs(stacked([call.inputs for call in calls]), WARNING, NO_EXTRAS, watcher)
        for call in calls if whole.noticed.unseen else ():
            if type(call.inputs) is Records:
                self._bind(call.inputs, call.notices)
        for call in calls if whole.noticed.outside or whole.noticed.empty else ():
            note_out_of_range(self.statistics.bounds, call.inputs, call.notices)
        ends = pairwise(accumulate((row_count(call.inputs) for call in calls), initial=0))
        return [whole.part(slice(*rows), call.notices) for rows, call in zip(ends, calls, strict=True)]

    def published_as(self, name: str, version: int) -> "Model":
        """The same model, under the name that its answers and errors give."""
        return replace(self, encoder=Encoder(replace(self.schema, name=name, version=version), self.encoder.codecs))

    @cached_property
    def networks(self) -> list[Network]:
        return [self.ensemble.with_parameters(parameters) for parameters in self.ensemble.parameters]

    @property
    def members(self) -> dict[str, Network]:
        """By what the names of their weights start with."""
        networks = self.networks
        return {(f"members.{number}." if len(networks) > 1 else ""): network for number, network in enumerate(networks)}

    @property
    def weights(self) -> dict[str, Array]:
        """`layers.K.weight` (outputs, inputs) and `layers.K.bias`; of several networks, after `members.M.`"""
        return dict(self.named_weights())

    def named_weights(self) -> Iterator[tuple[str, Array]]:
        """As `weights`, one at a time: a first layer with sparse inputs is a copy."""
        for prefix, network in self.members.items():
            for index, weights in enumerate([network.first_layer(), *network.weights[1:]]):
                yield f"{prefix}layers.{index}.weight", weights
                if network.bias:
                    yield f"{prefix}layers.{index}.bias", network.biases[index]

    @property
    def parameter_count(self) -> int:
        return self.ensemble.parameters.size

    @cached_property
    def matcher(self) -> Matcher:
        return Matcher(self.schema)

    def _parts(self, data: Any, reading: Reading, reporter: Reporter) -> Iterator[Inputs]:
        return (self.matcher if reading is GUESS else Matcher(self.schema, reading)).parts(data, reporter)

    @cached_property
    def parts(self) -> ModelComponents:
        return ModelComponents(self.encoder, self.target, self.ensemble)

    def _with(self, **changes: Any) -> "Model":
        schema = replace(self.schema, **changes)
        return replace(self, encoder=Encoder(schema, self.encoder.codecs), target=self.target.with_schema(schema))

    def _with_threshold_metrics(self) -> "Model":
        if not self.schema.thresholds:
            return self
        kept = {name: value for name, value in self.metrics.items() if name.partition("_")[2] not in THRESHOLD_METRICS}
        answers = self.statistics.answers
        return replace(self, metrics=kept | (metrics_at(answers, self.schema.thresholds) if answers else {}))

    def _lacks(self, what: str, fix: str) -> InvalidSetting:
        why = "is old, or had few validation rows that were new to it"
        return InvalidSetting(f"{self.schema.title} lacks {what}, as it {why}: {fix}")

    def _bind(self, inputs: Inputs, notices: Notices) -> tuple[Fill, Callable[[slice], SparseRows] | None]:
        return self.encoder.bind(inputs, notices), self.encoder.bind_sparse(inputs, notices)

    def answer_inputs(
        self, inputs: Inputs, reporter: Reporter = WARNING, extras: Extras = NO_EXTRAS, watcher: Watcher | None = None
    ) -> Prediction:
        """For inputs that are already in the schema's form. Threads may share the model."""
        embedded = self.encoder.embed(inputs, notices := Notices(), reporter)
        prediction = self._answer_embedded(inputs, embedded, notices, reporter, extras)
        if watcher:
            watcher(embedded, prediction.outputs)
        return prediction

    def _answer_embedded(
        self, inputs: Inputs, embedded: Inputs, notices: Notices, reporter: Reporter, extras: Extras
    ) -> Prediction:
        schema, rows = self.schema, row_count(inputs)
        fill, find = self._bind(embedded, notices)
        note_out_of_range(self.statistics.bounds, inputs, notices)
        outputs = np.empty((self.target.width, rows), np.float32)
        bounds = np.empty((rows, 2, self.target.width)) if extras.interval else None
        row_explanations: list[list[Explanation]] | None = [] if extras.explain else None
        if (typical := self.statistics.typical) is None and extras.explain:
            notices.notes.append(f"{schema.title} knows no average row, so its baseline is an empty one: {VALIDATE}")
        if extras.interval and (doubt := doubt_about(self.statistics.spreads, extras.interval)):
            notices.notes.append(doubt)
        for block in self.encoder.blocks(rows, max(self.ensemble.dense_sizes)):
            reporter.progress("predicting", block.start, rows)
            x = np.empty((block.stop - block.start, self.encoder.dense_width), np.float32)
            fill(block, x)
            outputs[:, block] = self._average(x, sparse := find(block) if find else None)
            if bounds is not None and extras.interval:
                answers = self.target.decode(outputs[:, block])
                bounds[block] = bounds_of(self.parts, self.statistics.spreads, x, answers, extras.interval)
            for place in range(len(x)) if row_explanations is not None else ():
                assert row_explanations is not None
                reporter.progress("explaining", row := block.start + place, rows)
                own = (x[[place]], sparse and sparse.take(np.array([place])))
                row_explanations.append(
                    explain_row(self.parts, typical, *own, inputs, row, int(outputs[:, row].argmax()), reporter)
                )
        decoded = self.target.decode(outputs)
        return Prediction(
            task=schema.task,
            targets=schema.targets,
            class_names=schema.classes,
            label_type=schema.label_type,
            outputs=decoded,
            choices=self.target.choose(decoded),
            noticed=notices,
            model=schema.name,
            version=schema.version,
            bounds=bounds,
            row_explanations=row_explanations,
        )

    def _average(self, x: Array, sparse: SparseRows | None) -> Array:
        if (members := len(self.networks)) == 1:
            return self.target.loss.outputs(self.networks[0].logits(x, sparse))
        total: Array = np.add.reduce(self.target.loss.outputs(self.ensemble.logits(x, sparse)))
        return total / members

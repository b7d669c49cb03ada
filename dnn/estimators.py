"""scikit-learn estimators that train in this process. They need the `sklearn` extra."""

from dataclasses import fields, replace
from inspect import Parameter, Signature
from typing import Any, Self

import numpy as np

from dnn._system.arrays import Array
from dnn._system.lazy import check_extra
from dnn.config import TrainConfig
from dnn.data.reading import GUESS, Reading
from dnn.data.sheet import CATEGORY, positions
from dnn.data.table import Column
from dnn.data.words import unnamed_targets
from dnn.encoding.targets import class_indices
from dnn.errors import InvalidInput
from dnn.model import Model
from dnn.prediction import Prediction
from dnn.schema import CLASSIFICATION, REGRESSION
from dnn.training.fitting import fit

check_extra("sklearn", "sklearn", "dnn.estimators")

from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin  # noqa: E402
from sklearn.utils import check_array, check_consistent_length, check_random_state, column_or_1d  # noqa: E402
from sklearn.utils.multiclass import check_classification_targets  # noqa: E402
from sklearn.utils.validation import check_is_fitted, validate_data  # noqa: E402

# Each is None, which leaves it to the data, unless it is given.
SETTINGS = [
    setting.name for setting in fields(TrainConfig) if setting.name not in ("task", "seed", "horizon", "series")
]
PARAMETERS = dict.fromkeys(SETTINGS) | {"reading": None, "random_state": TrainConfig.seed}


class _Estimator(BaseEstimator):  # type: ignore[misc]
    model_: Model

    def __init__(self, **parameters: Any) -> None:
        if unknown := parameters.keys() - PARAMETERS.keys():
            raise TypeError(f"{type(self).__name__} has no parameter {min(unknown)!r}")
        for name, value in (PARAMETERS | parameters).items():
            setattr(self, name, value)

    # scikit-learn finds the parameters here.
    vars(__init__)["__signature__"] = Signature(
        [Parameter("self", Parameter.POSITIONAL_OR_KEYWORD)]
        + [Parameter(name, Parameter.KEYWORD_ONLY, default=default) for name, default in PARAMETERS.items()]
    )

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def _fit(self, x: Any, y: Any, values: Array, task: str, sample_weight: Any) -> None:
        """`values` are those of y, as (rows, targets)."""
        inputs = self._inputs(x, reset=True)
        check_consistent_length(next(iter(inputs.values())) if isinstance(inputs, dict) else inputs, values)
        names = [getattr(y, "name", None)] if values.shape[1] == 1 else list(getattr(y, "columns", ()))
        taken = set(map(str, getattr(self, "feature_names_in_", ())))
        if not names or not all(isinstance(name, str) and name and name not in taken for name in names):
            names = [f"{name}_" if name in taken else name for name in unnamed_targets(values.shape[1])]
        # The targets are as the caller has them, and every column of an array is a number.
        column_types = dict.fromkeys(names, CATEGORY if task == CLASSIFICATION else "number")
        column_types |= dict.fromkeys(inputs, "number") if isinstance(inputs, dict) else {}
        reading, state = self.reading or Reading(), self.random_state
        self.model_ = fit(
            inputs,
            dict(zip(names, values.T, strict=True)),
            sample_weight=None if sample_weight is None else np.asarray(sample_weight),
            reading=replace(reading, kinds={**column_types, **reading.kinds}),
            task=task,
            horizon=0,  # scikit-learn expects an answer for any row
            seed=state if isinstance(state, int | np.integer) else check_random_state(state).randint(2**31),
            **{name: getattr(self, name) for name in SETTINGS},
        )

    def _predict(self, x: Any) -> Prediction:
        check_is_fitted(self)
        return self.model_.predict(self._inputs(x, reset=False), reading=self.reading or GUESS)

    def _inputs(self, x: Any, reset: bool) -> Any:
        """A frame as it is. An array as a table, unless it holds images, so that it may have missing values."""
        if hasattr(x, "columns") and all(isinstance(name, str) for name in x.columns):
            validate_data(self, x, reset=reset, skip_check_array=True)
            return x if reset or hasattr(self, "feature_names_in_") else self._as_table(np.asarray(x, np.float64))
        return self._as_table(validate_data(self, x, reset=reset, ensure_all_finite="allow-nan", dtype=np.float64))

    def _as_table(self, x: Array) -> Any:
        if self.image or self.preset not in (None, "none"):
            return x
        return dict(zip(getattr(self, "feature_names_in_", positions(x.shape[1])), x.T, strict=True))


class DnnClassifier(ClassifierMixin, _Estimator):  # type: ignore[misc]
    """Takes the settings of `dnn.fit` as keywords, with `random_state` for the seed. `model_` is the `dnn.Model`."""

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Trains a model in this process.

        Args:
            X: An array or a data frame, (rows, columns). It may have missing values.
            y: The class of each row.
            sample_weight: A weight for each row.
        """
        labels = check_array(column_or_1d(y, warn=True), ensure_2d=False, dtype=None, input_name="y")
        check_classification_targets(labels)
        self.classes_ = np.unique(labels)
        self._fit(X, y, labels[:, None], CLASSIFICATION, sample_weight)
        return self

    def predict(self, X: Any) -> Array:
        """The class of each row.

        Args:
            X: Rows with the columns that `fit` was given.
        """
        chosen = self._predict(X).choices
        places = self._places()
        own = np.zeros(len(self.model_.schema.classes), np.intp)
        own[places[places >= 0]] = np.flatnonzero(places >= 0)
        return np.asarray(self.classes_[own[chosen]])

    def predict_proba(self, X: Any) -> Array:
        """The probabilities, (rows, classes), in the order of `classes_`.

        Args:
            X: Rows with the columns that `fit` was given.
        """
        chances = np.pad(self._predict(X).outputs.astype(np.float64), [(0, 0), (0, 1)])[:, self._places()]
        return np.asarray(chances / chances.sum(axis=1, keepdims=True))

    def _places(self) -> Array:
        """Of `classes_` among the model's. One whose rows had no weight is at -1."""
        return class_indices(Column.of(self.classes_), self.model_.schema.classes)[0]


class DnnRegressor(RegressorMixin, _Estimator):  # type: ignore[misc]
    """Takes the settings of `dnn.fit` as keywords, with `random_state` for the seed. `model_` is the `dnn.Model`."""

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Trains a model in this process.

        Args:
            X: An array or a data frame, (rows, columns). It may have missing values.
            y: The targets, (rows,) or (rows, targets).
            sample_weight: A weight for each row.
        """
        if y is None:
            raise InvalidInput("DnnRegressor requires y to be passed, but the target y is None")
        values = check_array(y, ensure_2d=False, dtype=np.float64, input_name="y")
        self._fit(X, y, values.reshape(len(values), -1), REGRESSION, sample_weight)
        return self

    def predict(self, X: Any) -> Array:
        """The values, (rows,) or (rows, targets).

        Args:
            X: Rows with the columns that `fit` was given.
        """
        return np.asarray(self._predict(X).values)

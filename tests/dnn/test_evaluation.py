import numpy as np
import pytest
from sklearn import metrics

from dnn import Prediction
from dnn.data.frames import to_targets
from dnn.evaluation.metrics import evaluate
from dnn.prediction import Notices


def answers(outputs, classes=(), targets=("y",)):
    task, choices = ("classification", outputs.argmax(1)) if classes else ("regression", None)
    names = {"targets": list(targets), "class_names": list(classes), "label_type": "text"}
    return Prediction(task=task, outputs=outputs, choices=choices, noticed=Notices(), **names)


WEIGHTS = [None, np.random.default_rng(1).uniform(0.1, 3, 300)]


@pytest.mark.parametrize("weights", WEIGHTS)
@pytest.mark.parametrize("classes", [2, 4])
def test_classification_matches_scikit_learn(classes, weights):
    rng, weighted = np.random.default_rng(0), {"sample_weight": weights}
    y = rng.integers(classes, size=300)
    p = rng.integers(1, 5, (300, classes)) + 2.0 * np.eye(classes)[y]  # with many ties
    p /= p.sum(axis=1, keepdims=True)
    result = evaluate(answers(p, classes=list(map(str, range(classes)))), to_targets(y), weights, "1")
    ranked = p[:, 1] if classes == 2 else p
    assert result.metrics == pytest.approx(
        {
            "accuracy": metrics.accuracy_score(y, p.argmax(1), **weighted),
            "log_loss": metrics.log_loss(y, p, **weighted),
            "auc": metrics.roc_auc_score(y, ranked, multi_class="ovr", **weighted),
            "average_precision": metrics.average_precision_score(y, ranked, **weighted),
        }
    )
    shares = np.bincount(y, weights) / np.bincount(y, weights).sum()
    assert result.baseline == pytest.approx(
        {
            "accuracy": shares.max(),
            "log_loss": metrics.log_loss(y, np.tile(shares, (300, 1)), **weighted),
            "auc": 0.5,
            "average_precision": shares[1] if classes == 2 else 1 / classes,
        }
    )
    expected = np.array(metrics.precision_recall_fscore_support(y, p.argmax(1), **weighted)).T
    found = [[each[name] for name in ("precision", "recall", "f1", "rows")] for each in result.details.values()]
    np.testing.assert_allclose(found, expected)
    np.testing.assert_allclose(result.confusion(), metrics.confusion_matrix(y, p.argmax(1), **weighted))


@pytest.mark.parametrize("weights", WEIGHTS)
def test_regression_matches_scikit_learn(weights):
    y, error = np.random.default_rng(0).normal(size=(2, 300, 2))
    result = evaluate(answers(y + error / 2, targets=["a", "b"]), to_targets(y), weights)
    scores = {"rmse": metrics.root_mean_squared_error, "mae": metrics.mean_absolute_error, "r2": metrics.r2_score}
    expected = {name: score(y, y + error / 2, sample_weight=weights) for name, score in scores.items()}
    assert result.metrics == pytest.approx(expected)
    assert result.baseline["rmse"] == pytest.approx(np.sqrt(np.cov(y.T, aweights=weights, ddof=0).diagonal()).mean())


def test_a_label_that_the_model_lacks_counts_as_wrong():
    prediction = answers(np.array([[0.1, 0.9]] * 2), classes=["a", "b"])
    result = evaluate(prediction, to_targets(["b", "c"]))
    assert result.metrics["accuracy"] == 0.5
    assert "'c'" in result.notices[0]

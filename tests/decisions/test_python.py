"""scikit-learn, pickles, notebooks and the tutorials' class."""

import pickle
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler
from sklearn.utils.estimator_checks import check_dataframe_column_names_consistency, check_estimator

import dnn
from dnn.errors import InvalidInput
from dnn.estimators import DnnClassifier, DnnRegressor
from dnn.formats.model_file import to_bytes
from tests.decisions.data import SMALL, rows
from tests.support import PENGUINS, SAMPLES, mnist

pytestmark = pytest.mark.filterwarnings("ignore::dnn.DnnWarning")
STOCHASTIC = {"check_sample_weight_equivalence_on_dense_data": "a repeated row is shuffled into other batches"}


@pytest.mark.full
@pytest.mark.parametrize("kind", [DnnClassifier, DnnRegressor])
def test_scikit_learns_checks(kind):
    check_estimator(kind(hidden=[32], epochs=40), expected_failed_checks=STOCHASTIC, on_skip=None)
    check_dataframe_column_names_consistency(kind.__name__, kind(epochs=1))


def test_frames_work_in_pipelines_and_searches_and_the_winner_is_published(client, name):
    frame = pd.read_csv(PENGUINS)
    species = frame.pop("species")
    pipeline = make_pipeline(FunctionTransformer(), DnnClassifier(members=1, **SMALL))
    search = GridSearchCV(pipeline, {"dnnclassifier__learning_rate": [1e-6, 0.01]}, cv=2).fit(frame, species)
    assert search.best_params_ == {"dnnclassifier__learning_rate": 0.01}
    assert search.score(frame, species) > 0.95
    client.import_model(name, search.best_estimator_[-1])
    assert client.predict(name, frame).labels.tolist() == search.predict(frame).tolist()
    assert client.get_model(name).targets == ["species"]
    with pytest.raises(InvalidInput, match="not this Pipeline"):
        client.import_model(name, search.best_estimator_)
    table, _, amount = rows(400)
    scaled = make_pipeline(StandardScaler(), DnnRegressor(members=1, **SMALL))
    assert cross_val_score(scaled, pd.DataFrame(table).drop(columns="kind"), amount, cv=2).mean() > 0.3


def test_classes_keep_scikit_learns_order_and_a_metric_sets_the_threshold():
    table, outcome, _ = rows(600)
    frame, y = pd.DataFrame(table), np.where(outcome == "bad", "10", "9")  # which dnn sorts as numbers
    fitted = DnnClassifier(metric="balanced_accuracy", **SMALL).fit(frame, y)
    chances = fitted.predict_proba(frame)[:, 0]
    assert fitted.classes_.tolist() == ["10", "9"]
    assert chances[y == "10"].mean() > 2 * chances.mean()
    np.testing.assert_array_equal(fitted.predict(frame) == "10", chances >= fitted.model_.thresholds[0].at)
    content = pickle.dumps(fitted)
    assert to_bytes(fitted.model_) in content
    np.testing.assert_array_equal(pickle.loads(content).predict_proba(frame)[:, 0], chances)


def test_scikit_learn_stays_optional():
    program = "import sys; sys.modules['sklearn'] = sys.modules['pandas'] = None; import dnn; from dnn import *; "
    program += "print(len(fit([[0], [1]], [0, 1], epochs=1).predict([[1]]))); import dnn.estimators"
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert (done.stdout, 'needs the "sklearn" extra' in done.stderr) == ("1\n", True)


def test_a_notebook_gets_tables_in_which_text_stays_text(client, name):
    table, y = {"<img onerror=x>": np.arange(100) % 7 / 3}, np.where(np.arange(100) % 7 > 3, "<b>", "a&b")
    model = dnn.fit(table, y, epochs=1, hidden=2)
    client.import_model(name, model)
    answer = model.predict(table)
    assert (len(answer), list(answer.to_frame())) == (100, ["prediction", "probability_<b>", "probability_a&b"])
    for shown in (answer, model, model.evaluate(table, y), model.explain(), client.get_model(name)):
        page = shown._repr_html_()
        assert page.startswith("<table") and "&lt;" in page
        assert "<b>" not in page and "<img" not in page
    assert answer._repr_html_().count("<tr>") < 40


def test_the_tutorials_class_runs_backwards_and_is_saved_as_a_model(client, name, tmp_path):
    pixels, labels = mnist(SAMPLES / "mnist_train_1000.csv.gz")
    x, y = pixels.reshape(-1, 784) / 255 * 0.99 + 0.01, np.eye(10) * 0.98 + 0.01
    network = dnn.neuralNetwork(784, 50, 10, 0.2)
    for row in np.arange(2000) % 1000:
        network.train(x[row], y[labels[row]])
    looks = network.backquery(y)
    assert (looks.shape, looks.min(), looks.max()) == ((784, 10), pytest.approx(0.01), pytest.approx(0.99))
    differences = np.array([x[labels == digit].mean(axis=0) - x.mean(axis=0) for digit in range(10)])
    assert (np.corrcoef(looks.T, differences)[:10, 10:].argmax(axis=1) == np.arange(10)).sum() >= 9
    np.testing.assert_allclose(network.backquery(np.eye(10)[3]), looks[:, [3]], atol=1e-5)
    network.save(tmp_path / "m")
    client.import_model(name, tmp_path / "m")
    np.testing.assert_allclose(client.predict(name, x[:5]).values.T, network.query(x[:5]), atol=1e-5)
    again = dnn.neuralNetwork.load(tmp_path / "m")
    for each in (again, network):
        each.train(x[0], y[9])
    np.testing.assert_allclose(again.query(x[:5]), network.query(x[:5]), atol=1e-5)

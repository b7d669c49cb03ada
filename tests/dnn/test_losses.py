"""The losses of a regression, and the linear path."""

import numpy as np
import onnxruntime
import pandas as pd
import pytest
from sklearn import metrics
from sklearn.linear_model import LogisticRegression, PoissonRegressor, Ridge

import dnn
from dnn.encoding.objectives import OBJECTIVES
from dnn.formats.onnx_file import to_onnx
from dnn.nn.linear import RidgePath, with_linear_path
from dnn.nn.losses import SigmoidCrossEntropy
from dnn.nn.network import Network
from dnn_client import InvalidSetting
from tests.support import QUICK, Recorder

REFERENCES = {
    "squared": metrics.mean_squared_error,
    "absolute": metrics.mean_absolute_error,
    "poisson": metrics.mean_poisson_deviance,
    "tweedie": lambda y, values: metrics.mean_tweedie_deviance(y, values, power=1.5),
    "quantile": lambda y, values: metrics.mean_pinball_loss(y, values, alpha=0.9),
}


def claims(rows, seed=0):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(rng.normal(size=(rows, 3)), columns=list("abc"))
    counts = rng.poisson(np.exp(0.6 * frame.a - 0.4 * frame.b - 1))
    return frame.assign(claims=counts, amount=rng.gamma(2 * counts, 500))


def fit(frame, target, **settings):
    others = [name for name in ("claims", "amount") if name not in np.ravel(target) and name in frame]
    return dnn.fit(frame.drop(columns=others), target=target, reporter=Recorder(), **settings)


@pytest.mark.parametrize("name", OBJECTIVES)
def test_a_loss_is_scikit_learns_and_its_gradient_matches_finite_differences(name):
    rng, loss = np.random.default_rng(0), OBJECTIVES[name](0.9).loss
    z, y = rng.normal(size=(2, 20)), rng.poisson(1, (2, 20)) * 1.5
    assert loss.total(z, y) / 20 == pytest.approx(REFERENCES[name](y.ravel(), loss.outputs(z).ravel()))
    loss.gradient(z, y, gradient := np.empty_like(z))
    steps = 1e-6 * np.eye(40).reshape(40, 2, 20)
    expected = [(loss.total(z + step, y) - loss.total(z - step, y)) / 2e-6 / 20 for step in steps]
    np.testing.assert_allclose(gradient.ravel(), expected, atol=1e-7)


@pytest.mark.parametrize("name", ["absolute", "poisson", "tweedie", "quantile"])
def test_evaluation_a_saved_model_and_onnx_agree(name, tmp_path):
    frame = claims(300)
    fit(frame, "amount", loss=name, linear=True, **QUICK).save(tmp_path / "m.safetensors")
    model = dnn.load(tmp_path / "m.safetensors")
    values = model.predict(frame).values
    assert model.evaluate(frame).metrics[OBJECTIVES[name](0.9).metric] == pytest.approx(
        REFERENCES[name](frame.amount, values)
    )
    (found,) = onnxruntime.InferenceSession(to_onnx(model)).run(None, {own: frame[[own]].to_numpy() for own in "abc"})
    np.testing.assert_allclose(found[:, 0], values, rtol=1e-4, atol=1e-2)


@pytest.mark.parametrize(
    ("target", "loss"), [("claims", "poisson"), pytest.param("amount", "tweedie", marks=pytest.mark.full)]
)
def test_counts_and_claims_get_their_loss_and_their_totals_match(target, loss):
    training, test = claims(3000), claims(50_000, seed=1)
    model = fit(training, target)
    values = model.predict(test).values
    assert (model.config.loss, values.min() > 0) == (loss, True)
    assert model.predict(training).values.mean() == pytest.approx(training[target].mean(), rel=0.02)
    assert values.mean() == pytest.approx(test[target].mean(), abs=2.5 * training[target].sem())


@pytest.mark.full
def test_zeros_that_are_a_floor_keep_the_squared_loss():
    frame = claims(600).assign(amount=lambda rows: (rows.a + rows.b).clip(0))
    assert fit(frame, "amount").config.loss == "squared"


def test_a_quantile_has_its_share_below_it_and_is_compared_by_its_own_loss():
    frame = claims(5500).assign(amount=lambda rows: rows.a + rows.c * np.exp(rows.b / 2)).drop(columns="c")
    training, test = frame[:1500], frame[1500:]
    good, rough = (fit(training, "amount", quantile=0.8, members=2, hidden=[32], epochs=n) for n in (30, 1))
    assert (test.amount < good.predict(test).values).mean() == pytest.approx(0.8, abs=0.04)
    comparison = dnn.compare([rough.evaluate(test), good.evaluate(test)])
    assert (comparison.metric, comparison.differences[0].verdict) == ("pinball_loss", "better")


def test_each_of_several_targets_is_reported_in_its_own_unit():
    frame = claims(400).assign(amount=lambda rows: 1e6 * rows.a)
    found = fit(frame, ["claims", "amount"], **QUICK).metrics
    for name in ("claims", "amount"):
        assert found[f"baseline_rmse_{name}"] == pytest.approx(frame[name].std(ddof=0), rel=1e-3)
        assert 0.05 < found[f"validation_rmse_{name}"] / frame[name].std() < 2


@pytest.mark.parametrize(
    ("target", "settings", "message"),
    [
        ("a", {"loss": "poisson"}, "0 or more, and 'a' has less"),
        ("claims", {"loss": "absolute", "task": "classification"}, "is for a number"),
        ("amount", {"loss": "squared", "quantile": 0.2}, "is for loss='quantile'"),
        ("amount", {"linear": True, "activation": "tanh"}, "takes relu units"),
    ],
)
def test_a_loss_that_does_not_fit_is_refused(target, settings, message):
    with pytest.raises(InvalidSetting, match=message):
        fit(claims(100), target, **settings)


@pytest.mark.full
@pytest.mark.parametrize("columns", [5, 300])
@pytest.mark.parametrize(
    ("loss", "peer", "factor"),
    [
        (OBJECTIVES["squared"](0).loss, Ridge(alpha=10), 2),
        (OBJECTIVES["poisson"](0).loss, PoissonRegressor(alpha=0.1), 2),
        (SigmoidCrossEntropy(), LogisticRegression(C=0.1), 1),
    ],
)
def test_a_ridge_fit_is_scikit_learns(loss, peer, factor, columns):
    rng = np.random.default_rng(0)
    x = rng.normal(1, size=(100, columns))
    y = (x[:, 0] + rng.normal(size=100) > 1).astype(float)
    found = RidgePath(x, y[None], None, loss, np.zeros(1)).fit(0.1 * factor)
    np.testing.assert_allclose(found[:-1, 0], peer.fit(x, y).coef_.ravel(), atol=0.01)


@pytest.mark.parametrize("hidden", [(4,), (4, 5, 3)])
def test_the_linear_path_is_an_exact_blend(hidden):
    rng, shape = np.random.default_rng(0), Network((6, *hidden, 2), "relu")
    stack = shape.with_parameters(rng.normal(size=(3, len(shape.parameters))).astype(np.float32))
    x, linear = rng.normal(size=(9, 6)).astype(np.float32), rng.normal(size=(3, 7, 2))
    expected = 0.7 * stack.logits(x) + 0.3 * (x @ linear[:, :-1] + linear[:, -1:]).mT
    np.testing.assert_allclose(with_linear_path(stack, linear, 0.3).logits(x), expected, atol=1e-4)


@pytest.mark.full
def test_a_linear_signal_in_many_columns_is_found_and_can_be_continued():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.uniform(size=(1150, 30))).add_prefix("x")
    frame["y"] = frame.to_numpy() @ rng.normal(size=30) + 0.05 * rng.normal(size=1150)
    blended, plain = (fit(frame[:150], "y", epochs=20, linear=linear) for linear in (None, False))
    errors = [each.evaluate(frame[150:]).metrics["rmse"] for each in (blended, plain)]
    assert errors[0] < 0.3 * errors[1]
    assert blended.metrics["validation_rmse"] == pytest.approx(errors[0], rel=0.4)
    continued = dnn.fit(frame[150:300], from_model=blended, epochs=2, reporter=Recorder())
    assert continued.evaluate(frame[300:]).metrics["rmse"] < 1.2 * errors[0]

"""The fast extra: each kernel against its NumPy twin, and whole runs on either path."""

import os
import pkgutil
import subprocess
import sys
from functools import partial
from importlib import import_module

import numpy as np
import pytest

import dnn
from dnn._system.kernels import Kernel
from dnn.encoding import tensors
from dnn.errors import Diverged
from dnn.formats import checkpoint
from dnn.nn import backprop, losses, optimizers, piecewise_linear, sparse
from dnn.nn.activations import ACTIVATIONS
from dnn.prediction import Notices
from dnn.training import distortion
from dnn.training.learners import descent, embeddings, gates
from tests.dnn.support import sparse_of, table_trainer
from tests.models import PIXELS, TABLE, WORDS, X
from tests.support import ROOT, same_weights
from tests.tables import TEXTS

pytestmark = pytest.mark.filterwarnings("ignore::dnn.DnnWarning")
SHAPES = [(1, 1), (7, 5), (70, 131)]  # rows and units: below a vector's length, and with a remainder


def normal(rng, *shape):
    return rng.standard_normal(shape, np.float32)


def for_activation(rng, count, units):
    mask = (rng.random(count * units * (count > 1)) > 0.3).astype(np.float32) / np.float32(0.7)
    return normal(rng, count, units), normal(rng, units), normal(rng, count, units), mask


def for_loss(rng, count, units):
    y = np.eye(units, dtype=np.float32)[:, rng.integers(units, size=count)]
    sums, delta = normal(rng, 2, count, units)
    return 30 * sums, normal(rng, units), delta, normal(rng, units), y, normal(rng, units, count + 3)[:, 3:]


def for_adam(rng, count, units):
    p, g, m, v = normal(rng, 4, count * units)
    return p, g, m, v * v, 0.99, 0.9, 0.01, 1e-8


def for_gates(rng, count, units):
    scales = normal(rng, count) * (np.arange(count) != 3)
    return *normal(rng, 2, count, units), scales, normal(rng, count), 0.3, normal(rng, count)


def for_rates(rng, count, units):
    used, squares = rng.permutation(100)[:count], rng.random(100)
    return normal(rng, count, units), used, used // 60, squares, rng.random(2), np.array([60, 40]), 9, rng.random(count)


def for_moves(rng, count, units):
    return normal(rng, 100, units), rng.permutation(100)[:count], normal(rng, count, units), rng.random(count)


def for_sampling(rng, count, width):
    return (
        normal(rng, count, 3 * width),
        width,
        3 * normal(rng, count, 3 * width),
        width * normal(rng, count, 3 * width),
    )


def listed(rng, count, width):
    rows = sparse_of(normal(rng, count + 2, width) * (rng.random((count + 2, width)) < 0.2)).part(slice(2, count + 2))
    return rows.starts, rows.inputs, rows.values


def for_thinning(rng, count, width):
    starts, *rest = listed(rng, count, width)
    return starts, *rest, rng.random(starts[-1] - starts[0], np.float32), 0.3


# A kernel, its twin, their arguments, and any that the twin uses as scratch space.
TWINS = [
    (backprop.relu_kernel, partial(backprop.activate_units, ACTIVATIONS["relu"]), for_activation, None),
    (backprop.chain_kernel, backprop.chain_units, lambda rng, n, u: (*normal(rng, 2, n, u), normal(rng, u)), None),
    (losses.softmax_kernel, losses.SoftmaxCrossEntropy().output_step(fast=False), for_loss, None),
    (losses.squares_kernel, losses.SquaredError().output_step(fast=False), for_loss, None),
    (optimizers.adam_kernel, optimizers.adam_update, for_adam, 1),
    (optimizers.sgd_kernel, optimizers.sgd_update, lambda rng, n, u: (*normal(rng, 3, n * u), 0.99, 0.9, 0.1), 1),
    (descent.blend_kernel, descent.blend_into, lambda rng, n, u: (*normal(rng, 2, n * u), 0.3), None),
    (gates.chain_kernel, gates.chain_rows, for_gates, None),
    (
        gates.scale_kernel,
        gates.scale_rows,
        lambda rng, n, u: (normal(rng, n, u), normal(rng, n), normal(rng, n, u)),
        None,
    ),
    (embeddings.adapt_kernel, embeddings.adapt_rates, for_rates, None),
    (embeddings.move_kernel, embeddings.move_rows, for_moves, 2),
    (sparse.take_kernel, sparse.take_rows, lambda rng, n, u: (*listed(rng, n, u), rng.integers(n, size=9)), None),
    (sparse.thin_kernel, sparse.thin_rows, for_thinning, None),
    (distortion.sample_kernel, distortion.sample, for_sampling, None),
]
TESTED_APART = [
    piecewise_linear.product_kernel,
    piecewise_linear.gradient_kernel,
    sparse.product_kernel,
    sparse.gradient_kernel,
]
TESTED_APART += [piecewise_linear.plain_rows_kernel, tensors.fetch_kernel]


def test_no_kernel_lacks_a_test():
    modules = [import_module(module.name) for module in pkgutil.walk_packages(dnn.__path__, "dnn.")]
    found = {value for module in modules for value in vars(module).values() if isinstance(value, Kernel)}
    assert found == {kernel for kernel, *_ in TWINS} | set(TESTED_APART)


@pytest.mark.parametrize(("kernel", "twin", "arguments", "scratch"), TWINS, ids=[t[0].loop.__name__ for t in TWINS])
def test_a_kernel_does_what_its_twin_does(kernel, twin, arguments, scratch):
    for shape in SHAPES:
        found, wanted = (list(arguments(np.random.default_rng(0), *shape)) for _ in range(2))
        for values, function in ((found, kernel.compiled), (wanted, twin)):
            values += result if isinstance(result := function(*values), tuple) else [result]
        for place, (ours, theirs) in enumerate(zip(found, wanted, strict=True)):
            if place != scratch and theirs is not None:
                np.testing.assert_allclose(ours, theirs, rtol=1e-5, atol=2e-5)


@pytest.mark.parametrize(("count", "units"), SHAPES)
def test_listed_sparse_rows_give_the_products_of_their_matrix(count, units):
    rng = np.random.default_rng(0)
    x = normal(rng, count + 2, 50) * (rng.random((count + 2, 50)) < 0.1 * (count > 1))
    table, (sums, delta) = normal(rng, 50, units), normal(rng, 2, count, units)
    for fast in (True, False):
        found, gradient = sums.copy(), np.zeros_like(table)
        ready = sparse_of(x).part(slice(2, count + 2)).ready(fast)
        ready.add_product(table, found)
        used, part = ready.gradient(delta)
        gradient[used] = part
        np.testing.assert_allclose(found, sums + x[2:] @ table, atol=1e-5)
        np.testing.assert_allclose(gradient, x[2:].T @ delta, atol=1e-5)


@pytest.mark.parametrize("units", [1, 131])
def test_folded_bins_give_the_products_of_the_inputs_that_predictions_use(units):
    rng = np.random.default_rng(0)
    extra = {
        "mostly 0": np.maximum(X[:, 0], 1) - 1,
        "mostly top": np.minimum(X[:, 1], -1),
        "three": np.sign(X[:, 2].round()),
    }
    extra["underflow"] = np.exp(-rng.uniform(600, 745, 200))
    table = TABLE | extra | {"day": rng.integers(9000, size=200).astype("M8[D]")}
    model = dnn.fit({name: cells[:150] for name, cells in table.items()}, WORDS[:150], epochs=1, hidden=2)
    encoder, inputs = model.encoder, model.check(table, dnn.Reading()).inputs
    folding = [layout for codec in encoder.codecs for layout in codec.bin_layouts]
    assert {layout.below for layout in folding if layout.bins > 1} >= {0, 1}
    assert any(layout.below == layout.bins > 1 for layout in folding)
    x, folded = (np.empty((200, width), np.float32) for width in (encoder.dense_width, len(folding)))
    encoder.bind(inputs, Notices())(slice(200), x)
    encoder.bind_folded(inputs, fast=True)(np.arange(200), folded)
    all_ramps, matrix, delta = (
        piecewise_linear.PiecewiseLinearEncoding(folding),
        normal(rng, x.shape[1], units),
        normal(rng, 200, units),
    )
    np.testing.assert_allclose(all_ramps.unfold(folded), x, atol=1e-5)
    all_ramps.product(folded, matrix, sums := np.full_like(delta, np.nan))
    all_ramps.gradient(folded, delta, gradient := np.full_like(matrix, np.nan))
    np.testing.assert_allclose(sums, x @ matrix, atol=1e-4)
    np.testing.assert_allclose(gradient, x.T @ delta, atol=1e-4)


@pytest.mark.parametrize("shape", [(3, 4), (2, 2, 3)])
def test_pixels_are_fetched_as_in_numpy(shape):
    pixels, picks = PIXELS.astype(np.uint8).reshape(-1, *shape), np.array([199, 3, 0, 3, 7])[::2]
    fast, plain = (table_trainer(pixels, WORDS, fast=fast).batches for fast in (True, False))
    assert fast.fill.func is tensors.fetch_kernel.compiled
    np.testing.assert_allclose(fast.take(picks).x, plain.take(picks).x, atol=1e-6)


RUNS = {
    "table": (TEXTS, WORDS, {"members": 3, "batch_size": 150}),
    "linear": (TEXTS, X[:, 1], {"hidden": 0, "bias": False, "optimizer": "sgd", "learning_rate": 0.003}),
    "text alone": ({"said": TEXTS["said"]}, WORDS, {"members": 1}),
    "multilabel": (X, X > 0, {"activation": "tanh", "dropout": 0.2}),
    "pictures": (PIXELS.astype(np.uint8), WORDS, {"preset": "digits", "image": "3x4"}),
}


@pytest.mark.parametrize("run", RUNS)
def test_both_paths_learn_the_same_and_each_resumes_only_its_own(run, tmp_path):
    x, y, settings = RUNS[run]
    settings = {"hidden": [8, 6], "epochs": 3} | settings
    models = {}
    for fast in (False, True):
        whole = table_trainer(x, y, fast=fast, **settings)
        next(iter(whole))
        checkpoint.save(whole, tmp_path / str(fast))
        list(whole)
        models[fast] = whole.model()
    assert [model.origin.kernels for model in models.values()] == ["numpy", "numba"]
    np.testing.assert_allclose(*(model.predict(x).outputs for model in models.values()), atol=1e-3)
    for fast, saved in [(True, True), (True, False), (False, True)]:
        resumed = table_trainer(x, y, fast=fast, **settings)
        checkpoint.restore(resumed, tmp_path / str(saved))
        assert resumed.position.epoch == (fast == saved)
        list(resumed)
        assert same_weights(resumed.model().weights, models[fast].weights)


def test_divergence_shows_through_the_kernels():
    with pytest.raises(Diverged):
        dnn.fit(TEXTS, X[:, 1], fast=True, optimizer="sgd", learning_rate=1e6, epochs=3)


def fit_elsewhere(prelude="", **variables):
    """The kernels that a new process uses, how many it loads from the cache, and its weights."""
    program = f"""{prelude}
import dnn, hashlib
from dnn.nn.optimizers import adam_kernel
model = dnn.fit([[0, 1], [1, 0]], [0, 1], fast=True, hidden=0, epochs=9)
loaded = model.origin.kernels == "numba" and len(adam_kernel.compiled.stats.cache_hits)
print(model.origin.kernels, int(loaded), hashlib.sha256(model.ensemble.parameters).hexdigest())"""
    return subprocess.check_output(
        [sys.executable, "-c", program], env=os.environ | variables, cwd=ROOT, text=True
    ).split()


@pytest.mark.full
def test_compiled_code_is_cached_and_a_damaged_cache_harms_nothing(tmp_path):
    first, second = (fit_elsewhere(NUMBA_CACHE_DIR=str(tmp_path)) for _ in range(2))
    for file in tmp_path.rglob("*.nb?"):
        file.write_bytes(b"")
    damaged = fit_elsewhere(NUMBA_CACHE_DIR=str(tmp_path))
    assert [first, second, damaged] == [["numba", loaded, first[2]] for loaded in "010"]


def test_without_a_usable_numba_a_run_is_in_numpy():
    assert fit_elsewhere("import sys; sys.modules['numba'] = None")[0] == "numpy"

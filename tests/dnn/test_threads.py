"""Training on several CPUs."""

import threading
from itertools import cycle

import numpy as np
import pytest

from dnn._system.thread_pool import ThreadPool
from tests.dnn.support import table_trainer
from tests.models import WORDS
from tests.support import blobs, same_weights
from tests.tables import TEXTS

pytestmark = pytest.mark.filterwarnings("ignore::dnn.DnnWarning")


def weights(run, sizes):
    for _, size in zip(run.advance(), cycle(sizes)):
        run.thread_pool.size = size
    return run.model().weights


@pytest.mark.parametrize("fast", [True, False])
def test_the_weights_of_an_ensemble_do_not_depend_on_its_threads(fast):
    runs = [table_trainer(TEXTS, WORDS, epochs=4, hidden=[32], fast=fast, threads=threads) for threads in (1, 5, 3)]
    one, five, changing = map(weights, runs, ([1], [5], [1, 3, 2]))
    assert same_weights(one, five)
    assert same_weights(one, changing)


@pytest.mark.parametrize("fast", [True, False])
def test_products_in_parts_are_the_whole_ones_however_many_threads_take_them(fast):
    x, y = blobs(600, 500)
    settings = {"hidden": [600, 130], "batch_size": 250, "epochs": 2, "optimizer": "sgd", "learning_rate": 1e-3}
    runs = [table_trainer(x, y, fast=fast, threads=threads, **settings) for threads in (1, 3, 3)]
    whole, shared, alone = map(weights, runs, ([1], [3], [1]))
    assert same_weights(shared, alone)
    for name in whole:
        np.testing.assert_allclose(shared[name], whole[name], atol=1e-5)


def test_tasks_run_at_once_and_a_helpers_error_reaches_the_caller():
    together, caller = threading.Barrier(3, timeout=30), threading.current_thread()

    def task(number):
        together.wait()
        if number > 2 and threading.current_thread() is not caller:
            raise MemoryError
        return number

    assert ThreadPool(3).map(task, range(3)) == [0, 1, 2]
    with pytest.raises(MemoryError):
        ThreadPool(3).map(task, range(3, 6))

"""Small networks, trainers and sparse rows."""

import numpy as np

from dnn.nn.network import Network, parameter_count
from dnn.nn.sparse import Entries, SparseRows
from dnn.training.planning import plan
from dnn.training.trainer import Trainer
from tests.support import dataset, read_dataset

SIZES = (5, 7, 6, 3)


def problem(activation, rows=8, bias=True):
    rng = np.random.default_rng(1)
    network = Network(SIZES, activation, bias, rng.normal(0, 0.6, parameter_count(SIZES, bias)))
    x, y = rng.normal(size=(rows, SIZES[0])), np.eye(SIZES[-1])[rng.integers(SIZES[-1], size=rows)]
    return network, x, y


def finite_differences(function, parameters, step=1e-6):
    derivatives = np.empty_like(parameters)
    for index, value in enumerate(parameters.copy()):
        parameters[index] = value + step
        above = function()
        parameters[index] = value - step
        derivatives[index] = (above - function()) / (2 * step)
        parameters[index] = value
    return derivatives


def sparse_of(matrix):
    rows, inputs = matrix.nonzero()
    return SparseRows.of(len(matrix), [Entries(rows[::-1], inputs[::-1], matrix[rows, inputs][::-1])])


def trainer(x, y, validation_data=None, **settings):
    data = dataset(x, y)
    validation = validation_data and dataset(*validation_data)
    return Trainer(data, plan(data, settings, validation).config, validation)


def table_trainer(x, y, **settings):
    data = read_dataset(x, y, settings=settings)
    return Trainer(data, plan(data, settings).config)

"""The presets, and the one rule that picks settings from the data's size and type."""

import math
from collections.abc import Callable, Container, Mapping
from dataclasses import dataclass
from typing import Any

from dnn._system.resources import usable_cpus
from dnn.config import ADAPTIVE, ALWAYS, IF_WORSE, TrainConfig
from dnn.data.dataset import Dataset
from dnn.encoding.codec import EncodingBudget, Extent
from dnn.encoding.encoder import extent_of
from dnn.encoding.objectives import ABSOLUTE, QUANTILE, SQUARED
from dnn.encoding.pretrained.catalogue import NONE
from dnn.encoding.text import Texts
from dnn.forecasting.backtests import MOST_EXAMPLES
from dnn.nn.network import parameter_count
from dnn.nn.sparse import row_products
from dnn.schema import REGRESSION
from dnn.training.encoders import spec_for
from dnn.training.learners import LEARNERS, is_gradient_descent
from dnn.training.losses import default_loss
from dnn.training.ordering import ordering_date

FEWEST_ROWS_TO_SPLIT = 50  # with fewer, every row is needed and a score would be noise
# One validation split of a smaller array is too few rows to pick an epoch by, or to report.
FEWEST_ROWS_FOR_ONE_SPLIT, FOLDS = 2000, 5
GENTLE = 0.1  # of the learning rate, for a model that is continued
MOST_BINS, ALL_BINS = 48, 1000  # for one column, and shared among all
SPARSE_WEIGHTS = 6_400_000  # in one network. For more sparse inputs than that allows, the first layer is narrower.
NARROWEST = 32
# An adaptive run may take this many times the epochs of a fixed one, as far as these products for each network allow.
LONGEST, MOST_PRODUCTS = 5, 1e11
STEP_PRODUCTS = 5e6  # what a step costs even with no rows
# Loading the kernels takes as long as these products do in NumPy, where a step's calls count as the second number.
WORTH_KERNELS, CALLS_PRODUCTS = 1e10, 1e6
# Of a step, for each thread: where threads train a network each, and where they share the products of one.
PRODUCTS_FOR_MEMBER, PRODUCTS_FOR_PART, MOST_PARTS = 4e6, 6e7, 8
# Where all the inputs are embedded. Classes are nearly linear in an embedding, and no single value of it is noise.
FOR_EMBEDDINGS = {"hidden": (256,), "dropout": 0.3, "sparsity": 0.0}


@dataclass(frozen=True, kw_only=True)
class Preset:
    defaults: Callable[[int], dict[str, Any]] = lambda rows: {}
    optimizer: str = TrainConfig.optimizer
    sides: Container[int] = ()  # a label and a square of this many pixels are an image, unasked
    unit_inputs: bool = False  # inputs stay within -1 and 1, and are not standardised


def preset_of(settings: Mapping[str, Any]) -> Preset:
    return PRESETS[settings.get("preset", TrainConfig.preset)]


def choose(
    data: Dataset, given: Mapping[str, Any], outputs: int, *, is_continued: bool, has_validation_data: bool
) -> dict[str, Any]:
    """The given settings, then the optimizer's, the preset's and the data's, in that order of rank."""
    rows, is_table = training_rows(data, given.get("horizon", 0)), bool(data.column_types)
    chosen = _by_rank(data, {"loss": QUANTILE, **given} if "quantile" in given else given, is_continued)
    extent = extent_of(
        data,
        EncodingBudget(chosen.get("bins", 0), NARROWEST * chosen.get("members", 1)),
        spec_for(data, given["encoder"]),
    )
    if is_table and "hidden" not in given:
        chosen["hidden"] = _narrowed(chosen["hidden"], extent)
    sizes, batch = [extent.dense, *chosen["hidden"], outputs], min(rows, chosen["batch_size"])
    parameters = parameter_count(sizes, True)
    is_left_open = not (given.keys() & {"epochs", "patience"}) and (has_validation_data or chosen.get("validation"))
    if chosen.get("schedule") == ADAPTIVE and not is_left_open and "schedule" not in given:
        chosen["schedule"] = TrainConfig.schedule
    products = rows * row_products(parameters, extent.nonzeros, sizes[1])  # of one network's epoch
    steps, members = rows / batch, chosen.get("members", 1) + chosen.get("folds", 0)
    if chosen.get("schedule") == ADAPTIVE and "epochs" not in given:
        affordable = MOST_PRODUCTS / (products + steps * STEP_PRODUCTS)
        longest = _longest(data) if is_table and not extent.sparse else LONGEST
        chosen["epochs"] = _between(chosen["epochs"], affordable, longest * chosen["epochs"])
    if chosen.get("task") == REGRESSION and "calibrate" not in given:
        chosen["calibrate"] = False
    is_plain = (
        is_gradient_descent(chosen["optimizer"])
        and given.get("activation", "relu") == "relu"
        and given.get("bias", True)
    )
    if chosen.get("task") == REGRESSION and "loss" not in chosen and not LEARNERS[chosen["optimizer"]].SIGMOID_OUTPUTS:
        chosen["loss"] = default_loss(data)
    if "linear" not in given:  # which adds units, so layers that were asked for go without
        chosen["linear"] = is_table and is_plain and "hidden" not in given
    is_long = members * chosen["epochs"] * (products + steps * CALLS_PRODUCTS) >= WORTH_KERNELS
    return {"threads": _threads(products / steps, members), "fast": is_long} | chosen


def training_rows(data: Dataset, horizon: int) -> int:
    """A forecaster has up to one for each row and step."""
    return min(MOST_EXAMPLES, len(data) * horizon) if horizon else len(data)


def budget_of(config: TrainConfig, outputs: int) -> EncodingBudget:
    return EncodingBudget(config.bins, config.members * (*config.hidden, outputs)[0])


def rows_to_hold_out(data: Dataset, given: Mapping[str, Any], is_continued: bool) -> dict[str, Any]:
    """The settings `validation`, `time` and `backtest`, as `choose` will have them."""
    chosen = _by_rank(data, given, is_continued)
    return {name: chosen.get(name, getattr(TrainConfig, name)) for name in ("validation", "time", "backtest")}


def _by_rank(data: Dataset, given: Mapping[str, Any], is_continued: bool) -> dict[str, Any]:
    if horizon := given.get("horizon"):
        optimizer, rows = given.get("optimizer", TrainConfig.optimizer), training_rows(data, horizon)
        return {**_for_forecaster(data, rows), "optimizer": optimizer, **LEARNERS[optimizer].defaults(rows), **given}
    rows, preset = len(data), preset_of(given)
    is_embedded = given.get("encoder", NONE) != NONE
    if data.column_types:
        chosen = _for_table(data)
    else:
        chosen = _for_image_embeddings(rows) if is_embedded else _for_tensor(data, bool(given.get("image")))
    if is_embedded and set(data.column_types.values()) <= {Texts.TYPE_NAME}:
        chosen |= FOR_EMBEDDINGS
    if rows < FEWEST_ROWS_TO_SPLIT:
        chosen |= {"validation": 0.0, "members": 1, "dropout": 0.0, "sparsity": 0.0, "weight_decay": 0.01}
        chosen |= {"averaging": 0.0, "calibrate": False}
    optimizer = given.get("optimizer", preset.optimizer)
    outranking = {**preset.defaults(rows), "optimizer": optimizer, **LEARNERS[optimizer].defaults(rows)}
    is_small = not (data.column_types or is_embedded) and FEWEST_ROWS_TO_SPLIT <= rows < FEWEST_ROWS_FOR_ONE_SPLIT
    has_own_split = "validation" in outranking or "validation" in given
    if is_small and given.get("folds", not has_own_split):
        chosen |= _for_small_tensor(given)
    chosen |= outranking
    chosen |= {**(_for_continuing(rows, chosen) if is_continued else {}), **given}
    if chosen.get("folds") and "validation" not in given:
        chosen["validation"] = 1 / max(2, chosen["folds"])
    if chosen.get("validation") and "time" not in given and not (given.get("group") or given.get("folds")):
        chosen["time"] = ordering_date(data, chosen["validation"])
        chosen.setdefault("backtest", IF_WORSE if chosen["time"] else ALWAYS)
    return chosen


def _longest(table: Dataset) -> int:
    """One with few columns and few cells has less to learn, so its limit is lower."""
    return _between(2, max(table.features / 10, len(table) * table.features / 4000), LONGEST)


def _narrowed(hidden: tuple[int, ...], extent: Extent) -> tuple[int, ...]:
    first = hidden[0]
    while first > NARROWEST and first * extent.sparse > SPARSE_WEIGHTS:
        first //= 2
    return (first, *hidden[1:])


def _for_tensor(data: Dataset, image: bool) -> dict[str, Any]:
    batch_size = _batch_size(len(data), 128)
    return {
        "hidden": (256, 128),
        "batch_size": batch_size,
        "epochs": _between(20 if len(data) < 200_000 else 10, 3000 * batch_size / len(data), 300),
        "dropout": 0.1 if image else 0.0,
    }


def _for_small_tensor(given: Mapping[str, Any]) -> dict[str, Any]:
    """Cross-validated and regularised as a table is. One network is published, whose weights keep their names."""
    return {
        "folds": FOLDS if given.get("members", 1) == 1 else 0,
        "validation": 1 / FOLDS,
        "schedule": ADAPTIVE,
        "averaging": 0.2,
        "calibrate": True,
        "weight_decay": 0.3,
        "dropout": 0.3 if given.get("image") else 0.0,
    }


def _for_table(data: Dataset) -> dict[str, Any]:
    rows, has_text = len(data), Texts.TYPE_NAME in data.column_types.values()
    batch_size = _batch_size(rows, 64 if has_text and rows < 50_000 else 256)  # text is learned in few epochs
    bins = min(MOST_BINS, rows // 16, ALL_BINS // data.features)
    return {
        "hidden": (128, 128),
        "members": 5,
        "validation": 0.2,  # with five members, five-fold cross-validation
        "bins": bins if bins >= 4 else 0,
        "batch_size": batch_size,
        "epochs": _between(10, (1500 + min(rows, 100_000) / 16) * batch_size / rows, 300),
        "schedule": ADAPTIVE,
        "averaging": 0.2,
        "calibrate": True,
        "weight_decay": 0.3,
        "dropout": 0.1,
        "sparsity": 0.12,
    }


def _for_forecaster(data: Dataset, rows: int) -> dict[str, Any]:
    batch_size, values = _batch_size(rows, 256), next(iter(data.sample.targets.values())).values
    return {
        "loss": SQUARED if (values == 0).mean() > 0.5 else ABSOLUTE,  # under which intermittent demand would be 0
        "hidden": (64, 64),
        "members": 5,
        "validation": 0.2,
        "bins": 8,
        "batch_size": batch_size,
        "epochs": _between(10, 1500 * batch_size / rows, 100),
        "averaging": 0.2,
        "weight_decay": 0.3,
        "dropout": 0.1,
        "sparsity": 0.12,
    }


def _for_image_embeddings(rows: int) -> dict[str, Any]:
    batch_size = _batch_size(rows, 128)
    return {
        "members": 5,
        "validation": 0.2,
        "batch_size": batch_size,
        "epochs": _between(10, 400 * batch_size / rows, 100),
        "schedule": ADAPTIVE,
        "averaging": 0.2,
        "calibrate": True,
        "weight_decay": 0.3,
    }


def _for_continuing(rows: int, chosen: Mapping[str, Any]) -> dict[str, Any]:
    """Gently, and with validation rows on which the new weights must beat the old."""
    rate = chosen.get("learning_rate", TrainConfig.learning_rate)
    validation = chosen.get("validation") or (TrainConfig.validation if rows >= FEWEST_ROWS_TO_SPLIT else 0.0)
    return {"learning_rate": rate * GENTLE, "validation": validation, "keep_best": True, "calibrate": False}


def _for_digits(rows: int) -> dict[str, Any]:
    return {
        "hidden": (512, 256),
        "prepare": "ink",
        "distortion": 1.0,
        "weight_decay": 0.05,
        "dropout": 0.0,
        "batch_size": _batch_size(rows, 128 if rows < 30_000 else 256),
        "epochs": _between(10, min(700_000 + 12 * rows, 1000 * rows) / rows, 1000),
        # Distortion keeps the network from overfitting, so every row is worth more in training.
        "validation": 0.0 if rows < 10_000 else 0.02,
        "keep_best": False,
    }


def _batch_size(rows: int, largest: int) -> int:
    return _between(32, 2 ** round(math.log2(rows / 16)), largest)


def _threads(products_in_step: float, members: int) -> int:
    """Threads share the GIL, so each needs long stretches without it."""
    if members > 1:
        return _between(1, products_in_step // PRODUCTS_FOR_MEMBER, min(members, usable_cpus()))
    return _between(1, products_in_step // PRODUCTS_FOR_PART, min(MOST_PARTS, usable_cpus()))


def _between(low: int, value: float, high: int) -> int:
    return max(low, min(high, round(value)))


PRESETS = {
    "none": Preset(),
    "digits": Preset(defaults=_for_digits, sides=range(2, 2**31)),
    "classic": Preset(defaults=LEARNERS["classic"].defaults, optimizer="classic", sides=[28], unit_inputs=True),
}

"""One small model of each kind, with awkward rows to predict."""

import numpy as np

import dnn

rng = np.random.default_rng(0)
X = rng.normal(size=(200, 4)).astype(np.float32)
PIXELS = rng.integers(256, size=(200, 12)).astype(np.float32)
TABLE = {
    "size": np.where(X[:, 0] > 1, np.nan, X[:, 1]).astype(float),
    "offset": 1e9 + X[:, 2].astype(float) / 100,
    "constant": np.ones(200),
    "town": rng.choice(["Köln", "São Paulo", "007", ""], 200).astype(object),
    "member": X[:, 3] > 0,
    "shop": np.array([f"s{row % 90}" for row in range(200)], object),
    "tail": np.exp(2 * X[:, 0].astype(float)),
}
NEW_ROWS = {
    "size": np.array([0.5, np.nan, 1e30, -3, 0]),
    "offset": np.array([1e9, 1e9 + 0.01, np.nan, 0, 1e9]),
    "constant": np.array([1, 2, np.nan, 1, 1]),
    "town": np.array(["Köln", "Atlantis", "", " SÃO PAULO ", "NA"], object),
    "member": np.array([1, 0, np.nan, 1, 0]),
    "shop": np.array(["s0", "S89", "", "s90", "s41"], object),
    "tail": np.array([1, 40, np.nan, 1e30, -1]),
}
WORDS = np.where(X[:, 2] > 0, "größer", "less")
KINDS = {
    "classifier": (X, WORDS, {}),
    "regression": (X, X[:, :2] * 100, {"activation": "tanh"}),
    "multilabel": (X, X > 0, {"activation": "sigmoid"}),
    "image": (PIXELS, np.arange(200) % 3, {"image": "3x4"}),
    "classic": (PIXELS, np.arange(200) % 3, {"image": "3x4", "preset": "classic"}),
    "table": (TABLE, WORDS, {}),
    "table-regression": (TABLE, X[:, 1], {"members": 2}),
}


def publish(kind, client, name, folder):
    """Returns the rows to predict."""
    x, y, settings = KINDS[kind]
    dnn.fit(x, y, hidden=[8, 6], epochs=10, **settings).save(folder / "m")
    client.import_model(name, folder / "m")
    return NEW_ROWS if x is TABLE else x[:9]

import numpy as np
import pandas as pd

FAST = {"epochs": 3, "members": 2}


def shops(months=72, seed=0):
    """Three shops of very different sizes, each with a trend, a season and 3% of noise."""
    rng, t = np.random.default_rng(seed), np.arange(months)
    dates = pd.date_range("2015-01-01", periods=months, freq="MS").strftime("%Y-%m-%d")
    shape = (1 + t / 100) * (1 + 0.3 * np.sin(t * np.pi / 6))
    sizes = {"north": 10, "south": 1000, "west": 100_000}
    return pd.concat(
        pd.DataFrame({"month": dates, "shop": shop, "sales": size * shape * rng.normal(1, 0.03, 200)[:months]})
        for shop, size in sizes.items()
    ).reset_index(drop=True)


def split(frame, periods=12):
    is_late = frame.iloc[:, 0] >= np.unique(frame.iloc[:, 0])[-periods]
    return frame[~is_late], frame[is_late]

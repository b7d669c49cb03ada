"""MASE on the last periods of the public series, beside statsforecast's. For long seasons MSTL stands for AutoETS."""

import json
import subprocess
import time
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.measuring import Quiet, judge, peer_program, show
from dnn_client import Client
from dnn_server import Server
from tests.support import PUBLIC_DATA

SEASONS = {"housing": 12, "employment": 12, "takings": 4, "gasoline": 52, "demand": 168}
SEEDS = 3


def by_series(frame, values):
    """The files have the time first and the target last, and each series in order."""
    keys = frame[frame.columns[1]] if frame.shape[1] > 2 else np.zeros(len(frame))
    return [own.to_numpy() for _, own in pd.Series(values).groupby(keys)]


def on_one_set(client, name, season, scratch):
    files = [PUBLIC_DATA / "series" / f"{name}_{part}.csv.gz" for part in ("train", "test")]
    train, test = map(pd.read_csv, files)
    past, future = (by_series(frame, frame.iloc[:, -1]) for frame in (train, test))

    def mase(forecasts):
        rows = zip(past, future, forecasts, strict=True)
        return np.mean([np.abs(y - own).mean() / np.abs(x[season:] - x[:-season]).mean() for x, y, own in rows])

    began, truth, answers = time.perf_counter(), test.iloc[:, -1], []
    for seed in range(SEEDS):
        client.train(name, files[0], target=train.columns[-1], seed=seed).wait()
        answers.append(client.predict(name, files[1], interval=0.9))
    print(f"\n{name}: {(time.perf_counter() - began) / SEEDS:.1f} s to train")
    scores = {"dnn": np.mean([mase(by_series(test, each.values)) for each in answers])}
    scores["seasonal naive"] = mase([np.resize(x[-season:], len(future[0])) for x in past])
    (file := scratch / "series.json").write_text(json.dumps([x.tolist() for x in past]))
    peer = [peer_program("statsforecast"), Path(__file__).parent / "peers" / "forecast.py", file]
    found = json.loads(subprocess.check_output([*peer, str(season), str(len(future[0]))]))
    covered = np.concatenate([truth.between(each.lower, each.upper) for each in answers])
    return scores | {peer: mase(forecasts) for peer, forecasts in found.items()}, covered


def forecasts(scratch):
    table, covered = [], []
    with Server() as server, Client(server.address, reporter=Quiet()) as client:
        for name, season in SEASONS.items():
            scores, is_covered = on_one_set(client, name, season, scratch)
            show(f"{name}, {is_covered.mean():.0%} covered", scores, "MASE")
            judge("MASE over the seasonal naive forecast's", scores["dnn"] / scores["seasonal naive"], most=1.15)
            table.append(scores)
            covered.append(is_covered)
    show("Geometric mean", means := np.exp(np.log(pd.DataFrame(table)).mean()).to_dict(), "MASE")
    judge("MASE", means["dnn"], most=0.95)
    coverage = 100 * np.concatenate(covered).mean()
    judge("% in the 90% intervals", coverage, least=85)
    judge("% in the 90% intervals", coverage, most=95)

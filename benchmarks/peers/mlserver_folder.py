"""Writes a tuned MLServer folder: for a CatBoost model, or for a scikit-learn network that has our weights."""

import json
import shutil
import sys
from pathlib import Path

import joblib
import numpy as np
from sklearn.neural_network import MLPClassifier


def network(weights, folder):
    w0, b0, w1, b1 = np.load(weights).values()
    model = MLPClassifier([100]).partial_fit(np.zeros((10, 784), np.float32), range(10), classes=range(10))
    model.coefs_, model.intercepts_ = [np.ascontiguousarray(w0.T / 255), np.ascontiguousarray(w1.T)], [b0, b1]
    joblib.dump(model, folder / "model.joblib")
    return {"name": "digits", "implementation": "mlserver_sklearn.SKLearnModel", "parameters": {"uri": "model.joblib"}}


def catboost(model, folder):
    shutil.copy(model, folder / "model.cbm")
    shutil.copy(Path(__file__).with_name("catboost_runtime.py"), folder)
    return {"name": "table", "implementation": "catboost_runtime.CatBoostRuntime", "parameters": {"uri": "model.cbm"}}


source, folder, grpc_port, http_port = Path(sys.argv[1]), Path(sys.argv[2]), int(sys.argv[3]), int(sys.argv[4])
folder.mkdir()
tuning = {"parallel_workers": 0, "metrics_endpoint": None, "debug": False, "gzip_enabled": False}
ports = {"host": "127.0.0.1", "grpc_port": grpc_port, "http_port": http_port}
(folder / "settings.json").write_text(json.dumps(tuning | ports))
described = catboost(source, folder) if source.suffix == ".cbm" else network(source, folder)
(folder / "model-settings.json").write_text(json.dumps(described))

"""Writes a tuned MLServer folder, whose scikit-learn network has our weights."""

import json
import sys
from pathlib import Path

import joblib
import numpy as np
from sklearn.neural_network import MLPClassifier

weights, folder, grpc_port, http_port = sys.argv[1], Path(sys.argv[2]), int(sys.argv[3]), int(sys.argv[4])
w0, b0, w1, b1 = np.load(weights).values()
model = MLPClassifier([100]).partial_fit(np.zeros((10, 784), np.float32), range(10), classes=range(10))
model.coefs_, model.intercepts_ = [np.ascontiguousarray(w0.T / 255), np.ascontiguousarray(w1.T)], [b0, b1]
folder.mkdir()
joblib.dump(model, folder / "model.joblib")
tuning = {"parallel_workers": 0, "metrics_endpoint": None, "debug": False, "gzip_enabled": False}
ports = {"host": "127.0.0.1", "grpc_port": grpc_port, "http_port": http_port}
(folder / "settings.json").write_text(json.dumps(tuning | ports))
described = {"name": "digits", "implementation": "mlserver_sklearn.SKLearnModel", "parameters": {"uri": "model.joblib"}}
(folder / "model-settings.json").write_text(json.dumps(described))

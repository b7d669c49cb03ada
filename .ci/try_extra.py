"""Uses one extra, in an environment that has no other: try_extra.py EXTRA PENGUINS.csv"""

import csv
import sqlite3
import sys
from importlib import import_module
from pathlib import Path

from dnn_client import Client, Reading
from dnn_client.plots import plot_epochs
from dnn_server import Server

extra, table = sys.argv[1], Path(sys.argv[2])
rows = list(csv.reader(table.read_text().splitlines()))
if extra == "ray":  # a cluster needs a network of its own, which `make test-cluster` has
    import_module("dnn_server.execution.cluster.driver")

with Server() as server, Client(server.address) as client:
    start, more = (client.sweep, {"trials": 2}) if extra == "sweep" else (client.train, {})
    job = start("m", table, target="species", members=1, epochs=20, **more)
    job.wait()
    assert client.evaluate("m", table).metrics["accuracy"] > 0.9
    if extra == "fast":
        assert (
            client.get_model(client.train("m", table, target="species").wait().reference).origin["kernels"] == "numba"
        )
    if extra == "sklearn":
        frame = import_module("pandas").read_csv(table)
        fitted = import_module("dnn.estimators").DnnClassifier(epochs=20).fit(frame, frame.pop("species"))
        client.import_model("fitted", fitted)
        assert len(client.predict("fitted", frame).to_frame()) == len(frame)
    if extra == "sql":
        import_module("psycopg")
        with sqlite3.connect("rows.db") as database:
            database.execute(f"CREATE TABLE penguins ({', '.join(rows[0])})")
            database.executemany(f"INSERT INTO penguins VALUES ({', '.join('?' * len(rows[0]))})", rows[1:])
        answers = client.predict("m", "sqlite:///rows.db", reading=Reading(query="SELECT * FROM penguins"))
        assert answers.labels.tolist() == client.predict("m", table).labels.tolist()
    if extra == "onnx":
        client.export_model("m", "m.onnx")
    if extra == "plot":
        plot_epochs(job.epochs_so_far(), "m", Path("loss.png"))

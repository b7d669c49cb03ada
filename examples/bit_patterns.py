"""Trains the classic 5-6-8-4-3 network on six bit patterns, through a server of its own.

Run it as `python examples/bit_patterns.py [loss.png]`. The picture needs the `plot` extra.
"""

import json
import sys
from pathlib import Path

from dnn_client import Client, Epoch
from dnn_client.plots import check_plot, plot_epochs
from dnn_server import Server

PATTERNS = Path(__file__).with_suffix(".json")
picture = Path(sys.argv[1] if len(sys.argv) > 1 else "loss.png")
check_plot(picture)

with Server() as server, Client(server.address) as client:
    job = client.train("bits", PATTERNS, preset="classic", hidden=[6, 8, 4], epochs=800, learning_rate=0.6)
    epochs: list[Epoch] = []
    for event in job.events():
        if event.type == "started":
            print("architecture:", "-".join(map(str, event.details["layers"])), "(sigmoid, no biases)")
        elif event.epoch:
            epochs.append(event.epoch)
            if event.epoch.number % 100 == 0:
                print(f"epoch {event.epoch.number}: mean squared error {event.epoch.loss:.5f}")
    model = job.wait().reference
    outputs = client.predict(model, PATTERNS).outputs

patterns = json.loads(PATTERNS.read_text())
print("\ninputs     expected  predicted")
for inputs, expected, predicted in zip(patterns["inputs"], patterns["targets"], outputs, strict=True):
    print(*inputs, "", *expected, "   ", *(f"{value:.2f}" for value in predicted))

plot_epochs(epochs, "Six bit patterns on the classic 5-6-8-4-3 network", picture)
print(f"\nthe loss curve is in {picture}")

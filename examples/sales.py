"""Writes sales.csv, six years of made-up monthly sales of three shops, and newer.csv, the half year after."""

import csv
import math
import random
from pathlib import Path

random.seed(0)
for name, months in {"sales.csv": range(72), "newer.csv": range(72, 78)}.items():
    with Path(name).open("w", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(["month", "shop", "sales"])
        for shop, size in {"Harbour": 300, "Market": 1200, "Station": 5000}.items():
            for month in months:
                usual = size * (1 + month / 150) * (1 + 0.25 * math.sin((month - 3) * math.pi / 6))
                writer.writerow(
                    [f"{2020 + month // 12}-{month % 12 + 1:02}", shop, round(random.gauss(usual, usual / 25))]
                )

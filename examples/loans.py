"""Writes made-up loans, of which about one in twelve goes bad: loans.csv, new_loans.csv to test on, and
old_loans.csv, a few to begin with.
"""

import csv
from pathlib import Path

import numpy as np

rng = np.random.default_rng(0)
for name, count in (("loans.csv", 8000), ("new_loans.csv", 3000), ("old_loans.csv", 120)):
    loans = {
        "amount": rng.integers(2, 70, count) * 500,
        "income": rng.lognormal(11, 0.5, count).round(-2),
        "rate": rng.uniform(5, 25, count).round(1),
        "late_payments": rng.poisson(0.4, count),
        "purpose": rng.choice(["car", "home", "debt", "business"], count),
        "region": rng.choice(["north", "south", "east", "west"], count),
    }
    risk = 0.14 * loans["rate"] + 2 * np.minimum(loans["amount"] / loans["income"], 1) + 0.6 * loans["late_payments"]
    risk += 0.9 * (loans["purpose"] == "business")
    loans["outcome"] = np.where(rng.logistic(size=count) < risk - 6.3, "bad", "good")
    with Path(name).open("w", newline="") as file:
        csv.writer(file).writerows([loans, *zip(*loans.values(), strict=True)])

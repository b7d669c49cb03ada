"""The time of every operation through the CLI, the Python client and HTTP, on small and large data of five sorts."""

import os
from contextlib import chdir
from dataclasses import replace
from functools import partial
from itertools import count
from pathlib import Path

import numpy as np
import pandas as pd

import dnn
from benchmarks.measuring import Quiet, mnist, timed
from benchmarks.million import mixed_rows
from tests.e2e import operations
from tests.e2e.operations import CASES, JOBS, Case, Web
from tests.support import PUBLIC_DATA, Cli, ServerProcess

SMALL_ROWS = 200
NUMBERS = count()
# Those whose time depends on the data. Training is timed up to its job's start.
ON_DATA = {
    "Submit": Case(
        lambda c, m: c.train(m, "rows.csv", target="outcome", new_schema=True, **SETTINGS).cancel(),
        lambda c, m: c("jobs", "cancel", c("train", "rows.csv", f"--name={m}", *FLAGS).strip()),
        lambda w, m: w("POST", "/train", operations.CSV, target="outcome", new_schema=True, dry_run=True, **SETTINGS),
        None,
    ),
    "Predict": Case(
        lambda c, m: c.predict(m, "rows.csv"),
        lambda c, m: c("predict", m, "rows.csv", "-o", "answers.csv"),
        lambda w, m: w("POST", "/predict", operations.CSV, format="csv"),
        None,
    ),
} | {
    name: CASES[name]
    for name in ("Evaluate", "Compare", "Promote", "ExplainModel", "SetThreshold", "ValidateModel", "GetDrift")
}
ON_DATA["Promote"] = replace(CASES["Promote"], cli=lambda c, m: _gate(c, m), http=lambda w, m: _web_gate(w))
SETTINGS, FLAGS = {}, ["--target=outcome", "--new-schema", "--detach"]  # and the image's size, for pixels


def _gate(cli, name):
    done = cli.run("models", "alias", f"{name}:2", "prod", "--if-better", "rows.csv")
    assert done.returncode == 3, done.stderr  # the versions are equal


def _web_gate(web):
    assert web.web.post(f"{web.path}:2/promote?alias=prod", content=operations.CSV).status_code == 409


def _texts(rows):
    frame = pd.read_csv(PUBLIC_DATA / "tables/banking_train.csv.gz").sample(rows, replace=True, random_state=0)
    frame["text"] += " " + frame["text"].sample(frac=1, random_state=1).str.split().str[0].to_numpy()
    return frame.rename(columns={"category": "outcome"})


def _images(rows):
    x, y = mnist("train")
    return pd.DataFrame(x[:rows]).add_prefix("pixel").assign(outcome=y[:rows])


def _wide(rows):
    x = np.random.default_rng(0).normal(size=(rows, 1000)).round(3)
    return pd.DataFrame(x).add_prefix("x").assign(outcome=np.where(x[:, :20].sum(axis=1) > 0, "up", "down"))


def _many_classes(rows):
    rng = np.random.default_rng(0)
    y = rng.integers(500, size=rows)
    x = (rng.normal(size=(500, 10))[y] + rng.normal(0, 0.3, (rows, 10))).round(3)
    return pd.DataFrame(x).add_prefix("x").assign(outcome=[f"class {each}" for each in y])


# By name: how to make so many rows, how many are large, and the settings.
SORTS = {
    "table": (lambda rows: mixed_rows(rows, 4).rename(columns={"y": "outcome"}), 200_000, {}),
    "text": (_texts, 20_000, {}),
    "images": (_images, 20_000, {"image": "28x28"}),
    "wide": (_wide, 5000, {}),
    "classes": (_many_classes, 20_000, {}),
}


def everything(scratch):
    """DNN_BENCH_SORTS may name some of them."""
    with chdir(scratch), ServerProcess(scratch / "data") as server, server.client(reporter=Quiet()) as client:
        time_all = partial(_time_all, client, Cli(server.address, scratch), server.web())
        print(f"\n{'seconds':<34}{'CLI':>8}{'Python':>8}{'HTTP':>8}")
        Path("rows.csv").write_text(operations.CSV)
        Path("space.toml").write_text("dropout = [0.3]")
        dnn.fit("rows.csv", target="outcome", reporter=Quiet()).save("model.safetensors")
        for name in [name for name in CASES if name not in ON_DATA]:
            time_all(name, CASES[name])
        for sort in os.environ.get("DNN_BENCH_SORTS", " ".join(SORTS)).split():
            make, large, settings = SORTS[sort]
            frame = make(5000 + large)
            model = dnn.fit(frame[:5000], target="outcome", epochs=3, reporter=Quiet(), **settings)
            model.save("model.safetensors")
            SETTINGS.update(settings)
            FLAGS.extend(f"--{name}={value}" for name, value in settings.items())
            for rows in (SMALL_ROWS, large):
                operations.CSV = frame[5000 : 5000 + rows].to_csv(index=False).encode()
                Path("rows.csv").write_bytes(operations.CSV)
                print(f"{sort}: {rows:,} rows, {len(operations.CSV) / 2**20:.2g} MiB")
                for name, case in ON_DATA.items():
                    if name != "SetThreshold" or len(model.schema.classes) == 2:
                        time_all(f"  {name}", case)
            del FLAGS[3:]
            SETTINGS.clear()


def _time_all(client, cli, web, title, case):
    by_cli, by_python, by_http = (_fresh_name(client, with_job="Job" in title) for _ in range(3))
    calls = (
        partial(case.cli, cli, by_cli),
        partial(case.python, client, by_python),
        partial(case.http, Web(web, by_http), by_http),
    )
    print(f"{title:<34}" + "".join(f"{timed(call):8.3f}" for call in calls), flush=True)


def _fresh_name(client, with_job):
    name = f"m{next(NUMBERS)}"
    for _ in range(3):
        client.import_model(name, "model.safetensors")
    for version in (3, 1):
        client.set_alias(f"{name}:{version}", "prod")
    if with_job:
        (job := client.train(f"{name}-job", "rows.csv", target="outcome", epochs=2)).wait()
        JOBS[name] = job.id
    return name

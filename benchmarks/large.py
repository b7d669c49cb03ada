"""Files that are larger than the memory which they may take."""

import subprocess
import time
from contextlib import suppress

import numpy as np
import psutil
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet

from benchmarks.measuring import judge, show
from benchmarks.scoring import customers
from tests.support import ServerProcess, environment, with_peak

MILLION = 1_000_000


def run(server, *arguments):
    """The command's peak resident MiB, that of the private memory of the server with its workers, and the seconds."""
    command, began, private = with_peak(*arguments), time.perf_counter(), 0
    own, variables = psutil.Process(server.process.pid), environment(DNN_SERVER=server.address)
    with subprocess.Popen(command, env=variables, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as process:
        while process.poll() is None:
            with suppress(psutil.Error):
                memories = [each.memory_info() for each in (own, *own.children())]
                private = max(private, sum(memory.rss - memory.shared for memory in memories) / 2**20)
            time.sleep(0.05)
        assert process.returncode == 0, arguments
        return float(process.stdout.read()), private, time.perf_counter() - began


def write_customers(path, millions):
    with path.open("wb") as file:
        for seed in range(millions):
            options = pyarrow.csv.WriteOptions(include_header=not seed, quoting_style="none")
            pyarrow.csv.write_csv(pa.Table.from_pandas(customers(MILLION, 100 + seed)), file, options)


def long_table(scratch):
    seconds = {}
    for millions in (5, 20):
        write_customers(file := scratch / "long.csv", millions)
        with ServerProcess(scratch / f"data{millions}") as server:
            client, private, seconds[millions] = run(server, "train", file, "--name=m", "--target=y", "--epochs=1")
        figures = {"dnn train's MiB": client, "the server's private MiB": private, "seconds": seconds[millions]}
        show(f"{millions},000,000 rows of 12 columns", figures, "one epoch")
    judge("dnn train's peak MiB", client, most=400)
    judge("private MiB of the server with its worker", private, most=2048)
    judge("time a row, over that at a quarter of the rows", seconds[20] / seconds[5] / 4, most=1.2)


def large_files(scratch):
    """Each is trained on with --detach, and then predicted by a model of its first rows."""
    frame, rng = customers(3 * MILLION, 3), np.random.default_rng(0)
    words = np.array(["".join(letters) for letters in rng.choice(list("abcdefghijklmnop"), (3000, 6))])
    texts = {"message": list(map(" ".join, words[rng.zipf(1.3, (2 * MILLION, 20)) % len(words)].tolist()))}
    texts = pa.table(texts | {"id": np.arange(2 * MILLION).astype(str), "y": frame["y"][: 2 * MILLION]})
    pixels = rng.integers(256, size=(400_000, 28, 28), dtype=np.uint8)
    wide = rng.normal(size=(20_000, 2000)).round(3)
    wide = pa.table({f"x{index}": each for index, each in enumerate(wide.T)} | {"y": frame["y"][: len(wide)]})
    quickly = {"method": "gzip", "compresslevel": 1}
    writers = {
        "table.csv.gz": lambda path, n: frame[:n].to_csv(path, index=False, compression=quickly),
        "table.parquet": lambda path, n: frame[:n].to_parquet(path),
        "records.json": lambda path, n: frame[:MILLION][:n].to_json(path, orient="records"),
        "columns.json": lambda path, n: frame[:MILLION][:n].to_json(path),
        "lines.jsonl": lambda path, n: frame[:MILLION][:n].to_json(path, orient="records", lines=True),
        "texts.csv": lambda path, n: pyarrow.csv.write_csv(texts[:n], path),
        "wide.csv": lambda path, n: pyarrow.csv.write_csv(wide[:n], path),
        "images.npz": lambda path, n: np.savez(path, x=pixels[:n], y=pixels[:n, 0, 0] % 10),
    }
    for name, write in writers.items():
        write(small := scratch / f"small_{name}", 2000)
        write(file := scratch / name, None)
        flags = ["--name=m", "--epochs=1", *([] if name.endswith(".npz") else ["--target=y"])]
        with ServerProcess(scratch / f"data_{name}", "--max-training-mib=100000") as server:
            run(server, "train", small, *flags)
            predicting, _, _ = run(server, "predict", "m", file, "-o", scratch / "answers.csv")
            training, _, _ = run(server, "train", file, *flags, "--new-schema", "--detach")
        print(f"\n{name}, {file.stat().st_size >> 20} MiB")
        judge("dnn train's peak MiB", training, most=400)
        judge("dnn predict's peak MiB", predicting, most=300)
        file.unlink()

"""`make bench`, or `make bench ONLY="epochs serving"`. Linux, with two cores or more and nothing else running."""

import sys
import tempfile
from pathlib import Path

from threadpoolctl import threadpool_info

from benchmarks import (
    coordination,
    encoders,
    everything,
    forecasts,
    growth,
    grpc_servers,
    insight,
    large,
    million,
    page,
    scoring,
    serving,
    sharing,
    tables,
    training,
)

PARTS = {
    part.__name__: part
    for part in (
        *(training.epochs, training.job_overhead, training.classic, training.late_epochs, training.threads),
        *(training.digits, tables.tables, tables.cores, million.million, insight.insight),
        *(scoring.bulk, scoring.records, large.long_table, large.large_files),
        *(serving.serving, serving.latency, serving.counting, sharing.sharing, grpc_servers.grpc_servers),
        *(growth.rows, growth.reading, growth.catalogue, page.page),
        *(encoders.encoder_speed, encoders.encoder_accuracy, forecasts.forecasts, tables.small_tables),
        everything.everything,
        coordination.coordination,
    )
}

if __name__ == "__main__":
    for library in threadpool_info():
        print(f"BLAS: {library['internal_api']} {library['version']}, kernel {library.get('architecture')}")
    for name in sys.argv[1:] or PARTS:
        with tempfile.TemporaryDirectory() as scratch:
            PARTS[name](Path(scratch))

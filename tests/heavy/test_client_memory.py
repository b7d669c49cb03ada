"""The commands' memory, on files that would take several times as much if they were held."""

import pytest

from tests.production.data import loans
from tests.support import Cli, ServerProcess, peak_mib

pytestmark = pytest.mark.full


def test_training_and_predicting_stay_within_their_bounds(tmp_path):
    frame = loans(50_000, 1).astype({"opened": str})
    header, rows = frame.to_csv(index=False).split("\n", 1)
    (tmp_path / "small.csv").write_text(f"{header}\n{rows}")
    (tmp_path / "rows.csv").write_text(f"{header}\n{rows * 60}")
    records = frame.to_json(orient="records")[1:-1]
    (tmp_path / "rows.json").write_text(f"[{','.join([records] * 5)}]")
    with ServerProcess(tmp_path / "data") as server:
        cli, flags = Cli(server.address, tmp_path), ["--name=m", "--target=outcome", "--epochs=1", "--hidden=4"]
        cli("train", "small.csv", *flags)
        assert peak_mib(cli, "predict", "m", "rows.json", "-o", "answers.csv") < 300
        assert len((tmp_path / "answers.csv").read_text().splitlines()) == 1 + 250_000
        assert peak_mib(cli, "train", "rows.csv", *flags, "--detach") < 400

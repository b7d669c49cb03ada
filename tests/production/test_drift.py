import asyncio
import pickle

import numpy as np
import pytest
from google.protobuf.json_format import ParseDict

import dnn
from benchmarks.drift import measure
from dnn_api.v1 import dnn_pb2 as pb
from dnn_client import AsyncClient, Client, PermissionDenied
from dnn_server import Server
from dnn_server.execution.recent import RecentRows
from tests.interfaces import Interfaces
from tests.production.data import lender, loans
from tests.support import QUICK, SAMPLES, blobs, mnist, public

NEW = loans(500, 1)
FRACTIONS = NEW.assign(rate=NEW.rate / 100)


def records(frame):
    return frame.assign(opened=frame.opened.astype(str)).replace({np.nan: None}).to_dict("records")


@pytest.mark.parametrize("count", [60, 500, 10_000])
def test_rows_like_the_training_rows_raise_nothing(count):
    for seed in range(1, 1 + min(20, 10_000 // count)):
        assert lender().drift(loans(count, seed)).changes == []


@pytest.mark.parametrize(
    ("changed", "wanted"),
    [
        (
            {"rate": NEW.rate / 100},
            {"rate": f"median {np.quantile(NEW.rate, 0.5, method='nearest') / 100:.3g}, was 12."},
        ),
        ({"income": NEW.income * 1.3}, {"income": "median 7"}),
        ({"gains": NEW.gains / 1000}, {"gains": "100% under 1,"}),
        ({"years": np.nan}, {"years": "100% missing, was 2"}),
        ({"years": NEW.years.fillna(0)}, {"years": "0% missing, was 2"}),
        ({"rate": NEW.years, "years": NEW.rate}, {"rate": "% missing, was 0%; median", "years": "0% missing"}),
        ({"owner": True}, {"owner": "0% 'false', was "}),
        ({"purpose": NEW.purpose.replace("debt", "loan")}, {"purpose": "% unseen categories, was 0%"}),
        ({"purpose": NEW.town, "town": NEW.purpose}, {"purpose": "100% unseen", "town": "100% unseen"}),
        ({"opened": "1970-01-01"}, {"opened": "100% before 2020-01-01, was 0%"}),
        ({"opened": "9999-12-31"}, {"opened": "100% after 2024-06-"}),
        ({"rate": NEW.rate.where(NEW.index >= 150, 0.1)}, {"rate": "30% under 5."}),
        ({"note": NEW.note.str[:10]}, {"note": "median length 10, was 3"}),
        ({"opened": "2023-01-01", "purpose": NEW.purpose.str.upper(), "rate": NEW.rate.astype(np.float32)}, {}),
    ],
)
def test_500_rows_show_what_moved_and_how(changed, wanted):
    found = lender().drift(NEW.assign(**changed))
    assert sorted(found.drifted) == sorted(wanted)
    for name, words in wanted.items():
        assert words in dict(found.changes)[name]
    for column in found.columns:
        assert sum(column.before) == pytest.approx(1) == sum(column.now)


@pytest.mark.parametrize(("count", "levels"), [(300, 100), (500, 250), (3000, 1000)])
def test_many_even_categories_raise_nothing_until_one_takes_over(count, levels):
    cells = np.char.add("v", np.random.default_rng(0).integers(0, levels, 20_000).astype(str))
    model = dnn.fit({"c": cells[:count]}, np.arange(count) % 2, reading=dnn.Reading(kinds={"c": "category"}), **QUICK)
    assert model.drift({"c": cells[count:]}).drifted == []
    assert model.drift({"c": [cells[0]] * 500}).drifted == ["c"]


def test_a_handful_of_rows_raises_nothing_and_says_so():
    found = lender().drift(FRACTIONS[:20])
    assert (found.changes, found.can_tell, found.notices) == (
        [],
        False,
        ["it takes 50 rows to tell, and this is of 20 rows"],
    )


def test_arrays_pictures_and_answers_are_watched():
    x, y = blobs(900)
    model = dnn.fit(x[:600], y[:600], hidden=[8], epochs=30)
    assert model.drift(x[600:]).changes == []
    assert model.drift(x[600:] * [1, 1, 10, 1]).drifted == ["3"]
    assert "answer: target" in dict(model.drift(x[600::3]).changes)
    pixels, labels = mnist(SAMPLES / "mnist_train_1000.csv.gz")
    model = dnn.fit(pixels[:700], labels[:700], **QUICK)
    assert model.drift(pixels[700:]).drifted == []
    assert model.drift(255 - pixels[700:]).drifted == ["brightness"]


@pytest.mark.full
def test_a_sorted_file_is_sampled_all_over(client, name, tmp_path):
    x = np.random.default_rng(0).normal(size=(300_000, 1)).round(3)
    client.import_model(name, dnn.fit({"x": x[:2000, 0]}, x[:2000, 0] > 0, **QUICK))
    np.savetxt(tmp_path / "sorted.csv", np.sort(x, axis=0), "%g", header="x", comments="")
    found = client.drift(name, tmp_path / "sorted.csv")
    assert (found.rows, found.drifted) == (20_000, [])
    client.predict(name, tmp_path / "sorted.csv")
    assert (client.drift(name).rows, client.drift(name).drifted) == (1000, [])


def test_every_interface_gives_the_same_report(server, client, stub, cli, name):
    client.import_model(name, lender())
    FRACTIONS.to_csv(cli.folder / "d.csv", index=False)

    async def call():
        async with AsyncClient(server.address) as aio:
            return await aio.drift(name, FRACTIONS)

    here = lender().drift(FRACTIONS)
    assert client.drift(name, FRACTIONS).columns == asyncio.run(call()).columns == here.columns
    assert cli.json("drift", name, "d.csv", "--plot", "d.png")["drifted"] == ["rate"]
    assert (cli.folder / "d.png").stat().st_size > 10_000
    raw = stub.GetDrift(ParseDict({"model": name, "inputs": {"records": records(FRACTIONS)}}, pb.GetDriftRequest()))
    assert (raw.drifted, raw.columns[0].changes) == (["rate"], here.columns[0].changes)
    assert client.drift(name).rows == 0
    assert client.drift(client.set_threshold(name, FRACTIONS, recall=0.5).reference, FRACTIONS).drifted == ["rate"]


def test_the_latest_calls_show_a_change_and_then_its_end(client, stub, cli, name):
    client.import_model(name, lender())
    client.predict(name, loans(3000, 2))
    client.evaluate(name, FRACTIONS)
    assert (client.drift(name).rows, client.drift(name).changes) == (1000, [])
    requests = [
        ParseDict({"model": name, "inputs": {"records": [row]}}, pb.PredictStreamRequest())
        for row in records(FRACTIONS)
    ]
    assert len(list(stub.PredictStream(iter(requests)))) == 500
    assert "  rate  " in (said := cli("drift", name))
    assert "1 of 9 columns moved" in said and "median 0.12" in said
    client.predict(name, loans(1000, 3))
    assert client.drift(name).changes == []


def test_a_fresh_change_shows_before_it_fills_the_window():
    recent = RecentRows(lender())
    for frame in (loans(1000, 2), NEW[:130].assign(income=NEW.income * 1.6)):
        recent.count(lender().check(frame, dnn.Reading()).inputs, lender().predict(frame).outputs)
    assert (recent.report().drifted, recent.report().rows) == (["income"], 125)


def test_the_server_keeps_counts_of_a_bounded_size_and_passes_over_calls_when_counting_takes_too_long():
    recent, inputs = RecentRows(lender()), lender().check(NEW[:1].assign(town="Secretville"), dnn.Reading()).inputs
    for _ in range(20_000):
        recent.count(inputs, np.array([[0.5, 0.5]]))
    assert 200 < recent.report().rows <= 1000
    kept = pickle.dumps([vars(block.tally) for block in recent._blocks])
    assert len(kept) < recent.most_bytes and b"Secretville" not in kept


def test_a_large_call_is_counted_though_small_ones_have_used_up_the_time():
    recent, model = RecentRows(lender()), lender()
    small, large = (
        (model.check(rows, dnn.Reading()).inputs, model.predict(rows).outputs)
        for rows in (FRACTIONS[:1], loans(1000, 3))
    )
    for _ in range(3000):
        recent.count(*small)
    recent.count(*large)
    assert (recent.report().rows, recent.report().changes) == (1000, [])


def test_odd_rows_get_the_same_notice_through_every_interface(server, client, stub, cli, name):
    client.import_model(name, lender())
    rows = records(NEW[:4].drop(columns="outcome").assign(town="town1"))
    rows[:3] = rows[0] | {"rate": 0.12}, rows[1] | {"income": 1e9}, dict.fromkeys(rows[2])
    interfaces = Interfaces(server, client, stub, cli, name).for_records(rows)
    empty, outside = interfaces["dnn.load, records"][2]
    assert empty.startswith("1 row had only missing values in 'gains', 'income'")
    assert outside == "2 cells in 'income', 'rate' lay far outside what training saw: check the unit or the date"
    assert {interface: notices for interface, (_, _, notices) in interfaces.items()} == {
        interface: [empty, outside] for interface in interfaces
    }
    assert lender().predict(loans(5000, 4)).noticed.outside == {}
    assert dnn.fit(NEW[:10], target="outcome", from_model=lender(), epochs=1).predict(NEW).noticed.outside == {}
    assert lender().statistics.bounds.high[1] % 100_000 == 0  # which hides the largest income


def test_a_notice_in_a_batch_reaches_its_own_caller_alone(client, stub, name):
    x, y = blobs()
    client.import_model(name, dnn.fit(x, y, **QUICK))
    rows = [(row * [1, 1, 1000 if n == 20 else 1, 1]).tolist() for n, row in enumerate(x[:40])]
    requests = (ParseDict({"model": name, "inputs": {"rows": [row]}}, pb.PredictStreamRequest()) for row in rows)
    found = [dict(each.prediction.outside) for each in stub.PredictStream(requests)]
    assert found == [{}] * 20 + [{"3": 1}] + [{}] * 19


def test_histograms_are_for_the_admin_alone():
    with Server(admin_token="a", predict_token="p") as server, Client(server.address, "p") as caller:
        Client(server.address, "a").import_model("m", lender())
        with pytest.raises(PermissionDenied):
            caller.drift("m", NEW)


@pytest.mark.full
@pytest.mark.parametrize("table", ["credit", "hpc", "concrete", "lending"])
def test_public_tables_raise_nothing_until_they_are_spoilt(table):
    public("tables")
    found = measure(table)
    assert found["false alarms"] == []
    assert found["found"] / found["spoilt"] > 0.9


def test_a_date_far_outside_training_gets_the_range_notice():
    row = loans(1, 1)
    assert lender().predict(row.assign(opened=np.datetime64("2023-03-01"))).noticed.outside == {}
    for far in ("1970-01-01", "2052-03-01"):
        assert lender().predict(row.assign(opened=np.datetime64(far))).noticed.outside == {"opened": 1}

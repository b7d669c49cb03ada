"""The same messy rows and pictures get the same answer through every interface: that of their clean form."""

from datetime import date, timedelta

import numpy as np
import pandas as pd
import pytest
from google.protobuf.json_format import ParseDict

import dnn
from dnn_api.v1 import dnn_pb2 as pb
from dnn_client import InvalidInput, Reading
from tests.drawing import STYLES, redraw
from tests.interfaces import Interfaces, csv_bytes, of_prediction
from tests.support import QUICK, SAMPLES, Recorder, mnist, refusal, same_weights

SMALL = {"hidden": [16], "epochs": 5, "members": 2}
TARGETS = {0: ["plan"], 1: ["spend"], 2: ["late", "lost"]}


def clean_records(rng, rows, towns=("Köln", "São Paulo", "007")):
    records = []
    for row in range(rows):
        record = {
            "customer_id": f"c{rng.integers(10**9)}",
            "income": round(float(rng.uniform(1000, 90_000)), 2),
            "member": bool(rng.integers(2)),
            "since": date(2024, 1, 25) + timedelta(int(row and rng.integers(700))),
            "town": str(rng.choice(towns)),
            "weight": float(rng.integers(1000, 9000) * 10),
        }
        is_missing = {name: None for name in list(record)[1:] if row and rng.random() < 0.1}
        targets = {"plan": "abc"[row % 3], "spend": row * 3 + 1, "late": row % 2, "lost": row % 3 // 2}
        records.append(record | is_missing | targets)
    return records


def mess(records, rng, is_european):
    """As people write them, in one notation."""
    marks = str.maketrans(",.", ".,") if is_european else {}
    days = ["{:%d/%m/%Y}", "{:%d.%m.%Y}"] if is_european else ["{:%m/%d/%Y}", "{:%m/%d/%y}"]
    spellings = {
        "income": [
            lambda v, f=f: f.format(v).translate(marks) for f in ("{:.2f}", "${:,.2f}", "{:,.2f} €", " {:,.2f} ")
        ],
        "member": [bool, str, lambda v: "yes" if v else "NO", lambda v: str(int(v))],
        "since": [f.format for f in (*days, "{:%d %B %Y}", "{:%b %d, %Y}", "{:%Y-%m-%d}")],
        "town": [str, str.upper, " {} ".format],
        "weight": [lambda v: f"{v:,.0f}".translate(marks), int],
    }

    def spell(name, value):
        if value is None:
            return rng.choice([None, "", "NA"] if name != "town" else [None, ""])
        return rng.choice(spellings[name])(value) if name in spellings else value

    return [{name: spell(name, value) for name, value in record.items()} for record in records]


def for_training(seed):
    """One form for each column, because a column of mixed forms is another kind."""
    rng = np.random.default_rng(seed)
    clean, order = clean_records(rng, 90), "{:%d/%m/%Y}" if seed % 2 else "{:%m/%d/%Y}"
    wanted = ["customer_id", "income", "member", "since", "town", "weight", *TARGETS[seed % 3]]
    pairs = zip(mess(clean, rng, seed % 2), clean, strict=True)
    forms = [
        m | {"member": c["member"], "town": c["town"], "since": c["since"] and order.format(c["since"])}
        for m, c in pairs
    ]
    return [{name: record[name] for name in wanted} for record in forms], TARGETS[seed % 3]


def assert_all_agree(answers, expected):
    labels, outputs, notices = expected
    for interface, (own_labels, own_outputs, own_notices) in answers.items():
        np.testing.assert_allclose(own_outputs, outputs, rtol=1e-5, atol=1e-6, err_msg=interface)
        assert own_labels in (labels, NotImplemented), interface
        assert own_notices == notices, interface


@pytest.mark.parametrize("seed", [0, 1, *(pytest.param(seed, marks=pytest.mark.full) for seed in range(2, 18))])
def test_messy_rows(server, client, stub, cli, name, seed):
    records, target = for_training(seed)
    client.train(name, records, target=target, **SMALL).wait()
    interfaces, rng = Interfaces(server, client, stub, cli, name), np.random.default_rng(100 + seed)
    assert interfaces.loaded.schema.columns == {
        "income": "number", "member": "boolean", "since": "date", "town": "category", "weight": "number"
    }  # fmt: skip
    many = clean_records(rng, 40, towns=("Köln", "São Paulo", "007", "Atlantis"))
    # Alone, this one shows neither a decimal mark nor the order of its date.
    lone = [many[0] | {"income": None, "since": date(2025, 4, 3), "weight": 7500.0}]
    lone_text = [
        lone[0] | {"since": "03/04/2025", "weight": "7.500"}
        if seed % 2
        else lone[0] | {"since": "04/03/2025", "weight": "7,500"}
    ]
    for clean, messy in ((many, mess(many, rng, seed % 2)), (lone, lone_text)):
        # A column that the model does not take plays no part, whatever notation it seems to have.
        extra = {"tags": "1.2" if seed % 2 else "1,2", "exported": "12/25/2024" if seed % 2 else "25/12/2024"}
        inputs = [{name: record[name] for name in list(record)[:6]} | extra for record in messy]
        assert_all_agree(interfaces.for_records(inputs), of_prediction(interfaces.loaded.predict(clean)))


@pytest.mark.parametrize("seed", [0, *(pytest.param(seed, marks=pytest.mark.full) for seed in (1, 2))])
def test_every_interface_trains_the_same_model(client, stub, web, name, seed):
    records, target = for_training(seed)
    here = dnn.fit(pd.DataFrame(records), target=target, reporter=Recorder(), **SMALL)
    client.train(name, csv_bytes(records), target=target, **SMALL).wait()
    request = {"name": name, "inputs": {"records": records}, "target_columns": target, "settings": SMALL}
    first, *_ = stub.Train(ParseDict(request, pb.TrainRequest()))
    assert "left out 'customer_id'" in first.queued.notices[0]
    started = web.post(f"/v1/models/{name}/train", params={"target": target, **SMALL}, content=csv_bytes(records))
    client.job(started.json()["job"]).wait()
    for version in (1, 2, 3):
        there = client.get_model(f"{name}:{version}")
        assert (there.columns, there.task, there.notation) == (
            here.schema.columns,
            here.schema.task,
            here.schema.notation,
        )
        assert same_weights(client.get_weights(there.reference), here.weights)


@pytest.mark.full
def test_pictures(server, client, stub, cli, name):
    x, y = mnist(SAMPLES / "mnist_train_1000.csv.gz")
    client.train(name, x, y, hidden=[32], epochs=10).wait()
    interfaces = Interfaces(server, client, stub, cli, name)
    paths = [path for index, style in enumerate(STYLES) for path in redraw(x[index : index + 1], style, cli.folder)]
    answers = interfaces.for_pictures(paths)
    assert_all_agree(answers, answers["dnn.load, paths"])
    assert (np.array(answers["gRPC"][0], int) == y[: len(paths)]).mean() > 0.7


def test_each_interface_spells_an_option_in_its_own_way(client, stub, web, cli, name):
    client.train(name, {"day": [date(2025, 1, 1), date(2025, 6, 1)]}, [0, 1], **QUICK).wait()
    record = {"day": "03/04/2025"}
    request = ParseDict({"model": name, "inputs": {"records": [record]}}, pb.PredictRequest())
    assert refusal(lambda: stub.Predict(request))[1].endswith(
        '`reading.date_order: "dmy"` or `reading.date_order: "mdy"`'
    )
    assert cli.error("predict", name, "-", input="day\n03/04/2025\n").endswith("--date-order dmy or --date-order mdy")
    refused = web.post(f"/v1/models/{name}/predict", json=record).json()
    assert refused["detail"].endswith("`date_order=dmy` or `date_order=mdy`")
    with pytest.raises(InvalidInput, match=r"give Reading\(date_order='dmy'\) or"):
        client.predict(name, record)
    request.reading.date_order = "mdy"
    march = client.predict(name, {"day": date(2025, 3, 4)}).outputs
    np.testing.assert_allclose(list(stub.Predict(request).probabilities.rows[0]), march[0])
    np.testing.assert_array_equal(client.predict(name, record, reading=Reading(date_order="mdy")).outputs, march)


def test_an_error_from_the_server_is_spelled_for_the_command_line(cli, model):
    (cli.folder / "d.csv").write_text("x,y\n1,a\n2,b\n")
    assert "or --new-schema to go ahead" in cli.error("train", "d.csv", "--name", model, "--target", "y")


def test_inline_data_takes_the_callers_word_for_its_columns(client, stub, name):
    records = [
        {"id": row, "zip": row % 3, "x": "n.k." if row == 5 else str(row / 2), "y": row % 2} for row in range(30)
    ]
    reading = {"kinds": {"id": "number", "zip": "category"}, "missing": ["n.k."]}
    request = {"name": name, "inputs": {"records": records}, "target_columns": ["y"], "reading": reading}
    list(stub.Train(ParseDict(request | {"settings": QUICK}, pb.TrainRequest())))
    assert client.get_model(name).columns == {"id": "number", "x": "number", "zip": "category"}


def test_on_the_server_a_string_is_never_a_path(client, stub, name, tmp_path):
    x, y = mnist(SAMPLES / "mnist_train_1000.csv.gz")
    client.train(name, x[:60], y[:60], **QUICK).wait()
    (path,) = map(str, redraw(x[:1], "dark.png", tmp_path))
    for inputs in ({"values": [path]}, {"rows": [[path]]}, {"records": [{"file": path}]}):
        request = ParseDict({"model": name, "inputs": inputs}, pb.PredictRequest())
        assert refusal(lambda r=request: stub.Predict(r))[0] == "INVALID_ARGUMENT"


def test_records_have_no_order_so_a_model_of_arrays_refuses_them(stub, model):
    request = ParseDict({"model": model, "inputs": {"records": [dict.fromkeys("dcba", 1)]}}, pb.PredictRequest())
    assert "not named columns" in refusal(lambda: stub.Predict(request))[1]

import gzip
import json
from itertools import islice

import pandas as pd
import pytest

from tests.drawing import redraw
from tests.http.support import FILE, begun, events_in, problem
from tests.support import ENDLESS, PENGUINS, QUICK, SAMPLES, mnist, same_weights, until, zipped


def train(web, name, content=FILE, route="train", **query):
    return web.post(f"/v1/models/{name}/{route}", params={"target": "species", **QUICK, **query}, content=content)


def test_a_file_becomes_a_job_whose_events_resume(server, web, client, name):
    started = train(web, name, ignore="year", category="flipper_length_mm", epochs=5)
    job = started.json()
    assert (started.status_code, started.headers["location"]) == (202, f"/v1/jobs/{job['job']}")
    assert (job["understood"]["left_out"], job["settings"]["epochs"]) == ({"year": "as asked"}, 5)
    whole = web.get(job["events"])
    events = list(events_in(whole.iter_lines()))
    assert whole.headers["content-type"] == "text/event-stream"
    assert [event["type"] for event in events] == ["queued", "started", *["epoch"] * 5, "succeeded"]
    assert "id: 3\nevent: epoch\ndata: {" in whole.text
    assert list(events_in(web.get(job["events"], headers={"Last-Event-ID": "4"}).iter_lines())) == events[4:]
    assert web.get(job["events"], headers={"Last-Event-ID": "8"}).status_code == 204
    assert web.get(started.headers["location"]).json()["succeeded"] == events[-1]["succeeded"]
    assert client.get_model(name).columns["flipper_length_mm"] == "category"
    until(lambda: not list((server.data_dir / "incoming").iterdir()))


@pytest.mark.full
def test_a_dry_run_tells_what_was_understood_and_stores_nothing(server, web, name):
    content = pd.read_csv(PENGUINS).rename_axis("id").to_csv()
    datasets = set((server.data_dir / "datasets").iterdir())
    found = train(web, name, content, dry_run=True).json()
    assert (found["understood"]["task"], list(found["understood"]["left_out"])) == ("classification", ["id"])
    assert "name a column in `number`, `category`" in found["notices"][0]
    assert "job" not in found
    assert name not in [job["name"] for job in web.get("/v1/jobs").json()["jobs"]]
    assert set((server.data_dir / "datasets").iterdir()) == datasets
    outline = web.post("/v1/outline", content=content).json()
    assert (outline["rows"], outline["columns"][3]["kind"], outline["columns"][3]["examples"][0]) == (
        344,
        "number",
        "39.1",
    )


@pytest.mark.full
def test_a_job_is_watched_live_and_cancelled(web, name):
    job = train(web, name, **ENDLESS, schedule="cosine").json()
    with web.stream("GET", job["events"]) as stream:
        events = events_in(stream.iter_lines())
        assert [event["type"] for event in islice(events, 3)] == ["queued", "started", "epoch"]
        assert web.post(f"/v1/jobs/{job['job']}/cancel").json()["state"] == "cancelled"
        assert list(events)[-1]["type"] == "cancelled"


@pytest.mark.full
def test_a_workbook_trains_as_it_does_from_the_command_line(web, client, name, tmp_path):
    pd.read_csv(PENGUINS).to_excel(tmp_path / "t.xlsx", index=False)
    first, again = (train(web, name, (tmp_path / "t.xlsx").read_bytes(), request_id=name).json() for _ in range(2))
    assert again["job"] == first["job"]
    client.job(first["job"]).wait()
    client.train(name, tmp_path / "t.xlsx", target="species", **QUICK).wait()
    assert same_weights(client.get_weights(f"{name}:1"), client.get_weights(f"{name}:2"))
    client.job(train(web, name, from_model=f"{name}:1").json()["job"]).wait()
    assert client.get_model(name).origin["parent"] == f"{name}:1"
    for dry_run in (True, False):
        assert "`new_schema=true`" in problem(
            train(web, name, target="island", dry_run=dry_run), 409, "SCHEMA_CONFLICT"
        )


@pytest.mark.full
def test_a_zip_of_pictures_trains_as_its_folder_does(web, client, name, tmp_path):
    x, y = mnist(SAMPLES / "mnist_train_1000.csv.gz")
    for digit, label in ((0, "null"), (1, "één")):
        (tmp_path / "set" / label).mkdir(parents=True)
        redraw(x[y == digit][:12], "dark.png", tmp_path / "set" / label)
    files = {str(path.relative_to(tmp_path)): path.read_bytes() for path in tmp_path.rglob("*.png")}
    content = zipped(files | {"__MACOSX/set/._1.png": b"", "set/.DS_Store": b""})
    client.job(train(web, name, content, target=[]).json()["job"]).wait()
    client.train(name, tmp_path / "set", **QUICK).wait()
    assert same_weights(client.get_weights(f"{name}:1"), client.get_weights(f"{name}:2"))
    assert web.post("/v1/outline", content=content).json()["labels"] == {"null": 12, "één": 12}
    assert web.post(f"/v1/models/{name}/evaluate", content=content).json()["rows"] == 24


@pytest.mark.full
def test_a_sweep(web, name):
    job = train(web, name, route="sweep", trials=2, space=json.dumps({"dropout": [0, 0.3]})).json()
    events = list(events_in(web.get(job["events"]).iter_lines()))
    assert {event["trial"]["number"] for event in events if event["type"] == "trial"} == {1, 2}
    assert events[-1]["type"] == "succeeded"
    assert "JSON object" in problem(train(web, name, route="sweep", space="[1"), 400)
    assert "nosuch" in problem(train(web, name, route="sweep", space='{"nosuch": [1]}', dry_run=True), 400)


@pytest.mark.full
@pytest.mark.parametrize(
    ("query", "told"),
    [
        ({"epoch": 3}, "did you mean epochs?"),
        ({"epochs": 0}, "epochs must be a whole number from 1"),
        ({"batch-size": "many"}, "`batch_size` must be a whole number"),
        ({"encoding": "undefined"}, "there is no encoding"),
        ({"header_rows": 5000}, "fewer rows than"),
        ({"max_expansion": 9999}, "there is no parameter"),
        ({"target": "kind"}, "the file has no column 'kind'; it has 'species'"),
    ],
)
def test_bad_settings_are_named(web, name, query, told):
    assert told in problem(train(web, name, **query), 400)


def test_what_cannot_work_is_refused_before_its_upload(server, name):
    for path, status in ((f"{name}/train?epochs=0", 400), (f"{name}/predict", 404), (f"{name}/evaluate", 404)):
        with begun(server.url, f"/v1/models/{path}", 10**9, Expect="100-continue") as connection:
            assert connection.recv(12) == b"HTTP/1.1 %d" % status
    with begun(server.url, f"/v1/models/{name}/train", 10**9, Expect="100-continue") as connection:
        assert connection.recv(12) == b"HTTP/1.1 100"
        connection.sendall(FILE)
        until(lambda: list((server.data_dir / "incoming").iterdir()))
    until(lambda: not list((server.data_dir / "incoming").iterdir()))


def test_an_unknown_job(web):
    assert "there is no job" in problem(web.get("/v1/jobs/0123/events"), 404)
    assert "Last-Event-ID" in problem(web.get("/v1/jobs/0123/events", headers={"Last-Event-ID": "-1"}), 400)


def test_a_form_adds_a_validation_file(client, web, name):
    header, *lines = FILE.splitlines(keepends=True)
    training, validation = (b"".join([header, *part]) for part in (lines[::2], lines[1::2]))
    settings, path = {"target": "species", "epochs": 3, "members": 1}, f"/v1/models/{name}/train"
    files = [("validation_file", ("v.csv.gz", gzip.compress(validation))), ("file", ("t.csv", training))]
    assert web.post(path, params=settings | {"dry_run": True}, files=files).json()["settings"]["validation"] == 0
    by_http = client.job(web.post(path, params=settings, files=files).json()["job"]).wait()
    assert by_http.metrics == client.train(name, training, validation_data=validation, **settings).wait().metrics
    assert "give -F file=@FILE" in problem(web.post(path, params=settings, files=files[:1]), 400)
    assert "each once" in problem(web.post(path, params=settings, files=files * 2), 400)
    assert "v.csv" in problem(
        web.post(path, params=settings, files=[files[1], ("validation_file", ("v.csv", b"a\n1\n"))]), 400
    )
    empty = [files[1], ("validation_file", ("v.csv", b""))]
    assert "v.csv is empty" in problem(web.post(path, params=settings, files=empty), 400)
    for media in ("multipart/form-data", "multipart/form-data; boundary=x"):
        assert "malformed" in problem(web.post(path, content=b"--x\r\nbroken", headers={"Content-Type": media}), 400)


def test_a_dry_run_stores_nothing(server, web, name):
    before = set((server.data_dir / "datasets").iterdir())
    content = FILE.replace(b"Biscoe", name.encode())
    assert web.post(f"/v1/models/{name}/train?target=species&dry_run", content=content).status_code == 200
    assert set((server.data_dir / "datasets").iterdir()) == before

"""Data behind a URL: on the web, in a bucket or in a database."""

import base64
import io
import json
import sqlite3
import ssl
import threading
import traceback
from contextlib import closing, contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import quote, unquote

import numpy as np
import pandas as pd
import pytest
import trustme
from PIL import Image

import dnn
from dnn_client import Reading
from tests.services import ACCESS_KEY, PASSWORD, SECRET_KEY, postgresql, seaweedfs
from tests.support import PENGUINS, QUICK, Cli, Recorder, dataset_bytes, free_port, read_dataset, zipped

FRAME, CSV = pd.read_csv(PENGUINS), PENGUINS.read_bytes()
SECRET, ALL = "hunter2", "SELECT * FROM penguins"
TRAIN = ["--target", "species", "--epochs", 2, "--members", 1]


def understood(source, **options):
    return dataset_bytes(read_dataset(source, target="species", reporter=Recorder(), **options))


def same_rows(source, **options):
    """As the file has them, whatever the notation was."""
    ours, expected = (
        read_dataset(*each, "species", Recorder(), **own)
        for each, own in (((source, None), options), ((PENGUINS, None), {"missing": ["NA"]}))
    )
    assert ours.column_types == expected.column_types
    assert ours.targets["species"].texts() == expected.targets["species"].texts()
    return all(ours.inputs[name].texts() == column.texts() for name, column in expected.inputs.items())


def failure(source, **options):
    """With the whole traceback, as a log would have it."""
    with pytest.raises(dnn.DnnError) as caught:
        understood(source, **options)
    return "".join(traceback.format_exception_only(caught.value)) + repr(caught.value.__context__)


@contextmanager
def serving(answer, context=None):
    """`answer` gives the status, the headers and the body for a request."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            status, headers, body = answer(self)
            self.send_response(status)
            for name, value in {"Content-Length": len(body), **headers}.items():
                self.send_header(name, str(value))
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        if context:
            server.socket = context.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield f"127.0.0.1:{server.server_port}"
        server.shutdown()


@pytest.fixture
def site(tmp_path, monkeypatch):
    """A real HTTPS server, whose authority the system is told to trust."""
    authority, context = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert("127.0.0.1").configure_cert(context)
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "ca.pem"))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setenv("HOME", str(tmp_path))
    login = "Basic " + base64.b64encode(f"ann:{SECRET}".encode()).decode()

    def answer(request):
        is_known = request.headers["Authorization"] == login
        return {
            "/rows.csv": (200, {}, CSV),
            "/my%20rows.parquet": (200, {}, FRAME.to_parquet()),
            "/rows.zip": (200, {}, zipped({"rows.csv": CSV})),
            "/private.csv": (200, {}, CSV) if is_known else (401, {}, b""),
            "/moved.csv": (302, {"Location": "/private.csv"}, b""),
            "/cut.csv": (200, {"Content-Length": len(CSV)}, CSV[: CSV.index(b"\n", 5000) + 1]),
            "/page": (200, {}, b"\n<!DOCTYPE html>\n<p>Sign in</p>"),
        }.get(request.path.partition("?")[0], (404, {}, b""))

    with serving(answer, context) as address:
        yield address


def test_a_file_on_the_web_is_that_file(site, tmp_path):
    assert understood(f"https://{site}/rows.csv") == understood(f"https://{site}/rows.zip") == understood(PENGUINS)
    assert same_rows(f"https://{site}/my rows.parquet")
    assert understood(f"https://ann:{SECRET}@{site}/private.csv") == understood(PENGUINS)
    assert "401" in failure(f"https://{site}/private.csv")
    (netrc := tmp_path / ".netrc").write_text(f"machine 127.0.0.1 login ann password {SECRET}")
    netrc.chmod(0o600)
    assert understood(f"https://{site}/private.csv") == understood(PENGUINS)


def test_a_download_that_goes_wrong_says_how(site, monkeypatch):
    assert "ended after" in failure(f"https://{site}/cut.csv")
    assert "is a web page" in failure(f"https://{site}/page")
    assert "404" in failure(f"https://{site}/absent.csv")
    assert "401" in failure(f"https://ann:{SECRET}@{site}/moved.csv")  # a redirect does not get the password
    monkeypatch.delenv("SSL_CERT_FILE")
    assert "CERTIFICATE_VERIFY_FAILED" in failure(f"https://{site}/rows.csv")


@pytest.mark.parametrize(
    "url",
    [
        "https://ann:{0}@127.0.0.1:{1}/rows.csv",
        "https://127.0.0.1:{1}/rows.csv?X-Amz-Signature={0}",
        "https://ann:a/{0}@127.0.0.1:{1}/rows.csv",
        "postgresql://ann:{0}@127.0.0.1:{1}/db",
        "postgresql://ann:a@{0}@127.0.0.1:{1}/db",
        "postgresql://ann:1/{0}@127.0.0.1:{1}/db",
        "postgresql://ann:{0}?a@127.0.0.1:{1}/db",
        "postgresql://127.0.0.1:{1}/db?user=ann&password={0}",
        "postgresql://ann@corp:a/{0}@127.0.0.1:{1}/db",
        "https://127.0.0.1:{1}/rows.csv#access_token={0}",
        "mssql+pyodbc://127.0.0.1:{1}/db;PWD={0}",
        "jdbc:postgresql://127.0.0.1:{1}/db?password={0}",
        "host=127.0.0.1 port={1} password={0}",
        "unheard://ann:{0}@127.0.0.1:{1}/db",
    ],
)
def test_no_error_shows_a_password(url, monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    assert SECRET not in failure(url.format(SECRET, free_port()), query=None if url.startswith("https") else ALL)


def test_the_server_gets_neither_the_url_nor_its_secrets(site, client, server, name):
    url = f"https://ann:{SECRET}@{site}/private.csv?token={SECRET}"
    client.train(name, FRAME[::2], target="species", **QUICK).wait()
    assert client.promote(name, "prod", url).moved
    assert len(client.predict(name, url)) == len(FRAME)
    client.train(name, url, target="species", **QUICK).wait()
    assert client.history(name)[-1].evidence.data == "private.csv"
    assert not any(SECRET.encode() in path.read_bytes() for path in server.data_dir.rglob(f"{name}/*"))
    assert SECRET not in str(client.reporter.notices)


def test_the_server_takes_no_query(web, model):
    assert web.post(f"/v1/models/{model}/predict?query=SELECT+1", content=b"1,2,3,4\n").status_code == 400


@pytest.fixture
def sqlite_file(tmp_path):
    with closing(sqlite3.connect(file := tmp_path / "my data.db")) as connection:
        FRAME.to_sql("penguins", connection, index=False)
    return file


def test_sqlite(sqlite_file, client, name):
    url, before = f"sqlite:///{sqlite_file}", sqlite_file.read_bytes()
    assert same_rows(url, query=ALL)
    reading = Reading(query=f"{ALL} WHERE island NOT LIKE '%sen%' AND ':x' = ':x'")
    client.train(name, url, target="species", reading=reading, validation_data=PENGUINS, **QUICK).wait()
    assert len(client.predict(name, url, reading=reading)) == (FRAME["island"] != "Torgersen").sum()
    assert len(client.predict(name, url, reading=Reading(query=f"{ALL} LIMIT 0"))) == 0
    assert "no rows" in failure(url, query=f"{ALL} LIMIT 0")
    assert "no such table" in failure(url, query="SELECT * FROM absent")
    assert "readonly" in failure(url, query="DELETE FROM penguins RETURNING *")
    assert "query=" in failure(url)
    assert "sqlite:///FILE --query" in failure(sqlite_file)
    assert "is for a database" in failure(PENGUINS, query=ALL)
    assert "no such file" in failure(f"{url}2", query=ALL)
    with pytest.raises(dnn.DnnError, match="training rows again"):
        dnn.fit(url, target="species", reading=reading, validation_data=url)
    assert [file.read_bytes() for file in sqlite_file.parent.iterdir()] == [before]


@pytest.mark.full
def test_postgresql(tmp_path, cli, name):
    with postgresql(tmp_path) as (port, connection):
        connection.execute(
            "CREATE TABLE loans AS SELECT n AS id, (n % 97 / 7.0)::numeric(6, 2) AS rate, n % 3 = 0 AS owner, "
            "DATE '2020-01-01' + n * 37 % 900 AS opened, now() - n * 91 % 500 * interval '1 hour' AS seen, "
            "n % 5 * interval '1 day' AS waited, NULLIF('Zürich ' || n % 4, 'Zürich 0') AS town, "
            "jsonb_build_object('score', n % 11) AS more, gen_random_uuid() AS key, "
            "CASE WHEN n > 40000 THEN n % 7 END AS late, "
            "CASE WHEN n % 97 + n % 11 > 60 THEN 'bad' ELSE 'good' END AS y "
            "FROM generate_series(1, 50000) n"
        )
        url, query = f"postgresql://dnn:{quote(PASSWORD, safe='')}@127.0.0.1:{port}/postgres", "SELECT * FROM loans"
        data = read_dataset(url, None, "y", Recorder(), query=query)
        assert data.column_types == {
            **dict.fromkeys(["rate", "waited", "more.score", "late"], "number"),
            "owner": "boolean",
            "opened": "date",
            "seen": "date",
            "town": "category",
        }
        assert data.inputs["late"].missing_count() == 40_000
        assert np.array_equal(data.inputs["rate"].values, (np.arange(1, 50_001) % 97 / 7).round(2))
        done = cli.run("train", url, "--query", query, "--name", name, "--target", "y", "--epochs", 2)
        assert done.returncode == 0 and "w0rd" not in done.stdout + done.stderr
        cli.environment["PGPASSWORD"] = PASSWORD
        usual = f"postgres://dnn@127.0.0.1:{port}/postgres"
        assert cli.json("evaluate", name, usual, "--query", f"{query} WHERE town LIKE '%1'")["accuracy"] > 0.9
        assert "read-only" in failure(url, query="SELECT * FROM loans FOR UPDATE")
        wrong = failure(f"postgresql://dnn:{SECRET}@127.0.0.1:{port}/postgres", query=query)
        assert "authentication failed" in wrong and SECRET not in wrong


def picture(shade):
    pixels = np.random.default_rng(shade).integers(shade, shade + 40, (20, 20), np.uint8)
    Image.fromarray(pixels).save(buffer := io.BytesIO(), "png")
    return buffer.getvalue()


@pytest.mark.full
def test_s3(tmp_path, server, name):
    objects = {"my rows.csv": CSV, "rows.zip": zipped({"rows.csv": CSV}), "parts/_SUCCESS": b""}
    objects |= {
        f"parts/year={year}/0.parquet": rows.drop(columns="year").to_parquet(index=False)
        for year, rows in FRAME.groupby("year")
    }
    objects |= {f"pictures/{'dark' if n < 6 else 'light'}/{n}.png": picture(15 * n) for n in range(12)}
    with seaweedfs(tmp_path) as (variables, system):
        for key, content in objects.items():
            with system.open_output_stream(f"data/{key}") as stream:
                stream.write(content)
        cli = Cli(server.address, tmp_path, **variables)
        cli("train", "s3://data/parts/", "--name", name, *TRAIN)
        assert (
            cli("predict", name, "s3://data/my rows.csv")
            == cli("predict", name, "s3://data/rows.zip")
            == cli("predict", name, PENGUINS)
        )
        cli("train", "s3://data/pictures", "--name", f"{name}-p", "--epochs", 2, "--prepare", "plain")
        assert [row["file"] for row in cli.lines("predict", f"{name}-p", "s3://data/pictures/dark/1.png")] == [
            "s3://data/pictures/dark/1.png"
        ]
        assert "no such object" in cli.error("predict", name, "s3://data/absent.csv")
        cli.environment["AWS_SECRET_ACCESS_KEY"] = SECRET
        assert "credentials" in cli.error("predict", name, "s3://data/rows.zip")
        assert cli("predict", name, f"s3://{ACCESS_KEY}:{quote(SECRET_KEY, safe='')}@data/rows.zip")
        assert SECRET not in cli.error("predict", name, f"s3://{ACCESS_KEY}:{SECRET}@data/rows.zip")


def test_google_cloud_storage(client, cli, name):
    """Against a stand-in for its JSON API. An anonymous URL looks for no credentials."""

    def answer(request):
        path, _, query = unquote(request.path).partition("?")
        if not path.endswith("/b/data/o/rows.csv"):
            return 404, {}, b"{}"
        if "alt=media" not in query:
            return (
                200,
                {},
                json.dumps({"bucket": "data", "name": "rows.csv", "size": str(len(CSV)), "generation": "1"}).encode(),
            )
        start = int((request.headers["Range"] or "bytes=0-").removeprefix("bytes=").partition("-")[0])
        return 206, {"Content-Range": f"bytes {start}-{len(CSV) - 1}/{len(CSV)}"}, CSV[start:]

    with serving(answer) as address:
        url = f"gs://anonymous@data/rows.csv?scheme=http&endpoint_override={quote(address)}"
        client.import_model(name, dnn.fit(PENGUINS, target="species", reporter=Recorder(), **QUICK))
        assert cli("predict", name, url, timeout=60) == cli("predict", name, PENGUINS)  # Arrow would hold our GIL

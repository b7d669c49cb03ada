import re
import socket
import ssl
from contextlib import ExitStack, suppress

import httpx
import pytest
import trustme

from dnn.errors import InvalidSetting
from dnn_api.names import DEFAULT_HTTP_PORT
from dnn_client import Client, Unauthenticated
from dnn_server import Server
from dnn_server.settings import CannotStart
from dnn_server.transports.http.routes import ROUTES
from tests.http.support import FILE, PENGUIN, events_in, problem
from tests.support import ENDLESS, ServerProcess, until, web_of

ADMIN, PREDICT = "admin-secret", "predict-secret"
OPEN = {"/health", "/v2/health/live", "/v2/health/ready", "/openapi.json"}
FOR_PREDICT = (
    {"/v1/server", "/v1/models/m", "/v1/models/m/schema", "/v1/models/m/predict", "/v2"}
    | {"/v1/models/m/forecast"}
    | {f"/v2/models/m{version}{end}" for version in ("", "/versions/m") for end in ("", "/ready", "/infer")}
)
CALLS = [(route.verb, re.sub(r"\{\w+\}", "m", route.path)) for route in ROUTES if route.summary]


@pytest.fixture(scope="module")
def guarded(fitted):
    with Server(admin_token=ADMIN, predict_token=PREDICT) as server, Client(server.address, ADMIN) as client:
        client.import_model("penguins", fitted["species"])
        yield server


def test_every_route_is_closed_unless_it_is_meant_to_be_open(guarded):
    def admitted(token):
        with web_of(guarded.url, token) as web:
            return {call for call in CALLS if web.request(*call).status_code not in (401, 403)}

    assert admitted(None) == admitted("wrong") == {("GET", path) for path in OPEN}
    assert admitted(PREDICT) == {
        (verb, path) for verb, path in CALLS if path in OPEN | FOR_PREDICT and verb != "DELETE"
    }
    assert admitted(ADMIN) == set(CALLS)
    assert web_of(guarded.url).get("/v1/models?typo").headers["www-authenticate"] == "Bearer"


def test_the_predict_role_sees_no_values(guarded):
    for path in ("/v1/models/penguins", "/v1/models/penguins/schema"):
        theirs, ours = (web_of(guarded.url, token).get(path).text for token in (PREDICT, ADMIN))
        assert [word in text for text in (theirs, ours) for word in ("island", "Biscoe", "2008")] == [1, 0, 0, 1, 1, 1]


def test_without_tokens_only_this_machines_own_pages_may_call(server, web, guarded):
    own = server.url.removeprefix("http://")
    for headers in ({"Host": "localhost:9"}, {"Host": "[::1]"}, {"Origin": server.url}):
        assert web.get("/v1/models", headers=headers).is_success
    foreign = [{"Host": host} for host in ("evil.example", "127.0.0.1.evil.example", "localhost@evil.example", "")]
    foreign += [
        {"Origin": origin} for origin in ("https://evil.example", "null", "http://127.0.0.1:3000", f"https://{own}")
    ]
    for headers in foreign:
        problem(refused := web.post("/v1/outline", headers=headers, content=FILE), 403)
        assert "access-control-allow-origin" not in refused.headers
        answered = web_of(guarded.url, ADMIN).get("/v1/models", headers=headers)
        assert (answered.status_code, "access-control-allow-origin" in answered.headers) == (200, False)


def test_named_origins_get_cors():
    with Server(cors_origins="https://App.example/, http://localhost:3000") as server, web_of(server.url) as web:
        asking = web.options(
            "/v1/models", headers={"Origin": "https://app.example", "Access-Control-Request-Method": "GET"}
        )
        assert (asking.status_code, asking.headers["access-control-allow-origin"]) == (204, "https://app.example")
        assert "Authorization" in asking.headers["access-control-allow-headers"]
        missing = web.get("/v1/models/m", headers={"Origin": "http://localhost:3000"})
        assert (missing.status_code, missing.headers["access-control-allow-origin"]) == (404, "http://localhost:3000")
        problem(web.options("/v1/models", headers={"Origin": "https://other.example"}), 403)
    with pytest.raises(InvalidSetting, match="is not an origin"), Server(cors_origins="*"):
        pass


@pytest.mark.parametrize("public", ["listen", "http"])
def test_if_either_interface_is_off_loopback_both_need_tokens(public):
    with Server(**{"listen": "127.0.0.1:0", "http": "127.0.0.1:0", public: "0.0.0.0:0"}) as server:
        problem(web_of(f"http://127.0.0.1:{server.running.http_address.port}").get("/v1/models"), 401)
        with pytest.raises(Unauthenticated):
            Client(f"127.0.0.1:{server.running.address.port}").list_models()


def test_only_the_default_port_gives_way(tmp_path):
    with ExitStack() as stack:
        with suppress(OSError):  # if another program has it, so much the better
            stack.enter_context(socket.create_server(("127.0.0.1", DEFAULT_HTTP_PORT)))
        with ServerProcess(tmp_path, DNN_HTTP="") as server:
            assert server.web().get("/health").json() == {"status": "SERVING", "needs_token": False}
            assert f"port 8051 is taken, so HTTP has port {server.url.rpartition(':')[2]}" in "".join(server.log)
        with pytest.raises(CannotStart, match=r"8051 .* another with --http"), Server(http="127.0.0.1"):
            pass
    with Server(http="off") as server:
        assert server.url == ""


def test_tls_and_client_certificates(tmp_path):
    authority = trustme.CA()
    authority.cert_pem.write_to_path(tmp_path / "ca")
    authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(tmp_path / "own")
    with Server(tls_cert=tmp_path / "own", tls_key=tmp_path / "own", tls_client_ca=tmp_path / "ca") as server:
        context = ssl.create_default_context(cafile=tmp_path / "ca")
        for url in (server.url, server.url.replace("https", "http")):
            with pytest.raises(httpx.TransportError):
                web_of(url, verify=context).get("/health")
        authority.issue_cert("client.test").configure_cert(context)
        assert web_of(server.url, verify=context).get("/health", headers={"Origin": server.url}).is_success


@pytest.mark.full
def test_replicas_share_the_port_and_write_nothing(guarded):
    until(lambda: not any((guarded.data_dir / "incoming").iterdir()))  # an upload goes just after its answer
    before = set(guarded.data_dir.rglob("*"))
    with ServerProcess(guarded.data_dir, "--read-only", "--workers", 2) as replica:
        for body in ({"json": PENGUIN}, {"content": FILE + FILE.partition(b"\n")[2] * 9}) * 4:
            assert replica.web().post("/v1/models/penguins/predict", **body).json()["version"] == 1
        assert replica.web().get("/v1/server").json()["read_only"]
        problem(replica.web().post("/v1/models/m/train", content=FILE), 409, "READ_ONLY")
        assert replica.stop() == 0
    assert set(guarded.data_dir.rglob("*")) == before


@pytest.mark.full
def test_a_watcher_outlives_a_restart_and_calls_are_counted(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    with ServerProcess(tmp_path, "--metrics-port", port) as server:
        job = server.web().post(
            "/v1/models/m/train", params={"target": "species", **ENDLESS, "schedule": "cosine"}, content=FILE
        )
        server.web().post("/v1/models/m/predict", json=PENGUIN)
        metrics = web_of(f"http://127.0.0.1:{port}").get("/metrics").text
        assert 'dnn_calls_total{method="Train"} 1.0' in metrics
        assert 'dnn_errors_total{code="NOT_FOUND",method="Predict"} 1.0' in metrics
        with server.web().stream("GET", job.json()["events"]) as stream:
            events = events_in(stream.iter_lines())
            seen = [next(events) for _ in range(3)]
            assert server.stop() == 0
            last = [*seen, *events][-1]["sequence"]
        with server.start().web().stream("GET", job.json()["events"], headers={"Last-Event-ID": str(last)}) as stream:
            assert next(events_in(stream.iter_lines()))["sequence"] == last + 1
        assert not any("Traceback" in line for line in server.log), "".join(server.log)

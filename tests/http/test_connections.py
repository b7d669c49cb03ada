"""Bodies that outlast their answer or their server, content negotiation, and a path prefix."""

import json
import socket
from http.client import HTTPResponse

import pytest

from dnn_client import Client
from dnn_server import Server
from dnn_server.transports.http import body
from tests.http.support import FILE, PENGUIN, begun
from tests.support import QUICK, ServerProcess, until, web_of


def answer_on(connection):
    (response := HTTPResponse(connection)).begin()
    return response, json.loads(response.read())


def refuses_connections(url):
    try:
        begun(url, "/health", 0, "GET").close()
    except ConnectionError:
        return True
    return False


def test_sigterm_lets_a_body_finish_arriving(tmp_path, model_files):
    with ServerProcess(tmp_path) as server, server.client() as client:
        client.import_model("m", model_files[0])
        with begun(server.url, "/v1/models/m/predict", 16, Expect="100-continue") as connection:
            assert connection.recv(100).startswith(b"HTTP/1.1 100")
            connection.sendall(b"1,2,3,4\n")
            server.process.terminate()
            until(lambda: refuses_connections(server.url))
            connection.sendall(b"5,6,7,8\n")
            response, answer = answer_on(connection)
            assert (len(answer["predictions"]), response.will_close) == (2, True)
        assert server.process.wait(10) == 0


def test_an_early_answer_comes_at_once_and_the_rest_of_the_body_is_taken():
    size = 32 * 2**20  # more than the sockets' buffers hold
    with Server(admin_token="secret") as server, begun(server.url, "/v1/models/m/train", size) as connection:
        assert answer_on(connection)[0].status == 401
        connection.sendall(bytes(size))
        connection.sendall(b"GET /health HTTP/1.1\r\nHost: localhost\r\n\r\n")
        assert answer_on(connection)[0].status == 200


def test_a_refused_body_is_not_taken_for_ever(monkeypatch):
    monkeypatch.setattr(body, "DISCARD_SECONDS", 0.05)
    with Server(admin_token="secret") as server, begun(server.url, "/v1/models/m/train", 100) as connection:
        assert answer_on(connection)[0].status == 401
        connection.settimeout(5)
        assert connection.recv(1) == b""


def test_a_refused_expectation_closes_the_connection():
    with (
        Server(admin_token="secret") as server,
        begun(server.url, "/v1/models/m/train", 100, Expect="100-continue") as connection,
    ):
        response, _ = answer_on(connection)
        connection.settimeout(5)
        assert (response.status, response.will_close, connection.recv(1)) == (401, True, b"")


def test_a_caller_need_not_wait_for_100_continue():
    size = 32 * 2**20
    with (
        Server(admin_token="secret") as server,
        begun(server.url, "/v1/models/m/train", size, Expect="100-continue") as connection,
    ):
        connection.recv(1, socket.MSG_PEEK)
        connection.sendall(bytes(size))
        assert answer_on(connection)[0].status == 401


@pytest.mark.parametrize(
    ("accept", "media"),
    [
        ("text/csv, application/json", "text/csv"),
        ("application/json, text/csv", "application/json"),
        ("*/*, text/csv", "text/csv"),
        ("text/csv;q=0.1, application/json", "application/json"),
        ("application/json; q=0.5, text/csv; q=0.9", "text/csv"),
        ("text/csv;q=0", "application/json"),
        ("text/html,application/xml;q=0.9,*/*;q=0.8", "application/json"),
    ],
)
def test_accept_goes_by_its_q_values(web, publish, accept, media):
    response = web.post(f"{publish('species')}/predict", json=PENGUIN, headers={"Accept": accept})
    assert response.headers["content-type"].startswith(media)


def test_paths_in_answers_have_the_root_path_and_from_is_an_option(fitted):
    with Server(root_path="ml/dnn/") as server, Client(server.address) as client, web_of(server.url) as web:
        client.import_model("m", fitted["species"])
        response = web.post("/v1/models/m/train", params={"from": "m:1", "epochs": QUICK["epochs"]}, content=FILE)
        job = response.json()["job"]
        assert response.json()["events"] == f"{response.headers['location']}/events" == f"/ml/dnn/v1/jobs/{job}/events"
        assert web.get("/openapi.json").json()["servers"] == [{"url": "/ml/dnn"}]
        assert client.get_model(client.job(job).wait().reference).origin["parent"] == "m:1"

"""Prints /openapi.json."""

from dnn_server import Server
from tests.support import web_of

if __name__ == "__main__":
    with Server() as server, web_of(server.url) as web:
        print(web.get("/openapi.json").raise_for_status().text)

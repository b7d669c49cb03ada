"""Files, raw connections and problems, for the HTTP tests."""

import json
import socket
from urllib.parse import urlsplit

from tests.support import PENGUINS

PENGUIN = {
    "island": "Biscoe",
    "bill_length_mm": 47.5,
    "bill_depth_mm": 14.5,
    "flipper_length_mm": 217,
    "body_mass_g": 5100,
    "sex": "male",
    "year": 2009,
}
FILE = PENGUINS.read_bytes()
NEW_FILE = FILE.replace(b",200", b",201")  # ten years later, so that no model was trained on it


def problem(response, status, reason=None):
    """Its detail."""
    media = "application/json" if response.url.path.startswith("/v2") else "application/problem+json"
    assert (response.status_code, response.headers["content-type"]) == (status, media), response.text
    found = response.json()
    assert (found["status"], found["reason"]) == (status, reason or found["reason"])
    return found["detail"]


def events_in(lines):
    return (json.loads(line.removeprefix("data: ")) for line in lines if line.startswith("data: "))


def begun(url, path, length, verb="POST", **headers):
    """A socket that has sent a request's head."""
    place = urlsplit(url)
    connection = socket.create_connection((place.hostname, place.port), 60)
    lines = [f"{verb} {path} HTTP/1.1", f"Host: {place.netloc}", f"Content-Length: {length}"]
    lines += [f"{name.replace('_', '-')}: {value}" for name, value in headers.items()]
    connection.sendall("\r\n".join([*lines, "", ""]).encode())
    return connection

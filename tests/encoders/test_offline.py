"""What gets an encoder, and what happens where there is none to be had."""

import hashlib
import socket
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import numpy as np
import pytest

import dnn
from dnn.encoding.pretrained.catalogue import DINOV2, MINILM
from dnn_client import EncoderUnavailable, InvalidSetting, JobFailed
from tests.encoders.data import noisy_pictures, remarks
from tests.support import QUICK, Recorder, ServerProcess, blobs, same_weights


def planned(web, name, content, **params):
    params = {"target": "label", "dry_run": True, **params}
    return web.post(f"/v1/models/{name}/train", content=content, params=params).raise_for_status().json()


def test_photographs_go_on_as_pixels_and_the_name_keeps_that(client, name, tmp_path):
    folder = noisy_pictures(tmp_path)
    job = client.train(name, folder, validation_data=folder, hidden=[8], epochs=40)
    assert job.wait().metrics["validation_accuracy"] == 1
    (notice,) = client.reporter.notices
    assert "goes on with pixels" in notice and "dnn encoders pull dinov2-small" in notice
    info = client.get_model(name)
    assert (info.encoder, info.image.shape, job.info().settings["encoder"]) == ("", (28, 28), "none")
    assert client.evaluate(name, folder).metrics["accuracy"] == 1

    again = client.train(name, folder, **QUICK)
    assert "encoder" not in [event.type for event in again.events()]
    assert f"no pretrained encoder, as in model {name}:1" in client.reporter.understood.encoder_reason


def test_text_goes_on_with_the_weights_that_it_would_have_had():
    reporter = Recorder()
    model = dnn.fit(remarks(), target="label", reporter=reporter, **QUICK)
    assert ["goes on with TF-IDF alone" in notice for notice in reporter.notices] == [True]
    assert same_weights(model.weights, dnn.fit(remarks(), target="label", encoder="none", **QUICK).weights)


def test_an_encoder_that_was_named_is_an_error(client, name):
    with pytest.raises(JobFailed, match="dnn encoders pull all-MiniLM-L6-v2") as caught:
        client.train(name, remarks(), target="label", encoder=MINILM.repository).wait()
    assert caught.value.reason == "ENCODER_UNAVAILABLE"
    with pytest.raises(EncoderUnavailable):
        dnn.fit(remarks(), target="label", encoder=MINILM.name)
    with pytest.raises(EncoderUnavailable, match="--encoders-dir"):
        client.pull_encoder(DINOV2.name)


@pytest.mark.parametrize(
    ("data", "settings", "message"),
    [
        (blobs(), {"encoder": "dinov2-small"}, "is for images"),
        (blobs(), {"encoder": "all-MiniLM-L6-v2"}, "no text column"),
        (blobs(), {"encoder": "someone/else"}, "encoder must be one of"),
        ((np.ones((4, 8, 8)), [0, 1] * 2), {"encoder": "dinov2-small", "preset": "digits"}, "with a preset"),
    ],
)
def test_one_that_does_not_suit_the_data_is_refused(data, settings, message):
    with pytest.raises(InvalidSetting, match=message):
        dnn.fit(*data, **settings)


@pytest.mark.full
def test_a_search_space_for_pixels_rules_one_out(client, name, tmp_path):
    folder, options = noisy_pictures(tmp_path), {"space": {"distortion": [0.5, 1]}, "trials": 2, **QUICK}
    job = client.sweep(name, folder, validation_data=folder, **options)
    job.wait()
    assert job.info().settings["encoder"] == "none" and not client.reporter.notices
    with pytest.raises(InvalidSetting, match="cannot be used with"):
        client.sweep(name, folder, validation_data=folder, encoder=DINOV2.name, new_schema=True, **options)


def test_only_the_listed_ones_are_pulled(client):
    with pytest.raises(InvalidSetting, match="there is no encoder"):
        client.pull_encoder("../../etc")


@pytest.mark.full
def test_a_large_table_does_not_try_one(web, name):
    assert planned(web, name, remarks().to_csv(index=False))["settings"]["encoder"] == "auto"
    found = planned(web, name, remarks(6000).to_csv(index=False))
    assert found["settings"]["encoder"] == "none"
    assert "encoder=all-MiniLM-L6-v2" in found["understood"]["encoder_reason"]


@pytest.mark.parametrize(("side", "settings"), [(19, {}), (48, {"distortion": 1}), (48, {"encoder": "none"})])
def test_tiny_pictures_and_settings_for_pixels_do_not_either(side, settings, tmp_path):
    reporter = Recorder()
    model = dnn.fit(noisy_pictures(tmp_path, side=side), reporter=reporter, **settings, **QUICK)
    assert (model.schema.image.shape, reporter.notices) == ((28, 28), [])


class Impostor(BaseHTTPRequestHandler):
    """A Hub whose every file has other content."""

    CONTENT = b"not the weights"

    def do_HEAD(self):
        self.send_response(200)
        self.send_header("X-Repo-Commit", MINILM.revision)
        self.send_header("ETag", hashlib.sha256(self.CONTENT).hexdigest())
        self.send_header("Content-Length", len(self.CONTENT))
        self.end_headers()

    def do_GET(self):
        self.do_HEAD()
        self.wfile.write(self.CONTENT)


def server_with_hub(folder, port):
    return ServerProcess(folder, HF_HUB_OFFLINE="0", HF_ENDPOINT=f"http://127.0.0.1:{port}", NO_PROXY="127.0.0.1")


@pytest.mark.full
def test_a_download_with_another_checksum_is_not_stored(tmp_path):
    with ThreadingHTTPServer(("127.0.0.1", 0), Impostor) as hub:
        threading.Thread(target=hub.serve_forever, daemon=True).start()
        refused = pytest.raises(EncoderUnavailable, match="wrong checksum")
        with server_with_hub(tmp_path, hub.server_port) as server, server.client() as client, refused:
            client.pull_encoder(MINILM.name)
        hub.shutdown()
    assert list((tmp_path / "models" / ".encoders").iterdir()) == []


@pytest.mark.full
@pytest.mark.timeout(60)
def test_a_hub_that_never_answers_is_asked_once_and_given_up(tmp_path):
    with (
        socket.create_server(("127.0.0.1", 0)) as silent,
        server_with_hub(tmp_path, silent.getsockname()[1]) as server,
        server.client(reporter=Recorder()) as client,
    ):
        jobs = [client.train(f"m{number}", remarks(), target="label", **QUICK) for number in range(4)]
        notices = [notice for job in jobs for notice in job.wait().notices]
        silent.setblocking(False)
        requests = []
        with suppress(BlockingIOError):
            while True:
                with silent.accept()[0] as connection:
                    requests.append(connection.recv(4))
    assert requests.count(b"HEAD") == 1
    assert ["cannot be downloaded" in notice for notice in notices] == [True] * 4

"""Downloads, kills and sweeps, with real processes."""

import pytest

import dnn
from dnn.encoding.pretrained.catalogue import MINILM
from tests.encoders.data import photographs, texts
from tests.support import Recorder, ServerProcess, same_weights, until

pytestmark = pytest.mark.full


def test_a_server_downloads_one_when_a_job_first_needs_it(tmp_path):
    with ServerProcess(tmp_path, HF_HUB_OFFLINE="0") as server, server.client(reporter=Recorder()) as client:
        job = client.train("m", texts("emotion_train")[:60], target="label", encoder=MINILM.name, epochs=2)
        stages = {event.details["stage"] for event in job.events() if event.type == "progress"}
        assert job.wait().notices == []
    assert f"downloading {MINILM.name}" in stages
    assert {path.name for path in (tmp_path / "models" / ".encoders").iterdir()} == {f.sha256 for f in MINILM.files}


def test_a_killed_server_goes_on_from_the_embeddings_that_it_had(encoder_files, tmp_path, monkeypatch):
    pictures = photographs(tmp_path / "p", "waste/train", ("glass", "paper", "metal"), 40)
    flags = ("--encoders-dir", encoder_files, "--checkpoint-seconds", 0.2, "--job-slots", 1)
    with ServerProcess(tmp_path / "data", *flags) as server, server.client(reporter=Recorder()) as client:
        job = client.train("m", pictures, epochs=5)
        until((server.data_dir / "jobs" / job.id / "embeddings.safetensors").exists)
        server.kill()
        server.start()
        events = list(job.events())
        weights = client.get_weights("m")
    restart = max(number for number, event in enumerate(events) if event.type == "queued")
    assert restart > 0
    assert next(event for event in events[restart:] if event.type == "progress").details["done"] > 0
    monkeypatch.setenv("DNN_ENCODERS_DIR", encoder_files)
    assert same_weights(weights, dnn.fit(pictures, epochs=5, reporter=Recorder()).weights)


def test_the_trials_of_a_sweep_share_the_embeddings(encoder_files, tmp_path):
    flags = ("--encoders-dir", encoder_files, "--job-slots", 1)
    with ServerProcess(tmp_path, *flags) as server, server.client(reporter=Recorder()) as client:
        job = client.sweep("m", texts("emotion_train")[:150], target="label", trials=3, epochs=8, encoder=MINILM.name)
        next(event for event in job.events() if event.type == "encoder")
        (tmp_path / "models" / ".encoders" / MINILM.sha256).unlink()  # so that no trial could embed a row
        job.wait()
        assert {trial.state for trial in job.trials().values()} <= {"finished", "stopped"}
        assert len(job.trials()) == 3

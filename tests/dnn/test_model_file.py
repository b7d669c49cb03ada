import json

import numpy as np
import pytest
import safetensors
import safetensors.numpy

import dnn
from dnn.errors import DamagedFile, NewerFormat
from tests.support import QUICK, blobs, same_weights


def test_a_saved_model_is_whole_and_is_plain_safetensors(tmp_path):
    x, y = blobs()
    table = {"a": x[:, 0], "b": np.where(x[:, 1] > 0, "up", "down")}
    model = dnn.fit(table, y, **QUICK)
    model.save(tmp_path / "m")
    loaded = dnn.load(tmp_path / "m")
    np.testing.assert_array_equal(loaded.predict(table).probabilities, model.predict(table).probabilities)
    assert (loaded.recipe, loaded.metrics, loaded.origin) == (model.recipe, model.metrics, model.origin)
    assert same_weights(safetensors.numpy.load_file(tmp_path / "m"), model.weights)


def test_any_changed_byte_or_cut_is_found(model_files, tmp_path):
    content = model_files[0].read_bytes()
    original = dnn.load(model_files[0])
    for place in range(0, len(content), 3):
        flipped = bytearray(content)
        flipped[place] ^= 0x04
        for damaged in (flipped, content[:place]):
            (tmp_path / "m").write_bytes(damaged)
            try:
                loaded = dnn.load(tmp_path / "m")
            except (DamagedFile, NewerFormat):
                continue
            # A float's seventeenth digit can change without changing the float.
            assert (loaded.origin, loaded.metrics) == (original.origin, original.metrics)
            assert loaded.encoder.to_json() == original.encoder.to_json()
            assert same_weights(loaded.weights, original.weights)


def test_a_newer_format_is_refused_by_name(model_files, tmp_path):
    with safetensors.safe_open(model_files[0], "np") as file:
        header = json.loads(file.metadata()["dnn"]) | {"format": 7}
    safetensors.numpy.save_file({}, tmp_path / "m", {"dnn": json.dumps(header)})
    with pytest.raises(NewerFormat, match="has format 7, and this dnn reads up to format 1"):
        dnn.load(tmp_path / "m")

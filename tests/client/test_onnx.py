import numpy as np
import onnx
import onnxruntime
import pytest

from dnn_client import InvalidInput, Reading
from tests.models import KINDS, publish
from tests.support import QUICK


@pytest.mark.parametrize("kind", KINDS)
def test_onnx_runtime_agrees_with_the_service(client, name, kind, tmp_path):
    rows = publish(kind, client, name, tmp_path)
    client.export_model(name, tmp_path / "m.onnx")
    onnx.checker.check_model(tmp_path / "m.onnx", full_check=True)
    assert onnx.load(tmp_path / "m.onnx").ir_version == 8
    session, expected = onnxruntime.InferenceSession(tmp_path / "m.onnx"), client.predict(name, rows)
    feed = {column: values[:, None] for column, values in rows.items()} if isinstance(rows, dict) else {"input": rows}
    if expected.task == "classification":
        labels, outputs = session.run(["label", "probabilities"], feed)
        assert labels.tolist() == list(map(str, expected.labels))
    else:
        (outputs,) = session.run(["values"], feed)
    np.testing.assert_allclose(outputs, expected.outputs, atol=1e-4)


def test_a_users_markers_and_a_column_named_as_an_output(cli, client, name):
    table = {"label": ["a", "b", "unknown", "a"] * 9, "x": [1.5, -999, 2, 3] * 9}
    client.train(name, table, ["p", "q"] * 18, reading=Reading(missing=["-999", "unknown"]), **QUICK).wait()
    cli("export", name, "-o", "m.onnx")
    feed = {"label_input": np.array(table["label"], object)[:, None], "x": np.array(table["x"])[:, None]}
    (outputs,) = onnxruntime.InferenceSession(cli.folder / "m.onnx").run(["probabilities"], feed)
    np.testing.assert_allclose(outputs, client.predict(name, table).outputs, atol=1e-4)


def test_dates_are_refused_by_name(client, name, tmp_path):
    client.train(name, {"since": np.arange(4).astype("M8[D]")}, [0, 1, 0, 1], **QUICK).wait()
    with pytest.raises(InvalidInput, match="'since'"):
        client.export_model(name, tmp_path / "m.onnx")

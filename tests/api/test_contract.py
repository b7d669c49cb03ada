from dataclasses import asdict
from inspect import signature

import pytest

from dnn.config import TrainConfig
from dnn.errors import InvalidSetting
from dnn.options import option
from dnn_api.errors import CODES
from dnn_api.names import Address, Reference
from dnn_api.settings import read_settings, write_settings
from dnn_api.status import from_trailers, to_status
from dnn_api.v1 import dnn_pb2 as pb
from dnn_client.cli.flags import training_settings


def test_every_setting_is_on_the_wire_and_is_a_flag():
    config = asdict(TrainConfig(hidden=(), image=(2, 3), series=["a", "b"], momentum=0.0, bias=False))
    assert read_settings(write_settings(config)) == config
    assert set(pb.Settings.DESCRIPTOR.fields_by_name) == set(signature(training_settings).parameters) == set(config)


@pytest.mark.parametrize("kind", CODES)
def test_every_error_crosses_the_wire_in_trailers_that_fit(kind):
    _, message, trailers = to_status(kind("語" * 10_000 + option("reading.missing", ["語" * 60])))
    assert type(from_trailers(trailers)) is kind
    assert 3 * len(message.encode()) + len(trailers[0][1]) * 4 / 3 < 7000


@pytest.mark.parametrize(
    "text", ["", "../x", "a/b", ".x", "a b", "a\n", "a:0", "a:-1", "a:1:2", "a@", "a@../b", "é", "a" * 65]
)
def test_bad_references_are_refused(text):
    with pytest.raises(InvalidSetting):
        Reference.parse(text)


def test_only_this_machine_is_loopback():
    assert all(Address.parse(text).is_loopback for text in ("127.0.0.1:1", "127.8.8.8", "[::1]:1", "localhost:1"))
    assert not any(
        Address.parse(text).is_loopback for text in ("0.0.0.0:1", "[::]:1", "127.0.0.1.example", "localhost.example")
    )

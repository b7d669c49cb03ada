"""The contract of a registry. Each implementation is a parameter of `reopen`."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial

import pytest

import dnn
from dnn_api.errors import AliasMoved, NewerVersion, NotFound, SchemaConflict, VersionInUse
from dnn_api.names import Reference
from dnn_server.storage.folder_registry import FolderRegistry
from dnn_server.storage.registry import AliasPreconditions
from tests.support import QUICK, XOR, same_weights


def in_a_folder(path):
    (registry := FolderRegistry(path / "models")).prepare()
    return registry


@pytest.fixture(params=[in_a_folder])
def reopen(request, tmp_path):
    return partial(request.param, tmp_path)


@pytest.fixture
def registry(reopen, model_files):
    """With m:1 and m:2."""
    registry = reopen()
    assert [publish(registry, file) for file in model_files] == [1, 2]
    return registry


def publish(registry, file, name="m", new_schema=False):
    return registry.publish(name, file, dnn.load(file).schema, new_schema)


def point(registry, version, alias="prod", **preconditions):
    return registry.set_alias(Reference("m", version), alias, AliasPreconditions(**preconditions))


def test_versions_and_aliases_outlast_the_process(registry, reopen, model_files):
    point(registry, 1)
    again = reopen()
    assert (again.is_present(), again.listing("m").versions, again.aliases("m")) == (True, [1, 2], {"prod": 1})
    assert same_weights(again.file("m", 2).load().weights, dnn.load(model_files[1]).weights)
    assert again.stamp("m", 1)[0] == model_files[0].stat().st_size


def test_names_come_in_order_after_a_given_one(registry, model_files):
    for name in ("z", "a"):
        publish(registry, model_files[0], name)
    assert (list(registry.names("")), list(registry.names("a"))) == (["a", "m", "z"], ["m", "z"])


def test_each_form_of_reference_resolves(registry):
    def resolve(text, serving=False):
        return registry.resolve(Reference.parse(text), serving)

    assert [resolve("m"), resolve("m:1"), resolve("m@latest"), resolve("m", serving=True)] == [2, 1, 2, 2]
    point(registry, 1)
    assert [resolve("m"), resolve("m@prod"), resolve("m", serving=True), resolve("m:2", serving=True)] == [2, 1, 1, 2]
    for absent in ("other", "m:3", "m@beta"):
        with pytest.raises(NotFound):
            resolve(absent)


def test_concurrent_publishers_get_successive_numbers(registry, model_files):
    with ThreadPoolExecutor(8) as pool:
        assert sorted(pool.map(partial(publish, registry), model_files * 4)) == list(range(3, 11))


def test_another_schema_must_be_asked_for(registry, tmp_path):
    dnn.fit(*XOR, **QUICK).save(other := tmp_path / "other")
    with pytest.raises(SchemaConflict):
        publish(registry, other)
    assert publish(registry, other, new_schema=True) == 3


def test_a_deleted_number_never_returns(registry, reopen, model_files):
    with pytest.raises(NewerVersion):
        registry.delete(Reference("m"), all_versions=True, if_newest=1)
    assert registry.delete(Reference("m"), all_versions=True, if_newest=2) == [1, 2]
    with pytest.raises(NotFound):
        registry.file("m", 2).load()
    assert not any(registry.stamp("m", 2))
    assert publish(reopen(), model_files[0]) == 3


def test_an_alias_protects_its_version_and_every_move_is_on_record(registry):
    assert [point(registry, 1), point(registry, 2), point(registry, 2)] == [0, 1, 2]
    with pytest.raises(VersionInUse):
        registry.delete(Reference("m"), all_versions=True, if_newest=None)
    assert registry.listing("m").versions == [1, 2]
    with pytest.raises(AliasMoved):
        registry.delete_alias("m", "prod", if_version=1)
    registry.delete_alias("m", "prod", if_version=2)
    assert [(move.number, move.previous, move.version) for move in registry.moves("m")] == [
        (1, 0, 1),
        (2, 1, 2),
        (3, 2, 0),
    ]


def test_of_concurrent_conditional_moves_one_wins(registry):
    def claim(version):
        with suppress(AliasMoved):
            return point(registry, version, if_version=0)

    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(claim, [1, 2] * 4)).count(0) == 1


def test_a_move_there_and_back_is_noticed(registry):
    for version in (1, 2, 1):
        point(registry, version)
    with pytest.raises(AliasMoved):
        point(registry, 2, if_version=1, if_no_move_after=1)


def test_every_write_counts_as_a_change(registry, model_files):
    for write in (
        partial(publish, registry, model_files[0]),
        partial(point, registry, 1),
        partial(registry.delete_alias, "m", "prod", None),
        partial(registry.delete, Reference("m", 1), False, None),
    ):
        before = registry.changes
        write()
        assert registry.changes > before

"""The contract of a blob store. Each implementation is a parameter of `blobs`."""

import os
import secrets
import time

import pytest

from dnn_server.storage.blobs import FolderBlobStore


@pytest.fixture(params=[FolderBlobStore])
def blobs(request, tmp_path):
    return request.param(tmp_path / "store")


@pytest.fixture
def put(blobs, tmp_path):
    def put(key, content=b"x", modified=None):
        (file := tmp_path / secrets.token_hex(4)).write_bytes(content)
        os.utime(file, modified and (modified, modified))
        blobs.put(key, file)
        return file

    return put


def test_a_blob_is_read_at_a_path_that_was_known_before(blobs, put):
    path = blobs.local_path("a/b/c")
    assert not path.exists()
    given = put("a/b/c", b"content")
    assert (path.read_bytes(), given.exists(), path.stat().st_mode & 0o077) == (b"content", False, 0)


def test_a_reader_keeps_the_content_that_it_opened(blobs, put):
    put("a/b", b"old")
    with blobs.local_path("a/b").open("rb") as reader:
        put("a/b", b"new")
        assert blobs.local_path("a/b").read_bytes() == b"new"
        blobs.delete("a/b")
        assert reader.read() == b"old"


def test_a_failed_put_leaves_the_old_blob(blobs, put, tmp_path):
    put("a/b", b"old")
    with pytest.raises(FileNotFoundError):
        blobs.put("a/b", tmp_path / "absent")
    assert blobs.local_path("a/b").read_bytes() == b"old"


def test_a_listing_has_every_depth_and_no_other_folder(blobs, put):
    for key in ("a/1", "a/deep/2", "ab/3"):
        put(key)
    assert sorted(blob.key for blob in blobs.list("a")) == ["a/1", "a/deep/2"]
    assert list(blobs.list("none")) == []


def test_touching_renews_a_blob_and_creates_none(blobs, put):
    put("a/old", modified=1000)
    began = time.time()
    assert (blobs.touch("a/old"), blobs.touch("a/absent")) == (True, False)
    (blob,) = blobs.list("a")
    assert blob.modified > began - 2


def test_deleting_can_be_repeated(blobs, put):
    put("a/b")
    blobs.delete("a/b")
    blobs.delete("a/b")
    assert (list(blobs.list("a")), blobs.local_path("a/b").exists()) == ([], False)

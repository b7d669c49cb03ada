import gzip
import io
import zipfile

import numpy as np
import pandas as pd
import pytest

from dnn.errors import InvalidInput, LimitExceeded
from tests.drawing import redraw
from tests.support import PENGUINS, SAMPLES, Recorder, dataset_bytes, mnist, read_dataset, zipped

FILE = PENGUINS.read_bytes()


def read(source, **options):
    return dataset_bytes(read_dataset(source, reporter=Recorder(), **options))


def test_a_zipped_table_is_the_table(tmp_path):
    parquet = pd.read_csv(PENGUINS).to_parquet()
    for name, content in {"data/t.csv": FILE, "t.csv.gz": gzip.compress(FILE), "t/part-0.parquet": parquet}.items():
        (tmp_path / "t.zip").write_bytes(zipped({name: content, "__MACOSX/._t.csv": b"\0", "figure.png": b""}))
        assert read(tmp_path / "t.zip", target="species") == read(content, target="species")


def test_zipped_idx_images_find_their_labels():
    images = b"\0\0\x08\x03" + np.array([4, 2, 2], ">u4").tobytes() + bytes(range(16))
    labels = b"\0\0\x08\x01" + np.array([4], ">u4").tobytes() + bytes([7, 3, 7, 3])
    data = read_dataset(zipped({"t-labels-idx1-ubyte": labels, "t-images-idx3-ubyte": images}))
    assert (data.inputs.shape, data.targets["label"].texts()) == ((4, 2, 2), ["7", "3", "7", "3"])


@pytest.mark.parametrize("wrapper", ["", "set/", "home/me/set/", "set\\"])
def test_zipped_pictures_are_their_folder(tmp_path, wrapper):
    x, y = mnist(SAMPLES / "mnist_train_1000.csv.gz")
    for digit, label in enumerate(("s", "xl")):
        (tmp_path / label).mkdir()
        redraw(x[y == digit][:3], "dark.png", tmp_path / label)
    files = {wrapper + str(path.relative_to(tmp_path)): path.read_bytes() for path in tmp_path.rglob("*.png")}
    notes = {f"{name}.txt": b"" for name in files}
    assert read(zipped(files | notes | {"README": b""})) == read(tmp_path)


def test_a_name_in_utf_8_that_does_not_say_so(tmp_path):
    (picture,) = redraw(mnist(SAMPLES / "mnist_train_1000.csv.gz")[0][:1], "dark.png", tmp_path)
    content = zipped({"kXXse/1.png": picture.read_bytes(), "brot/1.png": picture.read_bytes()})
    data = read_dataset(content.replace(b"kXXse", "käse".encode()), reporter=Recorder())
    assert data.targets["label"].texts() == ["brot", "käse"]


@pytest.mark.parametrize(
    ("content", "error", "told"),
    [
        (zipped({"a.csv": FILE, "b.csv": FILE}), InvalidInput, "has several files"),
        (zipped({"a.csv": FILE}, zipfile.ZIP_STORED).replace(b"Gentoo", b"Gentoe"), InvalidInput, "Bad CRC"),
        (zipped({"a.csv": FILE})[:-30], InvalidInput, "cannot be read as"),
        (zipped({"a.csv": bytes(2**26)}), LimitExceeded, "unpacks to more than"),
        (zipped({"a.gz": gzip.compress(b"1" * 3999 + b"\n") * 10_000}), LimitExceeded, "unpacks to"),
        (
            zipped({"mimetype": b"", "Thumbnails/1.png": b"", "2.png": b"", "3.png": b""}),
            InvalidInput,
            "save it as CSV",
        ),
        (zipped({"1.png": b"", "2.png": b""}), InvalidInput, "needs a subfolder"),
    ],
    ids=range(7),
)
def test_a_bad_archive_is_named(content, error, told):
    with pytest.raises(error, match=told):
        read(content, target="species")


def test_an_archive_in_a_pipe_is_refused():
    with pytest.raises(InvalidInput, match="unpack it"):
        read(io.BytesIO(zipped({"a.csv": FILE})), target="species")

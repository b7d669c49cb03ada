import csv
import gzip
import io
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from PIL import Image, ImageDraw

import dnn
from dnn_client import Client, InvalidInput, LimitExceeded, Reading
from tests.drawing import STYLES, declaring, redraw, sheet
from tests.support import ROOT, SAMPLES, Recorder, environment, mnist, public, require

X, Y = mnist(SAMPLES / "mnist_test_1000.csv.gz")


@pytest.fixture(scope="module")
def digits(server):
    with Client(server.address) as client:
        return (
            client.train("digits", SAMPLES / "mnist_train_1000.csv.gz", preset="digits", hidden=100, epochs=100)
            .wait()
            .reference
        )


def save_folder(folder, images, labels):
    for index, (image, label) in enumerate(zip(images, labels, strict=True)):
        (folder / str(label)).mkdir(parents=True, exist_ok=True)
        Image.fromarray(image).save(folder / str(label) / f"{index}.png")


@pytest.mark.parametrize("style", STYLES)
def test_a_picture_is_read_however_it_was_made(client, digits, style, tmp_path):
    assert client.predict(digits, redraw(X[:5], style, tmp_path)).labels.tolist() == Y[:5].tolist()


@pytest.mark.parametrize(
    "page",
    [
        Image.new("L", (200, 100), 255),
        Image.new("RGB", (28, 28)),
        Image.new("RGBA", (50, 50)),
        Image.new("L", (1, 1)),
        Image.fromarray(np.random.default_rng(0).normal(np.linspace(120, 220, 300), 6, (200, 300)).astype(np.uint8)),
        Image.fromarray(np.random.default_rng(0).normal(180, 8, (28, 28)).astype(np.uint8)),
    ],
)
def test_a_blank_page_is_an_error(client, digits, page):
    with pytest.raises(InvalidInput, match="blank"):
        client.predict(digits, page)


@pytest.mark.parametrize("kind", ["desk", "ruled", "shadow", "ruled desk", "ruled margins", "punched"])
@pytest.mark.parametrize("sheets", [3, pytest.param(50, marks=pytest.mark.full)])
def test_a_photograph_of_a_blank_sheet_is_an_error(client, digits, kind, sheets):
    rng, refused = np.random.default_rng(1), 0
    for _ in range(sheets):
        try:
            client.predict(digits, sheet(kind, rng))
        except InvalidInput as error:
            refused += "blank" in str(error)
    assert refused >= 0.95 * sheets


@pytest.mark.parametrize("kind", ["slanted desk", "ruled desk", "ruled margins", "punched"])
@pytest.mark.full
def test_a_digit_on_such_a_sheet_is_read(client, digits, kind):
    rng = np.random.default_rng(1)
    assert client.predict(digits, [sheet(kind, rng, digit) for digit in X[:4]]).labels.tolist() == Y[:4].tolist()


def test_a_thick_one_in_a_small_picture_is_no_sheet(client, digits):
    ImageDraw.Draw(picture := Image.new("L", (28, 28), 255)).rectangle([10, 4, 18, 23], 0)
    assert len(client.predict(digits, picture).labels) == 1


@pytest.mark.full
def test_the_thinnest_digits_are_not_blank():
    digits, _ = mnist(public("mnist/mnist_test.csv.gz"))
    thinnest = digits[np.argsort(digits.sum(axis=(1, 2), dtype=int))[:500]]
    model = dnn.fit(X, Y, preset="digits", hidden=[2], epochs=1)
    assert len(model.predict(list(map(Image.fromarray, thinnest))).labels) == 500


def test_the_cli_names_each_file_and_saves_what_the_model_saw(cli, digits):
    (picture,) = redraw(X[:1], "uneven.jpg", cli.folder)
    (row,) = csv.DictReader(io.StringIO(cli("predict", digits, picture.name, "--save-seen", "seen.png")))
    assert (row["file"], row["prediction"]) == (picture.name, "7")
    assert np.corrcoef(np.asarray(Image.open(cli.folder / "seen.png")).ravel(), X[0].ravel())[0, 1] > 0.8


def test_the_cli_takes_a_folder_and_never_writes_over_an_input(cli, digits):
    (cli.folder / "scans").mkdir()
    redraw(X[:3], "dark.png", cli.folder / "scans")
    assert [row["prediction"] for row in cli.lines("predict", digits, "scans")] == Y[:3].tolist()
    assert "also an input" in cli.error("predict", digits, "scans/0_dark.png", "-o", "scans/0_dark.png")


def test_a_model_of_dark_ink_is_given_dark_ink(client, name, tmp_path):
    client.train(name, 255 - X[100:], Y[100:], preset="digits", hidden=50, epochs=30).wait()
    assert (client.predict(name, redraw(X[:20], "light.bmp", tmp_path)).labels == Y[:20]).mean() > 0.7


@pytest.mark.full
def test_training_from_a_folder_of_writing(client, name, tmp_path):
    rows = np.flatnonzero(Y < 2)[:60]
    save_folder(tmp_path, 255 - X[rows], np.where(Y[rows], "one", "zero"))
    for clutter in (".DS_Store", "one/.DS_Store", "one/._1.png", "one/Thumbs.db", "zero/notes.txt"):
        (tmp_path / clutter).write_text("x")
    client.train(name, tmp_path, hidden=[16], epochs=30).wait()
    assert client.get_model(name).image.ink_box == pytest.approx(20 / 28)
    assert any("notes.txt" in notice for notice in client.reporter.notices)
    assert client.evaluate(name, tmp_path).metrics["accuracy"] > 0.95
    (tmp_path / "one" / "cut.png").write_bytes(next((tmp_path / "zero").glob("*.png")).read_bytes()[:90])
    with pytest.raises(InvalidInput, match=r"cut\.png"):
        client.train(name, tmp_path)


def test_pictures_that_are_not_writing_are_only_resized(client, name, tmp_path):
    images = np.random.default_rng(0).integers(90, 130, (40, 30, 40), np.uint8)
    images[::2, :15] += 100
    images[1::2, 15:] += 100
    save_folder(tmp_path, images, ["top", "bottom"] * 20)
    client.train(name, tmp_path, image="6x8", hidden=[8], epochs=150).wait()
    assert client.get_model(name).image.ink_box == 0
    assert client.evaluate(name, tmp_path).metrics["accuracy"] == 1


def test_rows_of_pixels_show_which_preparation_they_need(client, name):
    clothes = np.zeros((50, 28, 28), np.uint8)
    clothes[:, :, 5:23] = 150
    for images, box in ((X[:50], 20 / 28), (clothes, 0)):
        client.train(name, images, Y[:50], hidden=[4], epochs=1).wait()
        assert client.get_model(name).image.ink_box == pytest.approx(box)


def test_a_picture_bomb_is_refused_unread(client, digits, tmp_path):
    for side in (10_000, 100_000):
        (tmp_path / "bomb.png").write_bytes(declaring(side))
        with pytest.raises(LimitExceeded, match="megapixels"):
            client.predict(digits, tmp_path / "bomb.png")


def test_only_our_own_limit_on_pixels_counts(client, digits, monkeypatch, tmp_path):
    monkeypatch.setattr(Image, "MAX_IMAGE_PIXELS", 100)
    for form in ("png", "tiff", "jpg"):
        Image.fromarray(X[0]).resize((1100, 1100)).save(path := tmp_path / f"7.{form}")
        assert client.predict(digits, path, reading=Reading(max_megapixels=2)).labels[0] == 7
    with pytest.raises(LimitExceeded, match="limit of 1 megapixels"):
        client.predict(digits, tmp_path / "7.png", reading=Reading(max_megapixels=1))


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("form", ["jpg", "png", "webp", "avif"])
def test_truncated_exif_does_not_spoil_a_picture(client, digits, form, tmp_path):
    (exif := Image.Exif())[0x010F] = "a maker with a long name"
    for length in (9, 15, 30) if form != "avif" else [0]:
        Image.fromarray(255 - X[0]).resize((90, 90)).save(path := tmp_path / f"7.{form}", exif=exif.tobytes()[:length])
        assert client.predict(digits, path).labels[0] == 7


def test_a_white_erasers_trace_on_a_clear_canvas_is_not_ink(client, digits):
    draw = ImageDraw.Draw(canvas := Image.new("RGBA", (280, 280)))
    draw.line([(110, 230), (230, 230)], "black", 16)
    draw.line([(100, 230), (240, 230)], "white", 26)
    draw.line([(80, 60), (200, 60), (120, 205)], "black", 16)
    flat = Image.alpha_composite(Image.new("RGBA", canvas.size, "white"), canvas)
    np.testing.assert_allclose(*(client.predict(digits, page).outputs for page in (canvas, flat)), atol=0.01)


def discs(count, hole=0):
    """Red and green of one grey."""
    rng, (y, x) = np.random.default_rng(0), np.mgrid[:32, :32]
    radii = np.array([np.hypot(y - row, x - column) for row, column in rng.integers(10, 22, (count, 2))])
    inside = (hole <= radii) & (radii < 8)
    colours = np.uint8([(200, 60, 60), (40, 141, 60)])[np.arange(count) % 2]
    return np.where(inside[..., None], colours[:, None, None], np.uint8(235)), np.arange(count) % 2


@pytest.mark.parametrize("tells_the_class", [True, False])
def test_outlines_are_ink_unless_their_colour_tells_their_class(tells_the_class, tmp_path):
    x, y = discs(40, hole=6)
    save_folder(tmp_path, x, y if tells_the_class else np.arange(40) // 20)
    image = dnn.fit(tmp_path, hidden=[2], epochs=1, reporter=Recorder()).schema.image
    assert (image.channels, bool(image.ink_box)) == ((3, False) if tells_the_class else (1, True))


@pytest.mark.full
def test_colour_is_kept_in_a_folder_and_in_an_array(client, name, tmp_path):
    x, y = discs(60)
    save_folder(tmp_path, x, y)
    client.train(name, tmp_path, image="16x16", hidden=[16], epochs=40).wait()
    assert client.get_model(name).image.channels == 3
    assert client.evaluate(name, tmp_path).metrics["accuracy"] == 1
    client.train(name, x, y, hidden=[16], epochs=40, distortion=1, new_schema=True).wait()
    assert client.evaluate(name, x, y).metrics["accuracy"] == client.evaluate(name, tmp_path).metrics["accuracy"] == 1
    assert client.predict(name, x[1]).labels.tolist() == [1]
    with pytest.raises(InvalidInput, match="takes 32x32x3 images, got 32x32"):
        client.predict(name, x[..., 0])


@pytest.mark.full
@pytest.mark.parametrize("count", [100, 230, 700])
def test_clothes_are_not_writing_and_digits_are(count, tmp_path):
    require((folder := Path("/usr/share/datasets/fashion-mnist")).is_dir(), "Debian's dataset-fashion-mnist")
    clothes = np.frombuffer(gzip.decompress((folder / "t10k-images-idx3-ubyte.gz").read_bytes())[16:], np.uint8)
    for sort, images, box in (("clothes", clothes.reshape(-1, 28, 28), 0), ("digits", X, 20 / 28)):
        save_folder(tmp_path / sort, images[count : 2 * count], Y[: len(images[count : 2 * count])])
        model = dnn.fit(tmp_path / sort, hidden=[2], epochs=1, reporter=Recorder())
        assert model.schema.image.ink_box == pytest.approx(box)


def test_a_model_of_numbers_takes_no_picture(client, model):
    with pytest.raises(InvalidInput, match="does not take pictures"):
        client.predict(model, Image.new("L", (2, 2)))


@pytest.mark.full
def test_plots_are_drawn_with_labels_as_text(cli, name):
    labels = ["$5 to $10", r"$\bad{$", "_x"]
    (cli.folder / "d.csv").write_text(
        "a,b,y\n" + "".join(f"{i % 3},{i * 0.37 % 1:.2f},{labels[i % 3]}\n" for i in range(90))
    )
    job = cli.lines("train", "d.csv", "--name", name, "--target", "y", "--epochs", "3", "--plot", "loss.svg")[0]["job"]
    cli("jobs", "show", job, "--plot", "again.png")
    cli("evaluate", name, "d.csv", "--plot", "matrix.svg")
    assert all(text in (cli.folder / "loss.svg").read_text() for text in ("validation accuracy", "kept: epoch"))
    assert Image.open(cli.folder / "again.png").width > 1000
    assert all(f"<!-- {label} -->" in (cli.folder / "matrix.svg").read_text() for label in labels)


@pytest.mark.full
def test_the_bit_pattern_example(tmp_path):
    command = [sys.executable, ROOT / "examples" / "bit_patterns.py"]
    output = subprocess.run(command, cwd=tmp_path, env=environment(), capture_output=True, text=True, check=True).stdout
    table = np.array([line.split() for line in output.splitlines() if line[:2] in ("0 ", "1 ")], float)
    assert "5-6-8-4-3" in output
    assert table.shape == (6, 11)
    np.testing.assert_array_equal(table[:, 5:8], table[:, 8:].round())
    assert (tmp_path / "loss.png").exists()


@pytest.mark.full
@pytest.mark.timeout(900)
def test_real_drawings_and_redrawn_digits(client, name, tmp_path):
    client.train(name, SAMPLES / "mnist_train_1000.csv.gz", preset="digits", hidden=100).wait()
    drawings = sorted(public("digit-images").iterdir())
    assert client.predict(name, drawings).labels.tolist() == [int(path.name[0]) for path in drawings]
    clean, losses = client.predict(name, X).labels == Y, {}
    for index, style in enumerate(STYLES):
        rows = (np.arange(300) + 50 * index) % len(X)
        right = client.predict(name, redraw(X[rows], style, tmp_path)).labels == Y[rows]
        losses[style] = round(100 * (clean[rows].mean() - right.mean()), 2)
    print(f"points lost: {np.mean(list(losses.values())):.2f} on average", losses)
    assert np.mean(list(losses.values())) <= 1
    assert max(losses.values()) <= 2


@pytest.mark.parametrize("seed", range(8))
def test_ruled_lines_that_cross_the_edge_of_a_shadow_are_no_writing(client, digits, seed):
    rng = np.random.default_rng(seed)
    y, x = np.mgrid[:240, :320]
    paper = np.where((y - x / rng.uniform(200, 320)) % 26 < 1.5, 140, 232)
    light = 0.45 + 0.55 / (1 + np.exp((210 - y - x * rng.uniform(0.2, 0.4)) / 4))
    with pytest.raises(InvalidInput, match="blank"):
        client.predict(digits, Image.fromarray((paper * light + rng.normal(0, 2, x.shape)).astype(np.uint8)))


def test_patchy_ink_with_sharp_edges_is_writing(client, digits):
    """As a palette of few colours leaves it: most of the stroke is paler than its darkest part."""
    ImageDraw.Draw(picture := Image.new("L", (90, 110), 254)).ellipse((20, 20, 70, 90), outline=110, width=7)
    ImageDraw.Draw(picture).arc((20, 20, 70, 90), 0, 130, fill=0, width=7)
    assert client.predict(digits, picture).labels.tolist() == [0]

"""MNIST digits redrawn as people's own pictures come."""

import struct
import zlib

import numpy as np
from PIL import Image, ImageDraw, ImageFilter, ImageOps


def stroke(digit, rng, thin=False):
    """The digit enlarged and off centre on a page of any shape: the ink's coverage from 0 to 1."""
    side = int(rng.integers(60, 300))
    large = Image.fromarray(digit).resize((side, side), Image.Resampling.BICUBIC)
    if thin:
        large = large.filter(ImageFilter.GaussianBlur(side / 60)).point(lambda level: 255 * (level > 130))
    height, width = (int(side * rng.uniform(1, 2.5)) for _ in range(2))
    page = np.zeros((height, width))
    top, left = rng.integers(height - side + 1), rng.integers(width - side + 1)
    page[top : top + side, left : left + side] = np.asarray(large) / 255
    return page


def paint(ink, pen, paper, light=1.0):
    colour = (ink[..., None] * pen + (1 - ink[..., None]) * np.array(paper)) * light
    return Image.fromarray(colour.clip(0, 255).astype(np.uint8))


def uneven(ink, rng):
    y, x = np.meshgrid(*(np.linspace(-1, 1, side) for side in ink.shape), indexing="ij")
    light = 0.8 + rng.uniform(-0.2, 0.2) * x + rng.uniform(-0.15, 0.15) * y - 0.1 * (x * x + y * y)
    return (light + rng.normal(0, 0.02, ink.shape))[..., None]


def shadow(ink, rng):
    edge = np.linspace(-1, 1, ink.shape[1]) - rng.uniform(-0.6, 0.6)
    return (0.75 + 0.22 * np.tanh(25 * edge))[None, :, None]


def ruled(ink):
    paper = np.full((*ink.shape, 3), 245.0)
    paper[5 :: len(ink) // 6] = (150, 180, 230)
    return paper


def transparent(ink, pen):
    return Image.fromarray(np.dstack([np.full((*ink.shape, 3), pen), ink * 255]).astype(np.uint8))


def rotated(ink):
    image = paint(ink, (0, 0, 0), WHITE).transpose(Image.Transpose.ROTATE_90)
    image.getexif()[0x0112] = 6  # "turn clockwise to view"
    return image


def dusty(ink, rng):
    ink = ink.copy()
    for _ in range(6):
        y, x = rng.integers(ink.shape[0]), rng.integers(ink.shape[1])
        ink[y : y + 2, x : x + 2] = 1
    return ink


def tight(ink):
    return ink[ink.any(axis=1)][:, (ink > 0.1).any(axis=0)]


def on_desk(ink, rng):
    page = paint(ink, (20, 20, 90), (235, 230, 220))
    return ImageOps.expand(page, int(len(ink) * rng.uniform(0.05, 0.3)), (90, 60, 40))


WHITE, BLACK = (255, 255, 255), (0, 0, 0)
STYLES = {
    "dark.png": lambda ink, rng: paint(ink, BLACK, WHITE),
    "light.bmp": lambda ink, rng: paint(ink, (240, 240, 230), (30, 60, 40)),
    "yellow.png": lambda ink, rng: paint(ink, (250, 220, 20), WHITE),
    "red_on_green.png": lambda ink, rng: paint(ink, (230, 60, 60), (40, 160, 60)),
    "pencil.jpg": lambda ink, rng: paint(ink, (110, 110, 110), (170, 170, 165)),
    "uneven.jpg": lambda ink, rng: paint(ink, (30, 50, 160), (235, 230, 215), uneven(ink, rng)),
    "chalk.jpg": lambda ink, rng: paint(ink, (240, 240, 240), (70, 80, 75), uneven(ink, rng)),
    "shadow.jpg": lambda ink, rng: paint(ink, (40, 40, 40), WHITE, shadow(ink, rng)),
    "ruled.png": lambda ink, rng: paint(ink, (20, 20, 60), ruled(ink)),
    "dusty.png": lambda ink, rng: paint(dusty(ink, rng), BLACK, WHITE),
    "clear_black.png": lambda ink, rng: transparent(ink, 0),
    "clear_white.png": lambda ink, rng: transparent(ink, 255),
    "palette.gif": lambda ink, rng: paint(ink, (200, 0, 0), WHITE).quantize(8),
    "deep.png": lambda ink, rng: Image.fromarray((60000 - ink * 50000).astype(np.uint16)),
    "rotated.jpg": lambda ink, rng: rotated(ink),
    "thin.png": lambda ink, rng: paint(ink, BLACK, WHITE),
    "tight.png": lambda ink, rng: paint(np.pad(tight(ink), 4), BLACK, WHITE),
    "cropped.png": lambda ink, rng: paint(tight(ink), BLACK, WHITE),
    "desk.jpg": on_desk,
}


def redraw(digits, style, folder):
    rng, paths = np.random.default_rng(0), []
    for index, digit in enumerate(digits):
        image = STYLES[style](stroke(digit, rng, thin=style == "thin.png"), rng)
        paths.append(folder / f"{index}_{style}")
        image.save(paths[-1], **({"exif": image.getexif()} if style == "rotated.jpg" else {}))
    return paths


def sheet(kind, rng, digit=None):
    """A photograph of paper, blank or with a digit. `kind` names what else it shows, as in "ruled desk"."""
    height, width = rng.integers(300 if "desk" in kind else 120, 600, 2)
    light, paper = uneven(np.zeros((height, width)), rng) + 0.15, np.full((height, width, 3), (238.0, 234, 226))

    def layer(cover, colour):
        cover = np.asarray(cover)[..., None] / 255
        return cover * colour + (1 - cover) * paper

    if "ruled" in kind or "squared" in kind:
        paper = layer(ruling(kind, width, height, rng), rng.choice([(150, 180, 230), (60, 60, 60)]))
    if digit is not None:
        side, ink = int(0.35 * min(width, height)), Image.new("L", (width, height))
        ink.paste(Image.fromarray(digit).resize((side, side)), ((width - side) // 2, (height - side) // 2))
        paper = layer(ink, (20, 20, 70))
    if "punched" in kind:
        draw, radius = ImageDraw.Draw(holes := Image.new("L", (width, height))), 0.012 * max(width, height)
        for y in np.linspace(0.3, 0.7, rng.integers(2, 5)) * height:
            draw.circle((0.07 * width, y), radius, 255)
        paper = layer(holes, rng.uniform(20, 150, 3))
    if "desk" in kind:
        corners = np.array([[1, 1], [1, -1], [-1, -1], [-1, 1]]) * rng.uniform(0.24, 0.4, 2)
        corners += rng.normal(0, 0.008, (4, 2))
        corners[1:3, 0] *= rng.uniform(0.55, 0.8) if "slanted" in kind else 1
        ImageDraw.Draw(page := Image.new("L", (width, height))).polygon(
            ((corners + 0.5) * (width, height)).ravel().tolist(), 255
        )
        paper = layer(
            ImageOps.invert(page.rotate(rng.uniform(-12, 12), Image.Resampling.BILINEAR)), rng.uniform(20, 150, 3)
        )
    if "shadow" in kind:  # of a hand or a phone, from one of the edges
        draw = ImageDraw.Draw(shade := Image.new("L", (width, height)))
        x, y = rng.permutation([rng.choice([0, 1]), rng.random()]) * (width, height)
        across, down = rng.uniform(0.12, 0.6, 2) * (width, height)
        (draw.ellipse if rng.random() < 0.6 else draw.rectangle)([x - across, y - down, x + across, y + down], 255)
        shade = shade.filter(ImageFilter.GaussianBlur(rng.uniform(0.005, 0.05) * max(shade.size)))
        paper = layer(np.asarray(shade) * rng.uniform(0.2, 0.75), BLACK)
    return Image.fromarray((paper * light).clip(0, 255).astype(np.uint8))


def ruling(kind, width, height, rng):
    draw, thickness = ImageDraw.Draw(lines := Image.new("L", (width, height))), int(rng.integers(1, 4))
    count = rng.choice([1, 2, 2, 3, 8]) if kind == "ruled" else rng.integers(7, 20)
    tilt, margin = rng.choice([0, rng.uniform(-0.1, 0.1)]), 0.1 * ("margins" in kind)
    for place in margin + (1 - 2 * margin) * (np.arange(count) + rng.uniform(0.3, 0.7)) / count:
        y, x, rise, lean = place * height, place * width, tilt * width / 2, tilt * height / 2
        draw.line([(margin * width, y - rise), ((1 - margin) * width, y + rise)], 255, thickness)
        if "squared" in kind:
            draw.line([(x + lean, 0), (x - lean, height)], 255, thickness)
    return lines


def declaring(side):
    def chunk(kind, content):
        return struct.pack(">I", len(content)) + kind + content + struct.pack(">I", zlib.crc32(kind + content))

    header = chunk(b"IHDR", struct.pack(">IIBBBBB", side, side, 8, 6, 0, 0, 0))
    return b"\x89PNG\r\n\x1a\n" + header + chunk(b"IDAT", zlib.compress(bytes(99)))

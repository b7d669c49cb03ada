"""What all the pictures share."""

import math
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from dnn._system.files import replacing
from dnn._system.lazy import extra
from dnn.errors import InvalidSetting

FORMATS = (".png", ".svg", ".pdf", ".jpg", ".jpeg")
RED, BLUE = "#b2182b", "#2166ac"
# Labels are users' text: "$5 to $10" is not a formula.
STYLE = {"text.parse_math": False, "axes.spines.top": False, "axes.spines.right": False, "figure.dpi": 120}


def check_plot(path: Path) -> None:
    """For before the work whose result is to be drawn."""
    extra("matplotlib", "plot", "drawing")
    if path.suffix.lower() not in FORMATS:
        raise InvalidSetting(f"cannot draw {path}: its name must end in one of {', '.join(FORMATS)}")
    if not path.parent.is_dir():
        raise InvalidSetting(f"cannot draw {path}: there is no folder {path.parent}")


def tick(value: float, _: int) -> str:
    """250k for 250000, which would run into its neighbours."""
    power = min(4, int(math.log10(abs(value))) // 3) if abs(value) >= 1e4 else 0
    return f"{value / 1000**power:.5g}{' kMGT'[power].strip()}"


def short(text: str, longest: int = 24) -> str:
    text = "".join(letter if letter.isprintable() else " " for letter in text)
    return text if len(text) <= longest else text[: longest - 1] + "\N{HORIZONTAL ELLIPSIS}"


@contextmanager
def figure(path: Path, title: str, panels: int, size: tuple[float, float], rows: int = 1) -> Iterator[Any]:
    """`size` is that of one panel."""
    check_plot(path)
    across = -(-panels // rows)
    with extra("matplotlib", "plot", "drawing").rc_context(STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph")  # a letter that the font lacks is drawn as a box
        page = extra("matplotlib.figure", "plot", "drawing").Figure(
            (size[0] * across, size[1] * rows), layout="constrained"
        )
        page.suptitle(title)
        axes = page.subplots(rows, across, squeeze=False).ravel()
        for unused in axes[panels:]:
            unused.set_visible(False)
        yield axes[:panels]
        with replacing(path) as file:
            page.savefig(file, format=path.suffix[1:].lower())

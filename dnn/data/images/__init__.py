"""Pictures, and how they are prepared for a model. Pillow is loaded only once there are some."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, TypeAlias

from dnn.data.reporting import Reporter
from dnn.data.streams import File

if TYPE_CHECKING:
    from PIL.Image import Image

MNIST_BOX = 20 / 28
SIXTEEN_BITS = 65535
PICTURE_SHAPE = (28, 28)  # for a network that learns from the pixels of picture files, unless another is given
# Strict enough that no table's header, such as "BMI", passes.
PICTURE_START = re.compile(
    rb"\x89PNG|\xff\xd8\xff|GIF8[79]a|II\*\0|MM\0\*|RIFF....WEBP|....ftypavi[fs]|BM....\0{4}|P[1-6]\s+(#.*?\n\s*)*\d+\s+\d+\s",
    re.DOTALL,
)

Picture: TypeAlias = "File | Image"


@dataclass(frozen=True)
class Pictures:
    name: str  # for messages
    items: Sequence[Picture]
    labels: Sequence[str] = ()
    is_split: bool = False  # they are the training set of a folder that comes divided
    test_set: "Pictures | None" = None  # of that folder

    def __len__(self) -> int:
        return len(self.items)

    def for_training(self, reporter: Reporter) -> "Pictures":
        if self.is_split:
            scored = f"; evaluating the same data scores {self.test_set.name}" if self.test_set else ""
            reporter.report(f"training on {self.name} alone, with the folders beside it held out{scored}")
        return Pictures(self.name, self.items, self.labels)

    def for_scoring(self, reporter: Reporter) -> "Pictures":
        if self.test_set:
            reporter.report(f"scoring {self.test_set.name} alone")
        return self.test_set or self


@dataclass(frozen=True)
class ImageInfo:
    shape: tuple[int, int]  # height, width
    white: float = 255
    ink_box: float = 0  # the share of the frame that ink is fitted into; 0 if pictures are only resized
    dark_ink: bool = False  # on white, and not light on black
    channels: int = 1  # or 3: red, green and blue
    # The value that is white in a file with over 8 bits to a pixel. 0 takes it from each picture's own range.
    full_scale: int = 0
    bicubic: bool = False  # resized as a pretrained encoder's own training images were, and not bilinearly

    def __post_init__(self) -> None:
        if (
            min(self.shape) < 1
            or self.channels not in (1, 3)
            or self.white not in (1, 255)
            or not 0 <= self.full_scale < 2**32
            or not 0 <= self.ink_box <= (self.channels == 1)
        ):
            raise ValueError("the description of the images is malformed")

    def __str__(self) -> str:
        sort = "colour images" if self.channels > 1 else "images"
        return f"{self.shape[0]}x{self.shape[1]} {sort} with pixels from 0 to {self.white:g}"

    @property
    def array_shape(self) -> tuple[int, ...]:
        return self.shape if self.channels == 1 else (*self.shape, self.channels)

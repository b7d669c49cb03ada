"""The only encoders that are ever downloaded or run, each at a pinned revision with its checksums.

A model file names its encoder by the weights' SHA-256, so an entry is never changed or removed.
"""

from dataclasses import dataclass
from typing import Literal, NamedTuple

from dnn.errors import InvalidSetting, listed, quoted

AUTO, NONE = "auto", "none"  # the other values of the setting `encoder`
WEIGHTS, TOKENIZER = "model.safetensors", "tokenizer.json"
CHARACTERS_PER_TOKEN = 4  # in English
TOKEN_WIDTH = 384  # of them all


class EncoderFile(NamedTuple):
    name: str
    size: int
    sha256: str


@dataclass(frozen=True, kw_only=True)
class EncoderSpec:
    repository: str  # on the Hugging Face Hub
    revision: str
    files: tuple[EncoderFile, ...]  # the weights first
    modality: Literal["image", "text"]
    layers: int
    heads: int
    most_tokens: int = 0  # of a text
    licence: str = "Apache-2.0"

    @property
    def name(self) -> str:
        return self.repository.partition("/")[2]

    @property
    def sha256(self) -> str:
        return self.files[0].sha256

    @property
    def size(self) -> int:
        return sum(file.size for file in self.files)

    @property
    def width(self) -> int:
        """Of an embedding."""
        return 2 * TOKEN_WIDTH if self.modality == "image" else TOKEN_WIDTH

    @property
    def memory(self) -> int:
        """In bytes, at its peak while it loads: the weights' file, a copy of the layers, and a parsed tokenizer."""
        return self.files[0].size + 48 * self.layers * TOKEN_WIDTH**2 + 25 * (self.size - self.files[0].size)

    def tokens_in(self, text: str) -> int:
        """Roughly, which is what it costs."""
        return min(self.most_tokens, 2 + len(text) // CHARACTERS_PER_TOKEN)


DINOV2 = EncoderSpec(
    repository="facebook/dinov2-small",
    revision="ed25f3a31f01632728cabb09d1542f84ab7b0056",
    files=(EncoderFile(WEIGHTS, 88_249_960, "ae1e99fcefd534ed978cdeb8326f08030c96e28b7a81ffcbc98a857c84d14be1"),),
    modality="image",
    layers=12,
    heads=6,
)
MINILM = EncoderSpec(
    repository="sentence-transformers/all-MiniLM-L6-v2",
    revision="1110a243fdf4706b3f48f1d95db1a4f5529b4d41",
    files=(
        EncoderFile(WEIGHTS, 90_868_376, "53aa51172d142c89d9012cce15ae4d6cc0ca6895895114379cacb4fab128d9db"),
        EncoderFile(TOKENIZER, 466_247, "be50c3628f2bf5bb5e3a7f17b1f74611b2561a3a27eeab05e5aa30f411572037"),
    ),
    modality="text",
    layers=6,
    heads=12,
    most_tokens=256,
)
MULTILINGUAL_MINILM = EncoderSpec(
    repository="sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2",
    revision="e8f8c211226b894fcb81acc59f3b34ba3efd5f42",
    files=(
        EncoderFile(WEIGHTS, 470_641_600, "eaa086f0ffee582aeb45b36e34cdd1fe2d6de2bef61f8a559a1bbc9bd955917b"),
        EncoderFile(TOKENIZER, 9_081_518, "2c3387be76557bd40970cec13153b3bbf80407865484b209e655e5e4729076b8"),
    ),
    modality="text",
    layers=12,
    heads=12,
    most_tokens=128,
)
ENCODERS = {spec.name: spec for spec in (DINOV2, MINILM, MULTILINGUAL_MINILM)}


def canonical_name(name: str) -> str:
    """Of an encoder's name or its repository, in any letter case. Anything else comes back as it is."""
    matches = (spec.name for spec in ENCODERS.values() if name.lower() in (spec.name.lower(), spec.repository.lower()))
    return next(matches, name)


def encoder_named(name: str) -> EncoderSpec:
    if (spec := ENCODERS.get(canonical_name(name))) is None:
        raise InvalidSetting(f"there is no encoder {quoted(name)}: the encoders are {listed(ENCODERS)}")
    return spec

"""The real weights, against `transformers`."""

import subprocess
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from dnn.encoding.pretrained.catalogue import ENCODERS
from dnn.encoding.pretrained.encoder import PretrainedEncoder
from dnn.encoding.pretrained.store import EncoderStore
from dnn_client import Reporter
from tests.support import HUB_ENVIRONMENT, ROOT, public, require

pytestmark = pytest.mark.full
PYTHON = ROOT / ".venv-torch" / "bin" / "python"
TEXTS = [
    "Where is my card?",
    "a",
    "Wo ist meine Karte? Größe 😀",
    "我的卡在哪里",
    "It isn't here, yet. " * 200,
    "two words",
]


@pytest.mark.parametrize("spec", ENCODERS.values(), ids=list(ENCODERS))
def test_they_agree(spec, encoder_files, tmp_path):
    require(PYTHON.exists(), "`make .venv-torch/.ready`")
    encoder = PretrainedEncoder(spec, EncoderStore(tmp_path / "store", Path(encoder_files)).pull_and_read)
    if spec.modality == "text":
        items, found = TEXTS, encoder.embed(TEXTS, Reporter())
    else:
        photograph = Image.open(min(public("photos/flowers/train/iris").iterdir()))
        items = [np.asarray(photograph.resize(size)) for size in ((224, 224), (112, 112), (196, 126))]
        found = np.vstack([encoder.embed(item[None], Reporter()) for item in items])
    np.savez(tmp_path / "items.npz", *items)
    arguments = [spec.repository, spec.revision, str(spec.most_tokens), tmp_path / "items.npz", tmp_path / "found.npy"]
    subprocess.run([PYTHON, Path(__file__).with_name("reference.py"), *arguments], env=HUB_ENVIRONMENT, check=True)
    wanted = np.load(tmp_path / "found.npy")
    assert (np.linalg.norm(found - wanted, axis=1) / np.linalg.norm(wanted, axis=1)).max() < 0.01

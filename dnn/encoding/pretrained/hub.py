"""Downloads from the Hugging Face Hub. Its client takes mirrors, proxies and offline mode from the environment."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import huggingface_hub as hub
from huggingface_hub.utils.tqdm import tqdm

from dnn.encoding.pretrained.catalogue import EncoderFile, EncoderSpec

PROBE_SECONDS = 5


def cached(spec: EncoderSpec, file: EncoderFile) -> Path | None:
    """In the cache that other programs on this machine share."""
    found = hub.try_to_load_from_cache(spec.repository, file.name, revision=spec.revision)
    return Path(found) if isinstance(found, str) else None


def download(spec: EncoderSpec, file: EncoderFile, folder: Path, progress: Callable[[int], None]) -> Path:
    """`progress` is told the bytes so far."""

    class Bar(tqdm):
        def __init__(self, *_: Any, **options: Any) -> None:
            super().__init__(disable=True, total=options.get("total"), initial=options.get("initial", 0))  # type: ignore[no-untyped-call]

        def update(self, n: float | None = 1) -> None:
            self.n += n or 0
            progress(min(int(self.n), file.size))

    # A download retries for minutes, so one short request first finds out whether the Hub can be reached at all.
    probe = hub.hf_hub_url(spec.repository, "config.json", revision=spec.revision)
    hub.get_hf_file_metadata(probe, timeout=PROBE_SECONDS)
    path = hub.hf_hub_download(spec.repository, file.name, revision=spec.revision, cache_dir=folder, tqdm_class=Bar)
    return Path(path)

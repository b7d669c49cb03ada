"""Puts every encoder in the Hub's own cache, and prints that folder. What it already has needs no network."""

import huggingface_hub as hub

from dnn.encoding.pretrained.catalogue import ENCODERS

for spec in ENCODERS.values():
    for file in spec.files:
        hub.hf_hub_download(spec.repository, file.name, revision=spec.revision)
print(hub.constants.HF_HUB_CACHE)

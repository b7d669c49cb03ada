"""Run by the Python that has PyTorch: the embeddings of some items, as `transformers` makes them."""

import sys

import numpy as np
import torch
from transformers import AutoModel, AutoTokenizer

repository, revision, most_tokens, given, output = sys.argv[1:]
model, found = AutoModel.from_pretrained(repository, revision=revision), []
tokenizer = AutoTokenizer.from_pretrained(repository, revision=revision) if int(most_tokens) else None
torch.set_grad_enabled(False)
for item in np.load(given).values():
    if item.dtype == np.uint8:
        pixels = (item / 255 - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225]
        (tokens,) = model(torch.tensor(pixels.transpose(2, 0, 1)[None], dtype=torch.float32)).last_hidden_state
        found.append(torch.cat([tokens[0], tokens[1:].mean(0)]))
    else:
        inputs = tokenizer(str(item), truncation=True, max_length=int(most_tokens), return_tensors="pt")
        found.append(torch.nn.functional.normalize(model(**inputs).last_hidden_state[0].mean(0), dim=0))
np.save(output, torch.stack(found).numpy())

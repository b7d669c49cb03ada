"""Seconds for each run of a peer on one core: it reads "image SIDE" or "text COUNT TOKENS", a line at a time."""

import sys
import time

import numpy as np
import onnxruntime
import torch
from huggingface_hub import hf_hub_download
from transformers import AutoModel

torch.set_num_threads(1)
torch.set_grad_enabled(False)
dinov2, options = AutoModel.from_pretrained("facebook/dinov2-small"), onnxruntime.SessionOptions()
options.intra_op_num_threads = 1
minilm = onnxruntime.InferenceSession(hf_hub_download("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx"), options)
for line in sys.stdin:
    modality, *sizes = line.split()
    shape, began = tuple(map(int, sizes)), time.perf_counter()
    if modality == "image":
        dinov2(torch.ones(1, 3, *shape * 2))
    else:
        ones = np.ones(shape, np.int64)
        minilm.run(None, {"input_ids": 2000 * ones, "attention_mask": ones, "token_type_ids": 0 * ones})
    print(time.perf_counter() - began, flush=True)

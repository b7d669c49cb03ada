"""The pretrained encoders: their speed beside PyTorch and ONNX Runtime, and the accuracy that they give."""

import subprocess
import time
from functools import partial
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_limits

from benchmarks.measuring import ONE_THREAD, Quiet, judge, peer_program, show, take_turns, timed
from dnn._system.resources import reuse_freed_memory
from dnn.encoding.pretrained.catalogue import DINOV2, MINILM
from dnn.encoding.pretrained.encoder import PretrainedEncoder
from dnn.encoding.pretrained.store import EncoderStore
from dnn_client import Client
from dnn_server import Server
from tests.support import PUBLIC_DATA, environment

LEAST_ACCURACY = {"photos/flowers": 98, "photos/waste": 89, "texts/intents": 86.5, "texts/emotion": 71}


def encoder_speed(scratch):
    """Ours include tokenising and hashing, and the peers' do not."""
    images, texts = (PretrainedEncoder(spec, EncoderStore.of_user().pull_and_read) for spec in (DINOV2, MINILM))
    rng = np.random.default_rng(0)
    cases = {
        f"image {side}": (images, rng.integers(256, size=(1, side, side, 3), dtype=np.uint8)) for side in (224, 112)
    }
    for count, tokens in ((1, 15), (1, 78), (32, 15)):
        cases[f"text {count} {tokens}"] = (texts, [f"{number} " + "card " * (tokens - 3) for number in range(count)])
    command = [peer_program("torch"), Path(__file__).parent / "peers" / "encoder.py"]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    reuse_freed_memory()
    with subprocess.Popen(command, env=environment(**ONE_THREAD), **pipes) as peer, threadpool_limits(1):

        def theirs(case):
            print(case, file=peer.stdin, flush=True)
            return float(peer.stdout.readline())

        for case, (encoder, items) in cases.items():
            contenders = {"dnn": partial(timed, partial(encoder.embed, items, Quiet())), "peer": partial(theirs, case)}
            # Each runs several times in a row, as a server would, with its own weights in the CPU's cache.
            seconds = take_turns({name: partial(_least, run) for name, run in contenders.items()})
            show(case, {name: 1000 * value for name, value in seconds.items()}, "ms")
            judge("time over the peer's", seconds["dnn"] / seconds["peer"], most=1.2)


def _least(run):
    return min(run() for _ in range(3))


def encoder_accuracy(scratch):
    with Server() as server, Client(server.address, reporter=Quiet()) as client:
        for data, least in LEAST_ACCURACY.items():
            is_text, accuracy, seconds = data.startswith("texts"), {}, {}
            train, test = (
                PUBLIC_DATA / (f"{data}_{p}.csv.gz" if is_text else f"{data}/{p}") for p in ("train", "test")
            )
            for name, settings in {"default": {}, "none": {"encoder": "none"}}.items():
                began = time.perf_counter()
                client.train(name, train, target="label" if is_text else None, new_schema=True, **settings).wait()
                seconds[name] = time.perf_counter() - began
                accuracy[name] = 100 * client.evaluate(name, test).metrics["accuracy"]
            show(data, accuracy, "test accuracy")
            show(data, seconds, "seconds to train")
            judge("accuracy with the defaults", accuracy["default"], least=least)

"""Other ways to serve our predictions over gRPC: `grpc_variants.py VARIANT DATA_DIR ADDRESS`."""

import asyncio
import os
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import grpc

from dnn._system.resources import reuse_freed_memory
from dnn_api.v1 import dnn_pb2 as pb
from dnn_server.execution.batching import Batcher
from dnn_server.execution.loaded import LoadedModels
from dnn_server.execution.predictor import predict_now
from dnn_server.operations import predict
from dnn_server.runtime.process import serve
from dnn_server.settings import ServerSettings
from dnn_server.storage.folder_registry import FolderRegistry
from dnn_server.transports.grpc.listening import server_options

VARIANT, DATA_DIR, ADDRESS = sys.argv[1:]
SETTINGS = ServerSettings(listen=ADDRESS, http="off", data_dir=Path(DATA_DIR), read_only=True)


async def load_models():
    models = LoadedModels(FolderRegistry(SETTINGS.data_dir / "models"), SETTINGS)
    return {name: await models.get(name) for name in ("digits", "table", "heavy")}


def serve_on_threads():
    """With no tokens, limits, metrics or alias lookups, all of which favours it."""

    def answer(request, context):
        query = predict.decode(models[request.model], request, is_small=True)
        return predict.encode(query, predict_now(query))

    def answer_each(requests, context):
        for request in requests:
            yield pb.PredictStreamResponse(prediction=answer(request, context))

    reuse_freed_memory()
    models = asyncio.run(load_models())
    handlers = {
        "Predict": grpc.unary_unary_rpc_method_handler(
            answer, pb.PredictRequest.FromString, pb.PredictResponse.SerializeToString
        ),
        "PredictStream": grpc.stream_stream_rpc_method_handler(
            answer_each, pb.PredictStreamRequest.FromString, pb.PredictStreamResponse.SerializeToString
        ),
    }
    server = grpc.server(
        ThreadPoolExecutor(2 * SETTINGS.max_streams),  # an open stream keeps a thread
        [grpc.method_handlers_generic_handler("dnn.v1.DnnService", handlers)],
        options=server_options(SETTINGS),
    )
    server.add_insecure_port(ADDRESS)
    server.start()
    server.wait_for_termination()


if VARIANT == "no batching":
    Batcher.has_company = False
if VARIANT == "no read-ahead":
    predict.FEW_STREAMS = 0
if VARIANT == "threads, SCHED_BATCH":
    os.sched_setscheduler(0, os.SCHED_BATCH, os.sched_param(0))
if VARIANT.startswith("threads"):
    serve_on_threads()
else:
    serve(SETTINGS)

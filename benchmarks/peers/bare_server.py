"""A bare grpc.aio handler that does the maths of a 784-100-10 prediction, and no checking."""

import sys

import grpc
import numpy as np
import uvloop

from dnn_api.v1 import dnn_pb2 as pb

W0, B0, W1, B1 = np.load(sys.argv[1]).values()
W0, W1 = np.ascontiguousarray(W0.T / 255), np.ascontiguousarray(W1.T)


async def predict(request, context):
    x = np.frombuffer(request.inputs.tensor.data, np.float32).reshape(-1, 784)
    z = np.maximum(x @ W0 + B0, 0) @ W1 + B1
    p = np.exp(z - z.max(axis=1, keepdims=True))
    p /= p.sum(axis=1, keepdims=True)
    response = pb.PredictResponse(labels=map(str, p.argmax(axis=1).tolist()))
    response.probabilities.tensor.data = p.tobytes()
    return response


async def main():
    server = grpc.aio.server()
    handler = grpc.unary_unary_rpc_method_handler(
        predict, pb.PredictRequest.FromString, pb.PredictResponse.SerializeToString
    )
    server.add_generic_rpc_handlers([grpc.method_handlers_generic_handler("dnn.v1.DnnService", {"Predict": handler})])
    server.add_insecure_port(sys.argv[2])
    await server.start()
    await server.wait_for_termination()


uvloop.run(main())

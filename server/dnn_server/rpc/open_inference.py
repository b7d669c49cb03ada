"""The Open Inference Protocol (KServe v2)."""

from collections.abc import Callable
from functools import partial

from dnn.arrays import Array
from dnn.errors import DamagedFile, InvalidInput, LimitExceeded, NewerFormat, listed
from dnn.notices import Notices
from dnn.ports import Port, input_ports, output_ports, properties
from dnn_api.errors import NotFound
from dnn_api.names import check_name
from dnn_api.oip import open_inference_pb2 as oip
from dnn_api.oip.tensors import DATATYPES, read_inputs, write_texts
from dnn_server.loaded import Loaded
from dnn_server.rpc import Context
from dnn_server.rpc.predict import MOST_INLINE_BYTES, Predictor

SERVICE = oip.DESCRIPTOR.services_by_name["GRPCInferenceService"]
STANDARD_PACKAGE = "inference"
STANDARD_NAME = f"{STANDARD_PACKAGE}.{SERVICE.name}"


class OpenInferenceHandlers:
    def __init__(self, predictor: Predictor, is_ready: Callable[[], bool]) -> None:
        self.predictor = predictor
        self.models = predictor.models
        self.is_ready = is_ready

    async def ServerLive(self, request: oip.ServerLiveRequest, context: Context) -> oip.ServerLiveResponse:
        return oip.ServerLiveResponse(live=True)

    async def ServerReady(self, request: oip.ServerReadyRequest, context: Context) -> oip.ServerReadyResponse:
        return oip.ServerReadyResponse(ready=self.is_ready())

    async def ServerMetadata(self, request: oip.ServerMetadataRequest, context: Context) -> oip.ServerMetadataResponse:
        from importlib.metadata import version

        return oip.ServerMetadataResponse(name="dnn", version=version("dnn-service"))

    async def ModelReady(self, request: oip.ModelReadyRequest, context: Context) -> oip.ModelReadyResponse:
        try:
            await self.models.get(_reference(request.name, request.version))
        except (NotFound, DamagedFile, NewerFormat, LimitExceeded):
            return oip.ModelReadyResponse(ready=False)
        return oip.ModelReadyResponse(ready=True)

    async def ModelMetadata(self, request: oip.ModelMetadataRequest, context: Context) -> oip.ModelMetadataResponse:
        loaded = await self.models.get(_reference(request.name, request.version))
        versions = [loaded.version] if request.version else self.models.registry.listing(loaded.name).versions
        return oip.ModelMetadataResponse(
            name=loaded.name,
            versions=map(str, versions),
            platform="dnn",
            inputs=map(_describe, input_ports(loaded.model)),
            outputs=map(_describe, output_ports(loaded.model)),
            properties=properties(loaded.model),
        )

    async def ModelInfer(self, request: oip.ModelInferRequest, context: Context) -> oip.ModelInferResponse:
        loaded = await self.models.get(_reference(request.model_name, request.model_version))
        ports = {port.name: port for port in output_ports(loaded.model)}
        wanted = dict.fromkeys(output.name for output in request.outputs) or ports
        if unknown := wanted.keys() - ports.keys():
            raise InvalidInput(f"{loaded.title} has no output {listed(unknown)}; it has {listed(ports)}")
        is_raw_numbers = len(request.inputs) == len(request.raw_input_contents) == 1 and not loaded.columns
        response = oip.ModelInferResponse(model_name=loaded.name, model_version=str(loaded.version), id=request.id)
        await self.predictor.answer(
            loaded,
            partial(read_inputs, request, loaded.columns),
            (is_raw_numbers and request.inputs[0].datatype != "BYTES") or request.ByteSize() <= MOST_INLINE_BYTES,
            partial(_write, response, loaded, [ports[name] for name in wanted]),
        )
        return response


def _write(
    response: oip.ModelInferResponse, loaded: Loaded, ports: list[Port], outputs: Array, notices: Notices
) -> None:
    for port in ports:
        response.outputs.add(name=port.name, datatype=DATATYPES[port.dtype], shape=[len(outputs), *port.shape[1:]])
        if port.name == "label":
            response.raw_output_contents.append(write_texts(loaded.model.target.classes, outputs.argmax(axis=1)))
        else:
            response.raw_output_contents.append(outputs.astype(port.dtype, copy=False).tobytes())
    if texts := notices.texts():
        response.parameters["notices"].string_param = "; ".join(texts)


def _reference(name: str, version: str) -> str:
    return check_name(name) + (version and f"{':' if version.isdigit() else '@'}{version}")


def _describe(port: Port) -> oip.ModelMetadataResponse.TensorMetadata:
    return oip.ModelMetadataResponse.TensorMetadata(name=port.name, datatype=DATATYPES[port.dtype], shape=port.shape)

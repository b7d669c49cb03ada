"""The Open Inference Protocol (KServe v2)."""

from collections.abc import Awaitable, Callable
from functools import partial

from dnn.errors import DamagedFile, InvalidInput, LimitExceeded, NewerFormat, listed
from dnn.formats.tensor_specs import TensorSpec, input_specs, output_specs, properties
from dnn.prediction import Prediction
from dnn.schema import Schema
from dnn_api.errors import NotFound
from dnn_api.names import check_name
from dnn_api.oip import open_inference_pb2 as oip
from dnn_api.oip.tensors import DATATYPES, read_inputs, write_texts
from dnn_server.execution.predictor import MOST_INLINE_BYTES, Predictor, Query
from dnn_server.operations.access import Role, allow

SERVICE = oip.DESCRIPTOR.services_by_name["GRPCInferenceService"]
STANDARD_PACKAGE = "inference"
STANDARD_NAME = f"{STANDARD_PACKAGE}.{SERVICE.name}"


class OpenInferenceOperations:
    def __init__(self, predictor: Predictor, is_ready: Callable[[], Awaitable[bool]]) -> None:
        self.predictor = predictor
        self.models = predictor.models
        self.is_ready = is_ready

    @allow(Role.ANYONE)
    async def ServerLive(self, request: oip.ServerLiveRequest, role: Role) -> oip.ServerLiveResponse:
        return oip.ServerLiveResponse(live=True)

    @allow(Role.ANYONE)
    async def ServerReady(self, request: oip.ServerReadyRequest, role: Role) -> oip.ServerReadyResponse:
        return oip.ServerReadyResponse(ready=await self.is_ready())

    @allow(Role.PREDICT)
    async def ServerMetadata(self, request: oip.ServerMetadataRequest, role: Role) -> oip.ServerMetadataResponse:
        from importlib.metadata import version

        return oip.ServerMetadataResponse(name="dnn", version=version("dnn-service"))

    @allow(Role.PREDICT)
    async def ModelReady(self, request: oip.ModelReadyRequest, role: Role) -> oip.ModelReadyResponse:
        try:
            await self.models.get(_reference(request.name, request.version), serving=True)
        except (NotFound, DamagedFile, NewerFormat, LimitExceeded):
            return oip.ModelReadyResponse(ready=False)
        return oip.ModelReadyResponse(ready=True)

    @allow(Role.PREDICT)
    async def ModelMetadata(self, request: oip.ModelMetadataRequest, role: Role) -> oip.ModelMetadataResponse:
        loaded = await self.models.get(_reference(request.name, request.version), serving=True)
        versions = [loaded.version]
        if not request.version:
            versions = (await self.models.look_up(partial(self.models.registry.listing, loaded.name))).versions
        return oip.ModelMetadataResponse(
            name=loaded.name,
            versions=map(str, versions),
            platform="dnn",
            inputs=map(_describe, input_specs(loaded.model.encoder)),
            outputs=map(_describe, output_specs(loaded.schema)),
            properties=properties(loaded.schema),
        )

    @allow(Role.PREDICT)
    async def ModelInfer(self, request: oip.ModelInferRequest, role: Role) -> oip.ModelInferResponse:
        loaded = await self.models.get(_reference(request.model_name, request.model_version), serving=True)
        threads = self.predictor.threads
        with self.models.using(loaded), self.predictor.meter(loaded) as meter:
            specs, is_small = _wanted_outputs(loaded.schema, request), _is_small(loaded.schema, request)
            data = await threads.unless_light(is_small, partial(read_inputs, request, loaded.schema))
            prediction = await self.predictor.predict(query := Query(loaded, data, is_small), meter)
            return await threads.unless_light(query.is_light, partial(_encode, prediction, specs, request.id))


def _wanted_outputs(schema: Schema, request: oip.ModelInferRequest) -> list[TensorSpec]:
    specs = {spec.name: spec for spec in output_specs(schema)}
    wanted = dict.fromkeys(output.name for output in request.outputs) or specs
    if unknown := wanted.keys() - specs.keys():
        raise InvalidInput(f"{schema.title} has no output {listed(unknown)}; it has {listed(specs)}")
    return [specs[name] for name in wanted]


def _is_small(schema: Schema, request: oip.ModelInferRequest) -> bool:
    is_one_raw = len(request.inputs) == len(request.raw_input_contents) == 1 and not schema.columns
    return (is_one_raw and request.inputs[0].datatype != "BYTES") or request.ByteSize() <= MOST_INLINE_BYTES


def _encode(prediction: Prediction, specs: list[TensorSpec], request_id: str) -> oip.ModelInferResponse:
    response = oip.ModelInferResponse(model_name=prediction.model, model_version=str(prediction.version), id=request_id)
    outputs, choices = prediction.outputs, prediction.choices
    for spec in specs:
        response.outputs.add(name=spec.name, datatype=DATATYPES[spec.dtype], shape=[len(outputs), *spec.shape[1:]])
        if spec.name == "label" and choices is not None:
            response.raw_output_contents.append(write_texts(prediction.class_names, choices))
        else:
            values = choices if spec.name == "decisions" and choices is not None else outputs
            response.raw_output_contents.append(values.astype(spec.dtype, copy=False).tobytes())
    if notices := prediction.notices:
        response.parameters["notices"].string_param = "; ".join(notices)
    return response


def _reference(name: str, version: str) -> str:
    return check_name(name) + (version and f"{':' if version.isdigit() else '@'}{version}")


def _describe(spec: TensorSpec) -> oip.ModelMetadataResponse.TensorMetadata:
    return oip.ModelMetadataResponse.TensorMetadata(name=spec.name, datatype=DATATYPES[spec.dtype], shape=spec.shape)

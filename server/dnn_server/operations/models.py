"""Reading and changing the registry."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import closing
from dataclasses import asdict
from functools import partial
from pathlib import Path

from dnn.data.reporting import Collector
from dnn.encoding.pretrained.catalogue import ENCODERS
from dnn.errors import InvalidInput
from dnn.formats import model_file
from dnn.model import Model
from dnn.options import option
from dnn_api.errors import NotFound
from dnn_api.models import write_schema
from dnn_api.names import CHUNK_BYTES, Reference, check_name
from dnn_api.settings import write_settings
from dnn_api.v1 import dnn_pb2 as pb
from dnn_server.execution.budget import reserve
from dnn_server.execution.loaded import LoadedModels
from dnn_server.execution.tasks import Task
from dnn_server.execution.workspace import Content, Workspace, WorkspacePool
from dnn_server.faults import log
from dnn_server.operations.access import Role, allow
from dnn_server.operations.uploads import WithUpload, blaming_the_caller
from dnn_server.storage.registry import ModelFile


class ConvertToOnnx(Task[None]):
    model: ModelFile
    output: str

    def run(self, reporter: Collector) -> None:
        from dnn.formats.onnx_file import to_onnx

        Path(self.output).write_bytes(to_onnx(self.model.load()))


class ModelReaders:
    def __init__(self, models: LoadedModels, workspaces: WorkspacePool) -> None:
        self.workspaces = workspaces
        self.models = models
        self.registry = models.registry

    @allow(Role.PREDICT)
    async def GetModel(self, request: pb.GetModelRequest, role: Role) -> pb.GetModelResponse:
        serving = request.serving if request.HasField("serving") else role is Role.PREDICT
        try:
            loaded = await self.models.get(request.model, serving)
        except NotFound:
            if request.missing_ok:
                return pb.GetModelResponse()
            raise
        message = pb.Model(name=loaded.name, version=loaded.version, schema=write_schema(loaded.schema))
        response = pb.GetModelResponse(model=message)
        if serving and request.model == loaded.name:
            listing = await self.models.look_up(partial(self.registry.listing, loaded.name))
            newest = max(listing.versions, default=0)
            response.newer_version = newest if newest > loaded.version else 0
        if role is Role.ADMIN:
            aliases = await self.models.look_up(partial(self.registry.aliases, loaded.name))
            response.model.aliases.extend(alias for alias, version in aliases.items() if version == loaded.version)
            _add_training(loaded.model, response.model)
        return response

    async def GetWeights(self, request: pb.GetWeightsRequest, role: Role) -> AsyncIterator[pb.GetWeightsResponse]:
        with self.models.using(loaded := await self.models.get(request.model)):
            for name, array in loaded.model.named_weights():
                step = CHUNK_BYTES // array.itemsize
                for start in range(0, array.size, step):
                    chunk = array.flat[start : start + step].tobytes()
                    yield pb.GetWeightsResponse(name=name, shape=array.shape, chunk=chunk)

    async def ExportModel(self, request: pb.ExportModelRequest, role: Role) -> AsyncIterator[pb.ExportModelResponse]:
        with closing(Workspace(self.workspaces)) as workspace:
            model = await workspace.pin(request.model)
            await workspace.io(model.verify)  # the file must be whole now, whatever is in memory
            path = Path(model.path)
            if encoder := (await workspace.io(model.summary)).schema.encoder:
                await reserve(ENCODERS[encoder].size)
                path = await workspace.new_file()
                await workspace.io(partial(_write_with_encoder, model, path))
            async for chunk in (await workspace.content(path)).chunks:
                yield pb.ExportModelResponse(chunk=chunk)

    async def ExportOnnx(self, sent: WithUpload[pb.ExportModelRequest], role: Role) -> Content:
        workspace = sent.upload.workspace
        model, output = await workspace.pin(sent.request.model), await workspace.new_file()
        await workspace.run(ConvertToOnnx(model=model, output=str(output)), output)
        return await workspace.content(output)


class ModelWriters:
    def __init__(self, models: LoadedModels) -> None:
        self.models = models
        self.registry = models.registry
        self.settings = models.settings

    async def DeleteModel(self, request: pb.DeleteModelRequest, role: Role) -> pb.DeleteModelResponse:
        reference = Reference.parse(request.model)
        if reference.is_bare != request.all_versions:
            everything = option("all_versions", True)
            raise InvalidInput(
                f"say what to delete: one version as {reference.name}:3, or {reference.name} with {everything}"
            )
        if_newest = request.if_newest if request.HasField("if_newest") else None
        versions = await asyncio.to_thread(self.registry.delete, reference, request.all_versions, if_newest)
        self.models.forget(reference.name, versions)
        log.info("model %s: deleted versions %s", reference.name, versions, extra={"model": reference.name})
        return pb.DeleteModelResponse(versions=versions)

    async def ImportModel(self, sent: WithUpload[pb.ImportModelRequest], role: Role) -> pb.ImportModelResponse:
        name, file = check_name(sent.request.name), await sent.upload.on_disk("max_loaded_mib")
        await reserve(sent.upload.size)
        with blaming_the_caller():
            return await sent.upload.workspace.io(partial(self._import, name, file, sent.request.new_schema))

    def _import(self, name: str, file: Path, new_schema: bool) -> pb.ImportModelResponse:
        model = model_file.load_with(file, "the file", self.registry.encoders.read)
        self.settings.check("max_parameters", model.parameter_count, "the number of parameters")
        self.settings.check("max_classes", model.target.width, "the number of classes")
        self.settings.check("max_columns", model.schema.features, "the number of columns")
        if encoder := model.encoder.pretrained:
            self.registry.check_usable(name)
            self.registry.encoders.add(encoder.spec, encoder.read)
            model_file.save(model, file, with_encoder=False)
        version = self.registry.publish(name, file, model.schema, new_schema)
        log.info("model %s:%d was imported", name, version, extra={"model": name, "version": version})
        return pb.ImportModelResponse(version=version)


def _write_with_encoder(model: ModelFile, path: Path) -> None:
    with path.open("wb") as file:
        file.writelines(model_file.pieces(model.load()))


def _add_training(model: Model, message: pb.Model) -> None:
    """What comes from the training rows, which the predict role may not see."""
    origin = asdict(model.origin)
    message.origin.created.FromMilliseconds(int(origin.pop("created") * 1000))
    message.MergeFrom(
        pb.Model(
            layers=model.ensemble.sizes,
            parameters=model.parameter_count,
            settings=write_settings(asdict(model.config)),
            metrics=model.metrics,
            origin=origin,
        )
    )
    common = {name: values for codec in model.encoder.codecs for name, values in codec.common_values().items()}
    typical = model.drift_features.typical_values(model.profile) if model.statistics.profile else {}
    for column in message.schema.columns:
        column.common_values.extend(common.get(column.name, ()))
        column.typical_value = typical.get(column.name, "")

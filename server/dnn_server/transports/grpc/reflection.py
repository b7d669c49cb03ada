"""Server reflection, which shows the Open Inference Protocol under its standard name."""

from collections.abc import AsyncIterator
from typing import Any

from google.protobuf import descriptor_pb2, descriptor_pool
from google.protobuf.descriptor import FileDescriptor, ServiceDescriptor
from grpc_reflection.v1alpha import reflection, reflection_pb2

from dnn_server.operations import open_inference
from dnn_server.operations.access import Role, allow
from dnn_server.operations.service import Service

SERVICE = reflection_pb2.DESCRIPTOR.services_by_name["ServerReflection"]


class ReflectionHandlers:
    def __init__(self, servicer: Any) -> None:
        self.servicer = servicer

    @allow(Role.PREDICT)
    def ServerReflectionInfo(self, requests: AsyncIterator[Any], role: Role) -> Any:
        return self.servicer.ServerReflectionInfo(requests, None)


def add_reflection(served: Service, *services: ServiceDescriptor) -> None:
    pool = descriptor_pool.DescriptorPool()
    for service in (*services, SERVICE):
        _add(pool, service.file)
    pool.Add(_renamed(open_inference.SERVICE.file, open_inference.STANDARD_PACKAGE))
    names = [*(service.full_name for service in (*services, SERVICE)), open_inference.STANDARD_NAME]
    handlers = ReflectionHandlers(reflection.aio.ReflectionServicer(names, pool))
    for version in ("v1", "v1alpha"):  # the same messages
        served.add(SERVICE, handlers, name=f"grpc.reflection.{version}.ServerReflection")


def _add(pool: descriptor_pool.DescriptorPool, file: FileDescriptor) -> None:
    for dependency in file.dependencies:
        _add(pool, dependency)
    pool.AddSerializedFile(file.serialized_pb)


def _renamed(file: FileDescriptor, package: str) -> descriptor_pb2.FileDescriptorProto:
    proto = descriptor_pb2.FileDescriptorProto.FromString(file.serialized_pb)
    proto.package, messages = package, list(proto.message_type)
    for message in messages:
        messages += message.nested_type
        for field in message.field:
            if field.type_name:
                field.type_name = field.type_name.replace(file.package, package)
    for method in proto.service[0].method:
        method.input_type = method.input_type.replace(file.package, package)
        method.output_type = method.output_type.replace(file.package, package)
    return proto

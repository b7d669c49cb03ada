"""The routes as an OpenAPI document."""

import re
from collections.abc import Mapping, Sequence
from http import HTTPStatus
from typing import Any

import msgspec
from google.protobuf.descriptor import Descriptor

from dnn_api.errors import CODES, REASONS
from dnn_api.names import NAME, VERSION
from dnn_server.operations.access import Role
from dnn_server.operations.service import Service
from dnn_server.transports.http.messages import JSON_TYPES, schema_of
from dnn_server.transports.http.parameters import Parameter
from dnn_server.transports.http.problems import error_media
from dnn_server.transports.http.route import TEXT, WHOLE, Content, Route, list_of, object_of

SCHEMAS = "#/components/schemas/{name}"
IN_PATHS = {
    "model": (
        "NAME (its newest version), NAME:3 or NAME@alias.",
        f"{NAME.pattern}(:{VERSION.pattern}|@{NAME.pattern})?",
    ),
    "name": ("A model's name.", NAME.pattern),
    "version": ("A version's number, or an alias.", NAME.pattern),
    "alias": ("Such as prod.", NAME.pattern),
    "encoder": ("A pretrained encoder's name.", NAME.pattern),
    "job": ("A job's id.", NAME.pattern),
}
PROBLEM_SCHEMA = object_of(
    {"error": TEXT | {"description": "Under /v2, the detail again."}},
    type=TEXT,
    title=TEXT,
    status=WHOLE,
    detail=TEXT | {"description": "The cause, and what to do."},
    code={"enum": sorted(set(CODES.values())), "description": "gRPC's status."},
    reason={"enum": sorted(REASONS.values())},
    options=list_of(TEXT) | {"description": "Those that the detail names."},
)


def describe(routes: Sequence[Route], service: Service) -> dict[str, Any]:
    from importlib.metadata import metadata

    package, paths, schemas = metadata("dnn-service"), dict[str, dict[str, Any]](), {"Problem": PROBLEM_SCHEMA}
    for route in (route for route in routes if route.summary):
        role = service.operations[route.operation].least_role if route.operation else Role.ANYONE
        paths.setdefault(route.path, {})[route.verb.lower()] = _resolved(_operation(route, role, service), schemas)
    return {
        "openapi": "3.1.0",
        "info": {"title": "dnn", "version": package["Version"], "description": package["Summary"]},
        "servers": [{"url": service.settings.http_root or "/"}],
        "paths": paths,
        "components": {"schemas": schemas, "securitySchemes": {"token": {"type": "http", "scheme": "bearer"}}},
    }


def _operation(route: Route, role: Role, service: Service) -> dict[str, Any]:
    answers = {
        str(status): {"description": HTTPStatus(status).phrase, **_content(own)} for status, own in route.gives.items()
    }
    in_path = [
        {
            "name": name,
            "in": "path",
            "required": True,
            "description": IN_PATHS[name][0],
            "schema": TEXT | {"pattern": f"^{IN_PATHS[name][1]}$"},
        }
        for name in re.findall(r"\{(\w+)\}", route.path)
    ]
    refused = {
        "description": "A problem, as in RFC 9457.",
        "content": {error_media(route.path): {"schema": {"$ref": SCHEMAS.format(name="Problem")}}},
    }
    described = {
        "operationId": "_".join([route.verb.lower(), *re.findall(r"\w+", route.path)]),
        "summary": route.summary,
        "parameters": in_path + [_in_query(name, parameter) for name, parameter in route.parameters.items()],
        "responses": answers | {"4XX": refused, "5XX": refused},
    }
    if role is not Role.ANYONE and service.settings.needs_tokens:
        described |= {"security": [{"token": []}], "description": f"It needs the {role} token, at least."}
    if route.takes:
        described["requestBody"] = {"required": route.needs_body, **_content(route.takes)}
    return described


def _in_query(name: str, parameter: Parameter) -> dict[str, Any]:
    one = {"type": JSON_TYPES[parameter.type]} | ({"enum": parameter.choices} if parameter.choices else {})
    described = {"name": name, "in": "query", "required": parameter.is_required, "description": parameter.text}
    return described | {"schema": list_of(one) if parameter.is_list else one, "x-group": parameter.group}


def _content(content: Content) -> dict[str, Any]:
    return {"content": {media: {"schema": schema} for media, schema in content.items()}} if content else {}


def _resolved(part: Any, schemas: dict[str, Any]) -> Any:
    """With a reference for each descriptor and class, whose own schema goes into `schemas`."""
    if isinstance(part, Descriptor):
        if part.name not in schemas:
            schemas[part.name] = _resolved(schema_of(part), schemas)
        return {"$ref": SCHEMAS.format(name=part.name)}
    if isinstance(part, type):
        (reference,), components = msgspec.json.schema_components([part], ref_template=SCHEMAS)
        schemas |= components
        return reference
    if isinstance(part, Mapping):
        return {key: _resolved(value, schemas) for key, value in part.items()}
    return [_resolved(item, schemas) for item in part] if isinstance(part, list) else part

import pytest
import schemathesis
from hypothesis import given, settings, strategies
from openapi_spec_validator import validate
from schemathesis.checks import not_a_server_error
from schemathesis.specs.openapi.checks import (
    content_type_conformance,
    response_schema_conformance,
    status_code_conformance,
)

import dnn
from dnn_client import Client
from dnn_server import Server
from dnn_server.transports.http.routes import ROUTES
from tests.forecasting.data import shops
from tests.http.support import NEW_FILE, PENGUIN
from tests.support import QUICK, Recorder, web_of

CHECKS = [not_a_server_error, status_code_conformance, content_type_conformance, response_schema_conformance]
DESCRIBED = [route for route in ROUTES if route.summary]
SEXED = b"".join(line for line in NEW_FILE.splitlines(True) if b"NA" not in line)
TENSOR = {"name": "input", "shape": [1, 784], "datatype": "FP32", "data": [0] * 784}


def test_the_document_is_valid(web):
    validate(document := web.get("/openapi.json").json())
    assert sum(map(len, document["paths"].values())) == len(DESCRIBED)


@pytest.fixture(scope="module")
def stocked(fitted, encoder_files):
    with Server(encoders_dir=encoder_files) as server, Client(server.address) as client:
        client.import_model("sales", dnn.fit(shops(), target="sales", reporter=Recorder(), **QUICK))
        for name, model in fitted.items():
            client.import_model(name, model)
        yield server, client, schemathesis.openapi.from_dict(web_of(server.url).get("/openapi.json").json())


@pytest.mark.full
@pytest.mark.parametrize("route", DESCRIBED, ids=lambda route: f"{route.verb} {route.path}")
def test_a_call_that_succeeds_is_as_described(stocked, fitted, route, name):
    server, client, schema = stocked
    for _ in range(3):
        version = client.import_model(name, fitted["sex"])
    for version in (1, 2):
        client.set_alias(f"{name}:{version}", "prod")
    end, web = route.path.rpartition("/")[2], web_of(server.url)
    job = client.train(f"{name}.job", SEXED, target="sex", **QUICK).id if "job" in route.path else ""
    models = {"rollback": f"{name}@prod", "{model}": f"{name}:3", "forecast": "sales"}
    in_path = {"model": models.get(end, name), "name": "digits", "version": "1", "alias": "prod", "job": job}
    in_path["encoder"] = "all-MiniLM-L6-v2"
    training = {"target": "sex", **QUICK}
    query = {
        "train": training,
        "sweep": training | {"trials": 1},
        "compare": {"with": f"{name}:1"},
        "promote": {"alias": "new"},
        "threshold": {"at": 0.4, "dry_run": True},
        "predict": {"explain": True},
        "forecast": {"interval": 0.9},
    }.get(end)
    bodies = {
        "infer": {"json": {"inputs": [TENSOR]}},
        "predict": {"json": PENGUIN | {"species": "Gentoo"}},
        "forecast": {"content": shops(80).to_csv(index=False)} if route.takes else {},
        "import": {"content": web.get(f"/v1/models/{name}/export").content},
    }
    body = bodies.get(end, {"content": SEXED} if route.takes else {})
    response = web.request(route.verb, route.path.format(**in_path), params=query, **body).raise_for_status()
    case = schema[route.path][route.verb].Case(
        path_parameters={key: in_path[key] for key in in_path if f"{{{key}}}" in route.path}
    )
    case.validate_response(response, checks=CHECKS)


@pytest.mark.full
@pytest.mark.parametrize("route", DESCRIBED, ids=lambda route: f"{route.verb} {route.path}")
@settings(max_examples=10)
@given(data=strategies.data())
def test_generated_calls_get_answers_as_described(stocked, route, data):
    server, _, schema = stocked
    mode = data.draw(strategies.sampled_from(list(schemathesis.GenerationMode)[: 1 + bool(route.parameters)]))
    case = data.draw(schema[route.path][route.verb].as_strategy(generation_mode=mode))
    for key in {"model", "name"} & set(case.path_parameters or ()) if route.verb != "DELETE" else ():
        case.path_parameters[key] = data.draw(
            strategies.sampled_from(["species", "mass", "digits", "sales", case.path_parameters[key]])
        )
    case.call_and_validate(base_url=server.url, checks=CHECKS)

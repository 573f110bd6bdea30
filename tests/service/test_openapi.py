"""Holds api/openapi.json and docs/api.md to the routes, and to what the server really takes and gives."""

import re

import jsonschema
import numpy as np
import openapi_spec_validator
import pytest
from harness import ENDLESS, MEAN, ROOT, STATS, as_npy, fresh_name

ROUTES = set(re.findall(r'\{"([A-Z]+)", "(/[^"]*)"', (ROOT / "api/routes.c").read_text()))


@pytest.fixture(scope="module")
def description(halod):
    return halod.get("/v1/openapi.json")


def offered(error):
    return set(re.split(", | or ", error["message"].split("; use ")[1])) if "; use " in error["message"] else set()


def resolved(description, node):
    for key in node.get("$ref", "").split("/")[1:]:
        node = description = description[key]
    return node


def closed(schema):
    """The same schema, but refusing the fields that it does not describe."""
    if isinstance(schema, list):
        return [closed(item) for item in schema]
    if not isinstance(schema, dict):
        return schema
    strictness = {"additionalProperties": False} if "properties" in schema else {}
    return strictness | {key: closed(value) for key, value in schema.items()}


def test_the_description_is_valid_and_lists_exactly_the_routes(description):
    openapi_spec_validator.validate(description)
    assert {(method.upper(), path) for path, methods in description["paths"].items() for method in methods} == ROUTES


def test_it_and_the_manual_list_exactly_the_query_parameters(halod, description):
    manual = re.findall(r"`([A-Z]+) (/[^`?]*)\??([^`]*)`", (ROOT / "docs/api.md").read_text())
    documented = {(method, path): set(re.findall(r"(\w+)=", query)) for method, path, query in reversed(manual)}
    for method, path in ROUTES - {("GET", "/dashboard/{id}")}:
        parameters = description["paths"][path][method.lower()].get("parameters", [])
        described = {p["name"] for p in (resolved(description, p) for p in parameters) if p["in"] == "query"}
        taken = offered(halod.refusal(method, re.sub("{.*?}", "0", path), params={"unheard_of": 1}))
        assert described == taken == documented.get((method, path)), (method, path)


def test_it_lists_exactly_the_steps_and_their_fields(halod, description):
    schemas = description["components"]["schemas"]
    steps = [resolved(description, step) for step in schemas["JobRequest"]["properties"]["steps"]["items"]["oneOf"]]
    described = {step["properties"]["op"]["const"]: set(step["properties"]) for step in steps}
    assert set(described) == offered(halod.refuse({"op": "?"}))
    assert described == {op: offered(halod.refuse({"op": op, "?": 1})) for op in described}
    assert set(schemas["JobRequest"]["properties"]) == offered(halod.refuse(unheard_of=1))


def test_real_answers_of_every_route_fit_it(halod, description):
    components, called = closed(description["components"]), set()

    def call(method, route, target="", code=200, **options):
        answer = halod.request(method, route.format(id=target, k=0), **options)
        assert answer.status_code == code, answer.text
        responses = description["paths"][route][method.lower()]["responses"]
        response = resolved(description, responses[str(code) if answer.ok else "default"])
        media = answer.headers["Content-Type"].split(";")[0]
        schema = response["content"][media]["schema"]
        assert all(header in answer.headers for header in response.get("headers", ()))
        called.add((method, route))
        if media == "application/json":
            jsonschema.validate(answer.json(), {**closed(schema), "components": components})
            return answer.json()

    name, query = fresh_name(), {"dims": "y,x", "label": "team=ocean", "ttl": "1h"}
    call("PUT", "/v1/arrays/{id}/data", name, 201, data=as_npy(np.array([[1, np.inf]])), params=query)
    for form in ("npy", "raw", "json", "csv", "tiff", "cog", "netcdf", "fits"):
        call("GET", "/v1/arrays/{id}/data", name, params={"format": form})
    for route in (f"/v1/arrays/{{id}}{part}" for part in ("", "/labels", "/shards/{k}/data", "/preview.png")):
        call("GET", route, name)
        call("GET", route, "absent", 404)

    benchmark = {"op": "benchmark", "kind": "copy", "min_bytes": 64, "max_bytes": "1k"}
    for request in [{"input": name, "steps": [MEAN, sink]} for sink in (STATS, {"op": "checksum"})] + [
        {"steps": [benchmark]}
    ]:
        job = call("POST", "/v1/jobs", json=request, params={"wait": "1h"})
        assert job["state"] == "succeeded"
        jsonschema.validate(job["request"], {"$ref": "#/components/schemas/JobRequest", "components": components})
    call("POST", "/v1/jobs", code=400, json={"steps": [MEAN]})
    job_id = call("POST", "/v1/jobs", code=202, json={"steps": [*ENDLESS, STATS]})["id"]
    call("POST", "/v1/jobs/{id}:cancel", job_id)
    call("GET", "/v1/jobs/{id}", job_id)
    call("GET", "/v1/jobs/{id}/events", job_id)

    call("POST", "/v1/arrays:renew", params={"prefix": name})
    call("POST", "/v1/arrays/{id}:lend", name)
    call("GET", "/v1/lenders")
    for route in ("/v1/jobs", "/v1/arrays"):
        call("GET", route, params={"page_size": 4})
    for route in ("/v1/cluster", "/v1/openapi.json", "/healthz", "/readyz", "/metrics", "/"):
        call("GET", route)
    for file in ("main.js", "style.css", "icon.svg"):
        call("GET", "/dashboard/{id}", file)
    call("POST", "/v1/cluster:waitForWorkers", json={"count": 1})
    call("POST", "/v1/cluster:waitForWorkers", code=504, json={"count": 99, "timeout": "1ms"})
    call("POST", "/v1/cluster:scale", json={"workers": len(halod.workers())})
    call("DELETE", "/v1/jobs/{id}", job_id)
    call("DELETE", "/v1/arrays/{id}", name)
    assert called == ROUTES

import re

import jsonschema
import numpy as np
import openapi_spec_validator
import pytest
from harness import ENDLESS, MEAN, ROOT, STATS


@pytest.fixture(scope="module")
def description(halod):
    return halod.get("/v1/openapi.json")


def test_the_description_is_valid_and_lists_exactly_the_routes(description):
    openapi_spec_validator.validate(description)
    served = set(re.findall(r'\{"([A-Z]+)", "(/[^"]*)"', (ROOT / "api/routes.c").read_text()))
    assert served == {(method.upper(), path) for path, methods in description["paths"].items() for method in methods}


def test_it_lists_exactly_the_steps_and_their_fields(halod, description):
    def offered(error):
        return set(re.split(", | or ", error["message"].split("; use ")[1]))

    schemas = [schema["properties"] for name, schema in description["components"]["schemas"].items() if "Step" in name]
    described = {fields["op"]["const"]: set(fields) for fields in schemas}
    assert set(described) == offered(halod.refuse({"op": "?"}))
    assert described == {op: offered(halod.refuse({"op": op, "?": 1})) for op in described}


def test_real_answers_fit_it(halod, description):
    def check(schema, document):
        jsonschema.validate(document, {"$ref": f"#/components/schemas/{schema}", **description})

    name = halod.upload(np.array([[1, np.inf]]), dims="y,x")
    check("Array", halod.get(f"/v1/arrays/{name}"))
    check("Worker", halod.workers()[0])
    check("Error", halod.refuse(MEAN))
    for job in [halod.run(MEAN, STATS, input=name), halod.cancel(halod.submit(*ENDLESS, STATS))]:
        check("Job", job)
        check("JobRequest", job["request"])

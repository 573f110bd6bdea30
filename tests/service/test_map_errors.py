"""What `map` refuses, and how it says so."""

import numpy as np
import pytest
from harness import STATS
from naive import assert_same
from programs import mapped


@pytest.fixture(scope="module")
def plane(halod):
    return halod.upload(np.ones((4, 5)))


def refusal(halod, plane, step):
    error = halod.refuse(step, STATS, input=plane)
    assert error["status"] == "INVALID_ARGUMENT"
    return error["field"], error["message"]


@pytest.mark.parametrize(
    "code, line, column, words",
    [
        ("x +", 1, 4, ""),
        ("x + y", 1, 5, "y"),
        ("a = x\n\n# Here:\nb = 2 * sqr(a)\nb", 4, 9, "sqr"),
        ("a = a + 1; a", 1, 5, "a"),
        ("x $ 2", 1, 3, "$"),
        ("x 2", 1, 3, ""),
        ("x[1]", 1, None, "2"),
        ("x[1, 2, 3]", 1, None, "2"),
        ("x[0.5, 0]", 1, 3, "whole"),
        ("x[x, 0]", 1, 3, "whole"),
        ("x[k, 0]", 1, 3, "whole"),
        ("x[4096, 0]", 1, 3, "4095"),
        ("a = x + 1\na[0, 1]", 2, None, "offset"),
        ("x if x > 1 else 0", 1, 3, "where"),
        ("(x > 1) and (x < 2)", 1, 9, "&"),
        ("(x > 1) or (x < 2)", 1, 9, "|"),
        ("not x > 1", 1, 1, "~"),
        ("x > 1 & x < 2", 1, 7, "(x > 0) & (x < 9)"),
        ("~x", 1, 1, "truth"),
        ("x ^ 2", 1, 3, "**"),
        ("import os", 1, None, ""),
        ("np.sqrt(x)", 1, None, "np"),
        ("'text'", 1, 1, ""),
        ("x + é", 1, 5, ""),
        ("sqrt(x, 2)", 1, None, "sqrt"),
        ("where(x > 1, 2)", 1, None, "where"),
        ("max(x)", 1, None, "max"),
        ("index(2)", 1, None, "ax"),
        ("2 * (x + 1", 1, 5, "close"),
        ("a = x", 1, None, "result"),
        ("x + 1\nx + 2", 1, 1, "not used"),
        ("sum(x[i, 0] for i in range(x))", 1, None, "whole"),
        ("sum(x[i, 0] for i in range(0, 3, 0))", 1, None, "step"),
        ("min(x[i, 0] for i in range(0))", 1, None, "empty"),
        ("sum(x[i, 0] for i in range(3) if x > 1)", 1, None, "where"),
        ("sum(x[i, 0] for i in range(3)) + i", 1, 34, "i"),
        ("sum(x * i for i in range(100000000000))", 1, None, ""),
        ("sum(x for i in range(4000) for j in range(4000) for n in range(4000) if i < 0)", 1, None, ""),
    ],
)
def test_a_mistake_is_named_with_its_line_and_column(halod, plane, code, line, column, words):
    field, message = refusal(halod, plane, mapped(code, params={"k": 1}))
    place, _, advice = message.partition(": ")
    assert field == "steps[0].code" and words in advice.replace(",", ""), message
    assert f"line {line or ''}" in place and f"column {column or ''}" in place, message


def nested(depth):
    return "(" * depth + "x" + ")" * depth


def operations(count):
    return "a = x\n" + "a += x\n" * count + "a"


@pytest.mark.parametrize(
    "code, limit",
    [
        (nested(101), "100"),
        (nested(400_000), "100"),
        ("-" * 400_000 + "x", "100"),
        ("x" + " ** x" * 100_000, "100"),
        ("abs(" * 100_000, "100"),
        (operations(20_001), "20000"),
        ("x" + " + x" * 200_000, "20000"),
        ("x" + " " * (1 << 20), "1048576"),
        ("x[128, 128] + x[-128, -127]", "65536"),
    ],
    ids=lambda text: f"{text[:8]}{len(text)}",
)
def test_a_limit_is_stated(halod, plane, code, limit):
    field, message = refusal(halod, plane, mapped(code))
    assert field == "steps[0].code" and limit in message.replace(",", "")


@pytest.mark.parametrize(
    "code, value", [(nested(98), 1), (operations(19_990), 19_991), ("x" + " " * ((1 << 20) - 1), 1)], ids=range(3)
)
def test_code_within_the_limits_runs(single, code, value):
    assert_same(single.filter(np.ones((2, 40)), mapped(code)), np.full((2, 40), float(value)))


@pytest.mark.parametrize(
    "fields, field, words",
    [
        ({"code": None}, "code", "code"),
        ({"code": ""}, "code", ""),
        ({"code": 3}, "code", "string"),
        ({"nan": "skip"}, "nan", "params"),
        ({"params": [1]}, "params", "object"),
        ({"params": {"k": "big"}}, "params", "number"),
        ({"params": {"x": 1}}, "params", "x"),
        ({"params": {"a b": 1}}, "params", "name"),
        ({"arrays": "plane"}, "arrays", "object"),
        ({"arrays": {"g": 3}}, "arrays", ""),
        ({"arrays": {"x": "plane"}}, "arrays", "x"),
        ({"arrays": {"g": "plane"}, "params": {"g": 1}}, "", "g"),
        ({"arrays": {name: "plane" for name in "abcdefghi"}}, "arrays", "8"),
        ({"arrays": {"g": "narrow"}}, "arrays", "broadcast"),
        ({"arrays": {"g": "deep"}}, "arrays", "broadcast"),
        ({"code": "x[1, 1]", "boundary": ["rim", "keep"]}, "boundary", "keep"),
    ],
)
def test_a_bad_field_is_named(halod, plane, fields, field, words):
    for name, shape in {"plane": (4, 5), "narrow": (4,), "deep": (2, 4, 5)}.items():
        halod.upload(np.ones(shape), name, overwrite="true", durable="false")
    found, message = refusal(halod, plane, mapped("x") | fields)
    assert found.startswith(f"steps[0].{field}") and words in message


def test_an_absent_array_is_not_found(halod, plane):
    error = halod.refuse(mapped("x + g", arrays={"g": "absent"}), STATS, input=plane)
    assert (error["status"], error["field"]) == ("NOT_FOUND", "steps[0].arrays.g")

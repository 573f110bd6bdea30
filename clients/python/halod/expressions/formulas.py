"""Writes NumPy's ufuncs, and its other functions of single cells, in the operations that `map` has."""

import math
import operator
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from .nodes import Kind, Node, literal, number, operation

Formula = Callable[..., Node]


def _compared(sign: str, left: Node, right: Node) -> Node:
    return operation(sign, left, right, kind=Kind.TRUTH)


def _nonzero(node: Node) -> Node:
    return node if node.kind is Kind.TRUTH else _compared("!=", node, literal(0))


def _logical(sign: str, *operands: Node) -> Node:
    return operation(sign, *map(_nonzero, operands), kind=Kind.TRUTH)


def _bitwise(sign: str, *operands: Node) -> Node:
    if any(node.kind is Kind.NUMBER for node in operands):
        raise TypeError(
            f"{sign} takes truth values, and was given numbers; put comparisons in brackets, as in (x > 0) & (y != 0)"
        )
    # Only the server can tell whether a file holds truth values.
    truths = [node if node.kind is Kind.UNKNOWN else _nonzero(node) for node in operands]
    if sign == "^":
        return _bitwise("&", _bitwise("|", *truths), _bitwise("~", _bitwise("&", *truths)))
    return operation(sign, *truths, kind=Kind.TRUTH)


def _kind_of_either(*choices: Node) -> Kind:
    return Kind.ZERO_OR_ONE if all(node.is_bool for node in choices) else Kind.NUMBER


def _extreme(name: str, left: Node, right: Node) -> Node:
    return operation(name, left, right, kind=_kind_of_either(left, right))


def where(condition: Node, chosen: Node, other: Node) -> Node:
    return operation("where", _nonzero(condition), chosen, other, kind=_kind_of_either(chosen, other))


def _isnan(node: Node) -> Node:
    return operation("isnan", node, kind=Kind.TRUTH)


def _compared_with_infinity(sign: str, node: Node) -> Node:
    return where(_isnan(node), number(False), _compared(sign, operation("abs", node), literal(math.inf)))


def _extreme_of_valid(name: str, left: Node, right: Node) -> Node:
    return where(_isnan(left), right, where(_isnan(right), left, _extreme(name, left, right)))


def _power(base: Node, exponent: Node) -> Node:
    # The exponent is no param, so that the server can replace a square and the like with cheaper, exact operations.
    return operation("**", base, exponent if exponent.value is None else literal(exponent.value))


def _scaled(factor: float, node: Node) -> Node:
    return operation("*", node, literal(factor))


def rounded(node: Node, decimals: int) -> Node:
    if not decimals:
        return operation("round", node)
    scale, (there, back) = literal(10.0 ** abs(operator.index(decimals))), "*/" if decimals > 0 else "/*"
    return operation(back, operation("round", operation(there, node, scale)), scale)


_OPERATIONS: dict[Any, str] = {
    np.add: "+",
    np.subtract: "-",
    np.multiply: "*",
    np.divide: "/",
    np.floor_divide: "//",
    np.remainder: "%",
    np.negative: "-",
    np.absolute: "abs",
    np.fabs: "abs",
    np.rint: "round",
    np.arcsin: "asin",
    np.arccos: "acos",
    np.arctan: "atan",
    np.arctan2: "atan2",
    **{
        ufunc: ufunc.__name__
        for ufunc in (np.sign, np.sqrt, np.exp, np.log, np.log10, np.sin, np.cos, np.tan, np.tanh, np.hypot)
    },
    np.floor: "floor",
    np.ceil: "ceil",
}

_FORMULAS: dict[Any, Formula] = {
    **{ufunc: partial(operation, text) for ufunc, text in _OPERATIONS.items()},
    np.less: partial(_compared, "<"),
    np.less_equal: partial(_compared, "<="),
    np.greater: partial(_compared, ">"),
    np.greater_equal: partial(_compared, ">="),
    np.equal: partial(_compared, "=="),
    np.not_equal: partial(_compared, "!="),
    np.bitwise_and: partial(_bitwise, "&"),
    np.bitwise_or: partial(_bitwise, "|"),
    np.bitwise_xor: partial(_bitwise, "^"),
    np.invert: partial(_bitwise, "~"),
    np.logical_and: partial(_logical, "&"),
    np.logical_or: partial(_logical, "|"),
    np.logical_xor: partial(_logical, "!="),
    np.logical_not: partial(_logical, "~"),
    np.minimum: partial(_extreme, "min"),
    np.maximum: partial(_extreme, "max"),
    np.fmin: partial(_extreme_of_valid, "min"),
    np.fmax: partial(_extreme_of_valid, "max"),
    np.isnan: _isnan,
    np.isinf: partial(_compared_with_infinity, "=="),
    np.isfinite: partial(_compared_with_infinity, "<"),
    np.power: _power,
    np.positive: lambda node: node,
    np.square: lambda node: operation("*", node, node),
    np.reciprocal: lambda node: operation("/", literal(1), node),
    np.trunc: lambda node: where(_compared("<", node, literal(0)), operation("ceil", node), operation("floor", node)),
    **dict.fromkeys((np.degrees, np.rad2deg), partial(_scaled, 180 / math.pi)),
    **dict.fromkeys((np.radians, np.deg2rad), partial(_scaled, math.pi / 180)),
}


def of_ufunc(ufunc: np.ufunc) -> Formula:
    if ufunc not in _FORMULAS:
        known = ", ".join(sorted(one.__name__ for one in _FORMULAS))
        raise TypeError(f"halod has no {ufunc.__name__}; write it with where, clip, round, {known}")
    return _FORMULAS[ufunc]

"""Map steps: of the user's code, of a traced function, and of an expression of Arrays."""

import copy
import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from .errors import InvalidArgument
from .expressions.formulas import Formula
from .expressions.nodes import Kind, Node, nodes_of, number, written
from .expressions.tracing import Cell, Stencil, node_of
from .form import linear_type
from .wire import Json, given, plain

if TYPE_CHECKING:
    from .array import Array

_MOST_ARRAYS = 8
_MOST_NODES = 1000  # Each operator writes the whole expression anew, so a longer one goes on in another step.


def _as_array(value: Any, beside: "Array") -> "Array":
    if isinstance(value, Cell):
        raise TypeError("the function uses an Array that is not one of its arguments; pass it, as in x.map(f, other)")
    if not isinstance(value, type(beside)):
        uploaded = beside.client.upload(value)
        uploaded._is_bare = True
        return uploaded
    if value.client.url != beside.client.url:
        raise InvalidArgument(f"the arrays are on two servers, {beside.client.url} and {value.client.url}")
    return value


def _cell_of(array: "Array") -> Node:
    form = array._known_form
    if form is None:
        return Node("", kind=Kind.ZERO_OR_ONE if array._is_mask else Kind.UNKNOWN, may_be_missing=True, source=array)
    return Node(
        "",
        kind=Kind.ZERO_OR_ONE if array._is_mask else Kind.TRUTH if form.dtype.kind == "b" else Kind.NUMBER,
        may_be_missing=form.dtype.kind == "f" or form.has_marker,
        is_float64=linear_type(form.dtype) == np.float64,
        source=array,
    )


def _sources_of(nodes: Sequence[Node]) -> list[Any]:
    return list({id(node.source): node.source for node in nodes if node.source is not None}.values())


def _broadcast_shape(arrays: Sequence["Array"]) -> tuple[int, ...]:
    shapes = [array.shape for array in arrays if array._known_form]
    try:
        return np.broadcast_shapes(*shapes)
    except ValueError:
        listed = " and ".join(map(str, dict.fromkeys(shapes)))
        raise InvalidArgument(f"the shapes {listed} do not broadcast; slice or transpose one to match") from None


def _step(input: "Array", arrays: Mapping[str, "Array"], fields: Json) -> "Array":
    forms = [form for array in (input, *arrays.values()) if (form := array._known_form)]
    if input._known_form and (shape := _broadcast_shape([input, *arrays.values()])) != input.shape:
        raise InvalidArgument(f"they broadcast to {shape}, and the input is {input.shape}; map the largest", "arrays")
    dtype = None if fields.get("dtype") is None else np.dtype(fields["dtype"])
    step = plain(given(op="map", **fields | {"dtype": dtype})) | given(arrays=dict(arrays) or None)
    return input._then(step, forms[0].after(step, *forms[1:]) if len(forms) > len(arrays) else None)


def _step_of_node(input: "Array", root: Node, sources: Sequence["Array"], options: Json) -> "Array":
    arrays = {f"a{count}": array for count, array in enumerate(one for one in sources if one is not input)}
    fields = written(root, {id(array): name for name, array in (arrays | {"x": input}).items()}) | options
    if not root.is_bool or options.get("dtype") is not None:
        return _step(input, arrays, fields)
    # The server's bool has no room for a hole, and would take on a marker of 0 or 1.
    has_marker = any(form is None or form.has_marker for form in (one._known_form for one in (input, *sources)))
    is_mask = root.may_be_missing or has_marker or math.isnan(float(options.get("cval") or 0))
    result = _step(input, arrays, fields | {"dtype": np.float32 if is_mask else np.bool_})
    result._is_mask = is_mask
    return result


def of_code(input: "Array", code: str, arrays: Mapping[str, Any], options: Json) -> "Array":
    return _step(input, {name: _as_array(value, input) for name, value in arrays.items()}, {"code": code} | options)


def of_function(
    input: "Array", function: Callable[..., Any], others: Sequence[Any], arrays: Mapping[str, Any], options: Json
) -> "Array":
    def stencil(value: Any) -> Any:
        if not isinstance(value, type(input)) and np.ndim(value) == 0:
            return value
        # With `repeat` the input changes and the others stay, so the same Array as both must be two sources.
        return Stencil(_cell_of(_as_array(copy.copy(value) if value is input and repeats else value, input)))

    repeats = options.get("repeat") not in (None, 1)
    keywords = dict(options.pop("params", None) or {}) | {name: stencil(value) for name, value in arrays.items()}
    cell = _cell_of(input)
    if repeats and cell.is_bool:  # From the second time on, it has the result's type.
        cell = replace(cell, kind=Kind.ZERO_OR_ONE)
    result = function(Stencil(cell), *map(stencil, others), **keywords)
    if result is None:
        raise TypeError("the function returns nothing; return the new value of the cell")
    root = node_of(result)
    return _step_of_node(input, root, _sources_of(nodes_of(root)), options)


def _input_among(sources: Sequence["Array"], beside: "Array") -> "Array":
    """The source whose chain goes on. It gives the result its shape and attributes, and the others must be resident."""
    sources = sorted(sources, key=lambda array: array._is_bare)
    if not all(array._known_form for array in sources):
        return min(sources, key=lambda array: "reduce" in array._chain())  # Which may be the smaller.
    shape = _broadcast_shape(sources)
    whole = [array for array in sources if array.shape == shape]
    if not whole:
        return beside.client.full(shape, 0, np.float16)  # The narrowest, so that it leaves the result's type alone.
    # In x - f(x), going on from f(x) needs no other job.
    return next((array for array in whole if array._origin is whole[0] and array.dims == whole[0].dims), whole[0])


def of_formula(beside: "Array", formula: Formula, operands: Sequence[Any]) -> "Array":
    """Operands that are expressions themselves join this one, so that all of it is one step."""
    apart = [
        _cell_of(_as_array(value, beside))
        if isinstance(value, type(beside) | Cell) or np.ndim(value)
        else number(value)
        for value in operands
    ]
    joined = [getattr(node.source, "_expression", None) or node for node in apart]
    # A step computes in one type, so what NumPy would compute in float32 stays out of one in float64.
    is_float64 = any(node.is_float64 for node in joined)
    root = formula(*(new if new.is_float64 == is_float64 else old for old, new in zip(apart, joined, strict=True)))
    nodes = nodes_of(root)
    if len(nodes) > _MOST_NODES or len(_sources_of(nodes)) > _MOST_ARRAYS:
        nodes = nodes_of(root := formula(*apart))
    sources = _sources_of(nodes)
    result = _step_of_node(_input_among(sources, beside), root, sources, {})
    result._expression = root
    return result

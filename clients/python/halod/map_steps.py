"""Makes a map step from the user's code, from a traced function, or from an expression of Arrays."""

import copy
import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from .chain import Chain
from .errors import InvalidArgument
from .expressions.formulas import Formula
from .expressions.nodes import Kind, Node, nodes_of, number, to_code
from .expressions.tracing import Cell, Stencil, node_of
from .form import linear_type
from .transfer.upload import upload
from .wire import Json, to_json, without_none

_MOST_ARRAYS = 8
_MOST_NODES = 1000  # Each operator rewrites the whole expression's code, so a longer one starts another step.


def _as_chain(value: Any, beside: Chain) -> Chain:
    if isinstance(value, Cell):
        raise TypeError("the function uses an Array that is not one of its arguments; pass it, as in x.map(f, other)")
    if not isinstance(value, Chain):
        return replace(upload(beside.client, value), is_numpy_operand=True)
    if value.client.url != beside.client.url:
        raise InvalidArgument(f"the arrays are on two servers, {beside.client.url} and {value.client.url}")
    return value


def _cell_of(array: Chain) -> Node:
    form = array.form
    if form is None:
        return Node("", kind=Kind.ZERO_OR_ONE if array.is_mask else Kind.UNKNOWN, may_be_missing=True, source=array)
    return Node(
        "",
        kind=Kind.ZERO_OR_ONE if array.is_mask else Kind.TRUTH if form.dtype.kind == "b" else Kind.NUMBER,
        may_be_missing=form.dtype.kind == "f" or form.has_marker,
        is_float64=linear_type(form.dtype) == np.float64,
        source=array,
    )


def _sources_of(nodes: Sequence[Node]) -> list[Any]:
    return list({id(node.source): node.source for node in nodes if node.source is not None}.values())


def _broadcast_shape(arrays: Sequence[Chain]) -> tuple[int, ...]:
    shapes = [array.form.shape for array in arrays if array.form]
    try:
        return np.broadcast_shapes(*shapes)
    except ValueError:
        listed = " and ".join(map(str, dict.fromkeys(shapes)))
        raise InvalidArgument(f"the shapes {listed} do not broadcast; slice or transpose one to match") from None


def _step(input: Chain, arrays: Mapping[str, Chain], fields: Json) -> Chain:
    forms = [form for array in (input, *arrays.values()) if (form := array.form)]
    if input.form and (shape := _broadcast_shape([input, *arrays.values()])) != input.form.shape:
        raise InvalidArgument(
            f"they broadcast to {shape}, and the input is {input.form.shape}; map the largest", "arrays"
        )
    dtype = None if fields.get("dtype") is None else np.dtype(fields["dtype"])
    step = to_json(without_none(op="map", **fields | {"dtype": dtype})) | without_none(arrays=dict(arrays) or None)
    return input.then(step, forms[0].after(step, *forms[1:]) if len(forms) > len(arrays) else None)


def _step_of_node(input: Chain, root: Node, sources: Sequence[Chain], options: Json) -> Chain:
    arrays = {f"a{count}": array for count, array in enumerate(one for one in sources if one is not input)}
    fields = to_code(root, {id(array): name for name, array in (arrays | {"x": input}).items()}) | options
    if not root.is_bool or options.get("dtype") is not None:
        return _step(input, arrays, fields)
    # The server's bool has no room for a hole, and would take on a marker of 0 or 1.
    has_marker = any(form is None or form.has_marker for form in (one.form for one in (input, *sources)))
    is_mask = root.may_be_missing or has_marker or math.isnan(float(options.get("cval") or 0))
    result = _step(input, arrays, fields | {"dtype": np.float32 if is_mask else np.bool_})
    result.is_mask = is_mask
    return result


def of_code(input: Chain, code: str, arrays: Mapping[str, Any], options: Json) -> Chain:
    return _step(input, {name: _as_chain(value, input) for name, value in arrays.items()}, {"code": code} | options)


def of_function(
    input: Chain, function: Callable[..., Any], others: Sequence[Any], arrays: Mapping[str, Any], options: Json
) -> Chain:
    def stencil(value: Any) -> Any:
        if not isinstance(value, Chain) and np.ndim(value) == 0:
            return value
        # With `repeat` the input changes and the others stay, so the same Array as both must be two sources.
        return Stencil(_cell_of(_as_chain(copy.copy(value) if value is input and repeats else value, input)))

    repeats = options.get("repeat") not in (None, 1)
    keywords = dict(options.pop("params", None) or {}) | {name: stencil(value) for name, value in arrays.items()}
    cell = _cell_of(input)
    if repeats and cell.is_bool:  # From the second repeat on, the input has the result's type.
        cell = replace(cell, kind=Kind.ZERO_OR_ONE)
    result = function(Stencil(cell), *map(stencil, others), **keywords)
    if result is None:
        raise TypeError("the function returns nothing; return the new value of the cell")
    root = node_of(result)
    return _step_of_node(input, root, _sources_of(nodes_of(root)), options)


def _input_among(sources: Sequence[Chain], beside: Chain) -> Chain:
    """Picks the step's input, which gives the result its shape and attributes. The other sources are run first."""
    sources = sorted(sources, key=lambda array: array.is_numpy_operand)
    if not all(array.form for array in sources):
        return min(sources, key=lambda array: "reduce" in array.outline())  # A reduced array may be the smaller.
    shape = _broadcast_shape(sources)
    whole = [array for array in sources if array.resolved_form().shape == shape]
    if not whole:
        # The narrowest float leaves the result's type alone.
        return Chain.generated(beside.client, "fill", shape, np.float16, value=0)
    # In x - f(x), taking f(x) as the input keeps it all in one job.
    first, dims = whole[0], whole[0].resolved_form().dims
    return next((array for array in whole if array.origin is first and array.resolved_form().dims == dims), first)


def of_formula(beside: Chain, formula: Formula, operands: Sequence[Any]) -> Chain:
    """Merges operands that are expressions themselves into this one, so that the whole is one step."""
    separate = [
        _cell_of(_as_chain(value, beside)) if isinstance(value, Chain | Cell) or np.ndim(value) else number(value)
        for value in operands
    ]
    joined = [getattr(node.source, "expression", None) or node for node in separate]
    # A step computes in one type, so what NumPy would compute in float32 stays out of a float64 step.
    is_float64 = any(node.is_float64 for node in joined)
    root = formula(*(new if new.is_float64 == is_float64 else old for old, new in zip(separate, joined, strict=True)))
    nodes = nodes_of(root)
    if len(nodes) > _MOST_NODES or len(_sources_of(nodes)) > _MOST_ARRAYS:
        nodes = nodes_of(root := formula(*separate))
    sources = _sources_of(nodes)
    result = _step_of_node(_input_among(sources, beside), root, sources, {})
    result.expression = root
    return result

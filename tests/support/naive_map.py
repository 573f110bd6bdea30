"""The oracle for `map`. Python parses the code, and NumPy does each operation on whole arrays."""

import ast
import operator
from functools import reduce

import numpy as np
from naive import each, extend, linear_type, near_edge, values_of


def power(base, exponent):
    """Only those that are exact operations."""
    square = base * base
    return {2: square, 3: square * base, 4: square * square, 0.5: np.sqrt(base), -1: 1 / base}[float(exponent)]


def least(a, b):
    """Of 0 and -0 it gives the second. NumPy's choice depends on the processor."""
    return np.where(a < b, a, b)


def greatest(a, b):
    return -least(-a, -b)


OPERATORS = {
    ast.Add: np.add,
    ast.Sub: np.subtract,
    ast.Mult: np.multiply,
    ast.Div: np.divide,
    ast.FloorDiv: np.floor_divide,
    ast.Mod: np.mod,
    ast.Pow: power,
    ast.USub: np.negative,
    ast.UAdd: np.positive,
    ast.BitAnd: np.logical_and,
    ast.BitOr: np.logical_or,
    ast.Invert: np.logical_not,
    ast.Lt: operator.lt,
    ast.LtE: operator.le,
    ast.Gt: operator.gt,
    ast.GtE: operator.ge,
    ast.Eq: operator.eq,
    ast.NotEq: operator.ne,
}
FUNCTIONS = {
    "abs": np.abs,
    "sign": np.sign,
    "sqrt": np.sqrt,
    "floor": np.floor,
    "ceil": np.ceil,
    "round": np.rint,
    "clip": lambda value, low, high: least(greatest(value, low), high),
}
FOLDS = {"sum": np.add, "min": least, "max": greatest}


class Evaluation:
    """A plain number is a float64 scalar. What has met a cell is an array of the working type."""

    def __init__(self, step, arrays, dtype):
        self.arrays, self.dtype, self.shape = arrays, dtype, arrays["x"].shape
        self.axes = [axis % len(self.shape) for axis in step.get("axes", range(len(self.shape)))]
        self.boundaries, self.cval = each(step, "boundary", "reflect", len(self.axes)), float(step.get("cval", 0))
        numbers = {"pi": np.pi, "inf": np.inf, "nan": np.nan} | step.get("params", {})
        self.names = {name: np.float64(value) for name, value in numbers.items()} | arrays
        self.edges = {boundary: np.zeros(self.shape, bool) for boundary in ("rim", "keep", *self.boundaries)}

    def operate(self, function, *values, missing_spreads=True):
        dtype = self.dtype if any(np.ndim(value) for value in values) else np.float64
        values = [np.asarray(value).astype(dtype) for value in values]
        missing = reduce(operator.or_, map(np.isnan, values)) & missing_spreads
        return np.where(missing, np.nan, np.asarray(function(*values), dtype)).astype(dtype)

    def shifted(self, cells, offsets):
        for axis, offset, boundary in zip(self.axes, offsets, self.boundaries, strict=True):
            before, after = max(-offset, 0), max(offset, 0)
            self.edges[boundary] |= near_edge(self.shape, axis, before, after)
            cells = extend(cells, axis, before, after, boundary, self.cval).take(
                after + np.arange(self.shape[axis]), axis
            )
        return cells

    def terms(self, element, loops):
        if not loops:
            yield self.value(element)
            return
        for number in range(*(int(self.value(bound)) for bound in loops[0].iter.args)):
            self.names[loops[0].target.id] = np.float64(number)
            if all(self.value(condition) for condition in loops[0].ifs):
                yield from self.terms(element, loops[1:])

    def call(self, name, values):
        if name in FOLDS:
            return reduce(lambda a, b: self.operate(FOLDS[name], a, b), values)
        if name == "index":
            return np.indices(self.shape, self.dtype)[int(values[0])]
        if name == "isnan":
            return self.operate(np.isnan, *values, missing_spreads=False)
        if name == "where":
            return self.operate(
                lambda c, a, b: np.where(np.isnan(c), c, np.where(c, a, b)), *values, missing_spreads=False
            )
        return self.operate(FUNCTIONS[name], *values)

    def value(self, node):
        match node:
            case ast.Constant(number):
                return np.float64(number)
            case ast.Name(name):
                return self.names[name]
            case ast.Subscript(ast.Name(name), offsets):
                offsets = getattr(offsets, "elts", [offsets])
                return self.shifted(self.arrays[name], [int(self.value(offset)) for offset in offsets])
            case ast.UnaryOp(op, operand):
                return self.operate(OPERATORS[type(op)], self.value(operand))
            case ast.BinOp(left, op, right):
                return self.operate(OPERATORS[type(op)], self.value(left), self.value(right))
            case ast.Compare(left, ops, rest):
                values = [self.value(part) for part in (left, *rest)]
                links = [self.operate(OPERATORS[type(op)], *values[at : at + 2]) for at, op in enumerate(ops)]
                return reduce(lambda a, b: self.operate(np.logical_and, a, b), links)
            case ast.Call(ast.Name(name), [ast.GeneratorExp(element, loops)]):
                return self.call(name, list(self.terms(element, loops)))
            case ast.Call(ast.Name(name), arguments):
                return self.call(name, [self.value(argument) for argument in arguments])
        raise NotImplementedError(ast.dump(node))

    def run(self, code):
        *assignments, last = ast.parse(code).body
        for statement in assignments:
            if isinstance(statement, ast.AugAssign):
                self.names[statement.target.id] = self.value(ast.BinOp(statement.target, statement.op, statement.value))
            else:
                self.names[statement.targets[0].id] = self.value(statement.value)
        results = np.broadcast_to(self.value(last.value), self.shape).astype(self.dtype)
        return np.where(self.edges["keep"], self.arrays["x"], np.where(self.edges["rim"], self.cval, results))


def apply(step, x, nodata=None, **others):
    """The result of a step whose `dtype`, if any, is a float. `nodata` gives arrays' markers by their names."""
    given = {"x": x} | others
    dtype = np.dtype(step.get("dtype", np.result_type(*(linear_type(cells.dtype) for cells in given.values()))))
    working = np.result_type("f4", dtype, *(linear_type(cells.dtype) for cells in given.values()))
    values = {name: values_of(cells, (nodata or {}).get(name)) for name, cells in given.items()}
    with np.errstate(all="ignore"):
        for _ in range(step.get("repeat", 1)):
            arrays = {name: np.broadcast_to(cells, x.shape).astype(working) for name, cells in values.items()}
            values["x"] = Evaluation(step, arrays, working).run(step["code"]).astype(dtype)
    return values["x"]

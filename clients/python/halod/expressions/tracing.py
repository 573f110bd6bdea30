"""What a traced function gets in position of numbers: cells that record what is done with them."""

import itertools
import operator
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, NoReturn

import numpy as np
from numpy.typing import NDArray

from . import formulas, window_functions
from .formulas import Formula
from .nodes import Node, literal, number, operation
from .operators import Operators, as_numpy_would, clipped


def node_of(value: Any) -> Node:
    if isinstance(value, np.ndarray) and value.size == 1:
        value = value.item()
    if isinstance(value, Cell):
        return value.node
    if isinstance(value, Operators):
        raise TypeError("the function uses an Array that is not one of its arguments; pass it, as in x.map(f, other)")
    if isinstance(value, np.ndarray):
        raise TypeError(f"the function gives {value.size} values for each cell; give one, such as their sum()")
    return number(value)


def _apply(formula: Formula, operands: Sequence[Any], method: str = "__call__", **keywords: Any) -> Any:
    """Applies a formula of single cells as a ufunc would: broadcast over windows, or reduced along one."""

    def single(*values: Any) -> Cell:
        return Cell(formula(*map(node_of, values)))

    def as_objects(value: Any) -> NDArray[Any]:
        return np.asarray(Cell(node_of(value)) if isinstance(value, Operators) else value, object)

    if not any(isinstance(value, np.ndarray | list | tuple) for value in operands):
        return single(*operands)
    ufunc = np.frompyfunc(single, 2 if method != "__call__" else len(operands), 1, identity=None)
    return _wrapped(getattr(ufunc, method)(*map(as_objects, operands), **keywords))


def _wrapped(result: Any) -> Any:
    return result.view(Cells) if isinstance(result, np.ndarray) and result.dtype == object else result


class Cell(Operators):
    """One value, which is known only on the server."""

    def __init__(self, node: Node) -> None:
        self.node = node

    def _evaluate(self, formula: Formula, *operands: Any) -> Any:
        return _apply(formula, operands)

    def __array_function__(
        self, function: Callable[..., Any], types: Collection[type], arguments: tuple[Any, ...], keywords: Any
    ) -> Any:
        return _wrapped(super().__array_function__(function, types, arguments, keywords))

    def __bool__(self) -> NoReturn:
        raise TypeError(
            "a cell has no value while its function is traced, so Python cannot branch on it; use "
            "numpy.where(condition, a, b) for if, & | ~ for and, or and not, and numpy.minimum and numpy.maximum "
            "for min and max"
        )

    def __float__(self) -> NoReturn:
        raise TypeError(
            "a cell has no value while its function is traced, so it cannot become a Python number; use NumPy's "
            "function, such as numpy.sqrt for math.sqrt and numpy.trunc for int, or numpy.where to choose"
        )

    __int__ = __trunc__ = __float__

    def __repr__(self) -> str:
        return "<halod cell>"


class Stencil(Cell):
    """An argument of a traced function: the cell itself, which gives its neighbours when indexed by offsets."""

    def __getitem__(self, key: Any) -> Any:
        terms = key if isinstance(key, tuple) else (key,)
        try:
            spans = [
                range(term.start, term.stop, 1 if term.step is None else term.step)
                if isinstance(term, slice)
                else [operator.index(term)]
                for term in terms
            ]
        except TypeError:
            raise TypeError(
                f"{key!r:.60} is not an offset; give whole numbers, or slices with both ends, as in x[-1:2, 0]"
            ) from None
        shape = [len(span) for span, term in zip(spans, terms, strict=True) if isinstance(term, slice)]
        return self.at(list(itertools.product(*spans))).reshape(shape)[()]

    def at(self, offsets: Sequence[Sequence[int]]) -> "Cells":
        cells = np.empty(len(offsets), object)
        for position, offset in enumerate(offsets):
            cells[position] = Cell(replace(self.node, text=str(list(offset))) if any(offset) else self.node)
        return cells.view(Cells)

    def __iter__(self) -> Iterator[Any]:
        raise TypeError("the neighbours of a cell have no end; take a window of them, as in x[-1:2, -1:2]")


class Cells(np.ndarray[Any, np.dtype[np.object_]]):
    """A window of traced cells. NumPy indexes and reshapes it, but would compare its cells with Python's `if`."""

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *operands: Any, **keywords: Any) -> Any:
        if ufunc is np.matmul:
            return _wrapped(np.matmul(*(np.asarray(value, object) for value in operands)))
        if method == "reduce":
            keywords.pop("dtype", None)
        if "out" in keywords:
            keywords["out"] = tuple(map(np.asarray, keywords["out"]))
        return _apply(formulas.of_ufunc(ufunc), operands, method, **keywords)

    def __array_function__(self, function: Callable[..., Any], types: Any, arguments: Any, keywords: Any) -> Any:
        if function is np.where and len(arguments) == 3:
            return _apply(formulas.where, arguments)
        if function in window_functions.FUNCTIONS:
            return window_functions.FUNCTIONS[function](*arguments, **keywords)
        return _wrapped(as_numpy_would(function, arguments, keywords))

    def round(self, decimals: Any = 0, out: Any = None) -> Any:
        return _apply(partial(formulas.rounded, decimals=decimals), [self])

    def clip(self, min: Any = None, max: Any = None, out: Any = None, **_: Any) -> Any:
        return clipped(self, min, max)

    def var(self, *arguments: Any, **keywords: Any) -> Any:
        return np.var(self, *arguments, **keywords)

    def std(self, *arguments: Any, **keywords: Any) -> Any:
        return np.std(self, *arguments, **keywords)


def index(axis: int) -> Cell:
    """In a traced function, the cell's position along that axis of the whole array."""
    return Cell(replace(operation("index", literal(operator.index(axis))), may_be_missing=False))

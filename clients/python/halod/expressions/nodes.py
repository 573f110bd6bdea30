"""An expression over cells, as a graph, and as the `code` and `params` of a map step."""

import itertools
import math
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from enum import Enum, auto
from typing import Any

import numpy as np

from ..wire import Json, without_none

_MOST_PARAMS = 16  # More numbers than this are likely fixed weights, so they go into the code.
_DEEPEST_LINE = 8
_NEVER_MAKE_NAN = {*"+ - * < <= > >= == != & | ~ where abs sign floor ceil round min max clip".split()}  # noqa: SIM905


class Kind(Enum):
    NUMBER = auto()
    TRUTH = auto()
    ZERO_OR_ONE = auto()  # A bool to NumPy, and a number to the server.
    UNKNOWN = auto()  # A cell of a file that has not been read yet.


@dataclass(frozen=True, eq=False, repr=False)
class Node:
    """A cell of `source` at the offsets in `text`; a number; or the operator or function `text` of its `operands`."""

    text: str
    operands: tuple["Node", ...] = ()
    kind: Kind = Kind.NUMBER
    may_be_missing: bool = False
    is_float64: bool = False
    source: object = None
    value: float | None = None  # Set for a number that may be sent as a param.
    serial: int = field(default_factory=itertools.count().__next__)

    @property
    def is_bool(self) -> bool:
        return self.kind in (Kind.TRUTH, Kind.ZERO_OR_ONE)


def literal(value: float) -> Node:
    text = repr(float(value)).removesuffix(".0")
    return Node(f"({text})" if text.startswith("-") else text, may_be_missing=math.isnan(value))


def number(value: Any) -> Node:
    scalar = np.asarray(value)
    if scalar.dtype.kind == "b":
        return Node(str(bool(value)), kind=Kind.TRUTH)
    if scalar.ndim or not (scalar.dtype.kind in "iuf" or isinstance(value, int)):
        raise TypeError(f"{value!r:.60} is not a real number; compute with numbers, arrays of them, and cells")
    value = math.nan if np.ma.is_masked(value) else float(value)
    return Node(literal(value).text, value=value) if math.isfinite(value) else literal(value)


def operation(text: str, *operands: Node, kind: Kind = Kind.NUMBER) -> Node:
    missing = text != "isnan" and (text not in _NEVER_MAKE_NAN or any(node.may_be_missing for node in operands))
    return Node(text, operands, kind, missing, any(node.is_float64 for node in operands))


def nodes_of(root: Node) -> list[Node]:
    """Lists each node once, from left to right. It uses no recursion, since a long sum is too deep."""
    found: dict[Node, None] = {}
    waiting = [root]
    while waiting:
        if (node := waiting.pop()) not in found:
            found[node] = None
            waiting += node.operands[::-1]
    return list(found)


def _distinct(root: Node, names: Mapping[int, str]) -> tuple[list[tuple[str, tuple[int, ...]]], dict[str, float]]:
    """Gives each distinct node, as its text and its operands' positions, and the params. Nodes keep the order in which
    they were made, so that a loop that adds to two sums keeps few values alive."""
    nodes = sorted(nodes_of(root), key=lambda node: node.serial)
    values = {node.text: node.value for node in nodes if node.value is not None}
    params = {text: f"p{count}" for count, text in enumerate(values)} if len(values) <= _MOST_PARAMS else {}
    positions: dict[tuple[str, tuple[int, ...]], int] = {}
    position_of: dict[Node, int] = {}
    for node in nodes:
        text = node.text if node.source is None else names[id(node.source)] + node.text
        key = text if node.value is None else params.get(text, text), tuple(position_of[one] for one in node.operands)
        position_of[node] = positions.setdefault(key, len(positions))
    return list(positions), {name: values[text] for text, name in params.items()}


def _applied(text: str, operands: Sequence[tuple[str, bool]]) -> tuple[str, bool]:
    """Operands and result are each a term's code, and whether it needs brackets beside an operator."""
    if not operands:
        return text, False
    if text.isidentifier():
        return f"{text}({', '.join(code for code, _ in operands)})", False
    *left, right = (f"({code})" if needs_brackets else code for code, needs_brackets in operands)
    return f"{left[0]} {text} {right}" if left else text + right, True


def to_code(root: Node, names: Mapping[int, str]) -> Json:
    """Gives a map step's `code` and `params`. `names` has a name for the id of each source.
    A node that is used twice, or nested deeply, becomes a local variable."""
    distinct, params = _distinct(root, names)
    uses = Counter(position for _, operands in distinct for position in operands)
    lines: list[str] = []
    terms: list[tuple[str, bool]] = []
    depths: list[int] = []
    for position, (text, operands) in enumerate(distinct):
        term = _applied(text, [terms[operand] for operand in operands])
        depth = max((depths[operand] + 1 for operand in operands), default=0)
        if operands and uses[position] and (uses[position] > 1 or depth == _DEEPEST_LINE):
            lines.append(f"t{len(lines)} = {term[0]}")
            term, depth = (f"t{len(lines) - 1}", False), 0
        terms.append(term)
        depths.append(depth)
    return without_none(code="\n".join([*lines, terms[-1][0]]), params=params or None)

"""Python's operators and NumPy's functions, for an Array and for a traced cell alike."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection
from functools import partial
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np

from . import formulas
from .formulas import Formula

if TYPE_CHECKING:
    from typing_extensions import Self

_Value = TypeVar("_Value", bound="Operators")


def _unary(ufunc: np.ufunc) -> Callable[[_Value], _Value]:
    return lambda self: self._evaluate(formulas.of_ufunc(ufunc), self)


def _binary(ufunc: np.ufunc) -> Callable[[_Value, Any], _Value]:
    return lambda self, other: self._evaluate(formulas.of_ufunc(ufunc), self, other)


def _reflected(ufunc: np.ufunc) -> Callable[[_Value, Any], _Value]:
    return lambda self, other: self._evaluate(formulas.of_ufunc(ufunc), other, self)


def clipped(a: Any, a_min: Any = None, a_max: Any = None, *, min: Any = None, max: Any = None) -> Any:
    """Stands in for numpy.clip, and so has its argument names."""
    for ufunc, bound in ((np.maximum, a_min), (np.maximum, min), (np.minimum, a_max), (np.minimum, max)):
        a = a if bound is None else ufunc(a, bound)
    return a


def _rounded(a: Any, decimals: int = 0) -> Any:
    return a.round(decimals)


def as_numpy_would(function: Callable[..., Any], arguments: tuple[Any, ...], keywords: Any) -> Any:
    """Calls one of NumPy's functions as if none of its arguments overrode it."""
    return np.empty(0).__array_function__(function, (np.ndarray,), arguments, keywords)


class Operators(ABC):
    @abstractmethod
    def _evaluate(self, formula: Formula, *operands: Any) -> "Self":
        """Applies the formula to the operands, one of which is `self`."""

    __add__, __radd__ = _binary(np.add), _reflected(np.add)
    __sub__, __rsub__ = _binary(np.subtract), _reflected(np.subtract)
    __mul__, __rmul__ = _binary(np.multiply), _reflected(np.multiply)
    __truediv__, __rtruediv__ = _binary(np.divide), _reflected(np.divide)
    __floordiv__, __rfloordiv__ = _binary(np.floor_divide), _reflected(np.floor_divide)
    __mod__, __rmod__ = _binary(np.remainder), _reflected(np.remainder)
    __pow__, __rpow__ = _binary(np.power), _reflected(np.power)
    __and__, __rand__ = _binary(np.bitwise_and), _reflected(np.bitwise_and)
    __or__, __ror__ = _binary(np.bitwise_or), _reflected(np.bitwise_or)
    __xor__, __rxor__ = _binary(np.bitwise_xor), _reflected(np.bitwise_xor)
    __lt__, __le__ = _binary(np.less), _binary(np.less_equal)
    __gt__, __ge__ = _binary(np.greater), _binary(np.greater_equal)
    __neg__, __pos__ = _unary(np.negative), _unary(np.positive)
    __abs__, __invert__ = _unary(np.absolute), _unary(np.invert)

    def __eq__(self, other: object) -> Any:
        return NotImplemented if other is None else self._evaluate(formulas.of_ufunc(np.equal), self, other)

    def __ne__(self, other: object) -> Any:
        return NotImplemented if other is None else self._evaluate(formulas.of_ufunc(np.not_equal), self, other)

    __hash__ = object.__hash__

    def __divmod__(self, other: Any) -> "tuple[Self, Self]":
        return self // other, self % other

    def __rdivmod__(self, other: Any) -> "tuple[Self, Self]":
        return self.__rfloordiv__(other), self.__rmod__(other)

    def __round__(self, ndigits: int | None = None) -> "Self":
        return self.round(ndigits or 0)

    def round(self, decimals: int = 0) -> "Self":
        """Rounds to the nearest, and ties to even."""
        return self._evaluate(partial(formulas.rounded, decimals=decimals), self)

    def clip(self, min: Any = None, max: Any = None) -> "Self":
        result: Self = clipped(self, min, max)
        return result

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *operands: Any, **keywords: Any) -> Any:
        if method != "__call__":
            raise TypeError(f"halod has no {ufunc.__name__}.{method}; use an Array's reduce() or stats()")
        if keywords:
            raise TypeError(f"{ufunc.__name__} is lazy here, and takes no {', '.join(keywords)}; use its result")
        return self._evaluate(formulas.of_ufunc(ufunc), *operands)

    def __array_function__(
        self, function: Callable[..., Any], types: Collection[type], arguments: tuple[Any, ...], keywords: Any
    ) -> Any:
        if function is np.where and len(arguments) == 3:
            return self._evaluate(formulas.where, *arguments)
        if function is np.clip:
            return clipped(*arguments, **keywords)
        if function in (np.round, np.around):
            return _rounded(*arguments, **keywords)
        return as_numpy_would(function, arguments, keywords)

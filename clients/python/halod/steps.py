"""The filters and reductions, as methods with the API's names and fields."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, Literal, TypedDict

from numpy.typing import ArrayLike, DTypeLike

from .form import Axis

if TYPE_CHECKING:
    from typing_extensions import Self, Unpack

Boundary = Literal["reflect", "mirror", "nearest", "wrap", "periodic", "constant", "rim", "keep"]
Reduction = Literal["mean", "sum", "min", "max", "stddev"]


class MapOptions(TypedDict, total=False):
    """What `map` and every filter take."""

    axes: Axis | Sequence[Axis]
    boundary: Boundary | Sequence[Boundary]
    cval: float
    repeat: int
    dtype: DTypeLike


class Options(MapOptions, total=False):
    """What every filter takes."""

    nan: Literal["propagate", "skip", "preserve", "fill"]


class Window(Options, total=False):
    """One of `size`, `footprint` and `radius` is needed. A string has a unit, as in "30m"."""

    size: int | str | Sequence[int | str]
    footprint: ArrayLike
    radius: float | str


class Filters(ABC):
    @abstractmethod
    def apply(self, op: str, **fields: Any) -> "Self":
        """Adds a filter by its name in the API."""

    def _over_window(self, op: str, **fields: Any) -> "Self":
        # Without this, x.mean() would quietly mean something else than it does in NumPy and Dask.
        if all(fields.get(name) is None for name in ("size", "footprint", "radius")):
            raise TypeError(f"{op}() is a filter, and needs size=, footprint= or radius=; or use reduce() or stats()")
        return self.apply(op, **fields)

    def mean(self, **window: "Unpack[Window]") -> "Self":
        """The mean of each cell's window, as in x.mean(size=3)."""
        return self._over_window("mean", **window)

    def sum(self, **window: "Unpack[Window]") -> "Self":
        """The sum of each cell's window."""
        return self._over_window("sum", **window)

    def stddev(self, **window: "Unpack[Window]") -> "Self":
        """The standard deviation of each cell's window."""
        return self._over_window("stddev", **window)

    def median(self, **window: "Unpack[Window]") -> "Self":
        """The median of each cell's window: of an even count, the higher of the middle two."""
        return self._over_window("median", **window)

    def minimum(self, **window: "Unpack[Window]") -> "Self":
        """The least cell of each cell's window."""
        return self._over_window("minimum", **window)

    def maximum(self, **window: "Unpack[Window]") -> "Self":
        """The greatest cell of each cell's window."""
        return self._over_window("maximum", **window)

    def mode(self, **window: "Unpack[Window]") -> "Self":
        """The commonest value of each cell's window: of a tie, the least."""
        return self._over_window("mode", **window)

    def percentile(self, percentile: float, **window: "Unpack[Window]") -> "Self":
        """That percentile, from 0 to 100, of each cell's window."""
        return self._over_window("percentile", percentile=percentile, **window)

    def gaussian(
        self,
        sigma: float | str | Sequence[float | str],
        *,
        truncate: float | Sequence[float] | None = None,
        order: int | Sequence[int] | None = None,
        **options: "Unpack[Options]",
    ) -> "Self":
        """A Gaussian of `sigma` (cells, or "30m"), or its derivative of that `order`, cut at `truncate` (4) sigmas."""
        return self.apply("gaussian", sigma=sigma, truncate=truncate, order=order, **options)

    def correlate(self, weights: ArrayLike, **options: "Unpack[Options]") -> "Self":
        """The sum of each window's cells times `weights`, which has an axis for each filtered one."""
        return self.apply("correlate", weights=weights, **options)

    def convolve(self, weights: ArrayLike, **options: "Unpack[Options]") -> "Self":
        """As `correlate`, with the weights reversed."""
        return self.apply("convolve", weights=weights, **options)

    def laplace(self, **options: "Unpack[Options]") -> "Self":
        """The sum of the second differences along the axes."""
        return self.apply("laplace", **options)

    def sobel(self, axis: Axis | None = None, **options: "Unpack[Options]") -> "Self":
        """The slope along `axis` (the last), smoothed along the other axes."""
        return self.apply("sobel", axis=axis, **options)

    def reduce(self, how: Reduction, axes: Axis | Sequence[Axis], *, dtype: DTypeLike | None = None) -> "Self":
        """Reduces along `axes` and drops them, as in x.reduce("max", "z"). Missing cells are left out."""
        return self.apply("reduce", how=how, axes=axes, dtype=dtype)

    def coarsen(
        self,
        how: Reduction | Literal["mode"] = "mean",
        *,
        size: int | str | Sequence[int | str],
        axes: Axis | Sequence[Axis] | None = None,
        dtype: DTypeLike | None = None,
    ) -> "Self":
        """Reduces each block of `size` cells to one. A last, partial block counts too."""
        return self.apply("coarsen", how=how, size=size, axes=axes, dtype=dtype)

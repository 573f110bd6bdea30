"""Lets the naive oracle judge every cell of an array that is far too large for it.

The large array repeats a small one's middle, so a filter's result repeats the middle of the small one's result. The
periods are primes, which no piece, tile or block is a multiple of.
"""

import numpy as np

PERIODS = [37, 13, 7, 5, 3]


class Stretch:
    def __init__(self, shape, reaches):
        """`reaches` has, for each axis, the farthest that a result looks."""
        self.periods = PERIODS[: len(shape)][::-1]
        self.shape, self.indices = [], []
        for length, reach, period in zip(shape, reaches, self.periods, strict=True):
            small = min(length, 2 * reach + period + (length - 2 * reach) % period)
            index = np.arange(length)
            middle = reach + (index - reach) % period
            self.indices.append(
                np.where(index < reach, index, np.where(index < length - reach, middle, index - length + small))
            )
            self.shape.append(small)

    def small(self, period):
        """The small array, from one period of its cells."""
        return period[np.ix_(*(np.arange(length) % p for length, p in zip(self.shape, self.periods, strict=True)))]

    def large(self, small):
        for axis, index in enumerate(self.indices):
            small = small.take(index, axis)
        return small

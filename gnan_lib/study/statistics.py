"""Intervals for means, paired differences and proportions. All are at 95 %."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy import stats


class Estimate(NamedTuple):
    """A value and its interval. With a single observation the ends are NaN."""

    mean: float
    low: float
    high: float
    n: int

    @property
    def excludes_zero(self) -> bool:
        return self.low > 0 or self.high < 0

    def __format__(self, spec: str) -> str:
        """``f"{estimate:+.1f}"`` gives ``+1.2 [-0.3, +2.7]``."""
        mean, low, high = (format(value, spec) for value in self[:3])
        return f"{mean} [{low}, {high}]" if self.n > 1 else mean


def mean_interval(values: ArrayLike, test_to_train: float = 0.0) -> Estimate:
    """Student's interval for a mean.

    Args:
        test_to_train: For scores from random splits of one data set, test size over training
            size. Overlapping training sets make the scores look steadier than they are, and this
            widens the interval as Nadeau and Bengio (2003) propose.
    """
    sample = np.asarray(values, dtype=float)
    mean, n = float(sample.mean()), len(sample)
    if n < 2:
        return Estimate(mean, np.nan, np.nan, n)
    half = float(stats.t.ppf(0.975, n - 1) * sample.std(ddof=1) * np.sqrt(1 / n + test_to_train))
    return Estimate(mean, mean - half, mean + half, n)


def paired_difference(first: ArrayLike, second: ArrayLike, test_to_train: float = 0.0) -> Estimate:
    """The mean of ``first - second``, for scores in the same order of splits or seeds."""
    return mean_interval(np.subtract(first, second), test_to_train)


def proportion_interval(share: float, n: int) -> Estimate:
    """Wilson's interval for a share of ``n`` items. The count behind it need not be whole."""
    spread = stats.norm.ppf(0.975) ** 2 / n
    centre = (share + spread / 2) / (1 + spread)
    half = np.sqrt(spread * (share * (1 - share) + spread / 4)) / (1 + spread)
    return Estimate(share, float(centre - half), float(centre + half), n)

"""The one rule that turns evidence about a claim into a verdict."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import stats

from gnan_lib.study.statistics import Estimate

HOLDS, FAILS, UNKNOWN = "holds", "does not hold", "too few runs to tell"
FALSE_DISCOVERY_RATE = 0.05


@dataclass(frozen=True)
class Claim:
    """That some difference exceeds ``floor`` and, if the paper says how much, reaches ``size``.

    Attributes:
        parts: Independent estimates whose mean is the difference; none if it was not run.
        theirs: The paper's figure for the difference, for display.
        rivals: How many the rival was picked from, as the strongest. Beating it beats them all,
            but losing to it may be the luck of the pick, so that test is Bonferroni-corrected.
    """

    text: str
    page: str
    parts: Sequence[Estimate]
    unit: str
    theirs: float | None = None
    floor: float = 0.0
    size: float | None = None
    rivals: int = 1

    def _student(self) -> tuple[float, float, float]:
        """The mean, its standard error, and Welch's degrees of freedom."""
        mean = float(np.mean([part.mean for part in self.parts]))
        freedom = np.array([part.n - 1 for part in self.parts])
        halves = np.array([part.high - part.mean for part in self.parts])
        variances = (halves / stats.t.ppf(0.975, freedom)) ** 2
        if not variances.sum() > 0:  # One run, or runs that all agree, say nothing of the spread.
            return mean, np.nan, np.nan
        error = variances.sum() ** 0.5 / len(self.parts)
        return mean, error, variances.sum() ** 2 / (variances**2 / freedom).sum()

    @property
    def ours(self) -> Estimate | None:
        if not self.parts:
            return None
        mean, error, freedom = self._student()
        half = float(stats.t.ppf(0.975, freedom) * error)
        return Estimate(mean, mean - half, mean + half, sum(part.n for part in self.parts))

    def p_values(self) -> tuple[float, float]:
        """For being above the floor and for falling short, each doubled to match 95 % intervals."""
        if not self.parts:
            return 1.0, 1.0
        mean, error, freedom = self._student()
        target = self.floor if self.size is None else self.size
        tails = stats.t.sf([(mean - self.floor) / error, (target - mean) / error], freedom)
        above, short = np.minimum(np.nan_to_num(2 * tails * [1, self.rivals], nan=1.0), 1.0)
        return above, short


def verdicts(claims: Sequence[Claim]) -> list[str]:
    """Benjamini–Hochberg over all claims, in each direction. Falling short decides first."""
    above, short = stats.false_discovery_control([claim.p_values() for claim in claims], axis=0).T
    level = FALSE_DISCOVERY_RATE
    return [
        FAILS if against < level else HOLDS if support < level else UNKNOWN
        for support, against in zip(above, short, strict=True)
    ]

import numpy as np
import pytest
from scipy import stats

from gnan_lib.study.statistics import mean_interval
from gnan_lib.study.verdicts import FAILS, HOLDS, UNKNOWN, Claim, verdicts

NOISE = np.random.default_rng(0).normal(size=10)
NOISE = (NOISE - NOISE.mean()) / NOISE.std(ddof=1)


def claim(*samples, **options):
    return Claim("", "", [mean_interval(sample) for sample in samples], "runs", **options)


@pytest.mark.parametrize(
    ("case", "verdict"),
    [
        (claim(NOISE + 3), HOLDS),
        (claim(NOISE - 3), FAILS),
        (claim(NOISE + 0.2), UNKNOWN),
        (claim(NOISE + 3, size=3.2), HOLDS),
        (claim(NOISE + 3, size=6), FAILS),
        (claim(NOISE, size=2.9), FAILS),
        (claim(NOISE - 0.5, floor=-2), HOLDS),
        (claim(NOISE - 0.8), FAILS),
        (claim(NOISE - 0.8, rivals=10), UNKNOWN),
        (claim(NOISE + 0.8, rivals=10), HOLDS),
        (claim([50.0]), UNKNOWN),
        (claim([1.0, 1.0, 1.0]), UNKNOWN),
        (claim(), UNKNOWN),
    ],
)
def test_the_rule(case, verdict):
    assert verdicts([case]) == [verdict]


def test_a_marginal_claim_loses_its_verdict_among_many():
    marginal = claim(NOISE + 0.8)
    assert verdicts([marginal]) == [HOLDS]
    assert verdicts([marginal, *[claim(NOISE)] * 9])[0] == UNKNOWN


def test_parts_combine_as_in_welchs_test():
    first, second = NOISE + 1, 3 * NOISE[:5]
    combined, welch = claim(first, second), stats.ttest_ind(first, -second, equal_var=False)
    assert combined.ours[1:3] == pytest.approx(np.divide(welch.confidence_interval(), 2))
    assert min(combined.p_values()) == pytest.approx(welch.pvalue)

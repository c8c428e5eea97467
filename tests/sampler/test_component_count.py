import numpy as np
import pytest
from scipy import special, stats

from mixdc.prior import Prior
from mixdc.sampler.component_count import ComponentCountPrior, update_component_count

MIN_P_VALUE = 1e-5


@pytest.mark.parametrize(("a10_factor", "is_correct"), [(1.0, True), (0.8, False)])
def test_update_component_count_preserves_exact_conditional(a10_factor, is_correct):
    prior = Prior.of("paper", Prior(a=4, a10=0.1, tau1=1))
    sizes, m = np.array([5.0, 0, 1, 2]), np.arange(3, 60)
    rising_factorials = special.poch(prior.a / m[:, None], sizes).prod(axis=1)
    odds = prior.pmf_m(m) * special.perm(m, 3) * rising_factorials
    expected = odds / odds.sum()

    rng, count_prior = np.random.default_rng(1), ComponentCountPrior.from_prior(prior)
    count_prior = count_prior._replace(a10=a10_factor * prior.a10)
    starts = rng.choice(m, 12_000, p=expected)
    actual = np.array([update_component_count(rng, count_prior, start, sizes) for start in starts])
    uniforms = np.cumsum(expected)[actual - 3] - rng.random(len(actual)) * expected[actual - 3]
    assert np.mean(actual != starts) > 0.5
    assert (stats.kstest(uniforms, "uniform").pvalue > MIN_P_VALUE) == is_correct
